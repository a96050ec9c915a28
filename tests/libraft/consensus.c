/* Faults in libraft's consensus. Each case is server 1 alone, behind a raft_io that only records requests. The case
 * plays the other servers and the disk. docs/libraft-faults.md describes them. */
#include <stdlib.h>
#include <string.h>

#include "cases.h"

enum { MOST = 64, ELECTION_MS = 2000 /* The longest that the default timeout gives. */, HEARTBEAT_MS = 100 };

static struct raft raft;
static struct raft_io io;

static struct {
    raft_time now;
    raft_io_tick_cb tick;
    raft_io_recv_cb receive;
    struct raft_message sent[MOST];
    unsigned n_sent;

    raft_term term;
    struct raft_entry first_entry;
    int set_term_result;
    struct raft_io_append *appends[MOST];
    unsigned n_appends;
    struct raft_io_snapshot_put *put;
    const struct raft_snapshot *being_put;
    struct raft_snapshot stored;
    struct raft_io_snapshot_get *get;
    unsigned n_gets;
} world;

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int io_init(struct raft_io *self, raft_id id, const char *address)
{
    return 0;
}

static int io_load(struct raft_io *self, raft_term *term, raft_id *vote, struct raft_snapshot **snapshot,
                   raft_index *first, struct raft_entry **entries, size_t *count)
{
    *term = world.term;
    *vote = 0;
    *snapshot = NULL;
    *first = *count = 1;
    *entries = raft_malloc(sizeof **entries);
    **entries = world.first_entry;
    return 0;
}

static int io_start(struct raft_io *self, unsigned ms, raft_io_tick_cb tick, raft_io_recv_cb receive)
{
    world.tick = tick;
    world.receive = receive;
    return 0;
}

static int io_set_term(struct raft_io *self, raft_term term)
{
    world.term = world.set_term_result ? world.term : term;
    return world.set_term_result;
}

static int io_accept(struct raft_io *self, unsigned long long vote_or_index)
{
    return 0;
}

static int io_send(struct raft_io *self, struct raft_io_send *request, const struct raft_message *message,
                   raft_io_send_cb done)
{
    world.sent[world.n_sent++ % MOST] = *message;
    return 0;
}

static int io_append(struct raft_io *self, struct raft_io_append *request, const struct raft_entry entries[],
                     unsigned count, raft_io_append_cb done)
{
    request->cb = done;
    world.appends[world.n_appends++] = request;
    return 0;
}

static int io_put(struct raft_io *self, unsigned trailing, struct raft_io_snapshot_put *request,
                  const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    request->cb = done;
    world.put = request;
    world.being_put = snapshot;
    return 0;
}

static int io_get(struct raft_io *self, struct raft_io_snapshot_get *request, raft_io_snapshot_get_cb done)
{
    request->cb = done;
    world.get = request;
    world.n_gets++;
    return 0;
}

static raft_time io_time(struct raft_io *self)
{
    return world.now;
}

static int io_random(struct raft_io *self, int least, int most)
{
    return least;
}

/* Its log has one entry, of term 1, with these servers. */
static void start(raft_term term, const char *roles)
{
    io = (struct raft_io){.version = 2,
                          .capacity = UINT16_MAX,
                          .init = io_init,
                          .load = io_load,
                          .start = io_start,
                          .set_term = io_set_term,
                          .set_vote = io_accept,
                          .send = io_send,
                          .append = io_append,
                          .truncate = io_accept,
                          .snapshot_put = io_put,
                          .snapshot_get = io_get,
                          .time = io_time,
                          .random = io_random};
    world.term = term;
    world.first_entry = change(1, roles);
    world.n_appends = 0;
    REQUIRE(raft_init(&raft, &io, idle_fsm(), 1, "1") == 0 && raft_start(&raft) == 0);
}

static void pass(raft_time ms)
{
    world.now += ms;
    world.tick(&io);
}

static void finish_appends(void)
{
    for (unsigned i = 0; i < world.n_appends; i++)
        world.appends[i]->cb(world.appends[i], 0);
    world.n_appends = 0;
}

static void finish_put(void)
{
    struct raft_io_snapshot_put *put = world.put;

    REQUIRE(put);
    world.put = NULL;
    world.stored = *world.being_put;
    put->cb(put, 0);
}

static void finish_get(void)
{
    struct raft_snapshot *snapshot = raft_malloc(sizeof *snapshot);

    REQUIRE(world.get);
    *snapshot = world.stored;
    snapshot->configuration = servers("vvv");
    snapshot->bufs = raft_malloc(sizeof *snapshot->bufs);
    *snapshot->bufs = bytes(8);
    world.get->cb(world.get, snapshot, 0);
}

