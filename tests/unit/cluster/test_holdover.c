/* Ethernet, the quorum or a disk is lost, and the fabric is managed all the same. */
#include "story.h"

/* A cable is repaired, a new host admitted and a join served. */
static void do_a_days_work(Sim *sim, FabPort *newcomer)
{
    story_pull(sim, story_uplink(sim, "h2"));
    story_replug(sim, newcomer);
    sim_run_ms(sim, 2500);
    sim_join(sim, story_host(sim, "h5"), 1);
    sim_join(sim, story_host(sim, "h2"), 1);
    sim_run_ms(sim, 500);
    assert_true(story_can_reach(sim, "h2", "h5") && story_can_reach(sim, "h5", "h2"));
    assert_true(story_hosts_get_paths(sim, "h5", "h2"));
    sim_rely_on_join(sim, story_host(sim, "h5"), 1);
    sim_rely_on_join(sim, story_host(sim, "h2"), 1);
}

static Sim *begin_without(void **state, const char *host)
{
    Sim *sim = story_new(state, (SimSetup){0});

    story_pull(sim, sim_port(sim, host));
    sim_start_all(sim);
    sim_settle(sim);
    return sim;
}

static void test_the_master_works_on_whatever_becomes_of_ethernet(void **state)
{
    for (int way = 0; way < 4; way++) {
        Sim *sim = begin_without(state, "h5");

        if (way < 2)
            sim_isolate(sim, way ? "sm1" : NULL);
        else
            sim_cut(sim, way == 2 ? "sm1" : NULL, way == 2 ? NULL : "sm1");
        do_a_days_work(sim, sim_port(sim, "h5"));
        assert_says(sim_command(sim, "sm1", "status")->json, "\"holdover\":true");
        sim_run_ms(sim, 20000);
        sim_heal_ethernet(sim);
        sim_settle(sim);
        assert_int_equal(sim_epoch(sim, "sm3"), 1);
        story_end(state);
    }
}

static void test_the_policy_does_not_change_without_a_quorum(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_isolate(sim, NULL);
    sim_run_ms(sim, 1000);
    sim_change_tenant(sim, "sm1", 0, 6);
    assert_int_equal(sim_await_tenants(sim), 1);
    sim_heal_ethernet(sim);
    sim_settle(sim);
    assert_false(sim_holds_tenant(sim, 1, 0));
    story_end(state);
}

static void test_without_ethernet_the_best_member_takes_over_and_adopts_what_it_finds(void **state)
{
    Sim *sim = begin_without(state, "h5");

    sim_isolate(sim, NULL);
    story_replug(sim, sim_port(sim, "h5"));
    sim_run_ms(sim, 3000);
    assert_int_equal(fab_port_view(sim_port(sim, "h5")).state, FAB_ACTIVE);
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 3000);
    sim_heal_ethernet(sim);
    story_end(state); /* The checks would see h5's LID change. */
}

static void test_the_last_member_manages_the_fabric_and_any_one_comes_back_alone(void **state)
{
    for (unsigned survivor = 0; survivor < 3; survivor++) {
        Sim *sim = begin_without(state, "h5");

        sim_join(sim, 1, 0);
        sim_run_ms(sim, 100);
        sim_kill(sim, "sm1");
        sim_kill(sim, "sm2");
        sim_await_master(sim, "sm3", 5000);
        sim_kill(sim, "sm3");
        sim_start(sim, sim_name(sim, survivor));
        sim_await_master(sim, sim_name(sim, survivor), 6000);
        do_a_days_work(sim, sim_port(sim, "h5"));
        sim_start_all(sim);
        story_end(state);
    }
}

static void test_a_survivor_that_may_have_missed_a_revision_gives_no_port_a_key(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    unsigned host = story_host(sim, "h5");

    sim_change_tenant(sim, "sm1", 0, 1U << host | 2);
    sim_await_tenants(sim);
    sim_kill(sim, "sm3");
    sim_change_tenant(sim, "sm1", 0, 2);
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_kill(sim, "sm1");
    sim_kill(sim, "sm2");
    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 6000);
    assert_false(sim_holds_tenant(sim, host, 0));
    assert_true(sim_holds_tenant(sim, 1, 0));

    fab_node_reboot(fab_port_node(sim_host(sim, 1)), FAB_MS);
    sim_fabric_changed(sim);
    sim_run_ms(sim, 1000);
    assert_int_equal(fab_port_view(sim_host(sim, 1)).state, FAB_ACTIVE);
    assert_int_equal(fab_port_view(sim_host(sim, 1)).pkeys[0], 0x7fff);
    assert_false(sim_holds_tenant(sim, 1, 0));
    assert_says(sim_command(sim, "sm3", "status")->message, "recover --trust-policy");
    assert_says(sim_command(sim, "sm3", "status")->json, "\\\"h1\\\" port 1");
    sim_start_all(sim);
    story_end(state);
}

