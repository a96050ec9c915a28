/* A link whose MTU or VLs change is reset before it is armed. Here no link would carry data otherwise. */
#include "quirks.h"

#include <infiniband/umad_sm.h>

/* Both ends of every link must change: the leaves have the smaller MTU, and all others have fewer VLs. */
static Sim *new_mixed_fabric(void **state, SimSetup setup, unsigned train_ms)
{
    Sim *sim = story_new(state, setup);

    quirks_set(sim, "*", "needs_reset=1 vls=2");
    quirks_set(sim, "leaf*", "mtu=4 vls=4");
    fab_settings(sim_fabric(sim))->train_us = train_ms * 1000;
    return sim;
}

static Sim *begin_mixed_fabric(void **state, unsigned train_ms)
{
    Sim *sim = new_mixed_fabric(state, (SimSetup){0}, train_ms);

    sim_start_all(sim);
    quirks_await_hosts(sim, 30000);
    sim_await_master(sim, "sm1", 15000); /* It gave way while its own link trained. */
    sim_settle(sim);
    return sim;
}

static void test_a_cold_start_resets_every_link_and_is_up_only_when_all_are_back(void **state)
{
    static const unsigned train_ms[] = {0, 30, 4000};

    for (unsigned i = 0; i < 2 * G_N_ELEMENTS(train_ms); i++) {
        Sim *sim = new_mixed_fabric(state, (SimSetup){.shape = "ft3 4", .members = i % 2 ? 3 : 1}, train_ms[i / 2]);

        sim_start_all(sim);
        sim_await_master(sim, NULL, 1000 + 2 * train_ms[i / 2]);
        for (unsigned host = 0; host < sim_host_count(sim); host++)
            assert_int_equal(fab_port_view(sim_host(sim, host)).state, FAB_ACTIVE);
        quirks_await_hosts(sim, 3000);
        assert_int_equal(sim_count_logged(sim, "link quarantined"), 0);
        story_end(state);
    }
}

/* The master's own link stays up here, so it could go on with what is left. */
static void test_a_cold_start_waits_for_trunks_or_hosts_that_train_and_routes_the_whole_fabric(void **state)
{
    static const char *const narrow[] = {"top*", "h*"};

    for (size_t i = 0; i < G_N_ELEMENTS(narrow); i++) {
        Sim *sim = story_new(state, (SimSetup){0});

        quirks_set(sim, "*", "needs_reset=1");
        quirks_set(sim, narrow[i], "vls=2");
        fab_settings(sim_fabric(sim))->train_us = 2 * FAB_SECOND;
        sim_start_all(sim);
        sim_run_ms(sim, 1000);
        assert_int_not_equal(fab_port_view(sim_port(sim, "h1")).state, FAB_ACTIVE);
        sim_await_master(sim, "sm1", 3000);
        quirks_await_hosts(sim, 100);
        assert_int_equal(sim_count_logged(sim, "all routes computed"), 1);
        story_end(state);
    }
}

static void test_a_master_may_die_after_any_set_of_the_resets(void **state)
{
    for (unsigned sets = 1; sets < 70; sets++) {
        Sim *sim = new_mixed_fabric(state, (SimSetup){0}, sets % 2 ? 0 : 1500);

        sim_start_all(sim);
        assert_true(sim_run_sets(sim, sets, 10000));
        sim_kill(sim, "sm1");
        quirks_await_hosts(sim, 30000);
        story_end(state);
    }
}

static void assert_others_undisturbed(Sim *sim, int64_t ms)
{
    for (int64_t end_ms = sim_now_ms(sim) + ms; sim_now_ms(sim) < end_ms; sim_run_ms(sim, 1)) {
        assert_null(sim_failure(sim));
        assert_true(story_can_reach(sim, "h1", "h5") && story_can_reach(sim, "h5", "h3"));
    }
}

static void test_a_switch_that_returns_has_its_links_reset_before_routes_move_onto_them(void **state)
{
    Sim *sim = begin_mixed_fabric(state, 2000);
    uint64_t tables = fab_tables_digest(sim_fabric(sim)), reregisters = quirks_reregisters(sim);

    for (unsigned round = 0; round < 4; round++) {
        sim_reboot_switch(sim, fab_node(sim_fabric(sim), "top1"), 500);
        assert_others_undisturbed(sim, 7000);
        assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    }
    assert_int_equal(sim_count_logged(sim, "link quarantined"), 0);
    assert_int_equal(quirks_reregisters(sim), reregisters);
    story_end(state);
}

