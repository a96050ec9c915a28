#include <string.h>

#include "checker.h"
#include "unit/testing.h"

enum { FIRST_MLID = 0xc000, MOST_MEMBERS = 24 };

static GArray *build(RouteTrees *trees, uint32_t group, const uint32_t *members, uint32_t count)
{
    GArray *tree = g_array_new(false, false, sizeof(RouteBranch));

    route_tree(trees, (uint16_t)(FIRST_MLID + group), members, count, tree);
    return tree;
}

/* Counts the copies of a packet that each switch gets. */
static void flood(const Subnet *subnet, const GArray *tree, uint32_t at, uint8_t in_port, unsigned *copies)
{
    assert_int_equal(++copies[at], 1);
    for (guint i = 0; i < tree->len; i++) {
        RouteBranch branch = g_array_index(tree, RouteBranch, i);
        RouteLink link = subnet->graph.switches[branch.at].links[branch.port];

        if (branch.at == at && branch.port != in_port)
            flood(subnet, tree, link.peer, link.peer_port, copies);
    }
}

static void assert_joins_members_with_no_spare_link(const Subnet *subnet, const GArray *tree, const uint32_t *members,
                                                    uint32_t count)
{
    unsigned copies[PLAN_MAX_SWITCHES] = {0}, uses[PLAN_MAX_SWITCHES] = {0}, reached = 0;

    flood(subnet, tree, members[0], 0, copies);
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(copies[members[i]], 1);
        uses[members[i]] = 2;
    }
    for (guint i = 0; i < tree->len; i++)
        uses[g_array_index(tree, RouteBranch, i).at]++;
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++) {
        assert_int_equal(copies[at], uses[at] >= 2);
        reached += copies[at];
    }
    assert_int_equal(tree->len, 2 * (reached - 1));
}

static uint32_t pick_members(GRand *random, const Subnet *subnet, uint32_t members[MOST_MEMBERS])
{
    for (uint32_t i = 0; i < MOST_MEMBERS; i++)
        members[i] = pick(random, subnet->graph.switch_count);
    return 1 + pick(random, pick(random, 2) ? 3 : MOST_MEMBERS);
}

static void test_trees_join_their_members_and_make_no_loop_with_unicast(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < 1000; round++) {
        Subnet *subnet = subnet_routed(plan_random(random, 4));
        RouteTrees *trees = route_trees_new(&subnet->graph, subnet->order);
        g_autoptr(GPtrArray) built = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

        for (uint32_t group = 0; group < 40; group++) {
            uint32_t members[MOST_MEMBERS], count = pick_members(random, subnet, members);

            g_ptr_array_add(built, build(trees, group, members, count));
            assert_joins_members_with_no_spare_link(subnet, built->pdata[group], members, count);
        }
        assert_false(has_credit_loop(subnet, subnet->tables, built));
        route_trees_free(trees);
        subnet_free(subnet);
    }
}

static void test_tree_depends_on_neither_other_groups_nor_the_order_of_members(G_GNUC_UNUSED void **state)
{
    static const uint32_t members[] = {3, 17, 30, 9}, same_members[] = {9, 9, 30, 3, 17, 3};
    Subnet *subnet = subnet_routed(plan_three_levels(8));
    RouteTrees *used = route_trees_new(&subnet->graph, subnet->order);

    for (uint32_t group = 0; group < 50; group++) {
        RouteTrees *fresh = route_trees_new(&subnet->graph, subnet->order);
        g_autoptr(GArray) first = build(used, group, members, G_N_ELEMENTS(members));
        g_autoptr(GArray) second = build(fresh, group, same_members, G_N_ELEMENTS(same_members));

        assert_int_equal(first->len, second->len);
        for (guint i = 0; i < first->len; i++) {
            assert_int_equal(g_array_index(first, RouteBranch, i).at, g_array_index(second, RouteBranch, i).at);
            assert_int_equal(g_array_index(first, RouteBranch, i).port, g_array_index(second, RouteBranch, i).port);
        }
        route_trees_free(fresh);
    }
    route_trees_free(used);
    subnet_free(subnet);
}

