/* Bad hardware is named in status, and the rest of the fabric works. */
#include "story.h"

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>

#include "mad/attributes.h"

static FabNode *leaf_of(Sim *sim, const char *host)
{
    return fab_port_node(fab_port_peer(sim_port(sim, host)));
}

static const char *status(Sim *sim)
{
    return sim_command(sim, sim_master(sim), "status")->json;
}

static bool carries_routes(Sim *sim, FabPort *port)
{
    for (unsigned host = 0; host < sim_host_count(sim); host++)
        if (fab_switch_route(fab_port_node(port), fab_port_view(sim_host(sim, host)).lid) == fab_port_number(port))
            return true;
    return false;
}

static void flap(Sim *sim, FabPort *port, unsigned count)
{
    fab_flap(port, 50 * FAB_MS, count);
    sim_run_ms(sim, count * 100 + 1500);
}

static void test_a_flapping_link_stays_out_of_the_routes_for_a_growing_time(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *uplink = story_uplink(sim, "h5");
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    flap(sim, uplink, 100);
    assert_int_equal(sim_count_logged(sim, "link quarantined"), 1);
    assert_in_range(sim_count_logged(sim, "fabric changed"), 1, 30);
    assert_false(carries_routes(sim, uplink));
    assert_true(story_can_reach(sim, "h5", "h1"));
    assert_says(status(sim), "the link flaps");
    sim_run_ms(sim, 61000);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);

    flap(sim, uplink, 10);
    sim_run_ms(sim, 100000);
    assert_false(carries_routes(sim, uplink));
    sim_run_ms(sim, 21000);
    assert_true(carries_routes(sim, uplink));
    story_end(state);
}

static void test_a_quarantine_outlasts_its_master(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *uplink = story_uplink(sim, "h5");

    flap(sim, uplink, 10);
    sim_kill(sim, "sm1");
    sim_await_master(sim, "sm2", 1000);
    sim_run_ms(sim, 15000);
    assert_false(carries_routes(sim, uplink));
    assert_says(status(sim), "the link flaps");
    sim_run_ms(sim, 50000);
    assert_true(carries_routes(sim, uplink));
    sim_start(sim, "sm1");
    story_end(state);
}

static void test_a_flapping_link_that_is_the_only_way_is_used(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *uplink = story_uplink(sim, "h3");

    story_pull(sim, fab_port(fab_port_node(uplink), fab_port_number(uplink) - 1));
    flap(sim, uplink, 10);
    sim_run_ms(sim, 5000);
    assert_int_equal(sim_count_logged(sim, "link quarantined"), 1);
    assert_true(story_can_reach(sim, "h3", "h1"));
    story_end(state);
}

static void test_a_flood_of_traps_causes_no_storm_and_delays_no_repair(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *uplink = story_uplink(sim, "h5");

    for (unsigned i = 0; i < 5000; i++) {
        fab_port_raise_trap(uplink, UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP);
        sim_run_ms(sim, 1);
    }
    assert_in_range(sim_count_logged(sim, "trap "), 1, 3);
    assert_int_equal(sim_count_logged(sim, "fabric changed"), 0);
    assert_says(status(sim), "a flood of traps");
    story_pull(sim, uplink);
    sim_run_ms(sim, 20);
    assert_false(carries_routes(sim, uplink));
    sim_run_ms(sim, 32000);
    assert_null(strstr(status(sim), "a flood of traps"));
    story_end(state);
}

static void test_mute_hosts_are_named_and_hold_up_no_repair(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.shape = "ft2 8"});
    FabNode *mutes[] = {fab_port_node(sim_port(sim, "h3")), fab_port_node(sim_port(sim, "h9"))};
    FabPort *uplink = story_uplink(sim, "h9");

    for (size_t i = 0; i < G_N_ELEMENTS(mutes); i++)
        fab_node_mute(mutes[i], true);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 5000);
    sim_run_ms(sim, 3000);
    assert_says(status(sim), "does not answer");
    for (unsigned round = 0; round < 3; round++) {
        story_pull(sim, uplink);
        sim_run_ms(sim, 20);
        assert_false(carries_routes(sim, uplink));
        story_replug(sim, uplink);
        sim_run_ms(sim, 4321);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(mutes); i++)
        fab_node_mute(mutes[i], false);
    story_end(state);
    assert_true(story_can_reach(sim, "h3", "h9"));
}

