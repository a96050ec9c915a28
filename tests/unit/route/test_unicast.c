#include <string.h>

#include "checker.h"
#include "route/stages.h"
#include "route/verdict.h"
#include "route/waves.h"
#include "unit/testing.h"

static void assert_unused_lids_have_no_port(const Subnet *subnet)
{
    bool *is_used = g_new0(bool, subnet->lid_count);

    for (const RouteEnd *end = subnet->graph.ends; end < subnet->graph.ends + subnet->graph.end_count; end++)
        if (end->lid)
            memset(&is_used[end->lid], true, 1U << end->lmc);
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        for (uint32_t lid = 0; lid < subnet->lid_count; lid++)
            assert_true(is_used[lid] || subnet->tables[at][lid] == ROUTE_NO_PORT);
    g_free(is_used);
}

static void assert_sound_and_free(Subnet *subnet)
{
    assert_int_equal(count_lost_routes(subnet, subnet->tables, NULL), 0);
    assert_false(has_credit_loop(subnet, subnet->tables, NULL));
    assert_unused_lids_have_no_port(subnet);
    subnet_free(subnet);
}

static void test_every_lid_reaches_every_lid_with_no_credit_loop(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 2000; round++)
        assert_sound_and_free(subnet_routed(plan_random(random, 4)));
}

static void test_no_switches_need_no_work(G_GNUC_UNUSED void **state)
{
    Subnet *subnet = subnet_routed(plan_new(0));
    RouteWaves *waves = route_waves_new(&(RouteChange){.graph = &subnet->graph});

    assert_int_equal(route_waves_count(waves), 0);
    route_waves_free(waves);
    route_trees_free(route_trees_new(&subnet->graph, subnet->order));
    subnet_free(subnet);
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
    assert_sound_and_free(subnet_routed(plan_new(1)));
    assert_sound_and_free(subnet_routed(lone));
    assert_sound_and_free(subnet_routed(wide));
    assert_sound_and_free(subnet_routed(line));
}

static void assert_even_load(const Subnet *subnet)
{
    g_autofree uint32_t *loads = measure_loads(subnet);
    uint32_t by_level[2] = {0};

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++) {
        for (unsigned port = 1; port <= subnet->graph.switches[at].port_count; port++) {
            uint32_t peer = subnet->graph.switches[at].links[port].peer, load = loads[at * CHANNELS_PER_SWITCH + port];

            if (peer == ROUTE_NO_SWITCH)
                continue;
            unsigned level = MIN(subnet->order[at].height, subnet->order[peer].height);

            assert_true(level < G_N_ELEMENTS(by_level));
            by_level[level] = by_level[level] ? by_level[level] : load;
            assert_int_not_equal(load, 0);
            assert_int_equal(load, by_level[level]);
        }
    }
}

static GPtrArray *list_hosts(const Subnet *subnet)
{
    GPtrArray *hosts = g_ptr_array_new();

    for (uint32_t i = 0; i < subnet->graph.end_count; i++)
        if (subnet->graph.ends[i].is_host)
            g_ptr_array_add(hosts, &subnet->graph.ends[i]);
    return hosts;
}

