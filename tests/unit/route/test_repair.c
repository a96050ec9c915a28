/* Repair as the sweep plans it. One master keeps its engine, and its twin is rebuilt from the database again and
 * again. Their databases must never differ. */
#include <string.h>

#include "planner.h"
#include "sm/layout.h"
#include "sm/route_records.h"
#include "sm/unicast.h"
#include "unit/testing.h"
#include "writer.h"

typedef struct {
    GRand *random;
    Plan *plan;
    Sm *master, *twin;
    Subnet *subnet; /* As programmed. */
    unsigned writes, kept_orders;
} Site;

static bool has_same_order(const Subnet *subnet, const Subnet *old)
{
    uint32_t count = subnet->graph.switch_count;
    bool is_same = count == old->graph.switch_count;

    for (uint32_t at = 0; is_same && at < count; at++)
        is_same = subnet->planned[at] == old->planned[at] && subnet->order[at].rank == old->order[at].rank &&
                  subnet->order[at].has_end_links == old->order[at].has_end_links;
    return is_same;
}

/* Takes the LIDs, the order and the tables that the master planned. */
static void take_plan(Subnet *subnet, const Sm *sm)
{
    const RouteGraph *graph = &sm->layout->graph;
    g_autoptr(RouteTables) pages = layout_tables(sm->layout, sm->lft_top);

    tables_free(subnet, subnet->tables);
    subnet->lid_count = (sm->lft_top / ROUTE_BLOCK_LIDS + 1U) * ROUTE_BLOCK_LIDS;
    subnet->tables = tables_new(subnet);
    tables_from_pages(subnet, subnet->tables, pages);
    subnet->graph.end_count = graph->end_count;
    memcpy(subnet->graph.ends, graph->ends, graph->end_count * sizeof(RouteEnd));
    memcpy(subnet->order, sm->layout->order, graph->switch_count * sizeof(RoutePlace));
}

static void assert_shunned_links_are_idle(const Subnet *subnet)
{
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        for (unsigned port = 1; port <= subnet->graph.switches[at].port_count; port++)
            if (subnet->graph.switches[at].links[port].is_shunned)
                assert_null(memchr(subnet->tables[at], (int)port, subnet->lid_count));
}

static void sweep(Site *site)
{
    Subnet *subnet = subnet_new(site->plan), *old = site->subnet;
    Sm *masters[] = {site->master, site->twin};

    if (pick(site->random, 4))
        planner_succeed(site->twin);
    for (size_t i = 0; i < G_N_ELEMENTS(masters); i++) {
        planner_survey(masters[i], &subnet->graph);
        planner_plan(masters[i]);
        planner_write(masters[i]);
        planner_finish(masters[i]);
    }
    assert_int_equal(site->master->view->digest, site->twin->view->digest);
    planner_plan(site->twin); /* With nothing new, a plan changes nothing. */
    assert_int_equal(site->master->view->digest, site->twin->view->digest);
    take_plan(subnet, site->master);
    assert_int_equal(count_lost_routes(subnet, subnet->tables, NULL), 0);
    assert_false(has_credit_loop(subnet, subnet->tables, NULL));
    assert_shunned_links_are_idle(subnet);
    if (old) {
        uint8_t **tables = tables_inherit(subnet, old);
        Expectation expected = {.keeps_routes = has_same_order(subnet, old)};

        site->kept_orders += expected.keeps_routes;
        site->writes = write_in_waves(site->random, subnet, tables, expected);
        tables_free(subnet, tables);
        subnet_free(old);
    }
    site->subnet = subnet;
}

static Site site_new(Plan *plan, uint8_t lmc, uint32_t seed)
{
    if (plan->lid_count == 0)
        plan_assign_lids(plan, 0);
    return (Site){
        .random = g_rand_new_with_seed(seed), .plan = plan, .master = planner_new(lmc), .twin = planner_new(lmc)};
}

static void site_clear(Site *site)
{
    g_rand_free(site->random);
    plan_free(site->plan);
    planner_free(site->master);
    planner_free(site->twin);
    subnet_free(site->subnet);
}

