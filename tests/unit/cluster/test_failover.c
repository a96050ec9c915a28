/* The master dies, freezes, hangs or leaves, and there is a quorum. */
#include "story.h"

static void test_a_killed_master_is_replaced_at_once_and_nothing_else_changes(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    sim_kill(sim, "sm1");
    assert_in_range(sim_await_master(sim, "sm2", 1000), 0, 50);
    assert_true(story_hosts_get_paths(sim, "h1", "h6"));
    sim_settle(sim);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    story_end(state);
}

static void test_a_frozen_or_powered_off_master_is_replaced_within_a_second_and_a_half(void **state)
{
    for (uint32_t seed = 1; seed <= 20; seed++) {
        Sim *sim = story_begin(state, (SimSetup){.seed = seed});

        sim_run_ms(sim, seed * 10); /* At every point of a round. */
        (seed % 2 ? sim_freeze : sim_power_off)(sim, "sm1");
        sim_await_writer(sim, "sm2", 1500);
        sim_kill(sim, "sm1");
        story_end(state);
    }
}

typedef void (*Work)(Sim *sim);

/* Kills the master after each number of Sets that `work` causes, and then its successor after a few of its own. */
static void kill_at_every_step(void **state, Work work, bool is_from_cold)
{
    bool has_more = true;

    for (unsigned sets = 0; has_more; sets += is_from_cold ? 5 : 1) {
        SimSetup setup = {.seed = sets + 1, .members = sets % 2 ? 5 : 3};
        Sim *sim = is_from_cold ? story_new(state, setup) : story_begin(state, setup);

        work(sim);
        has_more = sim_run_sets(sim, sets, 500);
        sim_kill(sim, "sm1");
        sim_run_sets(sim, 1 + sets * 7 % 20, 3000);
        sim_kill(sim, "sm2");
        sim_await_master(sim, NULL, 10000);
        sim_start_all(sim);
        story_end(state);
    }
}

static void pull_an_uplink(Sim *sim)
{
    story_pull(sim, story_uplink(sim, "h2"));
}

static void add_a_tenant(Sim *sim)
{
    sim_change_tenant(sim, "sm3", 0, 0x66);
}

static void join_a_group(Sim *sim)
{
    for (unsigned host = 0; host < sim_host_count(sim); host++)
        sim_join(sim, host, 0);
}

static void hand_over(Sim *sim)
{
    sim_terminate(sim, "sm1");
}

static void test_masters_may_die_at_any_step_of_the_first_sweep(void **state)
{
    kill_at_every_step(state, sim_start_all, true);
}

static void test_masters_may_die_at_any_step_of_a_repair(void **state)
{
    kill_at_every_step(state, pull_an_uplink, false);
}

static void test_masters_may_die_at_any_step_of_a_partition_change(void **state)
{
    kill_at_every_step(state, add_a_tenant, false);
}

static void test_masters_may_die_at_any_step_of_a_join(void **state)
{
    kill_at_every_step(state, join_a_group, false);
}

static void test_masters_may_die_at_any_step_of_a_handover(void **state)
{
    kill_at_every_step(state, hand_over, false);
}

static void test_a_deposed_master_wakes_with_sets_queued_and_sends_none(void **state)
{
    for (uint32_t seed = 1; seed <= 8; seed++) {
        Sim *sim = story_begin(state, (SimSetup){.seed = seed});

        add_a_tenant(sim);
        pull_an_uplink(sim);
        sim_run_sets(sim, seed, 100);
        sim_freeze(sim, "sm1");
        sim_await_master(sim, "sm2", 3000);

        uint64_t sets = sim_sets_sent(sim, "sm1");

        sim_thaw(sim, "sm1");
        sim_run_ms(sim, 5000);
        assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
        assert_master(sim, "sm2");
        story_end(state);
    }
}

static void test_stalls_shorter_than_the_lease_move_nothing(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    for (int stall = 0; stall < 20; stall++) {
        sim_freeze(sim, "sm1");
        sim_run_ms(sim, 950);
        sim_thaw(sim, "sm1");
        sim_run_ms(sim, 30 + 17 * stall);
    }
    assert_int_equal(sim_epoch(sim, "sm3"), 1);
    story_end(state);
}