static const struct raft_message *last_sent(enum raft_message_type type, raft_id to)
{
    for (unsigned i = world.n_sent; i > 0 && world.n_sent - i < MOST; i--)
        if (world.sent[(i - 1) % MOST].type == type && world.sent[(i - 1) % MOST].server_id == to)
            return &world.sent[(i - 1) % MOST];
    fail_setup(__FILE__, __LINE__, "sent");
}

static void receive(raft_id from, struct raft_message message)
{
    static const char *const addresses[] = {"", "1", "2", "3"};

    message.server_id = from;
    message.server_address = addresses[from];
    world.receive(&io, &message);
}

/* `kinds` has a letter for each entry: c is a command, and 4 or 5 a change to so many servers. */
static void hear_append(raft_id from, raft_term term, raft_index previous, raft_term previous_term, const char *kinds,
                        raft_index commit)
{
    unsigned count = (unsigned)strlen(kinds);
    struct raft_entry *entries = count ? raft_calloc(count, sizeof *entries) : NULL;

    for (unsigned i = 0; i < count; i++)
        entries[i] = kinds[i] == 'c' ? command(term) : change(term, kinds[i] == '4' ? "vvvs" : "vvvss");
    receive(from, (struct raft_message){RAFT_APPEND_ENTRIES,
                                        .append_entries = {0, term, previous, previous_term, commit, entries, count}});
}

static void hear_result(raft_id from, raft_index rejected, raft_index last, unsigned short capacity)
{
    receive(from, (struct raft_message){RAFT_APPEND_ENTRIES_RESULT,
                                        .append_entries_result = {2, world.term, rejected, last, 1, capacity}});
}

static struct raft_request_vote_result ask_for_vote(raft_term term, bool is_pre_vote)
{
    receive(3, (struct raft_message){RAFT_REQUEST_VOTE, .request_vote = {2, term, 3, 9, 1, false, is_pre_vote}});
    return last_sent(RAFT_REQUEST_VOTE_RESULT, 3)->request_vote_result;
}

static void hear_vote(raft_id from, raft_term term)
{
    receive(from, (struct raft_message){RAFT_REQUEST_VOTE_RESULT,
                                        .request_vote_result = {2, term, true, false, 1, UINT16_MAX}});
}

static void win_election(void)
{
    pass(ELECTION_MS);
    hear_vote(2, world.term);
    REQUIRE(raft_state(&raft) == RAFT_LEADER);
}

static int propose(void)
{
    struct raft_buffer entry = bytes(8);

    return raft_apply(&raft, raft_calloc(1, sizeof(struct raft_apply)), &entry, 1, NULL);
}

/* With server 2's help. */
static void commit(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        REQUIRE(propose() == 0);
    finish_appends();
    hear_result(2, 0, raft_last_index(&raft), UINT16_MAX);
    REQUIRE(raft_commit_index(&raft) == raft_last_index(&raft));
}

/* It leads term 2, and has a snapshot at index 5, which server 3 needs. */
static void lead_with_snapshot(void)
{
    start(1, "vvv");
    raft_set_snapshot_threshold(&raft, 4);
    raft_set_snapshot_trailing(&raft, 1);
    win_election();
    commit(4);
    pass(1);
    finish_put();
}

static void commit_index_falls(bool is_triggered)
{
    start(1, "vvv");
    hear_append(2, 1, 1, 1, "ccc", 3);
    finish_appends();
    hear_append(2, 1, is_triggered ? 1 : 4, 1, "", 4);
    if (raft_commit_index(&raft) < 3)
        got("%llu", raft_commit_index(&raft));
}

static void change_misfiled(bool is_triggered)
{
    start(1, "vvv");
    hear_append(2, 1, 1, 1, is_triggered ? "c4" : "4c", 1);
    finish_appends();
    hear_append(2, 1, 3, 1, "", 3);
    if (raft.configuration_uncommitted_index)
        got("an uncommitted change at index %llu, with 3 committed", raft.configuration_uncommitted_index);
}

static void snapshot_old_members(bool is_triggered)
{
    start(1, "vvv");
    raft_set_snapshot_threshold(&raft, 2);
    hear_append(2, 1, 1, 1, "4", 1);
    finish_appends();
    hear_append(2, 1, 2, 1, is_triggered ? "5" : "c", 2);
    REQUIRE(world.put && world.being_put->index == 2);
    if (world.being_put->configuration.n != 4)
        got("%u servers at index %llu", world.being_put->configuration.n, world.being_put->index);
}