static Cable *cable_of(const Site *site, uint32_t index)
{
    return &g_array_index(site->plan->cables, Cable, index);
}

static RouteEnd *end_of(const Site *site, uint32_t index)
{
    return &g_array_index(site->plan->ends, RouteEnd, index);
}

static void count_record(G_GNUC_UNUSED const DbKey *key, G_GNUC_UNUSED GBytes *before, G_GNUC_UNUSED GBytes *after,
                         void *count)
{
    ++*(unsigned *)count;
}

static unsigned count_differences(const DbView *before, const DbView *after, uint32_t kind)
{
    unsigned count = 0;

    db_compare(before, after, DB_KEY(kind, 0), 0, count_record, &count);
    return count;
}

static void damage_or_mend(Site *site)
{
    Plan *plan = site->plan;
    Cable *cable = cable_of(site, pick(site->random, plan->cables->len));
    uint32_t at = pick(site->random, plan->switch_count), kind = pick(site->random, 8);

    if (kind == 0) {
        memset(plan->is_down, false, sizeof(plan->is_down));
        plan->is_down[at] = plan->switch_count > 1 && pick(site->random, 2);
    } else if (kind == 1) {
        cable->is_shunned = !cable->is_shunned;
    } else if (kind == 2) {
        for (guint i = 0; i < plan->cables->len; i++)
            cable_of(site, i)->is_down &= pick(site->random, 2);
    } else {
        cable->is_down = !cable->is_down;
    }
}

static void test_damage_never_makes_a_loop_and_mending_restores_the_tables(G_GNUC_UNUSED void **state)
{
    enum { ROUNDS = 150, EVENTS = 12 };
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned kept_orders = 0;

    for (int round = 0; round < ROUNDS; round++) {
        Site site = site_new(plan_random(random, round % 10 ? 2 : 3), round % 7 == 0, g_rand_int(random));

        for (guint i = 0; i < site.plan->cables->len; i++)
            cable_of(&site, i)->is_down = false;
        sweep(&site);
        g_autoptr(DbView) home = db_view_ref(site.master->view);

        for (int event = 0; event < EVENTS; event++) {
            damage_or_mend(&site);
            sweep(&site);
        }
        memset(site.plan->is_down, false, sizeof(site.plan->is_down));
        for (guint i = 0; i < site.plan->cables->len; i++)
            cable_of(&site, i)->is_down = cable_of(&site, i)->is_shunned = false;
        sweep(&site);
        assert_int_equal(count_differences(home, site.master->view, DB_LFT_PAGE), 0);
        assert_int_equal(count_differences(NULL, site.master->view, DB_HOME_PAGE), 0);
        kept_orders += site.kept_orders;
        site_clear(&site);
    }
    assert_in_range(kept_orders, ROUNDS * EVENTS / 4, ROUNDS * EVENTS * 9 / 10);
}

/* Hosts go, come, trade places and are replaced, and links change their rates. */
static void alter(Site *site, uint16_t *last_name)
{
    RouteEnd *end = end_of(site, pick(site->random, site->plan->ends->len));
    RouteEnd *other = end_of(site, pick(site->random, site->plan->ends->len));
    uint32_t kind = pick(site->random, 4);
    uint16_t name = end->lid;

    if (kind == 0) {
        cable_of(site, pick(site->random, site->plan->cables->len))->rate_mbps = 100000 * pick(site->random, 4);
    } else if (kind == 1 && end->port && other->port) {
        end->lid = other->lid;
        other->lid = name;
    } else {
        end->lid = name && kind == 2 ? 0 : ++*last_name;
    }
}

static void test_successor_plans_as_the_master_would_while_the_fabric_grows(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 100; round++) {
        Site site = site_new(plan_random(random, round % 3 ? 2 : 3), round % 7 == 0, g_rand_int(random));
        uint16_t last_name = (uint16_t)site.plan->lid_count;

        site.plan->is_down[pick(random, site.plan->switch_count)] = site.plan->switch_count > 1;
        for (int event = 0; event < 16; event++) {
            sweep(&site);
            damage_or_mend(&site);
            if (pick(random, 2))
                alter(&site, &last_name);
        }
        site_clear(&site);
    }
}