static void test_a_host_that_reboots_is_reset_each_time_though_no_trap_tells_of_its_return(void **state)
{
    Sim *sim = begin_mixed_fabric(state, 1000);

    for (unsigned round = 0; round < 4; round++) {
        fab_node_reboot(fab_port_node(sim_port(sim, "h2")), 0);
        sim_fabric_changed(sim);
        assert_others_undisturbed(sim, 1100);
        assert_int_equal(fab_port_view(sim_port(sim, "h2")).state, FAB_DOWN);
        fab_set_noise(sim_fabric(sim), &(FabNoise){.lose = 100, .scope = FAB_NOISE_TRAPS});
        quirks_await_hosts(sim, 1600);
        fab_set_noise(sim_fabric(sim), NULL);
        sim_run_ms(sim, 2000);
    }
    story_end(state);
}

static void test_a_host_that_restarts_again_and_again_while_its_link_trains_is_still_reset(void **state)
{
    Sim *sim = begin_mixed_fabric(state, 2000);

    for (unsigned boot = 0; boot < 3; boot++) {
        fab_node_reboot(fab_port_node(sim_port(sim, "h2")), 0);
        sim_fabric_changed(sim);
        sim_run_ms(sim, 3000);
    }
    quirks_await_hosts(sim, 3000);
    story_end(state);
}

/* A distant switch would answer Busy if it were asked for news, which makes each such question count. */
static void test_waiting_for_a_hosts_link_costs_other_switches_nothing(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.members = 1});
    FabNode *bystander = fab_port_node(fab_port_peer(sim_port(sim, "h5")));

    quirks_set(sim, "*", "needs_reset=1");
    quirks_set(sim, "leaf*", "mtu=4");
    sim_start_all(sim);
    quirks_await_hosts(sim, 1000);
    sim_settle(sim);
    fab_settings(sim_fabric(sim))->train_us = 3 * FAB_SECOND;
    quirks_set(sim, fab_node_name(bystander), "busy=1000 busy_attribute=0x12");
    fab_node_reboot(fab_port_node(sim_port(sim, "h1")), 0);
    sim_fabric_changed(sim);
    assert_in_range(quirks_await_hosts(sim, 7000), 6000, 7000);
    assert_int_equal(fab_counters(sim_fabric(sim)).busy, 0);
    quirks_set(sim, fab_node_name(bystander), "busy=0");
    story_end(state);
}

static void test_the_masters_own_switch_may_reboot(void **state)
{
    Sim *sim = begin_mixed_fabric(state, 2000);

    sim_reboot_switch(sim, fab_port_node(fab_port_peer(sim_port(sim, "sm1"))), 500);
    quirks_await_hosts(sim, 10000);
    story_end(state);
}

static void test_resets_work_though_smps_and_their_answers_are_lost(void **state)
{
    for (uint32_t seed = 1; seed <= 10; seed++) {
        Sim *sim = new_mixed_fabric(state, (SimSetup){.seed = seed, .members = 1}, seed % 2 ? 0 : 1000);

        fab_set_noise(sim_fabric(sim), &(FabNoise){.lose = 8, .attribute = UMAD_SM_ATTR_PORT_INFO});
        sim_start_all(sim);
        quirks_await_hosts(sim, 60000);
        fab_set_noise(sim_fabric(sim), NULL);
        story_end(state);
    }
}

static void test_devices_that_lose_the_values_in_a_reset_come_up_all_the_same(void **state)
{
    for (unsigned train_ms = 0; train_ms <= 2000; train_ms += 2000) {
        Sim *sim = new_mixed_fabric(state, (SimSetup){0}, 0);

        quirks_set(sim, "*", "needs_reset=0 forgets=8");
        fab_settings(sim_fabric(sim))->train_us = train_ms * 1000;
        sim_start_all(sim);
        quirks_await_hosts(sim, 60000);
        sim_settle(sim);
        uint64_t sets = sim_sets_sent(sim, NULL);

        sim_run_ms(sim, 700000);
        assert_int_equal(sim_sets_sent(sim, NULL), sets);
        story_end(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_cold_start_resets_every_link_and_is_up_only_when_all_are_back),
        STORY(test_a_cold_start_waits_for_trunks_or_hosts_that_train_and_routes_the_whole_fabric),
        STORY(test_a_master_may_die_after_any_set_of_the_resets),
        STORY(test_a_switch_that_returns_has_its_links_reset_before_routes_move_onto_them),
        STORY(test_a_host_that_reboots_is_reset_each_time_though_no_trap_tells_of_its_return),
        STORY(test_a_host_that_restarts_again_and_again_while_its_link_trains_is_still_reset),
        STORY(test_waiting_for_a_hosts_link_costs_other_switches_nothing),
        STORY(test_the_masters_own_switch_may_reboot),
        STORY(test_resets_work_though_smps_and_their_answers_are_lost),
        STORY(test_devices_that_lose_the_values_in_a_reset_come_up_all_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
