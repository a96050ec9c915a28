/* The model's firmware can be slow, busy and odd. */
#include "unit/fabric/bench.h"

static void test_busy_smp_is_discarded_so_many_times_for_that_attribute_and_method(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    limit(bench, "h2", "busy=2");
    limit(bench, "h2", "busy_attribute=0x16");
    limit(bench, "h2", "busy_method=2");
    assert_int_equal(get(bench, h2, IB_ATTR_PKEY_TBL, 0), 0);
    assert_int_equal(set_port(bench, h2, IB_PORT_SUBN_TIMEOUT_F, 12), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0x8001), STATUS_BUSY);
    assert_int_equal(fab_port_view(h2).pkeys[1], 0);
    assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0x8001), 0);
    limit(bench, "h2", "busy_percent=100");
    assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0), STATUS_BUSY);
    assert_int_equal(fab_counters(bench->fab).busy, 3);
}

static int64_t time_ms(Bench *bench, uint16_t attribute, uint32_t modifier, unsigned copies)
{
    int64_t start_us = fab_now(bench->fab);

    for (unsigned i = 0; i < copies; i++) {
        Mad request = directed(bench, port(bench, "s1", 0), METHOD_GET, attribute, modifier);

        send_mad(bench->sm, &request);
    }
    for (unsigned i = 0; i < copies; i++)
        assert_int_equal(expect(bench, bench->sm).umad.status, 0);
    return (fab_now(bench->fab) - start_us) / FAB_MS;
}

static void test_only_the_slow_attributes_are_slow_and_their_copies_queue_up(void **state)
{
    Bench *bench = *state;

    limit(bench, "s1", "port0_us=10000");
    limit(bench, "s1", "sl2vl_us=20000");
    limit(bench, "s1", "slow_attribute=0x12");
    limit(bench, "s1", "slow_us=30000");
    assert_int_equal(time_ms(bench, IB_ATTR_PORT_INFO, 0x80000000, 1), 10);
    assert_int_equal(time_ms(bench, IB_ATTR_PORT_INFO, 0, 4), 40);
    assert_int_equal(time_ms(bench, IB_ATTR_PORT_INFO, 1, 1), 0);
    assert_int_equal(time_ms(bench, IB_ATTR_SLVL_TABLE, 1 << 17 | 3, 1), 20);
    assert_int_equal(time_ms(bench, IB_ATTR_SLVL_TABLE, 3, 1), 0);
    assert_int_equal(time_ms(bench, IB_ATTR_SWITCH_INFO, 0, 1), 30);
}

static void test_refused_multicast_top_may_spoil_the_set_and_bounds_nothing(void **state)
{
    static const char *const assignments[] = {"refuses_mft_top=2", "refuses_mft_top=1"};
    Bench *bench = *state;

    for (unsigned is_applied = 0; is_applied < 2; is_applied++) {
        limit(bench, "s1", assignments[is_applied]);
        get(bench, port(bench, "s1", 0), IB_ATTR_SWITCH_INFO, 0);
        set_field(bench->data, IB_SW_MCAST_FDB_TOP_F, FIRST_MLID);
        set_field(bench->data, IB_SW_LINEAR_FDB_TOP_F, 1);
        assert_int_equal(set(bench, port(bench, "s1", 0), IB_ATTR_SWITCH_INFO, 0), STATUS_INVALID);
        assert_int_equal(field(bench->data, IB_SW_MCAST_FDB_TOP_F), 0);
        assert_int_equal(field(bench->data, IB_SW_LINEAR_FDB_TOP_F), is_applied);
    }
    bring_up(bench);
    memset(bench->data, 0, sizeof bench->data);
    store(bench->data, 2, 1 << 2);
    assert_int_equal(set(bench, port(bench, "s1", 0), IB_ATTR_MULTICASTFORWTBL, 0), 0);
    g_autoptr(GPtrArray) reached = fab_multicast_reach(bench->sm->port, FIRST_MLID);

    assert_int_equal(reached->len, 1);
}

