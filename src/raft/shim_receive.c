#include "raft/shim.h"

#include "base/message.h"
#include "raft/wire.h"

static void warn_of_rubbish(Shim *shim, unsigned member)
{
    if (!shim->has_warned_of_rubbish)
        g_warning("message ignored from=%s reason=\"it is malformed or damaged; check that member's version and disk\"",
                  shim->cluster->members[member].name);
    shim->has_warned_of_rubbish = true;
}

static void screen_append_result(Shim *shim, Fellow *fellow, Pb__LogRpc *rpc)
{
    if (rpc->rejected_index == 0) {
        if (fellow->snapshot_index != 0 && rpc->log_index >= fellow->snapshot_index)
            shim_forget_sent(fellow);
        return;
    }
    fellow->sent_index = 0;
    /* Heartbeats overtake a snapshot, and each rejection would have it sent again. This leaves a sign of life. */
    if (shim->now_ms < fellow->snapshot_until_ms && log_store_defends(shim->store, DEFENCE_SEND_SNAPSHOT_ONCE))
        rpc->rejected_index = rpc->log_index = 0;
}

static bool screen_snapshot(Shim *shim, unsigned member, const Pb__LogRpc *rpc)
{
    g_autoptr(GError) error = NULL;

    if (shim->is_answering_old_term)
        return false;
    if (seal_check(&snapshot_format, rpc->snapshot.data, rpc->snapshot.len, &error))
        return true;
    if (error->code == SEAL_ERROR_NEWER)
        shim_fail(shim, FAULT_FINAL, "the leader's snapshot %s; upgrade this member", error->message);
    else
        warn_of_rubbish(shim, member);
    return false;
}

/* It takes a voter that forgot, unnoticed, what it had stored. libraft would free the entries twice. */
static bool contradicts_commits(Shim *shim, const Pb__LogRpc *rpc)
{
    for (size_t i = 0; i <= rpc->n_entries && rpc->log_index + i <= raft_commit_index(&shim->raft); i++) {
        raft_term own = terms_find(shim->terms, rpc->log_index + i);

        if (own != 0 && own != (i ? rpc->entries[i - 1]->term : rpc->log_term))
            return true;
    }
    return false;
}

/* Mends what libraft would mishandle. False if it must not see the message at all. */
static bool screen(Shim *shim, unsigned member, Pb__LogRpc *rpc)
{
    switch (rpc->kind) {
    case PB__LOG_RPC__KIND__APPEND:
        if (rpc->term >= raft_current_term(&shim->raft) && log_store_defends(shim->store, DEFENCE_COMMITTED_CONFLICT) &&
            contradicts_commits(shim, rpc)) {
            shim_fail(shim, FAULT_STALE, "its log contradicts the leader's, so some data folder was an old copy");
            return false;
        }
        /* libraft would lower its commit index to the end of the message. */
        if (rpc->log_index + rpc->n_entries < raft_commit_index(&shim->raft) &&
            log_store_defends(shim->store, DEFENCE_KEEP_COMMIT_INDEX))
            rpc->commit_index = 0;
        return true;
    case PB__LOG_RPC__KIND__APPEND_RESULT:
        screen_append_result(shim, &shim->fellows[member], rpc);
        return true;
    case PB__LOG_RPC__KIND__VOTE_RESULT:
        /* libraft reads a candidate's state here, whatever its role. */
        return shim->raft.state == RAFT_CANDIDATE;
    case PB__LOG_RPC__KIND__SNAPSHOT:
        return screen_snapshot(shim, member, rpc);
    default:
        return true;
    }
}

static void set_own_role(Shim *shim, int role)
{
    struct raft_configuration *configuration = &shim->raft.configuration;

    for (unsigned i = 0; i < configuration->n; i++)
        if (configuration->servers[i].id == shim->raft.id)
            configuration->servers[i].role = role;
}

/* A candidate asks only its voters, so it has a promotion that this member has yet to store. libraft would refuse,
 * though without this vote there may never be a leader to send that entry. */