static void test_groups_spread_over_tops_and_parallel_cables_despite_a_spare_switch(G_GNUC_UNUSED void **state)
{
    enum { UPLINKS = 8, SHARE = 100 };
    static const uint32_t members[] = {2, 5};
    Plan *plan = plan_two_levels(2 * UPLINKS, 2);
    uint32_t spare = plan->switch_count++;

    plan_add_cable(plan, spare - 1, spare); /* It hangs off a top switch, so it is the highest. */
    Subnet *subnet = subnet_routed(plan);
    RouteTrees *trees = route_trees_new(&subnet->graph, subnet->order);
    unsigned groups[CHANNELS_PER_SWITCH] = {0};

    for (uint32_t group = 0; group < UPLINKS * SHARE; group++) {
        g_autoptr(GArray) tree = build(trees, group, members, G_N_ELEMENTS(members));

        for (guint i = 0; i < tree->len; i++)
            groups[g_array_index(tree, RouteBranch, i).port] += g_array_index(tree, RouteBranch, i).at == members[0];
    }
    for (unsigned port = UPLINKS + 1; port <= 2 * UPLINKS; port++)
        assert_in_range(groups[port], SHARE / 2, 3 * SHARE / 2);
    route_trees_free(trees);
    subnet_free(subnet);
}

enum { RADIX = 12, LEAVES = RADIX * RADIX / 2, GROUPS = 600, SMALL = 4 };

static GPtrArray *build_small_trees(const Subnet *subnet)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    GPtrArray *built = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    RouteTrees *trees = route_trees_new(&subnet->graph, subnet->order);

    for (uint32_t group = 0; group < GROUPS; group++) {
        uint32_t members[SMALL];

        for (uint32_t i = 0; i < SMALL; i++)
            members[i] = 1 + pick(random, LEAVES - 1);
        g_ptr_array_add(built, build(trees, group, members, SMALL));
    }
    route_trees_free(trees);
    return built;
}

/* With port 0, whether it has any branch at the switch. */
static bool has_branch(const GArray *tree, uint32_t at, uint8_t port)
{
    for (const RouteBranch *branch = (RouteBranch *)tree->data; branch < (RouteBranch *)tree->data + tree->len;
         branch++)
        if (branch->at == at && (branch->port == port || !port))
            return true;
    return false;
}

static void test_failed_uplink_changes_only_the_trees_that_used_it(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_three_levels(RADIX);
    Cable *cable = &g_array_index(plan->cables, Cable, 20 * RADIX);

    plan_assign_lids(plan, 0);
    Subnet *whole = subnet_new(plan);
    unsigned users = 0;

    cable->is_down = true;
    Subnet *damaged = subnet_new(plan);

    memcpy(damaged->order, whole->order, plan->switch_count * sizeof(RoutePlace));
    g_autoptr(GPtrArray) before = build_small_trees(whole), after = build_small_trees(damaged);

    for (uint32_t group = 0; group < GROUPS; group++) {
        const GArray *old = before->pdata[group];
        bool was_user = has_branch(old, cable->at[0], cable->port[0]);

        users += was_user;
        for (guint i = 0; !was_user && i < old->len; i++)
            assert_true(has_branch(after->pdata[group], g_array_index(old, RouteBranch, i).at,
                                   g_array_index(old, RouteBranch, i).port));
    }
    assert_int_not_equal(users, 0);
    subnet_free(whole);
    subnet_free(damaged);
    plan_free(plan);
}

static void test_small_trees_keep_off_the_pivot_of_a_damaged_tree(G_GNUC_UNUSED void **state)
{
    Plan *plan = plan_three_levels(RADIX);
    unsigned crossings = 0;

    for (guint i = 2 * RADIX; i < plan->cables->len; i += 19)
        g_array_index(plan->cables, Cable, i).is_down = true;
    Subnet *subnet = subnet_routed(plan);
    g_autoptr(GPtrArray) built = build_small_trees(subnet);

    assert_int_equal(subnet->order[0].rank, 0);
    for (uint32_t group = 0; group < GROUPS; group++)
        crossings += has_branch(built->pdata[group], 0, 0);
    assert_in_range(crossings, 0, GROUPS / 100);
    subnet_free(subnet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_trees_join_their_members_and_make_no_loop_with_unicast),
        cmocka_unit_test(test_tree_depends_on_neither_other_groups_nor_the_order_of_members),
        cmocka_unit_test(test_groups_spread_over_tops_and_parallel_cables_despite_a_spare_switch),
        cmocka_unit_test(test_failed_uplink_changes_only_the_trees_that_used_it),
        cmocka_unit_test(test_small_trees_keep_off_the_pivot_of_a_damaged_tree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
