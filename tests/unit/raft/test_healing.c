#include "unit/raft/bench.h"

/* Members that have taken a snapshot. sm0 leads. */
static Bench *begin(void **state, unsigned count)
{
    Bench *bench = *state = bench_new((BenchOptions){test_seed(), .count = count});

    bench_settle(bench);
    bench_yield(bench, 0);
    bench_commit(bench, 0, 10);
    bench_settle(bench);
    bench_run_ms(bench, 100);
    return bench;
}

static int tear_down(void **state)
{
    bench_free(*state);
    return 0;
}

static bool says(const Bench *bench, unsigned member, const char *words)
{
    return strstr(bench->members[member].status.problem, words);
}

static uint64_t id_of(const Bench *bench, unsigned member)
{
    return bench_identity(&bench->members[member]).id;
}

static void restart(Bench *bench, unsigned member)
{
    bench_kill(bench, member, true);
    bench_start(bench, member);
}

static void discard(Bench *bench, unsigned member)
{
    consensus_discard(bench->members[member].consensus, bench_now_ms(bench), "its digest differs");
    bench_wake(&bench->members[member]);
}

static Disk *copy_folder(Bench *bench, unsigned member)
{
    Disk *copy = disk_new(bench->agenda);

    disk_copy(copy, bench->members[member].disk);
    return copy;
}

/* Returns the folder that sm1 had in the old cluster. */
static Disk *found_anew(Bench *bench)
{
    Disk *old = copy_folder(bench, 1);

    for (unsigned i = 0; i < bench->count; i++)
        bench_kill(bench, i, true);
    for (unsigned i = 0; i < bench->count; i++)
        bench_wipe(bench, i);
    bench_settle(bench);
    return old;
}

static void put_back(Bench *bench, unsigned member, Disk *copy)
{
    bench_kill(bench, member, true);
    disk_copy(bench->members[member].disk, copy);
    disk_free(copy);
    bench_start(bench, member);
}

static void assert_refuses_recovery(Bench *bench, unsigned member, const char *words)
{
    g_autoptr(GError) error = NULL;

    BENCH_CHECK(bench, !consensus_recover(bench->members[member].consensus, bench_now_ms(bench), &error));
    if (!strstr(error->message, words))
        bench_fail(bench, "\"%s\" lacks \"%s\"", error->message, words);
}

static void count_entry(void *count, const uint8_t *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
    ++*(unsigned *)count;
}

static unsigned count_tail(const Bench *bench, unsigned member)
{
    unsigned count = 0;

    consensus_read_tail(bench->members[member].consensus, count_entry, &count);
    return count;
}

static void test_damaged_log_stays_until_the_others_are_a_quorum(void **state)
{
    Bench *bench = begin(state, 3);
    uint64_t id = id_of(bench, 1);

    bench_kill(bench, 2, true);
    bench_kill(bench, 1, true);
    disk_damage_log(bench->members[1].disk);
    bench_start(bench, 1);
    bench_run_ms(bench, 20000);
    assert_true(says(bench, 1, "damaged") && bench->members[1].status.role == LOG_STOPPED);
    assert_false(bench->members[1].status.is_new);
    assert_int_equal(id_of(bench, 1), id);
    assert_refuses_recovery(bench, 1, "has stopped");

    bench_start(bench, 2);
    BENCH_AWAIT(bench, bench->members[1].status.is_new);
    assert_true(says(bench, 1, "damaged") && says(bench, 1, "rejoining"));
    bench_settle(bench);
    assert_int_not_equal(id_of(bench, 1), id);
}

static void test_leader_replaces_its_damaged_snapshot_from_memory(void **state)
{
    Bench *bench = begin(state, 3);

    assert_true(disk_damage_snapshot(bench->members[0].disk));
    bench_wipe(bench, 1);
    assert_int_equal(bench_settle(bench), 0);
    restart(bench, 0);
    bench_settle(bench);
    assert_int_equal(bench->members[0].resets, 0);
}

static bool is_readable(Bench *bench, unsigned member)
{
    g_auto(LogContents) contents = {0};

    return disk_read_log(bench->members[member].disk, &contents);
}

static void wait_for_a_check(Bench *bench)
{
    bench_run_ms(bench, 11 * 60 * 1000L);
}

