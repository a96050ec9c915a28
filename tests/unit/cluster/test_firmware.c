/* Hosts work, though firmware is slow, busy and odd. */
#include "quirks.h"

#include <infiniband/umad_sm.h>

#include "mad/attributes.h"

static Sim *begin_with(void **state, SimSetup setup, const char *nodes, const char *assignments, int64_t most_ms)
{
    Sim *sim = story_new(state, setup);

    quirks_set(sim, nodes, assignments);
    sim_start_all(sim);
    quirks_await_hosts(sim, most_ms);
    return sim;
}

static const char *leaf_name(Sim *sim, const char *host)
{
    return fab_node_name(fab_port_node(fab_port_peer(sim_port(sim, host))));
}

static void assert_hosts_keep_working(Sim *sim, int64_t ms)
{
    for (int64_t end_ms = sim_now_ms(sim) + ms; sim_now_ms(sim) < end_ms; sim_run_ms(sim, 50)) {
        assert_null(sim_failure(sim));
        assert_true(quirks_hosts_work(sim));
    }
}

static void assert_no_more_sets(Sim *sim)
{
    sim_run_ms(sim, 15000);
    uint64_t sets = sim_sets_sent(sim, NULL);

    sim_run_ms(sim, 60000);
    assert_int_equal(sim_sets_sent(sim, NULL), sets);
}

static void test_a_fabric_comes_up_though_a_third_of_all_answers_are_busy(void **state)
{
    Sim *sim = begin_with(state, (SimSetup){0}, "*", "busy_percent=33", 5000);

    assert_hosts_keep_working(sim, 30000);
    assert_int_equal(sim_count_logged(sim, "SMP refused"), 0);
    assert_int_equal(sim_epoch(sim, "sm1"), 1);
    story_end(state);
}

static void test_one_busy_answer_anywhere_in_a_repair_costs_only_a_moment(void **state)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_NODE_DESC, UMAD_SM_ATTR_SWITCH_INFO, UMAD_SM_ATTR_PORT_INFO,
                                          UMAD_SM_ATTR_LINEAR_FT};
    Sim *sim = story_begin(state, (SimSetup){0});

    quirks_await_hosts(sim, 1000);
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        g_autofree char *once = g_strdup_printf("busy=2 busy_attribute=%u", attributes[i]);
        uint64_t busy = fab_counters(sim_fabric(sim)).busy;

        quirks_set(sim, leaf_name(sim, "h5"), once);
        story_pull(sim, story_uplink(sim, "h5"));
        quirks_await_hosts(sim, 30);
        assert_true(fab_counters(sim_fabric(sim)).busy > busy);
        story_replug(sim, story_uplink(sim, "h5"));
        sim_settle(sim);
    }
    assert_int_equal(sim_count_logged(sim, "SMP refused"), 0);
    story_end(state);
}

static void test_a_device_that_stays_busy_costs_no_host_its_service(void **state)
{
    static const char *const kinds[] = {"busy_attribute=0", "busy_attribute=0x15 busy_method=1", "busy_attribute=0x11",
                                        "busy_attribute=0x12 busy_method=2"};
    static const char *const places[] = {"h5", "leaf3", "top0", "leaf0", "sm1", "*"};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds) * G_N_ELEMENTS(places); i++) {
        Sim *sim = story_begin(state, (SimSetup){0});
        const char *place = places[i / G_N_ELEMENTS(kinds)], *kind = kinds[i % G_N_ELEMENTS(kinds)];

        quirks_await_hosts(sim, 1000);
        uint64_t reregisters = quirks_reregisters(sim);

        sim_note(sim, "%s is busy: %s", place, kind);
        quirks_set(sim, place, kind);
        quirks_set(sim, place, "busy_percent=100");
        for (unsigned round = 0; round < 4; round++) {
            fab_port_raise_trap(sim_port(sim, "h5"), UMAD_SM_LOCAL_CHANGES_TRAP);
            fab_port_raise_trap(story_uplink(sim, round % 2 ? "h5" : "sm1"), UMAD_SM_LINK_STATE_CHANGED_TRAP);
            assert_hosts_keep_working(sim, 10000);
            assert_true(story_hosts_get_paths(sim, "h1", "h5"));
        }
        quirks_set(sim, place, "busy_percent=0");
        assert_hosts_keep_working(sim, 15000);
        story_end(state);
        assert_int_equal(quirks_reregisters(sim), reregisters);
    }
}