static void test_the_operator_can_vouch_for_a_lone_survivors_policy(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    for (unsigned member = 0; member < 3; member++)
        sim_kill(sim, sim_name(sim, member));
    fab_node_reboot(fab_port_node(sim_host(sim, 1)), FAB_MS);
    sim_start(sim, "sm2");
    sim_await_master(sim, "sm2", 6000);
    assert_false(sim_holds_tenant(sim, 1, 0));
    assert_reply(sim, "sm2", "recover --trust-policy", 0);
    sim_run_ms(sim, 1000);
    assert_true(sim_holds_tenant(sim, 1, 0));
    sim_start_all(sim);
    story_end(state);
}

static void test_a_survivor_that_heard_the_last_master_trusts_its_policy(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    sim_run_ms(sim, 500);
    sim_kill(sim, "sm2");
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm3", 5000);
    fab_node_reboot(fab_port_node(sim_host(sim, 1)), FAB_MS);
    sim_run_ms(sim, 1000);
    assert_true(sim_holds_tenant(sim, 1, 0));
    sim_start_all(sim);
    story_end(state);
}

static void test_a_founder_runs_alone_after_five_seconds_and_the_others_join_without_a_change(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    sim_start(sim, "sm3");
    sim_start(sim, "sm2");
    assert_in_range(sim_await_master(sim, "sm2", 8000), 5000, 8000);
    sim_run_ms(sim, 100);
    sim_join(sim, 1, 0);
    sim_run_ms(sim, 100);
    sim_rely_on_join(sim, 1, 0);

    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    sim_start(sim, "sm1");
    sim_await_master(sim, "sm1", 15000);
    sim_settle(sim);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    story_end(state);
}

static void test_all_lose_power_with_writes_under_way_and_nothing_acknowledged_is_lost(void **state)
{
    for (uint32_t seed = 1; seed <= 30; seed++) {
        Sim *sim = story_begin(state, (SimSetup){.seed = seed, .snapshot_entries = 4});

        sim_change_tenant(sim, "sm1", 0, 0x6e);
        for (unsigned join = 0; join < seed; join++) {
            sim_join(sim, 1 + join % 3, join / 3 % SIM_GROUPS);
            sim_run_ms(sim, join % 2);
        }
        for (unsigned member = 0; member < 3; member++)
            sim_power_off(sim, sim_name(sim, member));
        sim_start_all(sim);
        story_end(state);
    }
}

static void test_a_bad_disk_is_named_and_the_role_moves_off_it(void **state)
{
    for (DiskHealth health = DISK_STALLED; health <= DISK_BROKEN; health++) {
        Sim *sim = begin_without(state, "h5");

        disk_set_health(sim_disk(sim, "sm1"), health);
        story_replug(sim, sim_port(sim, "h5"));
        sim_run_ms(sim, 4000);
        assert_true(story_can_reach(sim, "h5", "h2"));
        sim_await_master(sim, "sm2", 10000);
        assert_says(sim_command(sim, "sm2", "status")->json, "check the disk");
        disk_set_health(sim_disk(sim, "sm1"), DISK_WORKING);
        story_end(state);
    }
}

static void test_slow_disks_move_nothing(void **state)
{
    Sim *sim = begin_without(state, "h5");

    for (unsigned member = 0; member < 3; member++)
        disk_set_sync_us(sim_disk(sim, sim_name(sim, member)), 200000);
    do_a_days_work(sim, sim_port(sim, "h5"));
    assert_int_equal(sim_epoch(sim, "sm3"), 1);
    story_end(state);
}