static void test_damage_is_found_and_mended_before_a_restart_needs_the_files(void **state)
{
    Bench *bench = begin(state, 3);

    assert_true(disk_damage_snapshot(bench->members[0].disk) && disk_damage_snapshot(bench->members[1].disk));
    files_contents(disk_files(bench->members[2].disk), "data/identity")->data[40] ^= 1;
    assert_false(is_readable(bench, 0) || is_readable(bench, 1) || disk_identity(bench->members[2].disk).id);
    wait_for_a_check(bench);
    for (unsigned i = 0; i < 3; i++)
        bench_kill(bench, i, false);
    for (unsigned i = 0; i < 3; i++) {
        assert_true(is_readable(bench, i));
        bench_start(bench, i);
        assert_int_equal(bench->members[i].resets, i == 1); /* The leader needs no copy. */
    }
    bench_settle(bench);
}

static void test_lone_member_mends_what_a_snapshot_can_and_else_asks_for_a_backup(void **state)
{
    Bench *bench = *state = bench_new((BenchOptions){test_seed(), .count = 1});

    bench_commit(bench, bench_settle(bench), 20);
    bench_run_ms(bench, 100);
    assert_true(disk_damage_snapshot(bench->members[0].disk));
    wait_for_a_check(bench);
    restart(bench, 0);
    bench_settle(bench);

    disk_damage_log(bench->members[0].disk);
    wait_for_a_check(bench);
    assert_true(says(bench, 0, "is damaged") && says(bench, 0, "qsmctl backup"));
    bench_commit(bench, 0, 1);
}

static void test_snapshot_that_cannot_be_written_is_named(void **state)
{
    Bench *bench = begin(state, 3);

    bench_kill(bench, 1, true);
    bench_commit(bench, 0, 20);
    bench_start(bench, 1);
    disk_set_health(bench->members[1].disk, DISK_FULL);
    BENCH_AWAIT(bench, says(bench, 1, "cannot write a snapshot") && says(bench, 1, "No space"));
    disk_set_health(bench->members[1].disk, DISK_WORKING);
    bench_settle(bench);
    assert_int_equal(bench->members[1].resets, 0);
}

static void test_old_copy_gives_no_quorum_even_after_all_restart(void **state)
{
    Bench *bench = begin(state, 3);
    Disk *copy = copy_folder(bench, 1);

    bench_kill(bench, 2, true);
    bench_commit(bench, 0, 1);
    put_back(bench, 1, copy);
    BENCH_AWAIT(bench, says(bench, 1, "old copy"));
    bench_kill(bench, 0, true);
    restart(bench, 1);
    bench_start(bench, 2); /* With sm1's vote it would win, and the last entry would be lost. */
    bench_run_ms(bench, 5000);
    assert_int_equal(bench_leader(bench), -1);
    bench_start(bench, 0);
    bench_settle(bench);
    assert_int_equal(bench->members[1].resets, 1);
}

static void test_follower_notices_an_old_copy_of_the_leader(void **state)
{
    Bench *bench = begin(state, 3);
    Disk *copy = copy_folder(bench, 0);

    bench_commit(bench, 0, 1);
    bench_run_ms(bench, 300);
    put_back(bench, 0, copy);
    bench_settle(bench);
    assert_int_equal(bench->members[0].resets, 1);
}

static void test_copy_with_a_replaced_id_is_discarded(void **state)
{
    Bench *bench = begin(state, 3);
    Disk *copy = copy_folder(bench, 1);
    uint64_t id = id_of(bench, 1);

    bench_wipe(bench, 1);
    bench_settle(bench);
    put_back(bench, 1, copy);
    bench_settle(bench);
    assert_int_not_equal(id_of(bench, 1), id);
}

static void test_leader_yields_before_it_discards(void **state)
{
    Bench *bench = begin(state, 3);
    int64_t asked_ms = bench_now_ms(bench);

    discard(bench, 0);
    BENCH_AWAIT(bench, bench->members[0].resets == 1);
    assert_true(says(bench, 0, "its digest differs"));
    bench_settle(bench);
    assert_true(bench_now_ms(bench) - asked_ms < 300); /* Less than an election timeout. */
}