static uint32_t busiest_link(const Site *site)
{
    g_autoptr(RouteTables) pages = tables_to_pages(site->subnet, site->subnet->tables);

    return (uint32_t)route_judge(&site->subnet->graph, pages).busiest_routes;
}

static void test_failed_cable_moves_only_the_host_routes_that_used_it(G_GNUC_UNUSED void **state)
{
    enum { RADIX = 12, HOSTS = RADIX * RADIX / 2, LEAF = 5 };
    Site site = site_new(plan_two_levels(RADIX, 1), 0, 1);
    uint32_t channels[PLAN_MAX_SWITCHES];

    sweep(&site);
    Subnet *whole = subnet_new(site.plan);
    Cable *cable = cable_of(&site, LEAF * RADIX / 2);

    take_plan(whole, site.master);
    cable->is_down = true;
    sweep(&site);
    for (const RouteEnd *end = whole->graph.ends; end < whole->graph.ends + whole->graph.end_count; end++)
        for (uint32_t leaf = 0; leaf < RADIX; leaf++)
            if (trace(site.subnet, whole->tables, leaf, end, end->lid, channels) != PATH_LOST)
                assert_int_equal(site.subnet->tables[leaf][end->lid], whole->tables[leaf][end->lid]);
    assert_in_range(busiest_link(&site), 1, (HOSTS - RADIX / 2) * 6 / 5 + RADIX / 2);
    subnet_free(whole);
    site_clear(&site);
}

static void test_first_wave_restores_the_routes_between_hosts(G_GNUC_UNUSED void **state)
{
    enum { RADIX = 8 };
    Site site = site_new(plan_three_levels(RADIX), 0, 1);

    sweep(&site);
    Subnet *whole = subnet_new(site.plan);

    take_plan(whole, site.master);
    cable_of(&site, 20 * RADIX)->is_down = true;
    sweep(&site);
    RouteWaves *waves = plan_waves(site.subnet, whole->tables, false);

    for (uint32_t at = 0; at < whole->graph.switch_count; at++)
        for (uint32_t lid = 0; lid < whole->lid_count; lid += ROUTE_BLOCK_LIDS)
            route_waves_advance(waves, 0, at, lid / ROUTE_BLOCK_LIDS, &site.subnet->tables[at][lid],
                                &whole->tables[at][lid]);
    g_autoptr(RouteTables) pages = tables_to_pages(whole, whole->tables);

    assert_true(route_waves_count(waves) > 1);
    assert_int_equal(route_judge(&site.subnet->graph, pages).lost_host_routes, 0);
    route_waves_free(waves);
    subnet_free(whole);
    site_clear(&site);
}

static void test_new_host_costs_a_block_for_each_switch_and_an_absent_one_none(G_GNUC_UNUSED void **state)
{
    Site site = site_new(plan_three_levels(8), 0, 1);
    RouteEnd *host = end_of(&site, site.plan->ends->len - 9);
    uint16_t name = host->lid;

    for (int step = 0; step < 4; step++) {
        host->lid = step % 2 ? name : 0;
        sweep(&site);
        assert_int_equal(site.writes, step == 1 ? site.plan->switch_count : 0);
    }
    site_clear(&site);
}

static void test_new_spine_gets_its_share_without_a_full_computation(G_GNUC_UNUSED void **state)
{
    enum { RADIX = 36, FAIR = (RADIX - 1) * RADIX / 2 };
    Site site = site_new(plan_two_levels(RADIX, 1), 0, 1);

    site.plan->is_down[RADIX + 3] = true;
    sweep(&site);
    assert_true(busiest_link(&site) > FAIR + FAIR / 20);
    site.plan->is_down[RADIX + 3] = false;
    sweep(&site);
    assert_int_not_equal(route_engine_history(site.master->layout->unicast->engine)->new_links, 0);
    assert_in_range(busiest_link(&site), FAIR, FAIR + FAIR / 32);
    site_clear(&site);
}