static void test_masters_that_each_stall_under_their_load_do_not_keep_the_role_moving(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    for (int stall = 0; stall < 8; stall++) {
        const char *master = sim_master(sim);

        sim_freeze(sim, master);
        sim_run_ms(sim, 2000);
        sim_thaw(sim, master);
        sim_await_master(sim, NULL, 1000);
        sim_run_ms(sim, 1000);
    }
    assert_in_range(sim_epoch(sim, "sm3"), 2, 3); /* One replacement, and sm1's return. */
    assert_says(sim_command(sim, "sm3", "status")->json, "\"silent_masters\":1");
    story_end(state);
}

static void test_a_master_whose_sweep_or_sa_hangs_is_replaced(void **state)
{
    static const char *const parts[] = {"sweep", "SA", "log"};

    for (unsigned i = 0; i < G_N_ELEMENTS(parts); i++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        sim_hang(sim, "sm1", parts[i], true);
        sim_await_master(sim, "sm2", 13000);
        assert_says(sim_command(sim, "sm3", "status")->json, "is stuck");
        sim_hang(sim, "sm1", parts[i], false);
        story_end(state);
    }
}

static void test_the_role_leaves_a_port_that_goes_down_and_returns_after_a_hold_down(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    story_pull(sim, sim_port(sim, "sm1"));
    sim_await_master(sim, "sm2", 1500);
    story_replug(sim, sim_port(sim, "sm1"));
    assert_in_range(sim_await_master(sim, "sm1", 12000), 9900, 11000);
    story_end(state);
}

static void test_a_member_whose_adapter_resets_comes_back_unaided(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabNode *adapter = fab_port_node(sim_port(sim, "sm1"));

    fab_node_set_device(adapter, FAB_DEVICE_ABSENT);
    sim_await_master(sim, "sm2", 1500);
    fab_node_set_device(adapter, FAB_DEVICE_PRESENT);
    sim_await_master(sim, "sm1", 13000);
    story_end(state);
}

static void test_a_crash_loop_or_a_flapping_port_gets_ever_longer_hold_downs(void **state)
{
    for (int is_port = 0; is_port < 2; is_port++) {
        Sim *sim = story_begin(state, (SimSetup){0});

        for (int64_t hold_down_ms = 10000; hold_down_ms <= 40000; hold_down_ms *= 2) {
            is_port ? story_pull(sim, sim_port(sim, "sm1")) : sim_kill(sim, "sm1");
            sim_await_master(sim, "sm2", 1500);
            is_port ? story_replug(sim, sim_port(sim, "sm1")) : sim_start(sim, "sm1");
            assert_in_range(sim_await_master(sim, "sm1", 60000), hold_down_ms - 100, hold_down_ms + 1000);
        }
        story_end(state);
    }
}

static void test_records_made_and_deleted_under_another_master_stay_so(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_join(sim, 1, 0);
    sim_join(sim, 2, 0);
    sim_run_ms(sim, 100);
    assert_reply(sim, "sm3", "failover --to=sm2", 0);
    sim_join(sim, 3, 0);
    sim_leave(sim, 2, 0);
    sim_run_ms(sim, 100);
    assert_reply(sim, "sm3", "failover --to=sm1", 0);
    assert_true(sim_is_acknowledged(sim, 1, 0) && sim_is_acknowledged(sim, 3, 0));
    story_end(state);
}

static void test_a_host_that_was_off_during_a_failover_gets_its_old_lid(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    FabPort *newcomer = sim_port(sim, "h5"), *absentee = sim_port(sim, "h2");

    story_pull(sim, newcomer);
    sim_start_all(sim);
    sim_settle(sim);
    uint16_t lid = fab_port_view(absentee).lid;

    fab_node_reboot(fab_port_node(absentee), FAB_NEVER);
    sim_run_ms(sim, 100);
    sim_kill(sim, "sm1");
    story_replug(sim, newcomer);
    sim_settle(sim);
    fab_node_reboot(fab_port_node(absentee), 0);
    sim_settle(sim);
    assert_int_equal(fab_port_view(absentee).lid, lid);
    story_end(state);
}

