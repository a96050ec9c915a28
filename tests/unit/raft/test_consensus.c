#include "base/message.h"
#include "consensus.pb-c.h"
#include "unit/raft/rig.h"

static unsigned pick_follower(Rig *rig)
{
    return (rig_settle(rig) + 1) % RIG_MEMBERS;
}

static uint64_t id_of(const RigMember *member)
{
    return member->store->load_identity(member->store).id;
}

static void test_founders_wait_for_the_last_and_name_it(void **state)
{
    Rig *rig = *state;

    rig_start(rig, 0);
    rig_start(rig, 1);
    for (unsigned i = 0; i < 2; i++) {
        AWAIT(&rig->loop, strstr(rig->members[i].status.problem, "waiting for sm2 to"));
        assert_int_equal(rig->members[i].status.role, LOG_FORMING);
    }
    uint64_t id = id_of(&rig->members[1]);
    rig_stop(rig, 1);
    rig_start(rig, 1);
    rig_start(rig, 2);
    rig_settle(rig);
    assert_int_equal(id_of(&rig->members[1]), id);
    assert_string_equal(rig->members[0].status.problem, "");
}

static void test_proposals_through_a_follower_apply_in_order(void **state)
{
    Rig *rig = *state;

    rig_start_all(rig);
    RigMember *follower = &rig->members[pick_follower(rig)];
    uint64_t term = follower->status.term;
    for (uint8_t i = 0; i < 200; i++) {
        GBytes *entry = g_bytes_new(&i, 1);

        consensus_propose(follower->consensus, clock_now_ms(), entry);
        g_bytes_unref(entry);
    }
    rig_wake(follower);
    AWAIT(&rig->loop, follower->state->len == 200 || follower->status.term != term);
    for (unsigned i = 0; follower->status.term == term && i < 200; i++)
        assert_int_equal(follower->state->data[i], i);
    rig_settle(rig);
    rig_commit(rig, pick_follower(rig), 2 << 20);
}

static void test_restarts_of_one_and_of_all_lose_nothing(void **state)
{
    Rig *rig = *state;

    rig->snapshot_entries = 4;
    rig_start_all(rig);
    rig_commit(rig, 0, 13);
    rig_stop(rig, 0);
    rig_settle(rig);
    for (int i = 0; i < 6; i++)
        rig_commit(rig, 1, 100);
    rig_start(rig, 0);
    rig_settle(rig);
    rig_stop_all(rig);
    rig_start_all(rig);
    assert_int_equal(rig->members[0].state->len, 613);
}

static void add_size(void *total, const uint8_t *data G_GNUC_UNUSED, size_t size)
{
    *(size_t *)total += size;
}

static void test_member_restarted_alone_has_its_snapshot_and_the_rest_as_a_tail(void **state)
{
    Rig *rig = *state;
    RigMember *member = &rig->members[0];
    size_t tail_bytes = 0;

    rig->snapshot_entries = 4;
    rig_start(rig, 0);
    AWAIT(&rig->loop, member->status.is_loaded);
    assert_true(member->status.is_new);
    rig_start(rig, 1);
    rig_start(rig, 2);
    while (member->captures < 2) /* Then the first is on disk. */
        rig_commit(rig, 0, 100);
    rig_commit(rig, 0, 100);
    consensus_read_tail(member->consensus, add_size, &tail_bytes);
    assert_int_equal(tail_bytes, 0);
    size_t total = member->state->len;
    rig_stop_all(rig);

    rig_start(rig, 0);
    AWAIT(&rig->loop, member->status.is_loaded);
    consensus_read_tail(member->consensus, add_size, &tail_bytes);
    assert_false(member->status.is_new);
    assert_int_equal(member->restores, 1);
    assert_true(member->state->len + tail_bytes >= total); /* More, if a proposal was repeated. */
}

static void test_lagging_member_is_sent_a_snapshot(void **state)
{
    Rig *rig = *state;

    rig->snapshot_entries = 4;
    rig_start_all(rig);
    rig_stop(rig, 2);
    rig_settle(rig);
    for (int i = 0; i < 12; i++)
        rig_commit(rig, 0, 400000);
    while (rig->members[rig_settle(rig)].captures < 2) /* Then the first is on disk. */
        rig_commit(rig, 0, 10);
    rig_start(rig, 2);
    rig_settle(rig);
    assert_true(rig->members[2].restores > 0);
    rig_commit(rig, 2, 10);
}

static void wipe_and_rejoin(Rig *rig, unsigned wiped)
{
    uint64_t old_id = id_of(&rig->members[wiped]);

    rig_stop(rig, wiped);
    remove_tree(rig->members[wiped].path);
    rig_start(rig, wiped);
    rig_settle(rig);
    assert_int_not_equal(id_of(&rig->members[wiped]), old_id);
}

static void test_wiped_members_rejoin_as_voters(void **state)
{
    Rig *rig = *state;

    rig_start_all(rig);
    rig_commit(rig, 0, 10);
    wipe_and_rejoin(rig, 0);
    rig_commit(rig, 0, 10);
    wipe_and_rejoin(rig, 1);
    rig_commit(rig, 0, 10);
    rig_stop(rig, 2); /* The two new ids are now the majority. */
    rig_settle(rig);
    rig_commit(rig, 1, 10);
    assert_int_equal(rig->members[0].state->len, 40);
}

