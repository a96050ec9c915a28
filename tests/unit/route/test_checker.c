/* The other tests mean something only if the checker can fail. */
#include "checker.h"
#include "unit/testing.h"

enum { RING = 4, FORWARD = 1, BACKWARD = 2 };

/* Each switch's port 1 leads to the next one's port 2. Switch N has LID N + 1. */
static int make_ring(void **state)
{
    Plan *plan = plan_new(RING);

    for (uint32_t at = 0; at < RING; at++) {
        Cable cable = {.at = {at, (at + 1) % RING}, .port = {FORWARD, BACKWARD}};

        plan->port_counts[at] = 2;
        g_array_append_val(plan->cables, cable);
    }
    *state = subnet_routed(plan);
    return 0;
}

static int free_ring(void **state)
{
    subnet_free(*state);
    return 0;
}

static void test_routes_all_one_way_round_a_ring_are_a_credit_loop(void **state)
{
    Subnet *ring = *state;

    assert_false(has_credit_loop(ring, ring->tables, NULL));
    for (uint32_t at = 0; at < RING; at++)
        for (uint32_t target = 0; target < RING; target++)
            ring->tables[at][target + 1] = at == target ? 0 : FORWARD;
    assert_int_equal(count_lost_routes(ring, ring->tables, NULL), 0);
    assert_true(has_credit_loop(ring, ring->tables, NULL));
}

static void test_forwarding_loop_loses_routes_and_is_a_credit_loop(void **state)
{
    Subnet *ring = *state;

    ring->tables[1][1] = FORWARD;
    ring->tables[2][1] = BACKWARD;
    assert_int_equal(count_lost_routes(ring, ring->tables, NULL), 2);
    assert_int_equal(count_lost_routes(ring, ring->tables, ring->tables), 0);
    assert_true(has_credit_loop(ring, ring->tables, NULL));
}

static void test_delivery_to_the_wrong_port_loses_routes(void **state)
{
    Subnet *ring = *state;

    ring->tables[0][1] = ROUTE_NO_PORT;
    assert_int_equal(count_lost_routes(ring, ring->tables, NULL), RING);
}

static void test_trees_that_turn_at_every_switch_of_a_ring_are_a_credit_loop(void **state)
{
    Subnet *ring = *state;
    g_autoptr(GPtrArray) trees = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

    for (uint32_t at = 0; at < RING; at++) {
        uint32_t middle = (at + 1) % RING;
        RouteBranch path[] = {{at, FORWARD}, {middle, BACKWARD}, {middle, FORWARD}, {(at + 2) % RING, BACKWARD}};

        g_ptr_array_add(trees, g_array_append_vals(g_array_new(false, false, sizeof(*path)), path, G_N_ELEMENTS(path)));
    }
    assert_true(has_credit_loop(ring, ring->tables, trees));
}

int main(void)
{
#define ON_RING(test) cmocka_unit_test_setup_teardown(test, make_ring, free_ring)
    const struct CMUnitTest tests[] = {
        ON_RING(test_routes_all_one_way_round_a_ring_are_a_credit_loop),
        ON_RING(test_forwarding_loop_loses_routes_and_is_a_credit_loop),
        ON_RING(test_delivery_to_the_wrong_port_loses_routes),
        ON_RING(test_trees_that_turn_at_every_switch_of_a_ring_are_a_credit_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
