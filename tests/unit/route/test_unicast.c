#include <string.h>

#include "checker.h"
#include "route/stages.h"
#include "route/waves.h"
#include "unit/testing.h"

static void assert_unused_lids_have_no_port(const Fabric *fabric)
{
    bool *is_used = g_new0(bool, fabric->lid_count);

    for (const RouteEnd *end = fabric->graph.ends; end < fabric->graph.ends + fabric->graph.end_count; end++)
        if (end->lid)
            memset(&is_used[end->lid], true, 1U << end->lmc);
    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        for (uint32_t lid = 0; lid < fabric->lid_count; lid++)
            assert_true(is_used[lid] || fabric->tables[at][lid] == ROUTE_NO_PORT);
    g_free(is_used);
}

static void assert_sound_and_free(Fabric *fabric)
{
    assert_int_equal(count_lost_routes(fabric, fabric->tables, NULL), 0);
    assert_false(has_credit_loop(fabric, fabric->tables, NULL));
    assert_unused_lids_have_no_port(fabric);
    fabric_free(fabric);
}

static void test_every_lid_reaches_every_lid_with_no_credit_loop(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 2000; round++)
        assert_sound_and_free(fabric_routed(plan_random(random, 4)));
}

static void test_no_switches_need_no_work(G_GNUC_UNUSED void **state)
{
    Fabric *fabric = fabric_routed(plan_new(0));
    RouteWaves *waves = route_waves_new(&fabric->graph, fabric->order, NULL, NULL, fabric->lid_count);

    assert_int_equal(route_waves_count(waves), 0);
    route_waves_free(waves);
    route_trees_free(route_trees_new(&fabric->graph, fabric->order));
    fabric_free(fabric);
}

static void test_extreme_shapes_are_routed(G_GNUC_UNUSED void **state)
{
    Plan *lone = plan_new(1), *wide = plan_new(3), *line = plan_new(300);

    plan_add_hosts(lone, 0, 254);
    for (uint32_t i = 0; i < 254; i++)
        plan_add_cable(wide, 0, 1 + i % 2);
    plan_add_hosts(wide, 1, 127);
    plan_add_hosts(wide, 2, 127);
    for (uint32_t at = 1; at < line->switch_count; at++) /* Heights and distances outgrow a byte. */
        plan_add_cable(line, at - 1, at);
    plan_add_hosts(line, 0, 1);
    assert_sound_and_free(fabric_routed(plan_new(1)));
    assert_sound_and_free(fabric_routed(lone));
    assert_sound_and_free(fabric_routed(wide));
    assert_sound_and_free(fabric_routed(line));
}

static void assert_even_load(const Fabric *fabric)
{
    g_autofree uint32_t *loads = measure_loads(fabric);
    uint32_t by_level[2] = {0};

    for (uint32_t at = 0; at < fabric->graph.switch_count; at++) {
        for (unsigned port = 1; port <= fabric->graph.switches[at].port_count; port++) {
            uint32_t peer = fabric->graph.switches[at].links[port].peer, load = loads[at * CHANNELS_PER_SWITCH + port];

            if (peer == ROUTE_NO_SWITCH)
                continue;
            unsigned level = MIN(fabric->order[at].height, fabric->order[peer].height);

            assert_true(level < G_N_ELEMENTS(by_level));
            by_level[level] = by_level[level] ? by_level[level] : load;
            assert_int_not_equal(load, 0);
            assert_int_equal(load, by_level[level]);
        }
    }
}

static GPtrArray *list_hosts(const Fabric *fabric)
{
    GPtrArray *hosts = g_ptr_array_new();

    for (uint32_t i = 0; i < fabric->graph.end_count; i++)
        if (fabric->graph.ends[i].is_host)
            g_ptr_array_add(hosts, &fabric->graph.ends[i]);
    return hosts;
}

static void assert_shifts_share_no_link(const Fabric *fabric, uint32_t lid_offset)
{
    g_autoptr(GPtrArray) hosts = list_hosts(fabric);
    guint *used_by = g_new0(guint, (size_t)fabric->graph.switch_count * CHANNELS_PER_SWITCH);
    uint32_t channels[PLAN_MAX_SWITCHES];

    for (guint shift = 1; shift < hosts->len; shift++) {
        for (guint i = 0; i < hosts->len; i++) {
            const RouteEnd *from = hosts->pdata[i], *to = hosts->pdata[(i + shift) % hosts->len];

            for (int hop = trace(fabric, fabric->tables, from->at, to, to->lid + lid_offset, channels); hop-- > 0;) {
                assert_int_not_equal(used_by[channels[hop]], shift);
                used_by[channels[hop]] = shift;
            }
        }
    }
    g_free(used_by);
}

static void test_perfect_trees_have_even_load_and_shifts_without_conflict(G_GNUC_UNUSED void **state)
{
    Plan *plans[] = {plan_two_levels(4, 1), plan_two_levels(18, 1), plan_two_levels(16, 2),
                     plan_three_levels(4),  plan_three_levels(6),   plan_three_levels(10)};

    for (size_t i = 0; i < G_N_ELEMENTS(plans); i++) {
        Fabric *fabric = fabric_routed(plans[i]);

        assert_even_load(fabric);
        assert_shifts_share_no_link(fabric, 0);
        assert_sound_and_free(fabric);
    }
}

