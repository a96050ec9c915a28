#include <string.h>

#include "checker.h"
#include "route/waves.h"
#include "unit/testing.h"

typedef struct {
    bool may_start_with_a_loop;
    bool keeps_routes;
    bool shares_equal_tables; /* Passes the wanted table as the present one where they are equal. */
} Expectation;

static void copy_tables(const Fabric *fabric, uint8_t *const *from, uint8_t **to)
{
    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        memcpy(to[at], from[at], fabric->lid_count);
}

static RouteWaves *plan_waves(const Fabric *fabric, const uint8_t *const *present)
{
    return route_waves_new(&fabric->graph, fabric->order, present, (const uint8_t *const *)fabric->tables,
                           fabric->lid_count);
}

/* Brings `tables` to the fabric's own, one block at a time in random order, and judges each state on the way. */
static void write_in_waves(GRand *random, const Fabric *fabric, uint8_t **tables, Expectation expected)
{
    uint32_t switch_count = fabric->graph.switch_count, count = switch_count * fabric->lid_count / ROUTE_BLOCK_LIDS;
    g_autofree uint32_t *writes = g_new0(uint32_t, count);
    const uint8_t *present[PLAN_MAX_SWITCHES] = {0};
    uint8_t **before = tables_new(fabric);

    copy_tables(fabric, tables, before);
    for (uint32_t at = 0; at < switch_count; at++) {
        bool is_shared = expected.shares_equal_tables && !memcmp(tables[at], fabric->tables[at], fabric->lid_count);

        present[at] = is_shared ? fabric->tables[at] : tables[at];
    }
    RouteWaves *waves = plan_waves(fabric, present);

    for (unsigned wave = 0; wave < route_waves_count(waves); wave++) {
        unsigned written = 0;

        shuffle(random, writes, count);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t at = writes[i] % switch_count, block = writes[i] / switch_count;

            if (!route_waves_advance(waves, wave, at, block, &tables[at][(size_t)block * ROUTE_BLOCK_LIDS]))
                continue;
            written++;
            assert_ptr_not_equal(present[at], fabric->tables[at]);
            if (wave > 0 || !expected.may_start_with_a_loop)
                assert_false(has_credit_loop(fabric, tables, NULL));
            if (expected.keeps_routes)
                assert_int_equal(count_lost_routes(fabric, tables, before), 0);
        }
        assert_int_not_equal(written, 0);
    }
    for (uint32_t at = 0; at < switch_count; at++)
        assert_memory_equal(tables[at], fabric->tables[at], fabric->lid_count);
    route_waves_free(waves);
    tables_free(fabric, before);
}

static bool has_way_up(const RouteSwitch *node, const RoutePlace *place, const RoutePlace *order)
{
    for (unsigned port = 1; port <= node->port_count; port++) {
        uint32_t peer = node->links[port].peer;

        if (peer != ROUTE_NO_SWITCH && order[peer].rank < place->rank && (order[peer].rank || !place->has_end_links))
            return true;
    }
    return place->rank == 0;
}

/* Gives `fabric` the order of `old` if it has the same switches and each still has a way up. */
static bool keep_order(Fabric *fabric, const Fabric *old)
{
    uint32_t count = fabric->graph.switch_count;

    if (count != old->graph.switch_count || memcmp(fabric->planned, old->planned, sizeof(old->planned)) != 0)
        return false;
    for (uint32_t at = 0; at < count; at++)
        if (!has_way_up(&fabric->graph.switches[at], &old->order[at], old->order))
            return false;
    for (uint32_t at = 0; at < count; at++)
        fabric->order[at] = old->order[at];
    return true;
}

/* What the switches of `fabric` hold after `old` was programmed. Those that were away come back empty. */
static uint8_t **inherit_tables(const Fabric *fabric, const Fabric *old)
{
    uint8_t **tables = tables_new(fabric);

    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        for (uint32_t was = 0; was < old->graph.switch_count; was++)
            if (old->planned[was] == fabric->planned[at])
                memcpy(tables[at], old->tables[was], fabric->lid_count);
    return tables;
}

static void damage_and_mend(GRand *random, Plan *plan)
{
    for (guint i = 0; i < plan->cables->len; i++) {
        Cable *cable = &g_array_index(plan->cables, Cable, i);

        cable->is_down = cable->is_down ? pick(random, 2) : pick(random, plan->cables->len) < 2;
    }
    if (pick(random, 4) == 0) {
        memset(plan->is_down, false, sizeof(plan->is_down));
        plan->is_down[pick(random, plan->switch_count)] = plan->switch_count > 1 && pick(random, 2);
    }
}

