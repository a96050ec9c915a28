/* Each cure closes libraft and opens it again. What must survive a crash halfway is first saved in the identity. */
#include <string.h>

#include "base/error.h"
#include "raft/lineage.h"
#include "raft/parts.h"

enum { FIRST_RETRY_MS = 1000, LAST_RETRY_MS = 16000, FRESH_MS = 2 * GREETING_MS };

static bool is_unfit(const Consensus *consensus)
{
    return consensus->shim.fault == FAULT_DAMAGE || consensus->shim.fault == FAULT_STALE;
}

bool healing_is_leaving(const Consensus *consensus)
{
    return *consensus->healing.wish || is_unfit(consensus);
}

/* Of two voters that want to leave, each hears of the other before it is answered, and the first in the list goes. */
static bool will_stay(const Consensus *consensus, unsigned member)
{
    const Report *report = &consensus->reports[member];

    return forming_is_fellow(&consensus->forming, member) && report->conduct.is_voter && report->conduct.knows_leader &&
           consensus->shim.now_ms - report->heard_ms <= FRESH_MS &&
           report->of_receiver.id == consensus->forming.identity.id && report->knows_receiver_leaves &&
           (!report->conduct.is_leaving || member > consensus->cluster.self || *consensus->shim.failure);
}

static bool others_are_a_quorum(const Consensus *consensus)
{
    unsigned staying = 0, voters = 0;

    for (unsigned i = 0; i < consensus->cluster.count; i++) {
        if (will_stay(consensus, i)) {
            staying++;
            voters = MAX(voters, consensus->reports[i].voters);
        }
    }
    return staying > voters / 2;
}

static int find_led_member(const Consensus *consensus, bool is_fellow)
{
    for (unsigned i = 0; i < consensus->cluster.count; i++)
        if (consensus->reports[i].conduct.knows_leader && forming_is_fellow(&consensus->forming, i) == is_fellow)
            return (int)i;
    return -1;
}

/* NULL if the log must stay. */
static const char *find_reason_to_discard(Consensus *consensus)
{
    Shim *shim = &consensus->shim;

    if (!forming_is_done(&consensus->forming) || consensus->is_unseated)
        return NULL;
    int successor = forming_find_successor(&consensus->forming);
    if (successor >= 0)
        return consensus->reports[successor].conduct.knows_leader ? "the cluster was recovered without it" : NULL;
    if (shim_is_running(shim) && raft_last_index(&shim->raft) == 0 && find_led_member(consensus, false) >= 0 &&
        find_led_member(consensus, true) < 0)
        return "it was joining a cluster that has no leader";
    if (!healing_is_leaving(consensus) || !others_are_a_quorum(consensus))
        return NULL;
    return is_unfit(consensus) ? shim->failure : consensus->healing.wish;
}

static void postpone_retry(Healing *healing, int64_t now_ms)
{
    bool is_relapse = now_ms - healing->retry_ms < 2 * (int64_t)LAST_RETRY_MS;

    healing->retry_gap_ms = CLAMP(is_relapse ? 2 * healing->retry_gap_ms : 0, FIRST_RETRY_MS, LAST_RETRY_MS);
    healing->retry_ms = now_ms + healing->retry_gap_ms;
}

static void restart(Consensus *consensus, bool resets_state)
{
    Healing *healing = &consensus->healing;

    shim_fail(&consensus->shim, FAULT_FINAL, "the log is restarting");
    healing->is_restarting = true;
    healing->resets_state = resets_state;
    *healing->wish = '\0';
    memset(consensus->witnesses, 0, sizeof consensus->witnesses);
}

/* An identity without founders is that of a wiped member, whose next start moves any log aside. */
static void discard(Consensus *consensus, const char *reason)
{
    Healing *healing = &consensus->healing;
    Shim *shim = &consensus->shim;
    g_autoptr(GError) error = NULL;

    if (shim_leads(shim)) {
        if (!election_holds_proposals(&consensus->election, shim))
            election_yield(&consensus->election, shim, -1);
        return;
    }
    if (shim->now_ms < healing->discard_ms)
        return;
    if (!startup_save_identity(consensus, &(LogIdentity){.id = shim_new_id(shim)}, &error)) {
        shim_fail(shim, FAULT_DISK, "%s", error->message);
        g_strlcpy(healing->obstacle, error->message, sizeof healing->obstacle);
        healing->discard_ms = shim->now_ms + FIRST_RETRY_MS;
        return;
    }
    g_warning("log discarded reason=\"%s\"", reason);
    g_strlcpy(healing->reason, reason, sizeof healing->reason);
    consensus->standing = (Standing){0};
    restart(consensus, true);
}

