/* Packets follow the tables that were written, and the checks read those tables. */
#include "unit/fabric/bench.h"

static void test_lid_routed_smp_follows_the_tables_and_passes_links_in_init(void **state)
{
    Bench *bench = *state;
    Mad request = {.umad = {.agent_id = bench->sm->routed, .timeout_ms = TIMEOUT_MS, .addr.lid = htobe16(LID_H2)},
                   .length = MAD_BYTES};

    start_mad(request.mad, CLASS_SMP, METHOD_GET, IB_ATTR_NODE_DESC, 1);
    assign_lids(bench);
    assert_int_equal(ask(bench, &request), NO_ANSWER);
    write_routes(bench);
    assert_int_equal(ask(bench, &request), 0);
    assert_string_equal((char *)bench->data, "h2");
    assert_null(fab_trace(bench->sm->port, LID_H2, 0, NULL));
    set_switch(bench, "s2", IB_SW_LINEAR_FDB_TOP_F, LID_H2 - 1);
    assert_int_equal(ask(bench, &request), NO_ANSWER);
}

static void test_trace_lists_its_exits_and_ends_in_a_circle(void **state)
{
    Bench *bench = *state;
    g_autoptr(GPtrArray) exits = g_ptr_array_new();

    set_route(bench, "s1", LID_H2, 4);
    assert_ptr_equal(fab_trace(bench->sm->port, LID_H2, 0, exits), port(bench, "h2", 1));
    assert_int_equal(exits->len, 4);
    assert_ptr_equal(exits->pdata[2], port(bench, "s3", 3));
    set_route(bench, "s2", LID_H2, 3);
    assert_null(fab_trace(bench->sm->port, LID_H2, 0, NULL));
}

static void test_limited_members_reach_only_full_ones(void **state)
{
    Bench *bench = *state;
    FabPort *h1 = port(bench, "h1", 1), *h2 = port(bench, "h2", 1);
    Program *host = program_open(bench, h2, false);
    Mad request = sa_request(bench, host, METHOD_GET, IB_SA_ATTR_PATHRECORD);

    set_pkeys(bench, h1, 0x7FFF, 0);
    set_pkeys(bench, h2, 0x7FFF, 0);
    assert_null(fab_trace(h2, LID_H1, 0x7FFF, NULL));
    assert_ptr_equal(fab_trace(h2, LID_SM1, 0x7FFF, NULL), bench->sm->port);

    set_pkeys(bench, bench->sm->port, 0x7FFF, 0);
    send_mad(host, &request);
    assert_int_equal(expect(bench, host).umad.status, ETIMEDOUT);

    request = sa_request(bench, host, METHOD_GET, IB_SA_ATTR_PATHRECORD);
    request.umad.addr.lid = htobe16(LID_H1);
    send_mad(host, &request);
    Mad trap = expect(bench, bench->sm);
    assert_int_equal(field(trap.mad + AT_SMP_DATA, IB_NOTICE_TRAP_NUMBER_F), 257);
}

static void test_switch_enforces_partitions_each_way_only_when_told_to(void **state)
{
    Bench *bench = *state;
    FabPort *h1 = port(bench, "h1", 1), *h2 = port(bench, "h2", 1), *facing = fab_port_peer(h2);

    set_pkeys(bench, h1, 0xFFFF, 0x8001);
    set_pkeys(bench, h2, 0xFFFF, 0x8001);
    assert_ptr_equal(fab_trace(h2, LID_H1, 0x8001, NULL), h1);
    set_port(bench, facing, IB_PORT_PART_EN_INB_F, 1);
    assert_null(fab_trace(h2, LID_H1, 0x8001, NULL));
    assert_ptr_equal(fab_trace(h1, LID_H2, 0x8001, NULL), h2);
    set_port(bench, facing, IB_PORT_PART_EN_OUTB_F, 1);
    assert_null(fab_trace(h1, LID_H2, 0x8001, NULL));

    set_pkeys(bench, facing, 0xFFFF, 0x0001);
    assert_ptr_equal(fab_trace(h1, LID_H2, 0x8001, NULL), h2);
    assert_ptr_equal(fab_trace(h2, LID_H1, 0x0001, NULL), h1);
    assert_null(fab_trace(h2, LID_H1, 0x8001, NULL));
}

static void test_multicast_reaches_the_ports_in_the_masks_below_the_top(void **state)
{
    Bench *bench = *state;

    set_multicast(bench, "s1", 1 << 1 | 1 << 2 | 1 << 3);
    set_multicast(bench, "s2", 1 << 1 | 1 << 3);
    g_autoptr(GPtrArray) reached = fab_multicast_reach(bench->sm->port, FIRST_MLID);
    assert_int_equal(reached->len, 2);
    assert_ptr_equal(reached->pdata[0], port(bench, "h1", 1));
    assert_ptr_equal(reached->pdata[1], port(bench, "h2", 1));
    assert_null(fab_find_credit_loop(bench->fab));

    set_switch(bench, "s2", IB_SW_MCAST_FDB_TOP_F, FIRST_MLID - 1);
    g_autoptr(GPtrArray) fewer = fab_multicast_reach(bench->sm->port, FIRST_MLID);
    assert_int_equal(fewer->len, 1);
}