static void snapshot_during_snapshot(bool is_triggered)
{
    start(1, "vvv");
    raft_set_snapshot_threshold(&raft, 3);
    raft_set_snapshot_trailing(&raft, 1);
    hear_append(2, 1, 1, 1, "ccc", 4);
    finish_appends();
    if (!is_triggered)
        finish_put();
    receive(2, (struct raft_message){RAFT_INSTALL_SNAPSHOT,
                                     .install_snapshot = {0, 1, 10, 1, servers("vvv"), 1, bytes(8)}});
    reach_fault();
    while (world.put)
        finish_put();
    hear_append(2, 1, 10, 1, "c", 11);
    finish_appends();
    if (raft_last_applied(&raft) != 11)
        got("entry 11 is refused, and the last index is %llu", raft_last_index(&raft));
}

static void snapshot_old_term(bool is_triggered)
{
    lead_with_snapshot();
    receive(2, (struct raft_message){RAFT_APPEND_ENTRIES_RESULT, .append_entries_result = {.term = 3}});
    win_election();
    commit(4);
    pass(1); /* It begins a snapshot of term 4. */
    if (!is_triggered)
        finish_put();
    hear_result(3, 5, 1, UINT16_MAX);
    if (is_triggered)
        finish_put();
    finish_get();

    const struct raft_install_snapshot *sent = &last_sent(RAFT_INSTALL_SNAPSHOT, 3)->install_snapshot;

    REQUIRE(world.stored.term == 4 && sent->last_index == world.stored.index);
    if (sent->last_term != 4)
        got("term %llu", sent->last_term);
}

static void snapshot_repeated(bool is_triggered)
{
    lead_with_snapshot();
    hear_result(3, 0, 1, UINT16_MAX);
    for (int beat = 0; beat < 5; beat++) {
        pass(HEARTBEAT_MS);
        hear_result(2, 0, 5, UINT16_MAX);
        hear_result(3, is_triggered ? 5 : 0, 1, UINT16_MAX); /* It rejects each heartbeat until it has the snapshot. */
    }
    REQUIRE(world.n_gets);
    if (world.n_gets > 1)
        got("%u in 5 heartbeats", world.n_gets);
}

static void wiped_follower(bool is_triggered)
{
    start(1, "vvv");
    win_election();
    commit(2);
    if (is_triggered)
        hear_result(3, 0, 3, UINT16_MAX);
    for (int beat = 0; beat < 5; beat++) {
        pass(HEARTBEAT_MS);
        raft_index previous = last_sent(RAFT_APPEND_ENTRIES, 3)->append_entries.prev_log_index;

        if (previous == 0)
            return;
        hear_result(3, previous, 0, UINT16_MAX);
    }
    got("heartbeats after index %llu only", last_sent(RAFT_APPEND_ENTRIES, 3)->append_entries.prev_log_index);
}

static void low_disk_stops_commits(bool is_triggered)
{
    start(1, "vvv");
    win_election(); /* Server 3 is dead. */
    hear_result(2, 0, 1, is_triggered ? 1024 : UINT16_MAX);

    int result = propose();

    if (result)
        got("\"%s\"", raft_strerror(result));
}

static void failed_term_write(bool is_triggered)
{
    start(1, "vvv");
    world.set_term_result = is_triggered ? RAFT_IOERR : 0;
    hear_append(2, 5, 1, 1, "", 1);
    hear_append(2, 5, 1, 1, "", 1);
    if (is_triggered && !world.n_sent)
        return;

    raft_term answered = last_sent(RAFT_APPEND_ENTRIES_RESULT, 2)->append_entries_result.term;

    if (answered > world.term)
        got("an answer in term %llu, with term %llu stored", answered, world.term);
}

static void pre_vote_hides_term(bool is_triggered)
{
    start(7, "vvv");

    struct raft_request_vote_result answer = ask_for_vote(3, is_triggered);

    REQUIRE(!answer.vote_granted);
    if (answer.term != 7)
        got("term %llu", answer.term);
}

static void standby_refuses_vote(bool is_triggered)
{
    start(1, is_triggered ? "svv" : "vvv");
    if (!ask_for_vote(2, false).vote_granted)
        got("a refusal");
}

static void standby_keeps_leader(bool is_triggered)
{
    const char *address = NULL;
    raft_id leader = 0;

    start(1, is_triggered ? "svv" : "vvv");
    hear_append(2, 1, 1, 1, "", 1);
    for (int timeout = 0; timeout < 10; timeout++)
        pass(ELECTION_MS);
    raft_leader(&raft, &leader, &address);
    if (leader)
        got("leader %llu", leader);
}