static void test_a_host_that_was_too_busy_for_a_failover_is_told_later(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    quirks_await_hosts(sim, 1000);
    quirks_set(sim, "h5", "busy_percent=100");
    sim_kill(sim, "sm1");
    sim_await_writer(sim, "sm2", 1000);
    sim_run_ms(sim, 10);
    assert_true(story_hosts_get_paths(sim, "h1", "h5"));
    assert_hosts_keep_working(sim, 20000);
    quirks_set(sim, "h5", "busy_percent=0");
    story_end(state);
    assert_true(story_hosts_get_paths(sim, "h5", "h1"));
}

static void test_an_active_link_whose_get_is_refused_is_still_there(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *facing = fab_port_peer(sim_port(sim, "h5"));

    quirks_await_hosts(sim, 1000);
    fab_port_refuse_info(facing, true);
    fab_port_refuse_info(story_uplink(sim, "h3"), true);
    fab_port_raise_trap(facing, UMAD_SM_LINK_STATE_CHANGED_TRAP);
    fab_port_raise_trap(story_uplink(sim, "h3"), UMAD_SM_LINK_STATE_CHANGED_TRAP);
    sim_run_ms(sim, 50);
    assert_true(sim_count_logged(sim, "SMP refused") > 0);
    assert_hosts_keep_working(sim, 30000);

    /* The far end tells when such a link does go. */
    story_pull(sim, story_uplink(sim, "h3"));
    quirks_await_hosts(sim, 3000);
    fab_port_refuse_info(facing, false);
    fab_port_refuse_info(story_uplink(sim, "h3"), false);
    story_end(state);
}

static void test_a_slow_port_0_is_asked_once_and_waited_for(void **state)
{
    Sim *sim = begin_with(state, (SimSetup){0}, "*", "port0_us=950000", 8000);

    assert_hosts_keep_working(sim, 30000);
    assert_int_equal(fab_counters(sim_fabric(sim)).overflows, 0);
    assert_null(strstr(sim_command(sim, "sm1", "status")->json, "not answer"));
    story_end(state);
}

static void test_slow_tables_for_all_inputs_are_waited_for(void **state)
{
    Sim *sim = begin_with(state, (SimSetup){.flags = "--qos"}, "*", "sl2vl_us=900000", 5000);

    assert_int_equal(fab_counters(sim_fabric(sim)).overflows, 0);
    story_end(state);
}

static void test_any_attribute_may_be_slower_than_all_the_tries_together(void **state)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_NODE_DESC, UMAD_SM_ATTR_NODE_INFO,  UMAD_SM_ATTR_SWITCH_INFO,
                                          UMAD_SM_ATTR_PORT_INFO, UMAD_SM_ATTR_PKEY_TABLE, UMAD_SM_ATTR_LINEAR_FT,
                                          UMAD_SM_ATTR_MCAST_FT};
    static const unsigned slow_ms[] = {150, 600, 1500};

    for (size_t i = 0; i < G_N_ELEMENTS(attributes) * G_N_ELEMENTS(slow_ms); i++) {
        g_autofree char *slow = g_strdup_printf("slow_attribute=%u slow_us=%u", attributes[i / G_N_ELEMENTS(slow_ms)],
                                                1000 * slow_ms[i % G_N_ELEMENTS(slow_ms)]);
        Sim *sim = story_new(state, (SimSetup){.members = 1});

        sim_note(sim, "%s", slow);
        quirks_set(sim, "leaf*", slow);
        quirks_set(sim, "h*", slow);
        sim_start_all(sim);
        quirks_await_hosts(sim, 180000);
        assert_hosts_keep_working(sim, 30000);
        story_end(state);
    }
}

static int64_t ms_until_named(Sim *sim, const char *node)
{
    int64_t start_ms = sim_now_ms(sim);

    fab_node_mute(fab_node(sim_fabric(sim), node), true);
    assert_reply(sim, "sm1", "sweep", 0);
    assert_says(sim_command(sim, "sm1", "status")->json, "not answer");
    fab_node_mute(fab_node(sim_fabric(sim), node), false);
    return sim_now_ms(sim) - start_ms;
}

static void test_a_slow_switch_that_dies_is_noticed_as_soon_as_any(void **state)
{
    int64_t ms[2];

    for (unsigned is_slow = 0; is_slow < 2; is_slow++) {
        Sim *sim = begin_with(state, (SimSetup){0}, "top1", is_slow ? "port0_us=900000" : "port0_us=0", 8000);

        sim_settle(sim);
        ms[is_slow] = ms_until_named(sim, "top1");
        story_end(state);
    }
    assert_in_range(ms[1], 1, ms[0] + 10);
}