static void test_member_that_the_quorum_needs_keeps_voting(void **state)
{
    Bench *bench = begin(state, 3);

    bench_kill(bench, 2, false); /* Its link outlasts it. */
    discard(bench, 1);
    bench_run_ms(bench, 5000);
    bench_commit(bench, 0, 1);
    assert_true(says(bench, 1, "its digest differs") && bench->members[1].resets == 0);
    bench_start(bench, 2);
    bench_settle(bench);
    assert_int_equal(bench->members[1].resets, 1);
}

static void test_members_that_all_want_to_discard_take_turns(void **state)
{
    Bench *bench = begin(state, 3);

    for (unsigned i = 0; i < 3; i++)
        discard(bench, i);
    bench_settle(bench);
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(bench->members[i].resets, 1);
}

static void test_folder_of_another_cluster_is_named_and_untouched(void **state)
{
    Bench *bench = begin(state, 3);
    Disk *foreign = found_anew(bench);
    uint64_t id = disk_identity(foreign).id, bytes = disk_bytes(foreign);

    put_back(bench, 1, foreign);
    bench_run_ms(bench, 1000);
    discard(bench, 1);
    bench_run_ms(bench, 20000);
    assert_true(says(bench, 1, "another cluster") && says(bench, 0, "sm1 is of another cluster"));
    assert_int_equal(disk_identity(bench->members[1].disk).id, id);
    assert_int_equal(disk_bytes(bench->members[1].disk), bytes);
    bench_commit(bench, 0, 1);
}

static void test_joiner_that_first_meets_a_foreign_folder_ends_up_with_the_cluster(void **state)
{
    Bench *bench = begin(state, 5);
    Disk *foreign = found_anew(bench);

    for (unsigned i = 0; i < 5; i++)
        bench_kill(bench, i, true);
    put_back(bench, 1, foreign);
    bench_wipe(bench, 0);
    BENCH_AWAIT(bench, bench->members[0].status.role == LOG_JOINING);
    for (unsigned i = 2; i < 5; i++)
        bench_start(bench, i);
    bench_commit(bench, 0, 1);
    BENCH_AWAIT(bench, says(bench, 1, "move it aside"));
}

static void test_second_crash_at_one_entry_stops_the_log_until_the_next_start(void **state)
{
    Bench *bench = begin(state, 3);
    BenchMember *victim = &bench->members[1];

    victim->fatal_serial = bench->serial + 1;
    bench_commit(bench, 0, 1);
    for (unsigned crashes = 1; crashes <= 2; crashes++) {
        BENCH_AWAIT(bench, victim->crashes == crashes);
        bench_start(bench, 1);
    }
    bench_run_ms(bench, 20000);
    assert_true(victim->crashes == 2 && says(bench, 1, "crashed twice"));
    assert_int_equal(victim->state.serial, victim->fatal_serial - 1);
    assert_int_equal(count_tail(bench, 1), 0);
    victim->fatal_serial = 0;
    restart(bench, 1);
    bench_settle(bench);
}

static void test_failed_disk_is_tried_again_and_the_state_never_goes_back(void **state)
{
    Bench *bench = begin(state, 3);
    BenchMember *victim = &bench->members[0];
    uint64_t id = id_of(bench, 0);

    disk_set_health(victim->disk, DISK_BROKEN);
    bench_isolate(bench, 0, true);
    bench_propose(bench, 0);
    uint64_t writes = disk_writes(victim->disk);
    bench_run_ms(bench, 60000);
    assert_true(says(bench, 0, "check the disk"));
    assert_int_equal(count_tail(bench, 0), 1);
    assert_in_range(disk_writes(victim->disk) - writes, 3, 10);
    disk_set_health(victim->disk, DISK_WORKING);
    bench_isolate(bench, 0, false);
    bench_settle(bench);
    assert_true(victim->resets == 0 && id_of(bench, 0) == id);
}