static void assert_shifts_share_no_link(const Subnet *subnet, uint32_t lid_offset)
{
    g_autoptr(GPtrArray) hosts = list_hosts(subnet);
    guint *used_by = g_new0(guint, (size_t)subnet->graph.switch_count * CHANNELS_PER_SWITCH);
    uint32_t channels[PLAN_MAX_SWITCHES];

    for (guint shift = 1; shift < hosts->len; shift++) {
        for (guint i = 0; i < hosts->len; i++) {
            const RouteEnd *from = hosts->pdata[i], *to = hosts->pdata[(i + shift) % hosts->len];

            for (int hop = trace(subnet, subnet->tables, from->at, to, to->lid + lid_offset, channels); hop-- > 0;) {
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
        Subnet *subnet = subnet_routed(plans[i]);

        assert_even_load(subnet);
        assert_shifts_share_no_link(subnet, 0);
        assert_sound_and_free(subnet);
    }
}

static void test_shuffled_tree_has_even_load(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    Plan *plan = plan_three_levels(8);

    plan_shuffle(plan, random);
    Subnet *subnet = subnet_routed(plan);

    assert_even_load(subnet);
    subnet_free(subnet);
}

static void test_two_lids_of_a_host_share_no_link_on_a_tree(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_three_levels(6);
    uint32_t first[PLAN_MAX_SWITCHES], second[PLAN_MAX_SWITCHES];

    plan_assign_lids(plan, 1);
    Subnet *subnet = subnet_routed(plan);
    g_autoptr(GPtrArray) hosts = list_hosts(subnet);

    for (guint pair = 0; pair < hosts->len * hosts->len; pair++) {
        const RouteEnd *from = hosts->pdata[pair / hosts->len], *to = hosts->pdata[pair % hosts->len];
        int hops = trace(subnet, subnet->tables, from->at, to, to->lid, first);

        assert_int_equal(trace(subnet, subnet->tables, from->at, to, to->lid + 1U, second), hops);
        while (hops-- > 0)
            assert_int_not_equal(first[hops], second[hops]);
    }
    assert_shifts_share_no_link(subnet, 1);
    assert_sound_and_free(subnet);
}

static void test_host_on_a_top_switch_does_not_make_it_a_leaf(G_GNUC_UNUSED void **state)
{
    enum { LEAVES = 18, FIRST_TOP = 2 * LEAVES };
    Plan *plan = plan_three_levels(6);

    for (uint32_t at = FIRST_TOP; at < plan->switch_count; at++)
        plan_add_hosts(plan, at, 1);
    Subnet *subnet = subnet_routed(plan);

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        assert_int_equal(subnet->order[at].height, at / LEAVES);
    assert_sound_and_free(subnet);
}

static void test_pivot_beside_a_director_uses_its_end_links(G_GNUC_UNUSED void **state)
{
    Subnet *subnet = subnet_routed(plan_directors(8, 2, 4));
    g_autofree uint32_t *loads = measure_loads(subnet);
    unsigned end_links = 0;

    assert_int_equal(subnet->order[0].rank, 0);
    for (unsigned port = 1; port <= subnet->graph.switches[0].port_count; port++) {
        RouteLink link = subnet->graph.switches[0].links[port];

        if (link.peer == ROUTE_NO_SWITCH || !subnet->order[link.peer].has_end_links)
            continue;
        end_links++;
        assert_int_not_equal(loads[port], 0);
        assert_int_not_equal(loads[link.peer * CHANNELS_PER_SWITCH + link.peer_port], 0);
    }
    assert_int_equal(end_links, 2);
    assert_sound_and_free(subnet);
}

/* The greatest load, once the engine's own count is found to be right. */
static uint32_t greatest_load(Subnet *subnet, const Routing *routing)
{
    tables_from_pages(subnet, subnet->tables, routing->tables);
    g_autofree uint32_t *loads = measure_loads(subnet);
    const RouteMesh *mesh = routing->mesh;
    uint32_t greatest = 0;

    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        for (uint32_t link = mesh->spans[at].first; link < mesh->spans[at].end; link++) {
            assert_int_equal(routing->loads[link], loads[at * CHANNELS_PER_SWITCH + mesh->links[link].port]);
            greatest = MAX(greatest, (uint32_t)routing->loads[link]);
        }
    }
    return greatest;
}

static void test_relief_lowers_the_greatest_load_of_a_damaged_tree(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_three_levels(12);

    for (guint i = 0; i < plan->cables->len; i += 37)
        g_array_index(plan->cables, Cable, i).is_down = true;
    Subnet *subnet = subnet_routed(plan);
    g_autoptr(RouteTables) pages = route_tables_new(subnet->graph.switch_count, subnet->lid_count);
    Routing *routing = routing_new(&subnet->graph, subnet->order);

    routing->distances = route_distances(routing->mesh);
    routing->tables = pages;
    routing_fill_defaults(routing);
    routing_choose_ports(routing, NULL);
    uint32_t before = greatest_load(subnet, routing);

    routing_relieve(routing);
    assert_in_range(greatest_load(subnet, routing), 1, before - before / 8);
    routing_free(routing);
    assert_sound_and_free(subnet);
}

static void test_links_carry_routes_in_proportion_to_their_rates(G_GNUC_UNUSED void **state)
{
    enum { HALF = 8, FAST = 400000, SLOW = FAST / 4 };
    Plan *plan = plan_two_levels(2 * HALF, 1);

    for (guint i = 0; i < plan->cables->len; i++) /* Two old spines. */
        g_array_index(plan->cables, Cable, i).rate_mbps = i % HALF < 2 ? SLOW : FAST;
    Subnet *subnet = subnet_routed(plan);
    g_autofree uint32_t *loads = measure_loads(subnet);
    uint32_t fair = (2 * HALF - 1) * HALF * HALF * 4 / (4 * (HALF - 2) + 2);

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++) {
        for (unsigned port = 1; port <= subnet->graph.switches[at].port_count; port++) {
            uint32_t rate = subnet->graph.switches[at].links[port].rate_mbps;

            if (rate)
                assert_in_range(loads[at * CHANNELS_PER_SWITCH + port] * (FAST / rate), 0, fair + fair / 8);
        }
    }
    assert_sound_and_free(subnet);
}