static size_t address_offset;

static void *allocate_at_offset(void *data, size_t size)
{
    return (char *)aligned_alloc(1 << 16, 1 << 16) + address_offset;
}

static void keep(void *data, void *block)
{
}

/* A candidate's `in_pre_vote` is the second byte of a follower's pointer to its leader's address. */
static void late_vote(bool is_triggered)
{
    static struct raft_heap heap;

    start(1, "vvv");
    heap = *raft_heap_get();
    heap.malloc = allocate_at_offset;
    heap.free = keep;
    address_offset = is_triggered ? 1 << 8 : 0;
    raft_heap_set(&heap);
    hear_append(2, 1, 1, 1, "", 1);
    hear_vote(3, 5);
    if (raft_current_term(&raft) != 5)
        got("term %llu", raft_current_term(&raft));
}

static __attribute__((noinline)) void fill_stack(int byte)
{
    char room[1 << 14];

    memset(room, byte, sizeof room);
    __asm__ volatile("" : : "r"(room) : "memory");
}

static void unset_index(bool is_triggered)
{
    start(5, "vvv");
    hear_append(2, 5, 1, 1, "", 1); /* The first call of a shared library's function uses the stack too. */
    fill_stack(0x55);
    hear_append(3, is_triggered ? 2 : 5, 1, 1, "", 1);

    raft_index index = last_sent(RAFT_APPEND_ENTRIES_RESULT, 3)->append_entries_result.last_log_index;

    if (index > 1)
        got("%#llx", index);
}

static void lone_voter_term(bool is_triggered)
{
    start(1, is_triggered ? "vs" : "vv");
    if (!is_triggered)
        win_election();
    REQUIRE(propose() == 0); /* It is sent to server 2, and never reaches this server's disk. */

    raft_term first = raft_current_term(&raft);

    start(world.term, is_triggered ? "vs" : "vv");
    if (!is_triggered)
        win_election();
    REQUIRE(propose() == 0 && raft_last_index(&raft) == 2);
    if (raft_current_term(&raft) == first)
        got("two entries with index 2 and term %llu", first);
}

static void *watched_block;

static void free_once(void *data, void *block)
{
    static bool is_freed;

    if (block == watched_block && is_freed)
        got("two calls of raft_free()");
    is_freed |= block == watched_block;
}

static void conflict_freed_twice(bool is_triggered)
{
    struct raft_heap heap = *raft_heap_get();
    struct raft_entry *entry = raft_malloc(sizeof *entry);

    start(1, "vvv");
    hear_append(2, 1, 1, 1, "c", is_triggered ? 2 : 1);
    finish_appends();
    *entry = command(2);
    watched_block = entry->batch;
    heap.free = free_once;
    raft_heap_set(&heap);
    receive(3, (struct raft_message){RAFT_APPEND_ENTRIES, .append_entries = {0, 2, 1, 1, 1, entry, 1}});
}

int main(int count, char **arguments)
{
    static const Case cases[] = {
        {"commit-index-falls", "a commit index of 3 or more", commit_index_falls},
        {"change-misfiled", "no uncommitted change", change_misfiled},
        {"snapshot-old-members", "a snapshot with 4 servers", snapshot_old_members},
        {"snapshot-during-snapshot", "the leader's snapshot, and then entry 11", snapshot_during_snapshot},
        {"snapshot-old-term", "the snapshot's own term, 4", snapshot_old_term},
        {"snapshot-repeated", "one snapshot", snapshot_repeated},
        {"wiped-follower", "the log from its start", wiped_follower},
        {"low-disk-stops-commits", "an entry of 8 bytes to be taken", low_disk_stops_commits},
        {"failed-term-write", "no answer in a term that is not stored", failed_term_write},
        {"pre-vote-hides-term", "a refusal with term 7", pre_vote_hides_term},
        {"standby-refuses-vote", "a vote", standby_refuses_vote},
        {"standby-keeps-leader", "no leader after 10 timeouts", standby_keeps_leader},
        {"late-vote", "term 5", late_vote},
        {"unset-index", "a last index of 1 or less", unset_index},
        {"lone-voter-term", "a new term after the restart", lone_voter_term},
        {"conflict-freed-twice", "one call of raft_free() for the batch", conflict_freed_twice},
    };

    return cases_main(cases, COUNT(cases), count, arguments);
}
