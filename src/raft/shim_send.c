#include "raft/shim.h"

#include "raft/wire.h"

enum { APPEND_BYTES = 1 << 20, SNAPSHOT_PATIENCE_MS = 2000 };

void shim_send_bytes(Shim *shim, unsigned member, GBytes *message)
{
    shim->hooks.send(shim->hooks.user, member, message);
    g_bytes_unref(message);
}

static void send_message(Shim *shim, unsigned member, const struct raft_message *message)
{
    shim_send_bytes(shim, member, wire_pack(message, shim_settled_index(shim)));
}

void shim_forget_sent(Fellow *fellow)
{
    fellow->sent_index = fellow->announced_index = fellow->snapshot_index = 0;
    fellow->snapshot_until_ms = INT64_MIN;
    bulk_sender_clear(&fellow->outgoing);
}

static void forget_earlier_terms(Shim *shim)
{
    if (shim->sent_term == raft_current_term(&shim->raft))
        return;
    shim->sent_term = raft_current_term(&shim->raft);
    for (unsigned i = 0; i < shim->cluster->count; i++)
        shim_forget_sent(&shim->fellows[i]);
}

static void skip_entries(struct raft_append_entries *append, unsigned count)
{
    if (count == 0)
        return;
    append->prev_log_index += count;
    append->prev_log_term = append->entries[count - 1].term;
    append->entries += count;
    append->n_entries -= count;
}

/* libraft files a membership entry under the index of the first entry in its message, so each starts a message. */
static unsigned count_first_part(const Shim *shim, const struct raft_append_entries *append)
{
    bool cuts_at_changes = log_store_defends(shim->store, DEFENCE_CHANGE_COMES_FIRST);
    size_t bytes = 0;

    for (unsigned i = 0; i < append->n_entries; i++) {
        bytes += append->entries[i].buf.len;
        if (i > 0 && (bytes > APPEND_BYTES || (cuts_at_changes && append->entries[i].type == RAFT_CHANGE)))
            return i;
    }
    return append->n_entries;
}

static void send_append(Shim *shim, unsigned member, const struct raft_message *message)
{
    Fellow *fellow = &shim->fellows[member];
    struct raft_append_entries rest = message->append_entries;

    /* Until a follower answers, libraft repeats every unanswered entry. A link loses none, and a gap is rejected. */
    if (fellow->sent_index > rest.prev_log_index)
        skip_entries(&rest, (unsigned)MIN(fellow->sent_index - rest.prev_log_index, rest.n_entries));
    if (rest.n_entries > 0)
        fellow->sent_index = rest.prev_log_index + rest.n_entries;
    do {
        struct raft_message part = *message;

        part.append_entries = rest;
        part.append_entries.n_entries = count_first_part(shim, &rest);
        send_message(shim, member, &part);
        skip_entries(&rest, part.append_entries.n_entries);
    } while (rest.n_entries > 0);
}

void shim_continue_snapshot(Shim *shim, unsigned member)
{
    Fellow *fellow = &shim->fellows[member];

    fellow->snapshot_until_ms = shim->now_ms + SNAPSHOT_PATIENCE_MS;
    for (GBytes *piece; (piece = bulk_next_piece(&fellow->outgoing));)
        shim_send_bytes(shim, member, piece);
}

static void send_snapshot(Shim *shim, unsigned member, struct raft_message message)
{
    Fellow *fellow = &shim->fellows[member];
    struct raft_install_snapshot *snapshot = &message.install_snapshot;

    /* It was read from the disk meanwhile, so the leadership may be over, and it may be a newer one. */
    if (!shim_leads(shim) || snapshot->term != raft_current_term(&shim->raft) || snapshot->data.len == 0)
        return;
    if (log_store_defends(shim->store, DEFENCE_SNAPSHOT_TERM))
        snapshot->last_term = shim->loaded_term;
    if (shim->now_ms < fellow->snapshot_until_ms && log_store_defends(shim->store, DEFENCE_SEND_SNAPSHOT_ONCE))
        return;
    g_message("sending a snapshot to=%s index=%llu bytes=%zu", shim->cluster->members[member].name,
              snapshot->last_index, snapshot->data.len);
    g_autoptr(GBytes) packed = wire_pack(&message, shim_settled_index(shim));
    fellow->snapshot_index = snapshot->last_index;
    bulk_send(&fellow->outgoing, packed);
    shim_continue_snapshot(shim, member);
}

static void send_other(Shim *shim, unsigned member, struct raft_message message)
{
    struct raft_request_vote_result *vote = &message.request_vote_result;

    /* libraft refuses a pre-vote in the candidate's own term, so a candidate that is terms behind never finds out. */
    if (message.type == RAFT_REQUEST_VOTE_RESULT && !vote->vote_granted &&
        log_store_defends(shim->store, DEFENCE_TELL_HIGHER_TERM))
        vote->term = MAX(vote->term, raft_current_term(&shim->raft));
    /* libraft leaves this field unset in its answer to an old term. */
    if (message.type == RAFT_APPEND_ENTRIES_RESULT && shim->is_answering_old_term)
        message.append_entries_result.last_log_index = 0;
    send_message(shim, member, &message);
}

/* Never fails: libraft would drop the other messages of the same step. */
int shim_send(struct raft_io *io, struct raft_io_send *request, const struct raft_message *message,
              raft_io_send_cb done)
{
    Shim *shim = SHIM_OF(io, io);
    int member = shim_member_of(shim, message->server_id);

    request->cb = done;
    g_queue_push_tail(&shim->sends, request);
    if (!shim_is_running(shim) || member < 0 || !shim->fellows[member].is_present)
        return 0;
    forget_earlier_terms(shim);
    if (message->type == RAFT_APPEND_ENTRIES)
        send_append(shim, (unsigned)member, message);
    else if (message->type == RAFT_INSTALL_SNAPSHOT)
        send_snapshot(shim, (unsigned)member, *message);
    else
        send_other(shim, (unsigned)member, *message);
    return 0;
}

void shim_complete_sends(Shim *shim)
{
    for (struct raft_io_send *request; (request = g_queue_pop_head(&shim->sends));)
        request->cb(request, 0);
}

/* libraft would tell the followers of a commit only with the next entry or heartbeat. */
void shim_announce_commit(Shim *shim)
{
    if (!shim_leads(shim) || !shim_has_committed_in_term(shim))
        return;
    forget_earlier_terms(shim);
    for (unsigned i = 0; i < shim->cluster->count; i++) {
        Fellow *fellow = &shim->fellows[i];
        raft_index index = 0;

        if (!fellow->is_present || raft_match_index(&shim->raft, fellow->id, &index) != 0)
            continue;
        index = MIN(index, raft_commit_index(&shim->raft));
        if (index < shim->own_index || index <= fellow->announced_index)
            continue;
        fellow->announced_index = index;
        send_message(shim, i,
                     &(struct raft_message){.type = RAFT_APPEND_ENTRIES,
                                            .server_id = fellow->id,
                                            .append_entries = {.term = shim->own_term,
                                                               .prev_log_index = index,
                                                               .prev_log_term = shim->own_term,
                                                               .leader_commit = index}});
    }
}
