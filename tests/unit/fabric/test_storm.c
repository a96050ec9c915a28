/* A wrong SM must show as a breach, never as a crash of the model. */
#include "unit/fabric/bench.h"

#include "fabric/foreign.h"
#include "fabric/hosts.h"

enum { STEPS = 4000 };

static FabPort *any_port(const Bench *bench, GRand *random)
{
    const FabNode *any = fab_node_at(bench->fab, g_rand_int(random) % fab_node_count(bench->fab));
    FabPort *found = fab_port(any, g_rand_int(random) % (fab_node_port_count(any) + 1));

    return found ? found : fab_port(any, 1);
}

static void send_wild_set(Bench *bench, const FabPort *to, GRand *random)
{
    uint16_t attribute = (uint16_t)g_rand_int_range(random, IB_ATTR_NODE_DESC, IB_ATTR_SMINFO + 1);
    uint32_t modifier = g_rand_int(random) & (g_rand_boolean(random) ? 0x10030303 : UINT32_MAX);

    if (g_rand_boolean(random)) {
        attribute = IB_ATTR_PORT_INFO;
        modifier = fab_port_number(to);
    }
    Mad request = directed(bench, to, METHOD_SET, attribute, modifier);
    for (unsigned i = 8; i < SMP_DATA_BYTES; i++) /* An M_Key would lock the rest out. */
        request.mad[AT_SMP_DATA + i] = (uint8_t)(g_rand_int(random) & (g_rand_boolean(random) ? 0x05 : 0xFF));
    store(request.mad + AT_SMP_DATA, 8, 0);
    send_mad(bench->sm, &request);
}

static void cause_fault(Bench *bench, FabPort *at, GRand *random)
{
    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        fab_flap(at, 5 * FAB_MS, 2);
        break;
    case 1:
        fab_node_reboot(node(bench, g_rand_boolean(random) ? "s2" : "h1"), FAB_MS);
        break;
    case 2:
        fab_port_clear(at);
        fab_relink(at);
        break;
    default:
        fab_port_raise_trap(at, 129);
    }
}

static void test_wild_sets_among_faults_leave_a_fabric_that_a_reboot_restores(void **state)
{
    Bench *bench = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    uint64_t digest = fab_tables_digest(bench->fab);
    uint8_t path[64];

    fab_hosts_start(bench->fab, &(FabHostOptions){.has_children = true, .has_ipv6 = true});
    fab_foreign_sm_start(port(bench, "h2", 1), 3, 1);
    fab_set_noise(bench->fab, &(FabNoise){.lose = 5, .late = 5, .duplicate = 5, .garble = 5, .late_us = 9 * FAB_MS});
    for (int step = 0; step < STEPS; step++) {
        FabPort *at = any_port(bench, random);

        if (step % 4 == 0)
            cause_fault(bench, at, random);
        else if (fab_directed_route(bench->sm->port, at, path) >= 0)
            send_wild_set(bench, at, random);
        run_ms(bench, 10);
        g_free(fab_find_credit_loop(bench->fab));
        fab_trace(at, fab_port_view(any_port(bench, random)).lid, 0xFFFF, NULL);
    }
    assert_true(fab_breach_count(bench->fab) > 3);

    fab_set_noise(bench->fab, NULL);
    run_ms(bench, 1000);
    for (unsigned i = 0; i < fab_node_count(bench->fab); i++)
        fab_node_reboot(fab_node_at(bench->fab, i), 0);
    fab_breaches_clear(bench->fab);
    bench->sm = program_open(bench, bench->sm->port, true);
    bring_up(bench);
    assert_int_equal(fab_tables_digest(bench->fab), digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {UP(test_wild_sets_among_faults_leave_a_fabric_that_a_reboot_restores)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