static void test_slow_switches_do_not_make_a_failover_slower_for_hosts(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 6"});

    quirks_await_hosts(sim, 1000);
    quirks_set(sim, "*", "port0_us=600000");
    sim_kill(sim, "sm1");
    sim_await_writer(sim, "sm2", 1000);
    sim_run_ms(sim, 20);
    for (unsigned host = 0; host < sim_host_count(sim); host++)
        assert_int_equal(fab_host_view(fab_port_host(sim_host(sim, host))).sa_lid,
                         fab_port_view(sim_port(sim, "sm2")).lid);
    assert_true(story_hosts_get_paths(sim, "h1", "h5"));
    assert_hosts_keep_working(sim, 20000);
    story_end(state);
}

static void test_a_refused_multicast_top_leaves_multicast_working_and_is_not_written_again(void **state)
{
    static const char *const refusals[] = {"refuses_mft_top=1 junk=1", "refuses_mft_top=2"};

    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        Sim *sim = begin_with(state, (SimSetup){0}, "*", refusals[i], 1000);

        assert_no_more_sets(sim);
        unsigned logged = sim_count_logged(sim, "SMP refused");

        sim_kill(sim, "sm1");
        sim_await_master(sim, "sm2", 1000);
        assert_no_more_sets(sim);
        assert_int_equal(sim_count_logged(sim, "SMP refused"), logged);
        sim_reboot_switch(sim, fab_node(sim_fabric(sim), "leaf3"), 100);
        quirks_await_hosts(sim, 3000);
        assert_no_more_sets(sim);
        story_end(state);
    }
}

static void test_a_host_that_reboots_during_a_long_sweep_is_not_activated_with_its_factory_key(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    SimPartition partition = sim_partition(sim, SIM_DEFAULT);
    FabPort *host = sim_port(sim, "h5");
    FabNode *leaf = fab_port_node(fab_port_peer(host));

    partition.limited = 1ULL << story_host(sim, "h5");
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &partition);
    assert_int_equal(sim_await_tenants(sim), 0);
    quirks_set(sim, "*", "slow_attribute=25 slow_us=600000");
    sim_reboot_switch(sim, leaf, 2000);
    while (!sim_failure(sim) && !fab_port_view(fab_port(leaf, 0)).lid)
        sim_run_ms(sim, 1);
    assert_int_equal(fab_port_view(host).state, FAB_INIT);
    sim_switch_off(sim, fab_port_node(host));
    sim_switch_on(sim, fab_port_node(host));
    story_end(state);
}

static void test_old_trees_are_cleared_from_switches_that_forward_every_mlid(void **state)
{
    enum { BLOCK = 5, OLD_MLID = 0xc000 + BLOCK * 32 };
    Sim *sim = begin_with(state, (SimSetup){.members = 1}, "*", "refuses_mft_top=2", 1000);
    FabPort *host = sim_port(sim, "h1");

    sim_kill(sim, "sm1");
    assert_int_equal(sim_meddle(sim, fab_port_peer(host), UMAD_SM_ATTR_MCAST_FT, BLOCK, (uint8_t[64]){0, 0x06}), 0);
    g_autoptr(GPtrArray) before = fab_multicast_reach(host, OLD_MLID);

    assert_int_equal(before->len, 1);
    disk_wipe(sim_disk(sim, "sm1"));
    sim_start(sim, "sm1");
    story_end(state);
    g_autoptr(GPtrArray) after = fab_multicast_reach(host, OLD_MLID);

    assert_int_equal(after->len, 0);
}