static void test_blocks_above_the_top_may_be_refused(void **state)
{
    Bench *bench = *state;
    FabPort *s1 = port(bench, "s1", 0);

    assert_int_equal(set_switch(bench, "s1", IB_SW_MCAST_FDB_TOP_F, FIRST_MLID + 31), 0);
    assert_int_equal(get(bench, s1, IB_ATTR_LINEARFORWTBL, 1), 0);
    limit(bench, "s1", "refuses_above_top=1");
    assert_int_equal(set(bench, s1, IB_ATTR_LINEARFORWTBL, 1), STATUS_INVALID);
    assert_int_equal(get(bench, s1, IB_ATTR_MULTICASTFORWTBL, 0), 0);
    assert_int_equal(get(bench, s1, IB_ATTR_MULTICASTFORWTBL, 1), STATUS_INVALID);
    assert_int_equal(set_switch(bench, "s1", IB_SW_LINEAR_FDB_TOP_F, 64), 0);
    assert_int_equal(get(bench, s1, IB_ATTR_LINEARFORWTBL, 1), 0);
    assert_int_equal(fab_breach_count(bench->fab), 0);
}

static void test_unconfigured_port_may_show_lid_ffff_and_port_0_no_state(void **state)
{
    Bench *bench = *state;

    limit(bench, "h2", "lid_ffff=1");
    limit(bench, "s1", "hides_port0_state=1");
    get(bench, port(bench, "h2", 1), IB_ATTR_PORT_INFO, 1);
    assert_int_equal(field(bench->data, IB_PORT_LID_F), 0xFFFF);
    assert_int_equal(field(bench->data, IB_PORT_SMLID_F), 0xFFFF);
    bring_up(bench);
    assert_ptr_equal(fab_trace(bench->sm->port, LID_H2, 0xFFFF, NULL), port(bench, "h2", 1));
    get(bench, port(bench, "s1", 0), IB_ATTR_PORT_INFO, 0);
    assert_int_equal(field(bench->data, IB_PORT_STATE_F), 0);
}

static void test_new_vls_may_need_a_reset_or_be_lost_by_one(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1), *facing = fab_port_peer(h2);

    limit(bench, "h2", "needs_reset=1");
    limit(bench, "h1", "forgets=8");
    assign_lids(bench);
    assert_int_equal(set_port(bench, h2, IB_PORT_OPER_VLS_F, 2), 0);
    assert_int_equal(set_port(bench, facing, IB_PORT_OPER_VLS_F, 2), 0);
    bring_up(bench);
    assert_int_equal(fab_port_view(h2).state, FAB_ACTIVE);
    assert_null(fab_trace(bench->sm->port, LID_H2, 0xFFFF, NULL));
    assert_int_equal(set_port(bench, facing, IB_PORT_STATE_F, FAB_DOWN), 0);
    bring_up(bench);
    assert_ptr_equal(fab_trace(bench->sm->port, LID_H2, 0xFFFF, NULL), h2);

    assert_int_equal(set_port(bench, port(bench, "h1", 1), IB_PORT_STATE_F, FAB_DOWN), 0);
    assert_int_equal(set_port(bench, port(bench, "h1", 1), IB_PORT_OPER_VLS_F, 2), 0);
    assert_int_equal(fab_port_view(port(bench, "h1", 1)).vls, 2);
    assert_int_equal(set_port(bench, port(bench, "h1", 1), IB_PORT_STATE_F, FAB_DOWN), 0);
    assert_int_equal(fab_port_view(port(bench, "h1", 1)).vls, 4);
}

static void test_port_that_went_active_by_itself_refuses_that_step_without_blame(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    limit(bench, "h2", "activates_itself=1");
    assign_lids(bench);
    write_routes(bench);
    step_links(bench, FAB_ARMED);
    assert_int_equal(set_port(bench, fab_port_peer(h2), IB_PORT_STATE_F, FAB_ACTIVE), 0);
    assert_int_equal(set_port(bench, h2, IB_PORT_STATE_F, FAB_ACTIVE), STATUS_INVALID);
    assert_int_equal(fab_port_view(h2).state, FAB_ACTIVE);
    assert_int_equal(fab_breach_count(bench->fab), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_busy_smp_is_discarded_so_many_times_for_that_attribute_and_method),
        UP(test_only_the_slow_attributes_are_slow_and_their_copies_queue_up),
        COLD(test_refused_multicast_top_may_spoil_the_set_and_bounds_nothing),
        COLD(test_blocks_above_the_top_may_be_refused),
        COLD(test_unconfigured_port_may_show_lid_ffff_and_port_0_no_state),
        COLD(test_new_vls_may_need_a_reset_or_be_lost_by_one),
        COLD(test_port_that_went_active_by_itself_refuses_that_step_without_blame),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