static void reopen(Consensus *consensus)
{
    Healing *healing = &consensus->healing;
    Shim *shim = &consensus->shim;

    if (healing->resets_state) {
        shim_reset_state(shim);
        consensus->status.applied_index = 0;
        consensus->status.is_caught_up = false;
    }
    healing->is_restarting = healing->resets_state = healing->is_waiting = false;
    consensus->election.bereaved_term = 0;
    consensus->election.is_yielding = false;
    shim_renew(shim);
    startup_open(consensus);
    if (!forming_is_done(&consensus->forming))
        greeting_send_all(consensus);
    startup_run(consensus);
    shim->hooks.wake(shim->hooks.user);
}

/* A small write shows whether the disk is worth another try. */
static void retry_if_due(Consensus *consensus)
{
    Healing *healing = &consensus->healing;
    LogIdentity identity = consensus->forming.identity;

    if (healing->is_waiting && consensus->shim.now_ms < healing->retry_ms)
        return;
    if (healing->is_waiting && (identity.id == 0 || startup_save_identity(consensus, &identity, NULL))) {
        reopen(consensus);
    } else {
        healing->is_waiting = true;
        postpone_retry(healing, consensus->shim.now_ms);
    }
}

/* Those that know it may be gone by the next start. */
static void remember_staleness(Consensus *consensus)
{
    LogIdentity identity = consensus->forming.identity;

    if (identity.state == FOLDER_STALE)
        return;
    identity.state = FOLDER_STALE;
    if (!startup_save_identity(consensus, &identity, NULL))
        consensus->forming.identity = identity; /* Once is enough for a disk that fails. */
}

static bool needs_new_copy(const Shim *shim)
{
    return cluster_size(shim->cluster) > 1 &&
           (shim->soundness == STORED_LOST || (shim->soundness == STORED_DAMAGED && !shim_leads(shim)));
}

void healing_run(Consensus *consensus)
{
    Healing *healing = &consensus->healing;
    Shim *shim = &consensus->shim;

    if (needs_new_copy(shim) && !*healing->wish && !healing->is_restarting)
        g_snprintf(healing->wish, sizeof healing->wish, "its stored log is damaged (%.60s)", shim->damage);
    const char *reason = healing->is_restarting ? NULL : find_reason_to_discard(consensus);

    if (!reason)
        *healing->obstacle = '\0';
    else
        discard(consensus, reason);
    if (shim->fault == FAULT_STALE && !healing->is_restarting)
        remember_staleness(consensus);
    if (shim->stage == SHIM_CLOSED && healing->is_restarting)
        reopen(consensus);
    else if (shim->stage == SHIM_CLOSED && (shim->fault == FAULT_DISK || shim->fault == FAULT_DAMAGE))
        retry_if_due(consensus);

    if (shim->fault == FAULT_DAMAGE)
        consensus->standing = (Standing){0};
    if (*shim->failure)
        shim_close(shim);
    else if (shim_is_running(shim) && shim_is_voter(shim, shim->raft.id))
        *healing->reason = '\0';
}

void healing_describe(const Consensus *consensus, char *problem, size_t size)
{
    const Healing *healing = &consensus->healing;
    const char *failure = consensus->shim.failure;

    if (*healing->reason && (!*failure || healing->is_restarting))
        g_snprintf(problem, size, "%s; its log was moved aside, and it is rejoining", healing->reason);
    else if (*healing->obstacle)
        g_strlcpy(problem, healing->obstacle, size);
    else if (is_unfit(consensus) && cluster_size(&consensus->cluster) == 1)
        g_snprintf(problem, size, "%.130s; restore the data folder, or move it aside, and restart", failure);
    else if (consensus->shim.soundness == STORED_LOST && !*failure && cluster_size(&consensus->cluster) == 1)
        g_snprintf(problem, size, "its stored log is damaged (%s); run qsmctl backup before it stops, and restore that",
                   consensus->shim.damage);
    else if (is_unfit(consensus) || (*healing->wish && !*failure))
        g_snprintf(problem, size, "%.110s; it rejoins once the others have a quorum: start them, or run recover",
                   *failure ? failure : healing->wish);
}