static void test_recovery_is_refused_while_there_is_a_better_way(void **state)
{
    Bench *bench = begin(state, 5);

    assert_refuses_recovery(bench, 1, "sm0 leads");
    bench_cut(bench, 0, 1, true);
    bench_run_ms(bench, 4000);
    assert_refuses_recovery(bench, 1, "knows a leader");
    bench_commit(bench, 0, 1);
    bench_run_ms(bench, 100);
    bench_kill(bench, 0, true);
    bench_kill(bench, 3, true);
    bench_wipe(bench, 4);
    bench_run_ms(bench, 2000);
    assert_refuses_recovery(bench, 1, "sm2 has a newer log");
    assert_refuses_recovery(bench, 4, "no log");
    assert_true(bench_recover(bench, 2));
    assert_int_equal(bench_settle(bench), 2);
}

static void test_recovery_keeps_the_whole_log_and_lost_members_rejoin(void **state)
{
    Bench *bench = begin(state, 3);

    bench_isolate(bench, 0, true);
    bench_propose(bench, 0);
    uint64_t uncommitted = bench->serial;
    bench_run_ms(bench, 4000);
    bench_commit(bench, 1, 30); /* The others are not really lost, and get ahead in both term and index. */
    bench_recover_alone(bench, 0);
    assert_int_equal(bench->members[0].state.serial, uncommitted);
    assert_int_equal(bench->members[0].resets, 0);

    bench_start(bench, 1);
    bench_start(bench, 2);
    bench_commit(bench, 1, 1);
    bench_isolate(bench, 0, false);
    assert_int_equal(bench_settle(bench), 0);
    assert_true(bench->members[1].resets == 1 && bench->members[2].resets == 1);
    bench_kill(bench, 0, true);
    bench_settle(bench);
}

static void test_recovery_that_a_crash_interrupts_finishes_at_the_next_start(void **state)
{
    Bench *bench = begin(state, 3);

    bench_kill(bench, 1, true);
    bench_kill(bench, 2, true);
    bench_run_ms(bench, 1000);
    assert_true(bench_recover(bench, 0));
    restart(bench, 0);
    bench_settle(bench);
    bench_wipe(bench, 1);
    bench_wipe(bench, 2);
    bench_settle(bench);
}

static void test_rival_recoveries_do_not_discard_each_other(void **state)
{
    Bench *bench = begin(state, 3);

    bench_recover_alone(bench, 0);
    bench_kill(bench, 0, true);
    bench_start(bench, 1);
    bench_recover_alone(bench, 1);
    bench_start(bench, 2);
    bench_settle(bench);
    bench_start(bench, 0);
    BENCH_AWAIT(bench, says(bench, 0, "move it aside"));
    bench_commit(bench, 1, 1);
    assert_true(bench->members[0].resets == 0 && bench->members[1].resets == 0);
}

#define HEALING_TEST(test) cmocka_unit_test_teardown(test, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HEALING_TEST(test_damaged_log_stays_until_the_others_are_a_quorum),
        HEALING_TEST(test_leader_replaces_its_damaged_snapshot_from_memory),
        HEALING_TEST(test_damage_is_found_and_mended_before_a_restart_needs_the_files),
        HEALING_TEST(test_lone_member_mends_what_a_snapshot_can_and_else_asks_for_a_backup),
        HEALING_TEST(test_snapshot_that_cannot_be_written_is_named),
        HEALING_TEST(test_old_copy_gives_no_quorum_even_after_all_restart),
        HEALING_TEST(test_follower_notices_an_old_copy_of_the_leader),
        HEALING_TEST(test_copy_with_a_replaced_id_is_discarded),
        HEALING_TEST(test_leader_yields_before_it_discards),
        HEALING_TEST(test_member_that_the_quorum_needs_keeps_voting),
        HEALING_TEST(test_members_that_all_want_to_discard_take_turns),
        HEALING_TEST(test_folder_of_another_cluster_is_named_and_untouched),
        HEALING_TEST(test_joiner_that_first_meets_a_foreign_folder_ends_up_with_the_cluster),
        HEALING_TEST(test_second_crash_at_one_entry_stops_the_log_until_the_next_start),
        HEALING_TEST(test_failed_disk_is_tried_again_and_the_state_never_goes_back),
        HEALING_TEST(test_recovery_is_refused_while_there_is_a_better_way),
        HEALING_TEST(test_recovery_keeps_the_whole_log_and_lost_members_rejoin),
        HEALING_TEST(test_recovery_that_a_crash_interrupts_finishes_at_the_next_start),
        HEALING_TEST(test_rival_recoveries_do_not_discard_each_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