static void test_wiped_majority_founds_no_second_cluster(void **state)
{
    Rig *rig = *state;

    rig_start_all(rig);
    rig_stop_all(rig);
    remove_tree(rig->members[0].path);
    remove_tree(rig->members[1].path);
    for (unsigned i = 0; i < RIG_MEMBERS; i++)
        rig_start(rig, i);
    for (unsigned i = 0; i < 2; i++)
        AWAIT(&rig->loop, rig->members[i].status.role == LOG_JOINING && *rig->members[i].status.problem);
}

static void test_death_of_the_leader_starts_an_election_in_the_next_run(void **state)
{
    Rig *rig = *state;

    rig_start_all(rig);
    rig_commit(rig, 0, 10);
    unsigned dead = rig_settle(rig), heir = (dead + 1) % RIG_MEMBERS;
    RigMember *member = &rig->members[heir];
    uint64_t term = member->status.term;
    consensus_member_died(member->consensus, clock_now_ms(), dead, 0);
    rig_wake(member);
    /* The leader is in fact alive, so no timeout can have caused this. */
    AWAIT(&rig->loop, member->status.term > term);
    rig_stop(rig, dead);
    rig_settle(rig);
    rig_commit(rig, heir, 10);
}

static void test_leader_yields_with_entries_in_flight(void **state)
{
    Rig *rig = *state;

    rig_start_all(rig);
    for (int any = 0; any < 2; any++) {
        unsigned old = rig_settle(rig), heir = pick_follower(rig);
        GBytes *entry = g_bytes_new("x", 1);

        consensus_propose(rig->members[old].consensus, clock_now_ms(), entry);
        consensus_yield(rig->members[old].consensus, clock_now_ms(), any ? -1 : (int)heir);
        consensus_propose(rig->members[old].consensus, clock_now_ms(), entry);
        g_bytes_unref(entry);
        rig_wake(&rig->members[old]);
        AWAIT(&rig->loop, rig->members[old].status.leader >= 0 && rig->members[old].status.leader != (int)old);
        assert_true(any || rig->members[old].status.leader == (int)heir);
        AWAIT(&rig->loop, rig->members[old].state->len == 2u + 2u * (unsigned)any);
    }
}

static void test_malformed_messages_change_nothing(void **state)
{
    Rig *rig = *state;
    Pb__LogMessage message = PB__LOG_MESSAGE__INIT;
    Pb__LogRpc rpc = PB__LOG_RPC__INIT;
    Pb__LogRpc__Entry entry = PB__LOG_RPC__ENTRY__INIT, *entries = &entry;

    rig_start_all(rig);
    RigMember *member = &rig->members[0];
    entry.term = rpc.term = 1000;
    entry.type = RAFT_CHANGE;
    entry.data = (ProtobufCBinaryData){16, (uint8_t *)"not a member list"};
    rpc.kind = PB__LOG_RPC__KIND__APPEND;
    rpc.receiver_id = id_of(member);
    rpc.entries = &entries;
    rpc.n_entries = 1;
    message.body_case = PB__LOG_MESSAGE__BODY_RPC;
    message.rpc = &rpc;
    GBytes *rubbish[] = {message_pack(&message.base), g_bytes_new("\xff\xff\xff", 3), g_bytes_new("", 0)};
    for (size_t i = 0; i < G_N_ELEMENTS(rubbish); i++) {
        consensus_receive(member->consensus, clock_now_ms(), 1, rubbish[i]);
        g_bytes_unref(rubbish[i]);
    }
    rig_commit(rig, 0, 10);
    assert_true(member->status.term < 1000);
}

static void test_lone_member_keeps_its_log_and_snapshots_by_size(void **state)
{
    Rig *rig = *state;

    rig->count = 1;
    rig_start_all(rig);
    for (int i = 0; i < 5; i++)
        rig_commit(rig, 0, CONSENSUS_MAX_ENTRY_BYTES);
    AWAIT(&rig->loop, rig->members[0].captures == 1);
    rig_stop_all(rig);
    rig_start_all(rig);
    assert_int_equal(rig->members[0].state->len, 5 * CONSENSUS_MAX_ENTRY_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_founders_wait_for_the_last_and_name_it),
        RIG_TEST(test_proposals_through_a_follower_apply_in_order),
        RIG_TEST(test_restarts_of_one_and_of_all_lose_nothing),
        RIG_TEST(test_member_restarted_alone_has_its_snapshot_and_the_rest_as_a_tail),
        RIG_TEST(test_lagging_member_is_sent_a_snapshot),
        RIG_TEST(test_wiped_members_rejoin_as_voters),
        RIG_TEST(test_wiped_majority_founds_no_second_cluster),
        RIG_TEST(test_death_of_the_leader_starts_an_election_in_the_next_run),
        RIG_TEST(test_leader_yields_with_entries_in_flight),
        RIG_TEST(test_malformed_messages_change_nothing),
        RIG_TEST(test_lone_member_keeps_its_log_and_snapshots_by_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