void consensus_discard(Consensus *consensus, int64_t now_ms, const char *why)
{
    consensus->shim.now_ms = now_ms;
    if (!consensus->status.is_new && !consensus->healing.is_restarting)
        g_strlcpy(consensus->healing.wish, why, sizeof consensus->healing.wish);
}

bool consensus_reload(Consensus *consensus, int64_t now_ms)
{
    consensus->shim.now_ms = now_ms;
    if (!shim_is_running(&consensus->shim) || shim_leader(&consensus->shim) < 0)
        return false;
    restart(consensus, true);
    consensus->shim.hooks.wake(consensus->shim.hooks.user);
    return true;
}

uint32_t consensus_fellows(const Consensus *consensus)
{
    uint32_t fellows = 0;

    for (unsigned i = 0; i < consensus->cluster.count && shim_is_running(&consensus->shim); i++)
        fellows |= (uint32_t)(i != consensus->cluster.self && consensus->shim.fellows[i].is_present) << i;
    return fellows;
}

static bool check_own_log(Consensus *consensus, GError **error)
{
    Shim *shim = &consensus->shim;

    if (shim_is_running(shim))
        consensus->standing = election_own_standing(shim);
    if (consensus->healing.is_restarting || !consensus->status.is_loaded)
        return error_set(error, "the log is starting; try again");
    if (*shim->failure && shim->fault != FAULT_STALE)
        return error_set(error, "the log of this member has stopped (%s); recover on another", shim->failure);
    if (consensus->standing.last_index == 0)
        return error_set(error, "this member has no log; recover on one that has");
    if ((shim->writer && !writer_is_idle(shim->writer)) || shim->snapshot_puts > 0)
        return error_set(error, "the log is still being written; try again, and check the disk if this lasts");
    return true;
}

static bool check_quorum_is_lost(Consensus *consensus, GError **error)
{
    const ClusterMember *members = consensus->cluster.members;
    int leader = shim_leader(&consensus->shim), led = find_led_member(consensus, true);
    int successor = forming_find_successor(&consensus->forming);

    if (leader >= 0)
        return error_set(error, "%s leads the log, so the quorum is not lost", members[leader].name);
    if (led >= 0)
        return error_set(error, "%s knows a leader, so the quorum is not lost", members[led].name);
    if (successor >= 0)
        return error_set(error, "%s has a log that was recovered already; recover there, or stop it",
                         members[successor].name);
    for (unsigned i = 0; i < consensus->cluster.count; i++)
        if (forming_is_fellow(&consensus->forming, i) &&
            election_compare(&consensus->election.standings[i], &consensus->standing) > 0)
            return error_set(error, "%s has a newer log; recover there, or stop it", members[i].name);
    if (shim_is_running(&consensus->shim) && election_can_win(&consensus->shim))
        return error_set(error, "a majority of the voters is linked, so the quorum is not lost; wait for the election");
    return true;
}

bool consensus_recover(Consensus *consensus, int64_t now_ms, GError **error)
{
    Shim *shim = &consensus->shim;
    LogIdentity identity = consensus->forming.identity;

    shim->now_ms = now_ms;
    if (!check_own_log(consensus, error) || !check_quorum_is_lost(consensus, error))
        return false;
    lineage_advance(&identity.lineage, shim_new_id(shim));
    identity.state = FOLDER_RECOVERING;
    if (!startup_save_identity(consensus, &identity, error))
        return false;
    g_warning("log recovered generation=%" G_GUINT64_FORMAT " last_index=%llu reason=\"the operator asked for it\"",
              identity.lineage.generation, consensus->standing.last_index);
    *consensus->healing.reason = '\0';
    /* After a stop, the state may hold entries that never reached the disk. */
    restart(consensus, !shim_is_running(shim) || shim->applied_index > raft_last_applied(&shim->raft));
    return true;
}
