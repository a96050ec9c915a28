/* SMPs go by LID wherever the tables allow it, and a way that has broken costs one timeout. */
#include "story.h"

enum { TIMEOUT_MS = 200 };

static FabNode *leaf_of(Sim *sim, unsigned host)
{
    return fab_port_node(fab_port_peer(sim_host(sim, host)));
}

static void test_a_cold_start_over_tables_full_of_junk_drops_nothing(void **state)
{
    Sim *sim = story_new(state, (SimSetup){.shape = "ft3 6", .members = 1});

    for (unsigned host = 0; host < sim_host_count(sim); host++) {
        FabLimits limits = fab_node_limits(leaf_of(sim, host));

        limits.junk = 1;
        assert_true(fab_node_set_limits(leaf_of(sim, host), &limits, NULL));
    }
    sim_start_all(sim);
    assert_in_range(sim_await_master(sim, "sm1", 1000), 0, TIMEOUT_MS - 1);
    assert_int_equal(fab_counters(sim_fabric(sim)).overflows, 0);
    story_end(state);
}

static void test_no_repair_waits_for_a_timeout(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 4", .members = 1});

    for (unsigned host = 0; host < sim_host_count(sim); host++) {
        FabNode *leaf = leaf_of(sim, host);
        FabPort *uplink = fab_port(leaf, fab_node_port_count(leaf) - host % 2);

        for (unsigned is_back = 0; is_back < 2; is_back++) {
            unsigned sweeps = sim_count_logged(sim, "fabric changed");
            int64_t start_ms = sim_now_ms(sim);

            (is_back ? story_replug : story_pull)(sim, uplink);
            assert_reply(sim, "sm1", "sweep", 0);
            assert_in_range(sim_now_ms(sim) - start_ms, 0, TIMEOUT_MS - 1);
            assert_true(sim_count_logged(sim, "fabric changed") > sweeps);
            sim_settle(sim);
        }
    }
    story_end(state);
}

static bool all_hosts_reach_each_other(Sim *sim)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();

    for (unsigned host = 0; host < sim_host_count(sim); host++)
        g_ptr_array_add(hosts, sim_host(sim, host));
    return fab_count_unreachable(sim_fabric(sim), hosts) == 0;
}

/* The first of its neighbours' traps starts the sweep, before the others tell that its other links are down too. */
static void test_a_dead_switch_is_routed_around_without_a_timeout(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 6", .members = 1});

    for (unsigned index = 0; index < fab_node_count(sim_fabric(sim)); index++) {
        FabNode *node = fab_node_at(sim_fabric(sim), index);

        if (!g_str_has_prefix(fab_node_name(node), "top") && !g_str_has_prefix(fab_node_name(node), "mid"))
            continue;
        fab_node_reboot(node, FAB_NEVER);
        sim_fabric_changed(sim);
        sim_run_ms(sim, TIMEOUT_MS - 1);
        assert_true(all_hosts_reach_each_other(sim));
        sim_reboot_switch(sim, node, 1);
        sim_run_ms(sim, 61000); /* So that no link counts as flapping. */
        sim_settle(sim);
    }
    story_end(state);
}

static bool all_point_at(Sim *sim, const char *member)
{
    for (unsigned host = 0; host < sim_host_count(sim); host++)
        if (fab_port_view(sim_host(sim, host)).sm_lid != fab_port_view(sim_port(sim, member)).lid)
            return false;
    return true;
}

static void test_a_link_that_dies_with_the_master_costs_its_successor_one_timeout(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "ft3 6"});

    sim_kill(sim, "sm1");
    story_pull(sim, story_uplink(sim, "sm2"));
    sim_await_writer(sim, "sm2", 3000);
    int64_t start_ms = sim_now_ms(sim);

    while (!all_point_at(sim, "sm2") && sim_now_ms(sim) - start_ms < 2 * TIMEOUT_MS)
        sim_run_ms(sim, 10);
    assert_true(all_point_at(sim, "sm2"));
    sim_start(sim, "sm1");
    story_end(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_cold_start_over_tables_full_of_junk_drops_nothing),
        STORY(test_no_repair_waits_for_a_timeout),
        STORY(test_a_dead_switch_is_routed_around_without_a_timeout),
        STORY(test_a_link_that_dies_with_the_master_costs_its_successor_one_timeout),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