static void test_lids_of_a_lone_host_take_different_uplinks(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_new(6);

    for (uint32_t i = 0; i < 8; i++)
        plan_add_cable(plan, i % 2, 2 + i / 2);
    plan_add_hosts(plan, 0, 1);
    plan_add_hosts(plan, 1, 1);
    plan_assign_lids(plan, 2);
    uint16_t lid = g_array_index(plan->ends, RouteEnd, plan->ends->len - 1).lid;
    Subnet *subnet = subnet_routed(plan);
    unsigned ports = 0;

    for (unsigned offset = 0; offset < 4; offset++)
        ports |= 1U << subnet->tables[0][lid + offset];
    assert_int_equal(ports, 0x1e);
    assert_sound_and_free(subnet);
}

static void test_each_kind_of_hint_keeps_a_crowded_spine_from_being_a_leaf(G_GNUC_UNUSED void **state)
{
    enum { NO_HINT, ROOT, COMPUTE, IO, SPINE = 4 };

    for (int hint = NO_HINT; hint <= IO; hint++) {
        Plan *plan = plan_two_levels(SPINE, 1);

        plan_add_hosts(plan, SPINE, 4);
        Subnet *subnet = subnet_routed(plan);

        subnet->graph.switches[SPINE].is_root = hint == ROOT;
        for (RouteEnd *end = subnet->graph.ends; end < subnet->graph.ends + subnet->graph.end_count; end++) {
            if (hint == COMPUTE && end->is_host && end->at != SPINE)
                end->role = ROUTE_ROLE_COMPUTE;
            if (hint == IO && end->is_host && end->at == SPINE)
                end->role = ROUTE_ROLE_IO;
        }
        g_autofree RoutePlace *order = route_order(&subnet->graph);

        assert_int_equal(order[SPINE].height, hint != NO_HINT);
        subnet_free(subnet);
    }
}

static void test_verdict_agrees_with_the_checker_on_spoiled_tables(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned loops = 0;

    for (int round = 0; round < 500; round++) {
        Subnet *subnet = subnet_routed(plan_random(random, 3));
        const RouteGraph *graph = &subnet->graph;
        uint32_t busiest = 0;

        for (uint32_t i = 0; i < graph->end_count; i++)
            graph->ends[i].is_host &= graph->ends[i].lid != 0;
        for (uint32_t left = pick(random, 6); left > 0; left--) {
            uint32_t at = pick(random, graph->switch_count), lid = graph->ends[pick(random, graph->end_count)].lid;

            if (lid)
                subnet->tables[at][lid] = (uint8_t)pick(random, graph->switches[at].port_count + 2U);
        }
        g_autoptr(RouteTables) pages = tables_to_pages(subnet, subnet->tables);
        g_autofree uint32_t *loads = measure_loads(subnet);
        RouteVerdict verdict = route_judge(graph, pages);

        for (size_t i = 0; i < (size_t)graph->switch_count * CHANNELS_PER_SWITCH; i++)
            busiest = MAX(busiest, loads[i]);
        assert_int_equal(verdict.busiest_routes, busiest);
        assert_int_equal(verdict.lost_routes, count_lost_routes(subnet, subnet->tables, NULL));
        assert_int_equal(verdict.has_credit_loop, has_credit_loop(subnet, subnet->tables, NULL));
        loops += verdict.has_credit_loop;
        subnet_free(subnet);
    }
    assert_in_range(loops, 100, 400);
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
        cmocka_unit_test(test_links_carry_routes_in_proportion_to_their_rates),
        cmocka_unit_test(test_lids_of_a_lone_host_take_different_uplinks),
        cmocka_unit_test(test_each_kind_of_hint_keeps_a_crowded_spine_from_being_a_leaf),
        cmocka_unit_test(test_verdict_agrees_with_the_checker_on_spoiled_tables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