static void test_clocks_that_drift_apart_keep_one_writer(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_set_clock_rate(sim, "sm1", -30000);
    sim_set_clock_rate(sim, "sm2", 30000);
    sim_run_ms(sim, 60000);
    assert_int_equal(sim_epoch(sim, "sm3"), 1);
    sim_freeze(sim, "sm1");
    sim_await_writer(sim, "sm2", 1500);
    sim_thaw(sim, "sm1");
    story_end(state);
}

static void test_two_members_and_a_witness_survive_either_one(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.last_is_witness = true});

    sim_change_tenant(sim, "sm1", 1, 6); /* The first tenant needs every member. */
    assert_int_equal(sim_await_tenants(sim), 0);
    assert_reply(sim, "sm3", "status", 0);
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 100);
    sim_change_tenant(sim, "sm3", 0, 6);
    assert_int_equal(sim_await_tenants(sim), 0);
    story_end(state);
}

static void test_an_idle_cluster_writes_and_logs_nothing(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_run_ms(sim, 1000);
    uint64_t writes = disk_writes(sim_disk(sim, "sm2")), sets = sim_sets_sent(sim, NULL);
    unsigned lines = sim_count_logged(sim, "");

    sim_run_ms(sim, 120000);
    assert_int_equal(disk_writes(sim_disk(sim, "sm2")), writes);
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
    assert_int_equal(sim_count_logged(sim, ""), lines);
    story_end(state);
}

/* Its clock steps forward by the whole time, and both of its links have been down. */
static void test_a_master_whose_host_was_suspended_wakes_and_writes_nothing(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_freeze(sim, "sm1");
    sim_isolate(sim, "sm1");
    story_pull(sim, sim_port(sim, "sm1"));
    sim_await_writer(sim, "sm2", 1500);
    sim_run_ms(sim, 600000);
    uint64_t sets = sim_sets_sent(sim, "sm1");

    story_replug(sim, sim_port(sim, "sm1"));
    sim_thaw(sim, "sm1");
    sim_run_ms(sim, 5000);
    assert_int_equal(sim_sets_sent(sim, "sm1"), sets);
    assert_master(sim, "sm2");
    sim_heal_ethernet(sim);
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_killed_master_is_replaced_at_once_and_nothing_else_changes),
        STORY(test_a_frozen_or_powered_off_master_is_replaced_within_a_second_and_a_half),
        STORY(test_masters_may_die_at_any_step_of_the_first_sweep),
        STORY(test_masters_may_die_at_any_step_of_a_repair),
        STORY(test_masters_may_die_at_any_step_of_a_partition_change),
        STORY(test_masters_may_die_at_any_step_of_a_join),
        STORY(test_masters_may_die_at_any_step_of_a_handover),
        STORY(test_a_deposed_master_wakes_with_sets_queued_and_sends_none),
        STORY(test_stalls_shorter_than_the_lease_move_nothing),
        STORY(test_masters_that_each_stall_under_their_load_do_not_keep_the_role_moving),
        STORY(test_a_master_whose_sweep_or_sa_hangs_is_replaced),
        STORY(test_the_role_leaves_a_port_that_goes_down_and_returns_after_a_hold_down),
        STORY(test_a_member_whose_adapter_resets_comes_back_unaided),
        STORY(test_a_crash_loop_or_a_flapping_port_gets_ever_longer_hold_downs),
        STORY(test_records_made_and_deleted_under_another_master_stay_so),
        STORY(test_a_host_that_was_off_during_a_failover_gets_its_old_lid),
        STORY(test_clocks_that_drift_apart_keep_one_writer),
        STORY(test_two_members_and_a_witness_survive_either_one),
        STORY(test_an_idle_cluster_writes_and_logs_nothing),
        STORY(test_a_master_whose_host_was_suspended_wakes_and_writes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