static void test_shuffled_tree_has_even_load(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    Plan *plan = plan_three_levels(8);

    plan_shuffle(plan, random);
    Fabric *fabric = fabric_routed(plan);

    assert_even_load(fabric);
    fabric_free(fabric);
}

static void test_two_lids_of_a_host_share_no_link_on_a_tree(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_three_levels(6);
    uint32_t first[PLAN_MAX_SWITCHES], second[PLAN_MAX_SWITCHES];

    plan_assign_lids(plan, 1);
    Fabric *fabric = fabric_routed(plan);
    g_autoptr(GPtrArray) hosts = list_hosts(fabric);

    for (guint pair = 0; pair < hosts->len * hosts->len; pair++) {
        const RouteEnd *from = hosts->pdata[pair / hosts->len], *to = hosts->pdata[pair % hosts->len];
        int hops = trace(fabric, fabric->tables, from->at, to, to->lid, first);

        assert_int_equal(trace(fabric, fabric->tables, from->at, to, to->lid + 1U, second), hops);
        while (hops-- > 0)
            assert_int_not_equal(first[hops], second[hops]);
    }
    assert_shifts_share_no_link(fabric, 1);
    assert_sound_and_free(fabric);
}

static void test_host_on_a_top_switch_does_not_make_it_a_leaf(G_GNUC_UNUSED void **state)
{
    enum { LEAVES = 18, FIRST_TOP = 2 * LEAVES };
    Plan *plan = plan_three_levels(6);

    for (uint32_t at = FIRST_TOP; at < plan->switch_count; at++)
        plan_add_hosts(plan, at, 1);
    Fabric *fabric = fabric_routed(plan);

    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        assert_int_equal(fabric->order[at].height, at / LEAVES);
    assert_sound_and_free(fabric);
}

static void test_pivot_beside_a_director_uses_its_end_links(G_GNUC_UNUSED void **state)
{
    Fabric *fabric = fabric_routed(plan_directors(8, 2, 4));
    g_autofree uint32_t *loads = measure_loads(fabric);
    unsigned end_links = 0;

    assert_int_equal(fabric->order[0].rank, 0);
    for (unsigned port = 1; port <= fabric->graph.switches[0].port_count; port++) {
        RouteLink link = fabric->graph.switches[0].links[port];

        if (link.peer == ROUTE_NO_SWITCH || !fabric->order[link.peer].has_end_links)
            continue;
        end_links++;
        assert_int_not_equal(loads[port], 0);
        assert_int_not_equal(loads[link.peer * CHANNELS_PER_SWITCH + link.peer_port], 0);
    }
    assert_int_equal(end_links, 2);
    assert_sound_and_free(fabric);
}

/* The greatest load, once the engine's own count is found to be right. */
static uint32_t greatest_load(const Fabric *fabric, const Routing *routing)
{
    g_autofree uint32_t *loads = measure_loads(fabric);
    const RouteMesh *mesh = routing->mesh;
    uint32_t greatest = 0;

    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        for (uint32_t link = mesh->spans[at].first; link < mesh->spans[at].end; link++) {
            assert_int_equal(routing->loads[link], loads[at * CHANNELS_PER_SWITCH + mesh->links[link].port]);
            greatest = MAX(greatest, routing->loads[link]);
        }
    }
    return greatest;
}

static void test_relief_lowers_the_greatest_load_of_a_damaged_tree(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_three_levels(12);

    for (guint i = 0; i < plan->cables->len; i += 37)
        g_array_index(plan->cables, Cable, i).is_down = true;
    Fabric *fabric = fabric_routed(plan);
    Routing *routing = routing_new(&fabric->graph, fabric->order, fabric->tables, fabric->lid_count);

    routing_fill_defaults(routing);
    routing_choose_ports(routing);
    uint32_t before = greatest_load(fabric, routing);

    routing_relieve(routing);
    assert_in_range(greatest_load(fabric, routing), 1, before - before / 8);
    routing_free(routing);
    assert_sound_and_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_lid_reaches_every_lid_with_no_credit_loop),
        cmocka_unit_test(test_no_switches_need_no_work),
        cmocka_unit_test(test_extreme_shapes_are_routed),
        cmocka_unit_test(test_perfect_trees_have_even_load_and_shifts_without_conflict),
        cmocka_unit_test(test_shuffled_tree_has_even_load),
        cmocka_unit_test(test_two_lids_of_a_host_share_no_link_on_a_tree),
        cmocka_unit_test(test_host_on_a_top_switch_does_not_make_it_a_leaf),
        cmocka_unit_test(test_pivot_beside_a_director_uses_its_end_links),
        cmocka_unit_test(test_relief_lowers_the_greatest_load_of_a_damaged_tree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
