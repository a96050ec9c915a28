#include <string.h>

#include "route/hops.h"
#include "unit/testing.h"
#include "writer.h"

static void test_no_block_write_makes_a_loop_between_unrelated_computations(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 1000; round++) {
        Plan *plan = plan_random(random, round % 10 ? 2 : 3);
        Subnet *old = subnet_new(plan);

        for (guint i = 0; i < plan->cables->len; i++)
            g_array_index(plan->cables, Cable, i).is_down = pick(random, 10) == 0;
        Subnet *subnet = subnet_routed(plan);

        subnet_route(old);
        uint8_t **tables = tables_inherit(subnet, old);

        write_in_waves(random, subnet, tables, (Expectation){0});
        tables_free(subnet, tables);
        subnet_free(subnet);
        subnet_free(old);
    }
}

/* Each table is left right, or has some or all of its entries replaced, by ports that exist or by any byte. */
static void spoil(GRand *random, const Subnet *subnet, uint8_t **tables)
{
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++) {
        uint32_t spoiled_of_3 = pick(random, 4);
        uint32_t values = pick(random, 4) ? subnet->graph.switches[at].port_count + 1U : 256;

        for (uint32_t lid = 0; lid < subnet->lid_count; lid++)
            tables[at][lid] = pick(random, 3) < spoiled_of_3 ? (uint8_t)pick(random, values) : subnet->tables[at][lid];
    }
}

static void test_junk_has_no_loop_after_the_first_wave(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned loops = 0;

    for (int round = 0; round < 500; round++) {
        Subnet *subnet = subnet_routed(plan_random(random, 2));
        uint8_t **tables = tables_new(subnet);

        spoil(random, subnet, tables);
        Expectation expected = {.may_start_with_a_loop = has_credit_loop(subnet, tables, NULL)};

        loops += expected.may_start_with_a_loop;
        write_in_waves(random, subnet, tables, expected);
        tables_free(subnet, tables);
        subnet_free(subnet);
    }
    assert_true(loops > 250);
}

static void test_lids_that_change_places_make_no_loop(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 200; round++) {
        Subnet *subnet = subnet_routed(round % 2 ? plan_directors(6, 1, 3) : plan_random(random, 2));
        g_autofree uint32_t *lids = g_new0(uint32_t, subnet->lid_count);
        uint8_t **tables = tables_new(subnet);

        shuffle(random, lids, subnet->lid_count);
        for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
            for (uint32_t lid = 0; lid < subnet->lid_count; lid++)
                tables[at][lid] = subnet->tables[at][lids[lid]];
        write_in_waves(random, subnet, tables, (Expectation){0});
        tables_free(subnet, tables);
        subnet_free(subnet);
    }
}

/* Another manager's entries for one end. With no `ranks` it takes any shortest path, as minhop does. With them it goes
 * down if it can and else up, as updn does; ranked from the top of a tree, it makes the turns that ftree makes. */
static void route_as_foreigner(GRand *random, const Subnet *subnet, const uint32_t *ranks, const RouteEnd *end,
                               uint8_t **tables)
{
    const RouteGraph *graph = &subnet->graph;
    uint32_t queue[PLAN_MAX_SWITCHES] = {end->at}, ports[UINT8_MAX] = {0}, count = 1;

    tables[end->at][end->lid] = end->port;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t head = 0; head < count; head++) {
            const RouteSwitch *node = &graph->switches[queue[head]];

            shuffle(random, ports, node->port_count);
            for (unsigned i = 0; i < node->port_count; i++) {
                RouteLink link = node->links[ports[i] + 1];

                if (link.peer == ROUTE_NO_SWITCH || tables[link.peer][end->lid] != ROUTE_NO_PORT ||
                    (ranks && (ranks[link.peer] < ranks[queue[head]]) == pass))
                    continue;
                tables[link.peer][end->lid] = link.peer_port;
                queue[count++] = link.peer;
            }
        }
    }
    for (uint32_t at = 0; at < graph->switch_count; at++)
        memset(&tables[at][end->lid], tables[at][end->lid], route_lid_count(end));
}

static void cut_over(GRand *random, Subnet *subnet, const uint32_t *ranks, Expectation expected)
{
    uint8_t **tables = tables_new(subnet);

    for (uint32_t i = 0; i < subnet->graph.end_count; i++)
        if (subnet->graph.ends[i].lid)
            route_as_foreigner(random, subnet, ranks, &subnet->graph.ends[i], tables);
    expected.is_cutover = expected.keeps_routes = true;
    write_in_waves(random, subnet, tables, expected);
    tables_free(subnet, tables);
    subnet_free(subnet);
}

static void test_cutover_from_minhop_or_updn_keeps_every_route_after_every_block(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 600; round++) {
        Subnet *subnet = subnet_routed(plan_random(random, round % 10 ? 2 : 3));
        uint32_t root = pick(random, subnet->graph.switch_count);
        g_autofree uint32_t *ranks = route_hops(&subnet->graph, &root, 1);

        for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
            ranks[at] = ranks[at] * PLAN_MAX_SWITCHES + at;
        cut_over(random, subnet, round % 2 ? ranks : NULL, (Expectation){.may_loop = true});
    }
}

static void test_cutover_from_up_and_down_on_a_fat_tree_makes_no_credit_loop(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 20; round++) {
        Plan *plan = round % 2 ? plan_two_levels(12, 2) : plan_three_levels(6);
        uint32_t ranks[PLAN_MAX_SWITCHES] = {0};

        plan_shuffle(plan, random);
        Subnet *subnet = subnet_routed(plan);

        for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
            ranks[at] = UINT8_MAX - subnet->order[at].height;
        cut_over(random, subnet, ranks, (Expectation){0});
    }
}

static unsigned count_waves(const Subnet *subnet, uint8_t **present)
{
    RouteWaves *waves = plan_waves(subnet, present, false);
    unsigned count = route_waves_count(waves);

    route_waves_free(waves);
    return count;
}

static void test_empty_tables_take_one_wave_and_right_ones_none(G_GNUC_UNUSED void **state)
{
    Subnet *subnet = subnet_routed(plan_torus(4, 5));
    uint8_t **tables = tables_new(subnet);

    assert_int_equal(count_waves(subnet, tables), 1);
    assert_int_equal(count_waves(subnet, subnet->tables), 0);
    tables_free(subnet, tables);
    subnet_free(subnet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_block_write_makes_a_loop_between_unrelated_computations),
        cmocka_unit_test(test_junk_has_no_loop_after_the_first_wave),
        cmocka_unit_test(test_lids_that_change_places_make_no_loop),
        cmocka_unit_test(test_cutover_from_minhop_or_updn_keeps_every_route_after_every_block),
        cmocka_unit_test(test_cutover_from_up_and_down_on_a_fat_tree_makes_no_credit_loop),
        cmocka_unit_test(test_empty_tables_take_one_wave_and_right_ones_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