static void test_no_block_write_makes_a_loop_and_none_loses_a_route_in_the_same_order(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned kept_orders = 0, new_orders = 0;

    for (int round = 0; round < 300; round++) {
        Plan *plan = plan_random(random, round % 10 ? 2 : 3);
        Fabric *old = fabric_new(plan);

        fabric_route(old);
        for (int event = 0; event < 8; event++) {
            damage_and_mend(random, plan);
            Fabric *fabric = fabric_new(plan);
            Expectation expected = {.keeps_routes = pick(random, 4) && keep_order(fabric, old)};
            uint8_t **tables = inherit_tables(fabric, old);

            expected.shares_equal_tables = pick(random, 2);
            kept_orders += expected.keeps_routes;
            new_orders += !expected.keeps_routes;
            fabric_route(fabric);
            write_in_waves(random, fabric, tables, expected);
            tables_free(fabric, tables);
            fabric_free(old);
            old = fabric;
        }
        fabric_free(old);
        plan_free(plan);
    }
    assert_true(kept_orders > 500 && new_orders > 500);
}

/* Each table is left right, or has some or all of its entries replaced, by ports that exist or by any byte. */
static void spoil(GRand *random, const Fabric *fabric, uint8_t **tables)
{
    for (uint32_t at = 0; at < fabric->graph.switch_count; at++) {
        uint32_t spoiled_of_3 = pick(random, 4);
        uint32_t values = pick(random, 4) ? fabric->graph.switches[at].port_count + 1U : 256;

        for (uint32_t lid = 0; lid < fabric->lid_count; lid++)
            tables[at][lid] = pick(random, 3) < spoiled_of_3 ? (uint8_t)pick(random, values) : fabric->tables[at][lid];
    }
}

static void test_junk_has_no_loop_after_the_first_wave(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned loops = 0;

    for (int round = 0; round < 500; round++) {
        Fabric *fabric = fabric_routed(plan_random(random, 2));
        uint8_t **tables = tables_new(fabric);

        spoil(random, fabric, tables);
        Expectation expected = {.may_start_with_a_loop = has_credit_loop(fabric, tables, NULL),
                                .shares_equal_tables = pick(random, 2)};

        loops += expected.may_start_with_a_loop;
        write_in_waves(random, fabric, tables, expected);
        tables_free(fabric, tables);
        fabric_free(fabric);
    }
    assert_true(loops > 250);
}

static void test_lids_that_change_places_make_no_loop(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 200; round++) {
        Fabric *fabric = fabric_routed(round % 2 ? plan_directors(6, 1, 3) : plan_random(random, 2));
        g_autofree uint32_t *lids = g_new0(uint32_t, fabric->lid_count);
        uint8_t **tables = tables_new(fabric);

        shuffle(random, lids, fabric->lid_count);
        for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
            for (uint32_t lid = 0; lid < fabric->lid_count; lid++)
                tables[at][lid] = fabric->tables[at][lids[lid]];
        write_in_waves(random, fabric, tables, (Expectation){0});
        tables_free(fabric, tables);
        fabric_free(fabric);
    }
}

static unsigned count_waves(const Fabric *fabric, uint8_t **present)
{
    RouteWaves *waves = plan_waves(fabric, (const uint8_t *const *)present);
    unsigned count = route_waves_count(waves);

    route_waves_free(waves);
    return count;
}

static void test_empty_tables_take_one_wave_and_right_ones_none(G_GNUC_UNUSED void **state)
{
    Fabric *fabric = fabric_routed(plan_torus(4, 5));
    uint8_t **tables = tables_new(fabric);

    assert_int_equal(count_waves(fabric, tables), 1);
    copy_tables(fabric, fabric->tables, tables);
    assert_int_equal(count_waves(fabric, tables), 0);
    assert_int_equal(count_waves(fabric, fabric->tables), 0);
    tables_free(fabric, tables);
    fabric_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_block_write_makes_a_loop_and_none_loses_a_route_in_the_same_order),
        cmocka_unit_test(test_junk_has_no_loop_after_the_first_wave),
        cmocka_unit_test(test_lids_that_change_places_make_no_loop),
        cmocka_unit_test(test_empty_tables_take_one_wave_and_right_ones_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
