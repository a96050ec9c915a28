#include "raft/wire.h"

#include <string.h>

#include "base/message.h"

enum { VERSION_WITH_PRE_VOTE = 2 };

void *wire_allocate(size_t size)
{
    void *memory = raft_malloc(MAX(size, 1));

    if (!memory)
        g_error("out of memory");
    return memory;
}

struct raft_buffer wire_buffer(const void *data, size_t size)
{
    struct raft_buffer buffer = {wire_allocate(size), size};

    if (size > 0)
        memcpy(buffer.base, data, size);
    return buffer;
}

static GBytes *pack_rpc(Pb__LogRpc *rpc, Pb__LogRpc__Kind kind, raft_term term)
{
    Pb__LogMessage message = PB__LOG_MESSAGE__INIT;

    rpc->kind = kind;
    rpc->term = term;
    message.body_case = PB__LOG_MESSAGE__BODY_RPC;
    message.rpc = rpc;
    return message_pack(&message.base);
}

static GBytes *pack_append(Pb__LogRpc rpc, const struct raft_append_entries *append)
{
    g_autofree Pb__LogRpc__Entry *entries = g_new(Pb__LogRpc__Entry, append->n_entries);
    g_autofree Pb__LogRpc__Entry **list = g_new(Pb__LogRpc__Entry *, append->n_entries);

    for (unsigned i = 0; i < append->n_entries; i++) {
        list[i] = &entries[i];
        pb__log_rpc__entry__init(list[i]);
        list[i]->term = append->entries[i].term;
        list[i]->type = append->entries[i].type;
        list[i]->data = (ProtobufCBinaryData){append->entries[i].buf.len, append->entries[i].buf.base};
    }
    rpc.entries = list;
    rpc.n_entries = append->n_entries;
    rpc.log_index = append->prev_log_index;
    rpc.log_term = append->prev_log_term;
    rpc.commit_index = append->leader_commit;
    return pack_rpc(&rpc, PB__LOG_RPC__KIND__APPEND, append->term);
}

static GBytes *pack_snapshot(Pb__LogRpc rpc, const struct raft_install_snapshot *snapshot)
{
    struct raft_buffer configuration;

    if (raft_configuration_encode(&snapshot->conf, &configuration) != 0)
        g_error("out of memory");
    rpc.log_index = snapshot->last_index;
    rpc.log_term = snapshot->last_term;
    rpc.configuration = (ProtobufCBinaryData){configuration.len, configuration.base};
    rpc.configuration_index = snapshot->conf_index;
    rpc.snapshot = (ProtobufCBinaryData){snapshot->data.len, snapshot->data.base};
    GBytes *packed = pack_rpc(&rpc, PB__LOG_RPC__KIND__SNAPSHOT, snapshot->term);
    raft_free(configuration.base);
    return packed;
}

GBytes *wire_pack(const struct raft_message *message, raft_index settled_index)
{
    Pb__LogRpc rpc = PB__LOG_RPC__INIT;

    rpc.receiver_id = message->server_id;
    rpc.settled_index = settled_index;
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        return pack_append(rpc, &message->append_entries);
    case RAFT_INSTALL_SNAPSHOT:
        return pack_snapshot(rpc, &message->install_snapshot);
    case RAFT_APPEND_ENTRIES_RESULT:
        rpc.rejected_index = message->append_entries_result.rejected;
        rpc.log_index = message->append_entries_result.last_log_index;
        return pack_rpc(&rpc, PB__LOG_RPC__KIND__APPEND_RESULT, message->append_entries_result.term);
    case RAFT_REQUEST_VOTE:
        rpc.log_index = message->request_vote.last_log_index;
        rpc.log_term = message->request_vote.last_log_term;
        rpc.is_pre_vote = message->request_vote.pre_vote;
        rpc.disrupts_leader = message->request_vote.disrupt_leader;
        return pack_rpc(&rpc, PB__LOG_RPC__KIND__VOTE, message->request_vote.term);
    case RAFT_REQUEST_VOTE_RESULT:
        rpc.is_pre_vote = message->request_vote_result.pre_vote;
        rpc.is_granted = message->request_vote_result.vote_granted;
        return pack_rpc(&rpc, PB__LOG_RPC__KIND__VOTE_RESULT, message->request_vote_result.term);
    case RAFT_TIMEOUT_NOW:
        rpc.log_index = message->timeout_now.last_log_index;
        rpc.log_term = message->timeout_now.last_log_term;
        return pack_rpc(&rpc, PB__LOG_RPC__KIND__TIMEOUT_NOW, message->timeout_now.term);
    }
    g_assert_not_reached();
}

static bool decode_configuration(ProtobufCBinaryData data, struct raft_configuration *configuration)
{
    enum { HEADER_BYTES = 9, SLACK_BYTES = 16 }; /* The decoder reads a little past the end of a short list. */

    if (data.len <= HEADER_BYTES)
        return false;
    g_autofree void *padded = g_malloc0(data.len + SLACK_BYTES);
    memcpy(padded, data.data, data.len);
    return raft_configuration_decode(&(struct raft_buffer){padded, data.len}, configuration) == 0;
}