static void test_tops_rise_first_on_switches_that_refuse_blocks_above_them(void **state)
{
    enum { LATE_HOSTS = 24 };
    Sim *sim = story_new(state, (SimSetup){.shape = "ft2 8", .flags = "--lmc 2", .members = 1});

    quirks_set(sim, "*", "refuses_above_top=1");
    for (unsigned host = 1; host <= LATE_HOSTS; host++)
        fab_unlink(sim_host(sim, host));
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    for (unsigned host = 1; host <= LATE_HOSTS; host++) {
        story_replug(sim, sim_host(sim, host));
        sim_run_ms(sim, 1100);
    }
    quirks_await_hosts(sim, 100);

    /* A group for each host takes the MLIDs past the first block. */
    for (unsigned host = 0; host < sim_host_count(sim); host++) {
        uint8_t mgid[16] = {0xff, 0x15, [14] = 1, (uint8_t)host};

        fab_host_join(fab_port_host(sim_host(sim, host)), mgid, 0xffff, 1);
        sim_run_ms(sim, 10);
    }
    sim_run_ms(sim, 1000);
    FabHostView last = fab_host_view(fab_port_host(sim_host(sim, sim_host_count(sim) - 1)));
    uint16_t mlid = last.joins[last.join_count - 1].mlid;
    g_autoptr(GPtrArray) reached = fab_multicast_reach(sim_host(sim, sim_host_count(sim) - 2), mlid);

    assert_true(mlid >= MLID_FIRST + MFT_BLOCK_MLIDS);
    assert_int_equal(reached->len, 1);
    sim_reboot_switch(sim, fab_node(sim_fabric(sim), "leaf3"), 100);
    quirks_await_hosts(sim, 3000);
    assert_no_more_sets(sim);
    story_end(state);
}

static void test_ports_that_show_lid_ffff_or_go_active_by_themselves_come_up(void **state)
{
    Sim *sim = begin_with(state, (SimSetup){0}, "*", "lid_ffff=1 activates_itself=1", 1000);

    sim_reboot_switch(sim, fab_node(sim_fabric(sim), "leaf3"), 100);
    quirks_await_hosts(sim, 3000);
    assert_no_more_sets(sim);
    assert_reply(sim, "sm1", "verify", 0);
    story_end(state);
}

/* Returns the SMPs that full buffers dropped in a cold start. */
static uint64_t overflows_with(void **state, const char *flags, const char *assignments)
{
    Sim *sim = begin_with(state, (SimSetup){.shape = "ft2 10", .members = 1, .flags = flags}, "*", assignments, 20000);

    story_end(state);
    return fab_counters(sim_fabric(sim)).overflows;
}

static void test_switches_that_buffer_only_two_smps_lose_few_and_none_if_that_is_the_option(void **state)
{
    assert_in_range(overflows_with(state, NULL, "vl15_buffer=2 firmware_us=500"), 1, 12);
    assert_int_equal(overflows_with(state, "--max-switch-smps 2", "vl15_buffer=2 firmware_us=500"), 0);
}

static void test_a_host_waits_in_init_while_its_switch_refuses_the_block_with_its_lid(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    FabPort *host = sim_port(sim, "h5");
    FabNode *leaf = fab_port_node(fab_port_peer(host));

    story_pull(sim, host);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_settle(sim);
    fab_node_refuse(leaf, UMAD_SM_ATTR_LINEAR_FT);
    story_replug(sim, host);
    sim_run_ms(sim, 5000);
    assert_null(sim_failure(sim));
    assert_int_equal(fab_port_view(host).state, FAB_INIT);
    fab_node_refuse(leaf, 0);
    quirks_await_hosts(sim, 11000);
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_fabric_comes_up_though_a_third_of_all_answers_are_busy),
        STORY(test_one_busy_answer_anywhere_in_a_repair_costs_only_a_moment),
        STORY(test_a_device_that_stays_busy_costs_no_host_its_service),
        STORY(test_a_host_that_was_too_busy_for_a_failover_is_told_later),
        STORY(test_an_active_link_whose_get_is_refused_is_still_there),
        STORY(test_a_slow_port_0_is_asked_once_and_waited_for),
        STORY(test_slow_tables_for_all_inputs_are_waited_for),
        STORY(test_any_attribute_may_be_slower_than_all_the_tries_together),
        STORY(test_a_slow_switch_that_dies_is_noticed_as_soon_as_any),
        STORY(test_slow_switches_do_not_make_a_failover_slower_for_hosts),
        STORY(test_a_refused_multicast_top_leaves_multicast_working_and_is_not_written_again),
        STORY(test_a_host_that_reboots_during_a_long_sweep_is_not_activated_with_its_factory_key),
        STORY(test_old_trees_are_cleared_from_switches_that_forward_every_mlid),
        STORY(test_tops_rise_first_on_switches_that_refuse_blocks_above_them),
        STORY(test_ports_that_show_lid_ffff_or_go_active_by_themselves_come_up),
        STORY(test_a_host_waits_in_init_while_its_switch_refuses_the_block_with_its_lid),
        STORY(test_switches_that_buffer_only_two_smps_lose_few_and_none_if_that_is_the_option),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