static void test_links_that_return_to_a_switch_that_missed_their_repair_close_no_credit_loop(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "torus 3 3", .members = 1});
    FabNode *mute = fab_node(sim_fabric(sim), "t0-1");

    fab_node_mute(mute, true);
    for (unsigned number = 5; number <= 7; number++)
        story_pull(sim, fab_port(mute, number));
    sim_run_ms(sim, 5000);
    fab_node_mute(mute, false);
    for (unsigned number = 5; number <= 7; number++)
        story_replug(sim, fab_port(mute, number));
    story_end(state);
}

static FabPort *trunk(Sim *sim, unsigned number)
{
    return fab_port(fab_node(sim_fabric(sim), number < 4 ? "top0" : "top1"), 1 + number % 4);
}

/* The first Sets of a repair clear PortStateChange, so the successor sees only a switch that does not answer. */
static void test_a_switch_behind_a_cable_that_the_last_master_saw_go_is_not_left_behind(void **state)
{
    for (unsigned cable = 0; cable < 8; cable++) {
        for (unsigned sets = 1; sets <= 3; sets++) {
            Sim *sim = story_begin(state, (SimSetup){0});

            story_pull(sim, trunk(sim, cable));
            sim_run_sets(sim, sets, 1000);
            sim_kill(sim, "sm1");
            sim_await_master(sim, "sm2", 5000);
            assert_null(strstr(sim_command(sim, "sm2", "status")->json, "not answer"));
            story_end(state);
        }
    }
}

static void test_a_switch_that_misses_one_smp_of_a_repair_closes_no_credit_loop(void **state)
{
    for (unsigned cable = 0; cable < 8; cable++) {
        for (unsigned sets = 1; sets <= 8; sets++) {
            Sim *sim = story_begin(state, (SimSetup){.members = 1});
            FabNode *top = fab_port_node(trunk(sim, cable));

            story_pull(sim, trunk(sim, cable));
            sim_run_sets(sim, sets, 1000);
            fab_node_mute(top, true);
            sim_run_ms(sim, 900);
            fab_node_mute(top, false);
            story_end(state);
        }
    }
}

static void test_a_duplicate_guid_is_named_and_the_first_keeps_its_place(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    FabPort *first = sim_port(sim, "h1"), *second = sim_port(sim, "h5");

    fab_unlink(second);
    fab_node_copy_guids(fab_port_node(second), fab_port_node(first));
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    story_replug(sim, second);
    sim_run_ms(sim, 15000);
    assert_says(status(sim), "GUID");
    assert_int_equal(fab_port_view(second).state, FAB_INIT);
    assert_true(story_can_reach(sim, "h2", "h1"));
    story_pull(sim, second);
    story_end(state);
}

static void test_a_host_that_moves_keeps_its_lid(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *first = sim_port(sim, "h1"), *second = sim_port(sim, "h5");
    FabPort *first_socket = fab_port_peer(first), *second_socket = fab_port_peer(second);
    uint16_t lid = fab_port_view(first).lid;

    story_pull(sim, first);
    story_pull(sim, second);
    assert_true(fab_link(first, second_socket) && fab_link(second, first_socket));
    story_end(state);
    assert_int_equal(fab_port_view(first).lid, lid);
    assert_null(strstr(status(sim), "GUID"));
}

static void test_rebooting_every_switch_ends_as_before_with_no_quarantine(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 4"});
    Fab *fab = sim_fabric(sim);

    sim_change_tenant(sim, "sm1", 0, 0x66);
    assert_int_equal(sim_await_tenants(sim), 0);
    uint64_t tables = fab_tables_digest(fab);

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        if (fab_node_type(fab_node_at(fab, i)) == FAB_SWITCH) {
            sim_reboot_switch(sim, fab_node_at(fab, i), 300);
            sim_run_ms(sim, 2000);
        }
    }
    story_end(state);
    assert_int_equal(sim_count_logged(sim, "link quarantined"), 0);
    assert_int_equal(fab_tables_digest(fab), tables);
}

/* The model blames a master that makes a link Active on a switch with no tables. */
static void test_a_switch_that_reboots_in_the_middle_of_a_slow_sweep_gets_no_active_link(void **state)
{
    for (uint64_t sets = 20; sets < 80; sets += 3) {
        Sim *sim = story_new(state, (SimSetup){.members = 1});

        sim_start_all(sim);
        assert_true(sim_run_sets(sim, sets, 1000));
        sim_hang(sim, "sm1", "sweep", true);
        sim_run_ms(sim, 10);
        sim_reboot_switch(sim, leaf_of(sim, "h3"), 100);
        sim_run_ms(sim, 1500);
        sim_hang(sim, "sm1", "sweep", false);
        story_end(state);
    }
}