static bool is_sound_entry(const Pb__LogRpc__Entry *entry)
{
    struct raft_configuration configuration;

    if (entry->data.len == 0 || entry->data.len % ENTRY_ALIGNMENT != 0)
        return false;
    if (entry->type != RAFT_CHANGE)
        return entry->type == RAFT_COMMAND || entry->type == RAFT_BARRIER;
    if (!decode_configuration(entry->data, &configuration))
        return false;
    raft_configuration_close(&configuration);
    return true;
}

bool wire_is_sound(const Pb__LogRpc *rpc)
{
    uint64_t term = MAX(rpc->log_term, 1);

    for (size_t i = 0; i < rpc->n_entries; i++) {
        if (rpc->entries[i]->term < term || !is_sound_entry(rpc->entries[i]))
            return false;
        term = rpc->entries[i]->term;
    }
    if (rpc->kind == PB__LOG_RPC__KIND__SNAPSHOT && (rpc->log_index == 0 || rpc->log_term == 0))
        return false;
    return term <= rpc->term && rpc->term <= INT64_MAX && rpc->log_index <= INT64_MAX;
}

static struct raft_append_entries unpack_append(const Pb__LogRpc *rpc)
{
    struct raft_append_entries append = {.term = rpc->term,
                                         .prev_log_index = rpc->log_index,
                                         .prev_log_term = rpc->log_term,
                                         .leader_commit = rpc->commit_index,
                                         .n_entries = (unsigned)rpc->n_entries};
    size_t size = 0;

    if (rpc->n_entries == 0)
        return append;
    for (size_t i = 0; i < rpc->n_entries; i++)
        size += rpc->entries[i]->data.len;
    uint8_t *batch = wire_allocate(size), *place = batch;
    append.entries = wire_allocate(rpc->n_entries * sizeof *append.entries);
    for (size_t i = 0; i < rpc->n_entries; i++) {
        const Pb__LogRpc__Entry *entry = rpc->entries[i];

        append.entries[i] = (struct raft_entry){entry->term, entry->type, {place, entry->data.len}, batch};
        if (entry->data.len > 0)
            place = mempcpy(place, entry->data.data, entry->data.len);
    }
    return append;
}

static bool unpack_snapshot(const Pb__LogRpc *rpc, struct raft_install_snapshot *snapshot)
{
    *snapshot = (struct raft_install_snapshot){.term = rpc->term,
                                               .last_index = rpc->log_index,
                                               .last_term = rpc->log_term,
                                               .conf_index = rpc->configuration_index};
    if (!decode_configuration(rpc->configuration, &snapshot->conf))
        return false;
    snapshot->data = wire_buffer(rpc->snapshot.data, rpc->snapshot.len);
    return true;
}

bool wire_unpack(const Pb__LogRpc *rpc, struct raft_message *message)
{
    switch (rpc->kind) {
    case PB__LOG_RPC__KIND__APPEND:
        message->type = RAFT_APPEND_ENTRIES;
        message->append_entries = unpack_append(rpc);
        return true;
    case PB__LOG_RPC__KIND__SNAPSHOT:
        message->type = RAFT_INSTALL_SNAPSHOT;
        return unpack_snapshot(rpc, &message->install_snapshot);
    case PB__LOG_RPC__KIND__APPEND_RESULT:
        message->type = RAFT_APPEND_ENTRIES_RESULT;
        message->append_entries_result = (struct raft_append_entries_result){
            .term = rpc->term, .rejected = rpc->rejected_index, .last_log_index = rpc->log_index};
        return true;
    case PB__LOG_RPC__KIND__VOTE:
        message->type = RAFT_REQUEST_VOTE;
        message->request_vote = (struct raft_request_vote){.version = VERSION_WITH_PRE_VOTE,
                                                           .term = rpc->term,
                                                           .candidate_id = message->server_id,
                                                           .last_log_index = rpc->log_index,
                                                           .last_log_term = rpc->log_term,
                                                           .disrupt_leader = rpc->disrupts_leader,
                                                           .pre_vote = rpc->is_pre_vote};
        return true;
    case PB__LOG_RPC__KIND__VOTE_RESULT:
        message->type = RAFT_REQUEST_VOTE_RESULT;
        message->request_vote_result = (struct raft_request_vote_result){.version = VERSION_WITH_PRE_VOTE,
                                                                         .term = rpc->term,
                                                                         .vote_granted = rpc->is_granted,
                                                                         .pre_vote = rpc->is_pre_vote};
        return true;
    case PB__LOG_RPC__KIND__TIMEOUT_NOW:
        message->type = RAFT_TIMEOUT_NOW;
        message->timeout_now = (struct raft_timeout_now){
            .term = rpc->term, .last_log_index = rpc->log_index, .last_log_term = rpc->log_term};
        return true;
    default:
        return false;
    }
}
