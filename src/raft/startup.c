#include "raft/parts.h"

static bool save(Consensus *consensus, const LogIdentity *identity, LogFormat format, GError **error)
{
    LogStore *store = consensus->shim.store;
    LogIdentity whole = *identity;

    whole.cluster = consensus->stored_cluster;
    whole.log_format = format;
    whole.is_removed = consensus->is_removed;
    if (identity->lineage.founders[0])
        whole.cluster.id = identity->lineage.founders[0];
    if (!store->save_identity(store, &whole, error))
        return false;
    consensus->forming.identity = whole;
    consensus->stored_cluster.id = whole.cluster.id;
    return true;
}

bool startup_save_identity(Consensus *consensus, const LogIdentity *identity, GError **error)
{
    return save(consensus, identity, consensus->forming.identity.log_format, error);
}

bool startup_adopt_format(void *owner, LogFormat format)
{
    Consensus *consensus = owner;
    g_autoptr(GError) error = NULL;

    if (!save(consensus, &consensus->forming.identity, format, &error)) {
        shim_fail(&consensus->shim, FAULT_DISK, "%s", error->message);
        return false;
    }
    g_message("log converted to=%s", format == LOG_IN_SQLITE ? "sqlite" : "segments");
    return true;
}

void consensus_keep_format(Consensus *consensus, bool may_downgrade)
{
    Shim *shim = &consensus->shim;

    if (shim_is_running(shim) && consensus->status.is_caught_up && !shim->store->keeps_format)
        writer_convert(shim->writer, may_downgrade ? LOG_IN_SEGMENTS : LOG_IN_SQLITE);
}

static bool save_or_fail(Consensus *consensus, const LogIdentity *identity)
{
    Shim *shim = &consensus->shim;
    g_autoptr(GError) error = NULL;

    if (!*shim->failure && !startup_save_identity(consensus, identity, &error))
        shim_fail(shim, FAULT_DISK, "%s", error->message);
    return !*shim->failure;
}

static bool is_founder(const Consensus *consensus, const LogIdentity *identity)
{
    return identity->lineage.founders[consensus->cluster.self] == identity->id;
}

void startup_open(Consensus *consensus)
{
    Shim *shim = &consensus->shim;
    LogIdentity identity = shim->store->load_identity(shim->store);

    /* Raft knows a server by name, so a lone member that has a new one must list itself afresh. */
    if (identity.lineage.founders[0] && identity.state == FOLDER_SOUND &&
        !g_str_equal(cluster_own_name(&identity.cluster), cluster_own_name(&consensus->cluster)))
        identity.state = FOLDER_RECOVERING;
    if (!identity.lineage.founders[0])
        identity.log_format = LOG_IN_SQLITE;
    consensus->forming.identity = identity;
    if (identity.id == 0) {
        identity.id = shim_new_id(shim);
        if (!save_or_fail(consensus, &identity))
            return;
    }
    shim_open(shim, identity.id, identity.log_format, !forming_is_done(&consensus->forming));
}

/* Saving the founders is the step that counts: a log made before a crash, without them, is erased at the next start. */
static bool try_to_form(Consensus *consensus)
{
    LogIdentity decided;

    if (consensus->is_unseated || !forming_decide(&consensus->forming, &decided))
        return false;
    if (is_founder(consensus, &decided))
        shim_bootstrap(&consensus->shim, decided.lineage.founders);
    if (!save_or_fail(consensus, &decided))
        return false;
    consensus->cluster.id = consensus->stored_cluster.id;
    seating_note_founding(consensus);
    return true;
}

void startup_run(Consensus *consensus)
{
    Shim *shim = &consensus->shim;

    if (shim->stage != SHIM_OPEN || *shim->failure || !(forming_is_done(&consensus->forming) || try_to_form(consensus)))
        return;
    LogIdentity identity = consensus->forming.identity;
    if (identity.state == FOLDER_RECOVERING) {
        shim_make_only_voter(shim);
        identity.state = FOLDER_SOUND;
        save_or_fail(consensus, &identity);
    }
    shim_start(shim, is_founder(consensus, &identity));
    consensus->election.start_term = raft_current_term(&shim->raft);
    if (shim_is_running(shim))
        consensus->standing = election_own_standing(shim);
    if (identity.state == FOLDER_STALE) /* It was started only for what it holds. */
        shim_fail(shim, FAULT_STALE, "its data folder is out of date");
    greeting_send_all(consensus);
    greeting_take_attendance(consensus);
}

/* A disk that takes no writes may still be read, and a master without a quorum goes on from what it holds. */
void startup_salvage(Consensus *consensus)
{
    Shim *shim = &consensus->shim;

    if (!consensus->status.is_loaded && *shim->failure && shim->fault == FAULT_DISK &&
        forming_is_done(&consensus->forming))
        shim_salvage(shim);
}