static void test_the_audit_mends_what_someone_else_changed(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));
    uint8_t block[SMP_DATA_BYTES];

    sim_run_ms(sim, 1000);
    memset(block, 0xff, sizeof block);
    assert_int_equal(sim_meddle(sim, fab_port(leaf_of(sim, "h3"), 0), UMAD_SM_ATTR_LINEAR_FT, 0, block), 0);
    assert_false(story_can_reach(sim, "h3", "h1"));
    sim_run_ms(sim, 20000);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    story_end(state);
}

static void test_a_lost_trap_costs_one_sweep_interval(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *uplink = story_uplink(sim, "h5");

    fab_set_noise(sim_fabric(sim), &(FabNoise){.lose = 100, .scope = FAB_NOISE_TRAPS});
    story_pull(sim, uplink);
    sim_run_ms(sim, 100);
    assert_true(carries_routes(sim, uplink));
    sim_run_ms(sim, 12000);
    assert_false(carries_routes(sim, uplink));
    story_end(state);
}

static void test_a_new_switch_with_too_small_a_table_is_named_and_left_out(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.shape = "ft2 8", .flags = "--lmc 2"});
    FabNode *top = fab_port_node(fab_port_peer(story_uplink(sim, "h5")));
    FabLimits limits = fab_node_limits(top);

    limits.lft_cap = 64;
    assert_true(fab_node_set_limits(top, &limits, NULL));
    fab_node_reboot(top, 3000 * FAB_MS);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_run_ms(sim, 15000);
    assert_says(status(sim), "too small a table");
    assert_true(story_can_reach(sim, "h5", "h30"));
    fab_node_reboot(top, FAB_NEVER);
    story_end(state);
}

static void test_the_audit_does_not_rewrite_what_a_device_cannot_keep(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    FabNode *forgetful = fab_port_node(sim_port(sim, "h1"));
    FabLimits limits = fab_node_limits(forgetful);

    limits.forgets = FAB_FORGETS_PKEYS;
    assert_true(fab_node_set_limits(forgetful, &limits, NULL));
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    sim_run_ms(sim, 5000);
    unsigned changes = sim_count_logged(sim, "fabric changed");

    sim_run_ms(sim, 60000);
    assert_int_equal(sim_count_logged(sim, "fabric changed"), changes);
    assert_says(status(sim), "does not keep them all");
    sim_change_tenant(sim, "sm1", 0, 4);
    story_end(state);
}

static void test_a_mute_stranger_is_shut_out_once_there_are_tenants(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *stranger = sim_port(sim, "h2");

    for (unsigned member = 0; member < 3; member++) {
        sim_kill(sim, sim_name(sim, member));
        disk_wipe(sim_disk(sim, sim_name(sim, member)));
    }
    fab_node_mute(fab_port_node(stranger), true);
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 5000);
    sim_run_ms(sim, 5000);
    assert_int_equal(fab_port_view(stranger).state, FAB_ACTIVE);
    sim_change_tenant(sim, "sm1", 0, 3);
    sim_run_ms(sim, 12000);
    assert_int_equal(fab_port_view(stranger).state, FAB_INIT);
    fab_node_mute(fab_port_node(stranger), false);
    story_end(state);
    assert_true(story_can_reach(sim, "h2", "h5"));
}

static void test_a_link_below_its_speed_or_width_is_named_until_it_is_mended(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    FabPort *ports[] = {story_uplink(sim, "h5"), fab_port_peer(sim_port(sim, "h5"))};

    for (unsigned i = 0; i < 6; i++) {
        bool is_narrow = i % 3 == 0, is_slow = i % 3 == 1;

        fab_port_degrade(ports[i / 3], is_narrow, is_slow);
        flap(sim, ports[i / 3], 1);
        assert_int_equal(strstr(status(sim), "below the speed or width") != NULL, is_narrow || is_slow);
    }
    story_end(state);
}