static void deliver(Shim *shim, struct raft_message *message)
{
    bool votes_as_standby = message->type == RAFT_REQUEST_VOTE && shim_is_standby(shim) &&
                            log_store_defends(shim->store, DEFENCE_STANDBY_VOTES);

    if (votes_as_standby)
        set_own_role(shim, RAFT_VOTER);
    shim->receive(&shim->io, message);
    if (votes_as_standby)
        set_own_role(shim, RAFT_STANDBY);
}

static void receive_rpc(Shim *shim, unsigned member, Pb__LogRpc rpc)
{
    /* The sender is whoever is on the link, not what a message claims. */
    struct raft_message message = {.server_id = shim->fellows[member].id,
                                   .server_address = shim->cluster->members[member].name};
    bool is_of_old_term = rpc.term < raft_current_term(&shim->raft);

    if (rpc.receiver_id != shim->raft.id) /* It is for this member as it was before a wipe. */
        return;
    if (log_store_defends(shim->store, DEFENCE_CHECK_MESSAGES) && !wire_is_sound(&rpc)) {
        warn_of_rubbish(shim, member);
        return;
    }
    shim->is_answering_old_term = is_of_old_term;
    if (screen(shim, member, &rpc) && wire_unpack(&rpc, &message)) {
        if (!is_of_old_term && (message.type == RAFT_APPEND_ENTRIES || message.type == RAFT_INSTALL_SNAPSHOT)) {
            shim->leader_term = rpc.term;
            shim->leader_heard_ms = shim->now_ms;
            if (shim->goal_index == 0)
                shim->goal_index = rpc.settled_index;
        }
        deliver(shim, &message);
    }
    shim->is_answering_old_term = false;
}

/* libraft crashes on a snapshot that arrives while it writes one. */
void shim_receive_held_snapshot(Shim *shim)
{
    if (!shim->held_snapshot || !shim_is_running(shim) ||
        (shim->snapshot_puts > 0 && log_store_defends(shim->store, DEFENCE_ONE_SNAPSHOT_WRITE)))
        return;
    scoped_message Pb__LogMessage *message = message_unpack(&pb__log_message__descriptor, shim->held_snapshot);
    g_clear_pointer(&shim->held_snapshot, g_bytes_unref);
    if (message && message->body_case == PB__LOG_MESSAGE__BODY_RPC)
        receive_rpc(shim, shim->held_snapshot_sender, *message->rpc);
    else
        warn_of_rubbish(shim, shim->held_snapshot_sender);
}

static void receive_piece(Shim *shim, unsigned member, const Pb__LogPiece *piece)
{
    GBytes *whole = NULL;
    GBytes *receipt = bulk_take_piece(&shim->fellows[member].incoming, piece, &whole);

    if (receipt)
        shim_send_bytes(shim, member, receipt);
    if (whole) {
        g_clear_pointer(&shim->held_snapshot, g_bytes_unref);
        shim->held_snapshot = whole;
        shim->held_snapshot_sender = member;
        shim_receive_held_snapshot(shim);
    }
}

void shim_receive(Shim *shim, unsigned member, const Pb__LogMessage *message)
{
    Fellow *fellow = &shim->fellows[member];

    if (!shim_is_running(shim) || !fellow->is_present)
        return;
    if (message && message->body_case == PB__LOG_MESSAGE__BODY_PIECE) {
        receive_piece(shim, member, message->piece);
    } else if (message && message->body_case == PB__LOG_MESSAGE__BODY_RECEIPT) {
        if (bulk_take_receipt(&fellow->outgoing, message->receipt))
            shim_continue_snapshot(shim, member);
    } else if (message && message->body_case == PB__LOG_MESSAGE__BODY_RPC &&
               message->rpc->kind != PB__LOG_RPC__KIND__SNAPSHOT) {
        receive_rpc(shim, member, *message->rpc);
    } else {
        warn_of_rubbish(shim, member);
    }
}
