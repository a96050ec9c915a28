/* Keeps this member's list of members up with the cluster's. */
#include "raft/parts.h"

static void tell(Consensus *consensus, ListVerdict verdict)
{
    const ConsensusHooks *hooks = &consensus->shim.hooks;

    if (hooks->members_changed)
        hooks->members_changed(hooks->user, verdict, &consensus->cluster);
}

void seating_note_founding(Consensus *consensus)
{
    tell(consensus, LIST_ADOPTED);
}

static bool store(Consensus *consensus)
{
    g_autoptr(GError) error = NULL;

    if (consensus->forming.identity.id && startup_save_identity(consensus, &consensus->forming.identity, &error))
        return true;
    if (error)
        shim_fail(&consensus->shim, FAULT_DISK, "%s", error->message);
    return false;
}

/* Also if the disk fails: the log then stops, and stores the list before it runs again. */
static void adopt(Consensus *consensus, const Cluster *next)
{
    uint32_t changed = cluster_changed_seats(&consensus->cluster, next);

    for (unsigned seat = 0; seat < CLUSTER_MAX_MEMBERS; seat++) {
        if (changed >> seat & 1) {
            consensus_link_changed(consensus, consensus->shim.now_ms, seat, false);
            consensus->shim.fellows[seat].id = 0;
            consensus->witnesses[seat] = (Witness){0};
        }
    }
    consensus->cluster = consensus->stored_cluster = *next;
    store(consensus);
    greeting_send_all(consensus);
}

void consensus_hear_members(Consensus *consensus, int64_t now_ms, const Cluster *heard)
{
    Cluster next;
    bool has_log = forming_is_done(&consensus->forming) && !consensus->status.is_new;
    uint64_t generation = consensus->forming.identity.lineage.generation;
    ListVerdict verdict = cluster_consider(&consensus->cluster, has_log, heard, &next);

    consensus->shim.now_ms = now_ms;
    if (verdict == LIST_IGNORED || consensus->is_unseated ||
        (verdict == LIST_DISMISSES && revision_predates(heard->revision, generation))) /* The lost members' word. */
        return;
    if (verdict == LIST_ADOPTED) {
        adopt(consensus, &next);
    } else if (verdict == LIST_RESEATS) {
        consensus->stored_cluster = next;
        consensus->is_unseated = store(consensus);
        verdict = consensus->is_unseated ? LIST_RESEATS : LIST_UNSTORED;
    } else if (verdict == LIST_DISMISSES) {
        consensus->is_unseated = consensus->is_removed = true;
        store(consensus);
    }
    tell(consensus, verdict);
}