static void test_a_healthy_link_between_generations_is_no_fault(void **state)
{
    static const FabSpeed speeds[] = {FAB_QDR, FAB_FDR, FAB_EDR};
    static const char *const hosts[] = {"h1", "h2", "h5"};
    Sim *sim = story_new(state, (SimSetup){0});

    for (unsigned i = 0; i < G_N_ELEMENTS(hosts); i++) {
        FabNode *node = fab_port_node(sim_port(sim, hosts[i]));
        FabLimits limits = fab_node_limits(node);

        limits.speed = speeds[i];
        assert_true(fab_node_set_limits(node, &limits, NULL));
        fab_node_reboot(node, FAB_MS);
    }
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    sim_run_ms(sim, 3000);
    for (unsigned i = 0; i < G_N_ELEMENTS(hosts); i++)
        assert_int_equal(fab_port_view(sim_port(sim, hosts[i])).speed, speeds[i]);
    assert_true(story_can_reach(sim, "h1", "h5"));
    assert_null(strstr(status(sim), "below the speed or width"));
    story_end(state);
}

static void test_a_switch_that_does_not_enforce_is_named_once_there_are_tenants(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});
    FabLimits limits = fab_node_limits(leaf_of(sim, "h3"));

    limits.forgets = FAB_FORGETS_ENFORCEMENT;
    assert_true(fab_node_set_limits(leaf_of(sim, "h3"), &limits, NULL));
    sim_start_all(sim);
    sim_await_master(sim, "sm1", 1000);
    assert_null(strstr(status(sim), "do not enforce"));
    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    assert_says(status(sim), "2 switch ports do not enforce");
    story_end(state);
}

static void test_garbled_traps_and_requests_change_nothing(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    uint64_t tables = fab_tables_digest(sim_fabric(sim));

    fab_set_noise(sim_fabric(sim), &(FabNoise){.garble = 100, .scope = FAB_NOISE_TRAPS});
    for (unsigned i = 0; i < 500; i++) {
        fab_port_raise_trap(story_uplink(sim, i % 2 ? "h1" : "h5"), UMAD_SM_LINK_STATE_CHANGED_TRAP);
        sim_run_ms(sim, 20);
    }
    fab_set_noise(sim_fabric(sim),
                  &(FabNoise){.garble = 100, .scope = FAB_NOISE_REQUESTS, .attribute = UMAD_SA_ATTR_PATH_REC});
    for (unsigned i = 0; i < 100; i++)
        story_hosts_get_paths(sim, "h1", "h5");
    fab_set_noise(sim_fabric(sim), NULL);
    story_end(state);
    assert_int_equal(fab_tables_digest(sim_fabric(sim)), tables);
    assert_int_equal(sim_epoch(sim, "sm1"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_flapping_link_stays_out_of_the_routes_for_a_growing_time),
        STORY(test_a_quarantine_outlasts_its_master),
        STORY(test_a_flapping_link_that_is_the_only_way_is_used),
        STORY(test_a_flood_of_traps_causes_no_storm_and_delays_no_repair),
        STORY(test_mute_hosts_are_named_and_hold_up_no_repair),
        STORY(test_links_that_return_to_a_switch_that_missed_their_repair_close_no_credit_loop),
        STORY(test_a_switch_behind_a_cable_that_the_last_master_saw_go_is_not_left_behind),
        STORY(test_a_switch_that_misses_one_smp_of_a_repair_closes_no_credit_loop),
        STORY(test_a_duplicate_guid_is_named_and_the_first_keeps_its_place),
        STORY(test_a_host_that_moves_keeps_its_lid),
        STORY(test_rebooting_every_switch_ends_as_before_with_no_quarantine),
        STORY(test_a_switch_that_reboots_in_the_middle_of_a_slow_sweep_gets_no_active_link),
        STORY(test_the_audit_mends_what_someone_else_changed),
        STORY(test_a_lost_trap_costs_one_sweep_interval),
        STORY(test_a_new_switch_with_too_small_a_table_is_named_and_left_out),
        STORY(test_the_audit_does_not_rewrite_what_a_device_cannot_keep),
        STORY(test_a_mute_stranger_is_shut_out_once_there_are_tenants),
        STORY(test_a_link_below_its_speed_or_width_is_named_until_it_is_mended),
        STORY(test_a_healthy_link_between_generations_is_no_fault),
        STORY(test_a_switch_that_does_not_enforce_is_named_once_there_are_tenants),
        STORY(test_garbled_traps_and_requests_change_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