static void test_hosts_that_arrive_one_by_one_end_up_balanced(G_GNUC_UNUSED void **state)
{
    enum { HOSTS = 54, FAIR = HOSTS - 3 };
    Site site = site_new(plan_three_levels(6), 0, test_seed());
    uint32_t arrivals[HOSTS] = {0}, first = site.plan->switch_count;

    shuffle(site.random, arrivals, HOSTS);
    for (uint32_t i = 0; i < HOSTS; i++)
        end_of(&site, first + i)->lid = 0;
    for (uint32_t i = 0; i < HOSTS; i++) {
        sweep(&site);
        end_of(&site, first + arrivals[i])->lid = (uint16_t)(i + 1);
    }
    sweep(&site);
    assert_in_range(busiest_link(&site), FAIR, FAIR + FAIR / 4);
    site_clear(&site);
}

static void test_reroute_does_what_its_preview_says(G_GNUC_UNUSED void **state)
{
    Site site = site_new(plan_two_levels(12, 1), 0, 1);
    ReroutePreview preview;

    assert_false(unicast_request_reroute(site.master));
    sweep(&site);
    for (uint32_t i = 7; i < site.plan->cables->len; i += 13)
        cable_of(&site, i)->is_down = true;
    sweep(&site);
    while (!unicast_preview_reroute(site.master, &preview))
        assert_true(sm_is_previewing(site.master));
    assert_int_equal(preview.before.busiest_routes, busiest_link(&site));
    assert_true(unicast_request_reroute(site.master));
    planner_plan(site.master);
    take_plan(site.subnet, site.master);
    assert_int_equal(preview.after.busiest_routes, busiest_link(&site));
    assert_int_equal(count_differences(NULL, site.master->view, DB_HOME_PAGE), 0);

    uint64_t blocks = 0;

    FOR_EACH_SWITCH (node, site.master->fabric)
        for (unsigned block = 0; block < LFT_MAX_BLOCKS; block++)
            blocks += !bit_is_set(node->sw->lft_held, block);
    assert_int_not_equal(blocks, 0);
    assert_int_equal(preview.blocks, blocks);
    planner_finish(site.master);
    site_clear(&site);
}

static void test_shunned_spine_carries_no_hosts_but_can_still_be_reached(G_GNUC_UNUSED void **state)
{
    enum { RADIX = 8, SPINE = RADIX + 1 };
    Site site = site_new(plan_two_levels(RADIX, 1), 0, 1);

    sweep(&site);
    port_notes(site.master->layout->switches[SPINE]->ports)->is_shunned = true;
    planner_plan(site.master);
    planner_finish(site.master);
    take_plan(site.subnet, site.master);
    g_autofree uint32_t *loads = measure_loads(site.subnet);

    for (unsigned port = 1; port <= RADIX; port++)
        assert_int_equal(loads[SPINE * CHANNELS_PER_SWITCH + port], 0);
    assert_int_equal(count_lost_routes(site.subnet, site.subnet->tables, NULL), 0);
    site_clear(&site);
}

static void ignore(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                   G_GNUC_UNUSED const char *message, G_GNUC_UNUSED void *user)
{
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_damage_never_makes_a_loop_and_mending_restores_the_tables),
        cmocka_unit_test(test_successor_plans_as_the_master_would_while_the_fabric_grows),
        cmocka_unit_test(test_failed_cable_moves_only_the_host_routes_that_used_it),
        cmocka_unit_test(test_first_wave_restores_the_routes_between_hosts),
        cmocka_unit_test(test_new_host_costs_a_block_for_each_switch_and_an_absent_one_none),
        cmocka_unit_test(test_new_spine_gets_its_share_without_a_full_computation),
        cmocka_unit_test(test_hosts_that_arrive_one_by_one_end_up_balanced),
        cmocka_unit_test(test_reroute_does_what_its_preview_says),
        cmocka_unit_test(test_shunned_spine_carries_no_hosts_but_can_still_be_reached),
    };

    g_log_set_handler("sm", G_LOG_LEVEL_MESSAGE, ignore, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