static void test_credit_loop_needs_all_three_turns_and_multicast_can_supply_one(void **state)
{
    Bench *bench = *state;

    set_route(bench, "s1", LID_GATEWAY, 3); /* s1, s2, s3 */
    set_route(bench, "s2", LID_SM1, 4);     /* s2, s3, s1 */
    assert_null(fab_find_credit_loop(bench->fab));

    set_route(bench, "s3", LID_S2, 4); /* s3, s1, s2 */
    g_autofree char *loop = fab_find_credit_loop(bench->fab);
    assert_string_equal(loop, "a credit loop runs through \"s1\"[3] \"s2\"[4] \"s3\"[4]");

    set_route(bench, "s3", LID_S2, 3);
    set_multicast(bench, "s3", 1 << 4);
    set_multicast(bench, "s1", 1 << 3 | 1 << 4);
    g_autofree char *mixed = fab_find_credit_loop(bench->fab);
    assert_string_equal(mixed, loop);
    fab_unlink(port(bench, "s1", 3));
    assert_null(fab_find_credit_loop(bench->fab));
}

static void test_multicast_that_circles_is_reported(void **state)
{
    Bench *bench = *state;

    set_multicast(bench, "s1", 1 << 3 | 1 << 4);
    set_multicast(bench, "s2", 1 << 3 | 1 << 4);
    set_multicast(bench, "s3", 1 << 3 | 1 << 4);
    assert_null(fab_multicast_reach(bench->sm->port, FIRST_MLID));
}

static void test_digest_follows_the_tables_and_not_the_sm_lid(void **state)
{
    Bench *bench = *state;
    uint64_t digest = fab_tables_digest(bench->fab), changes = fab_change_count(bench->fab);

    get(bench, port(bench, "h2", 1), IB_ATTR_PORT_INFO, 1);
    assert_int_equal(fab_change_count(bench->fab), changes);
    set_port(bench, port(bench, "h2", 1), IB_PORT_SMLID_F, LID_H1);
    assert_int_equal(fab_tables_digest(bench->fab), digest);
    set_route(bench, "s1", LID_H2, 4);
    assert_int_not_equal(fab_tables_digest(bench->fab), digest);
    set_route(bench, "s1", LID_H2, 3);
    assert_int_equal(fab_tables_digest(bench->fab), digest);
    set_pkeys(bench, port(bench, "h2", 1), 0x7FFF, 0);
    assert_int_not_equal(fab_tables_digest(bench->fab), digest);
    assert_true(fab_change_count(bench->fab) > changes);
}

static uint64_t noisy_run(void)
{
    void *state = NULL;
    uint64_t answered = 0;

    bench_new(&state);
    Bench *bench = state;
    fab_set_noise(bench->fab, &(FabNoise){.lose = 20, .late = 20, .duplicate = 20, .late_us = 30 * FAB_MS});
    for (int i = 0; i < 64; i++)
        answered = answered << 1 | (get(bench, port(bench, "h2", 1), IB_ATTR_NODE_INFO, 0) == 0);
    bench_free(&state);
    return answered;
}

static void test_one_seed_gives_one_run(G_GNUC_UNUSED void **state)
{
    uint64_t answered = noisy_run();

    assert_in_range(__builtin_popcountll(answered), 20, 60);
    assert_int_equal(noisy_run(), answered);
}

static void test_count_of_unreachable_pairs_agrees_with_tracing_each(void **state)
{
    static const char *const switches[] = {"s1", "s2", "s3"};
    Bench *bench = *state;
    FabPort *ports[] = {port(bench, "sm1", 1),     port(bench, "h1", 1), port(bench, "h1", 2), port(bench, "h2", 1),
                        port(bench, "gateway", 1), port(bench, "s1", 0), port(bench, "s2", 0), port(bench, "s3", 0)};
    GPtrArray *ends = g_ptr_array_new();
    GRand *random = g_rand_new_with_seed(test_seed());
    uint64_t most = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++)
        g_ptr_array_add(ends, ports[i]);
    for (unsigned round = 0; round < 300; round++) {
        uint64_t lost = 0;

        for (size_t from = 0; from < G_N_ELEMENTS(ports); from++)
            for (size_t to = 0; to < G_N_ELEMENTS(ports); to++)
                lost += fab_trace(ports[from], fab_port_view(ports[to]).lid, 0, NULL) != ports[to];
        assert_int_equal(fab_count_unreachable(bench->fab, ends), lost);
        most = MAX(most, lost);
        set_route(bench, switches[round % 3], (uint16_t)g_rand_int_range(random, LID_SM1, LID_S3 + 1),
                  (uint8_t)g_rand_int_range(random, 0, 5));
        if (round == 200)
            fab_unlink(port(bench, "h2", 1));
    }
    assert_true(most > 0);
    g_rand_free(random);
    g_ptr_array_unref(ends);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_count_of_unreachable_pairs_agrees_with_tracing_each),
        COLD(test_lid_routed_smp_follows_the_tables_and_passes_links_in_init),
        UP(test_trace_lists_its_exits_and_ends_in_a_circle),
        UP(test_limited_members_reach_only_full_ones),
        UP(test_switch_enforces_partitions_each_way_only_when_told_to),
        UP(test_multicast_reaches_the_ports_in_the_masks_below_the_top),
        UP(test_credit_loop_needs_all_three_turns_and_multicast_can_supply_one),
        UP(test_multicast_that_circles_is_reported),
        UP(test_digest_follows_the_tables_and_not_the_sm_lid),
        cmocka_unit_test(test_one_seed_gives_one_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