static void test_a_folder_that_is_wiped_damaged_or_restored_from_an_old_copy_heals(void **state)
{
    for (int way = 0; way < 4; way++) {
        Sim *sim = story_begin(state, (SimSetup){.snapshot_entries = 4});
        Disk *disk = sim_disk(sim, "sm1"), *copy = sim_spare_disk(sim);

        sim_change_tenant(sim, "sm1", 1, 6); /* The first tenant needs every member. */
        assert_int_equal(sim_await_tenants(sim), 0);
        disk_copy(copy, disk);
        for (unsigned group = 0; group < SIM_GROUPS; group++) {
            sim_join(sim, 1, group);
            sim_run_ms(sim, 20);
        }
        sim_kill(sim, "sm1");
        if (way == 0)
            disk_wipe(disk);
        else if (way == 1)
            disk_damage_log(disk);
        else if (way == 2)
            assert_true(disk_damage_snapshot(disk));
        else
            disk_copy(disk, copy);
        sim_start(sim, "sm1");
        sim_await_master(sim, "sm1", 30000);
        sim_kill(sim, "sm2"); /* It must be a voter again. */
        sim_change_tenant(sim, "sm1", 0, 6);
        assert_int_equal(sim_await_tenants(sim), 0);
        story_end(state);
    }
}

static void test_a_quorum_that_is_lost_for_good_is_recovered_from_one_member(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_change_tenant(sim, "sm1", 1, 6); /* The first tenant needs every member. */
    assert_int_equal(sim_await_tenants(sim), 0);
    sim_join(sim, 1, 0);
    sim_run_ms(sim, 100);
    assert_reply(sim, "sm3", "recover", 1);
    sim_power_off(sim, "sm1");
    sim_power_off(sim, "sm2");
    sim_await_master(sim, "sm3", 8000);
    sim_run_ms(sim, 2000); /* Until its links to the others have timed out. */
    assert_reply(sim, "sm3", "recover", 0);
    sim_change_tenant(sim, "sm3", 0, 6);
    assert_int_equal(sim_await_tenants(sim), 0);
    disk_wipe(sim_disk(sim, "sm1"));
    sim_start_all(sim); /* sm2 brings its old folder. */
    story_end(state);
}

static void test_the_best_survivor_takes_over_when_ethernet_and_the_master_go_together(void **state)
{
    for (uint32_t seed = 1; seed <= 20; seed++) {
        Sim *sim = story_begin(state, (SimSetup){.seed = seed});

        sim_run_ms(sim, seed * 37);
        sim_isolate(sim, NULL);
        sim_run_ms(sim, seed * 13);
        sim_kill(sim, "sm1");
        sim_await_master(sim, NULL, 5000);
        assert_master(sim, "sm2");
        sim_heal_ethernet(sim);
        sim_start(sim, "sm1");
        story_end(state);
    }
}

/* sm3 has the first claim, but its disk took no more. The others have given out LIDs, and only their ports know. */
static void test_a_member_that_missed_the_first_lids_gives_none_of_them_again(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    sim_start_all(sim);
    while (sim_epoch(sim, "sm3") == 0 || sim_count_logged(sim, "master changed") < 3)
        sim_run_ms(sim, 1);
    sim_power_off(sim, "sm3");
    sim_await_master(sim, "sm1", 5000);
    sim_power_off(sim, "sm1");
    sim_power_off(sim, "sm2");
    sim_switch_off(sim, fab_port_node(sim_port(sim, "h2")));
    sim_switch_on(sim, fab_port_node(sim_port(sim, "h2")));
    sim_start(sim, "sm3");
    sim_await_master(sim, "sm3", 10000);
    sim_start_all(sim);
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_the_master_works_on_whatever_becomes_of_ethernet),
        STORY(test_the_policy_does_not_change_without_a_quorum),
        STORY(test_without_ethernet_the_best_member_takes_over_and_adopts_what_it_finds),
        STORY(test_the_last_member_manages_the_fabric_and_any_one_comes_back_alone),
        STORY(test_a_survivor_that_may_have_missed_a_revision_gives_no_port_a_key),
        STORY(test_the_operator_can_vouch_for_a_lone_survivors_policy),
        STORY(test_a_survivor_that_heard_the_last_master_trusts_its_policy),
        STORY(test_a_founder_runs_alone_after_five_seconds_and_the_others_join_without_a_change),
        STORY(test_all_lose_power_with_writes_under_way_and_nothing_acknowledged_is_lost),
        STORY(test_a_bad_disk_is_named_and_the_role_moves_off_it),
        STORY(test_slow_disks_move_nothing),
        STORY(test_a_folder_that_is_wiped_damaged_or_restored_from_an_old_copy_heals),
        STORY(test_a_quorum_that_is_lost_for_good_is_recovered_from_one_member),
        STORY(test_the_best_survivor_takes_over_when_ethernet_and_the_master_go_together),
        STORY(test_a_member_that_missed_the_first_lids_gives_none_of_them_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
