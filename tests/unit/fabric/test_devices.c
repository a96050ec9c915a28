/* The model behaves as switches, HCAs and cables do, faults included. */
#include "unit/fabric/bench.h"

static unsigned count_traps(Bench *bench, unsigned number, uint16_t lid)
{
    unsigned count = 0;

    for (Mad mad; take(bench->sm, &mad);)
        count += field(mad.mad + AT_SMP_DATA, IB_NOTICE_TRAP_NUMBER_F) == number && be16toh(mad.umad.addr.lid) == lid;
    return count;
}

static void test_slow_firmware_overflows_the_vl15_buffer(void **state)
{
    Bench *bench = *state;
    unsigned answers = 0;

    limit(bench, "s1", "vl15_buffer=3");
    limit(bench, "s1", "firmware_us=5000");
    int64_t start_us = fab_now(bench->fab);
    for (int i = 0; i < 10; i++) {
        Mad request = directed(bench, port(bench, "s1", 0), METHOD_GET, IB_ATTR_NODE_INFO, 0);

        send_mad(bench->sm, &request);
    }
    while (expect(bench, bench->sm).umad.status == 0)
        assert_true(fab_now(bench->fab) - start_us >= 5000 * ++answers);
    assert_int_equal(answers, 3);
    assert_int_equal(fab_counters(bench->fab).overflows, 7);
}

static void test_set_is_applied_if_its_answer_is_lost_but_not_if_it_is(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    fab_port_set_noise(h2, &(FabNoise){.lose = 100, .scope = FAB_NOISE_REQUESTS});
    assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0x8001), NO_ANSWER);
    assert_int_equal(fab_port_view(h2).pkeys[1], 0);
    fab_port_set_noise(h2, &(FabNoise){.lose = 100, .scope = FAB_NOISE_ANSWERS, .attribute = IB_ATTR_PKEY_TBL});
    assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0x8001), NO_ANSWER);
    assert_int_equal(fab_port_view(h2).pkeys[1], 0x8001);
    assert_int_equal(get(bench, h2, IB_ATTR_NODE_INFO, 0), 0);
}

static void test_garbled_answer_differs_from_the_devices(void **state)
{
    Bench *bench = *state;
    uint8_t right[SMP_DATA_BYTES];

    get(bench, port(bench, "h2", 1), IB_ATTR_NODE_INFO, 0);
    memcpy(right, bench->data, sizeof right);
    fab_set_noise(bench->fab, &(FabNoise){.garble = 100});
    assert_int_equal(get(bench, port(bench, "h2", 1), IB_ATTR_NODE_INFO, 0), 0);
    assert_memory_not_equal(right, bench->data, sizeof right);
}

static void test_refused_set_is_partly_applied(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    prepare_port_info(bench, h2);
    set_field(bench->data, IB_PORT_STATE_F, FAB_ARMED);
    set_field(bench->data, IB_PORT_SMLID_F, LID_H1);
    assert_int_equal(set(bench, h2, IB_ATTR_PORT_INFO, 1), STATUS_INVALID);
    assert_int_equal(fab_port_view(h2).sm_lid, LID_H1);
}

static void test_link_set_down_answers_and_takes_its_time_to_train(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    fab_settings(bench->fab)->train_us = 3 * FAB_SECOND;
    assert_int_equal(set_port(bench, h2, IB_PORT_STATE_F, FAB_DOWN), 0);
    run_ms(bench, 2990);
    assert_int_equal(fab_port_view(fab_port_peer(h2)).state, FAB_DOWN);
    run_ms(bench, 20);
    assert_int_equal(fab_port_view(fab_port_peer(h2)).state, FAB_INIT);
}

static void test_set_that_disables_its_own_path_gets_no_answer(void **state)
{
    Bench *bench = *state;

    assert_int_equal(set_port(bench, port(bench, "s2", 3), IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED), NO_ANSWER);
    assert_int_equal(fab_port_view(port(bench, "s1", 3)).state, FAB_DOWN);
    assert_int_equal(set_port(bench, port(bench, "s2", 3), IB_PORT_PHYS_STATE_F, PHYSICAL_POLLING), 0);
    assert_int_equal(fab_port_view(port(bench, "s1", 3)).state, FAB_INIT);
}

static void test_base_port_0_is_active_and_an_enhanced_one_must_be_made_so(void **state)
{
    Bench *bench = *state;

    assert_int_equal(fab_port_view(port(bench, "s1", 0)).state, FAB_ACTIVE);
    assert_int_equal(fab_port_view(port(bench, "s2", 0)).state, FAB_INIT);
    bring_up(bench);
    assert_int_equal(fab_port_view(port(bench, "s2", 0)).state, FAB_ACTIVE);
    set_port(bench, port(bench, "s1", 0), IB_PORT_NEIGHBOR_MTU_F, 3);
    assert_int_equal(field(bench->data, IB_PORT_NEIGHBOR_MTU_F), 5);
    set_port(bench, port(bench, "s2", 0), IB_PORT_NEIGHBOR_MTU_F, 3);
    assert_int_equal(field(bench->data, IB_PORT_NEIGHBOR_MTU_F), 3);
}

static void test_link_runs_at_the_slower_ends_rate_and_may_hide_extended_speeds(void **state)
{
    Bench *bench = *state;
    FabPort *facing = port(bench, "s2", 1);

    limit(bench, "s2", "speed=NDR");
    limit(bench, "h2", "width=2");
    for (FabSpeed speed = FAB_SDR; speed <= FAB_NDR; speed++) {
        g_autofree char *assignment = g_strconcat("speed=", fab_speed_name(speed), NULL);

        limit(bench, "h2", assignment);
        assert_int_equal(fab_port_view(facing).speed, speed);
        get(bench, facing, IB_ATTR_MLNX_EXT_PORT_INFO, 1);
        assert_int_equal(field(bench->data, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F), speed == FAB_FDR10);
    }
    get(bench, facing, IB_ATTR_PORT_INFO, 1);
    assert_int_equal(field(bench->data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 8);
    limit(bench, "s2", "hides_speeds=1");
    get(bench, facing, IB_ATTR_PORT_INFO, 1);
    assert_int_equal(field(bench->data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 0);
    assert_int_equal(field(bench->data, IB_PORT_LINK_SPEED_ACTIVE_F), 4);
    get(bench, facing, IB_ATTR_PORT_INFO, 0x80000001);
    assert_int_equal(field(bench->data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 8);
}

static void test_rebooted_switch_loses_its_lid_and_tables(void **state)
{
    Bench *bench = *state;

    fab_node_reboot(node(bench, "s2"), FAB_SECOND);
    assert_int_equal(fab_port_view(port(bench, "h2", 1)).state, FAB_DOWN);
    run_ms(bench, 1000);
    assert_int_equal(fab_port_view(port(bench, "h2", 1)).state, FAB_INIT);
    assert_int_equal(fab_port_view(port(bench, "h2", 1)).lid, LID_H2);
    assert_int_equal(fab_port_view(port(bench, "s2", 0)).lid, 0);
    assert_int_equal(fab_switch_route(node(bench, "s2"), LID_H2), NO_ROUTE);
}

static void test_mkey_guards_by_level_until_its_lease_runs_out(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    for (uint8_t level = 0; level < 2; level++) {
        fab_port_set_mkey(h2, 77, level, 0);
        assert_int_equal(get(bench, h2, IB_ATTR_PORT_INFO, 1), 0);
        assert_int_equal(load(bench->data, 8), level == 0 ? 77 : 0);
    }
    assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0x8001), NO_ANSWER);
    assert_int_equal(count_traps(bench, 256, LID_H2), 1);

    fab_port_set_mkey(h2, 77, 2, 10);
    assert_int_equal(get(bench, h2, IB_ATTR_NODE_INFO, 0), NO_ANSWER);
    bench->mkey = 77;
    assert_int_equal(set_pkeys(bench, h2, 0xFFFF, 0x8001), 0);
    bench->mkey = 0;
    run_ms(bench, 11000);
    assert_int_equal(get(bench, h2, IB_ATTR_NODE_INFO, 0), NO_ANSWER);
    run_ms(bench, 11000);
    assert_int_equal(get(bench, h2, IB_ATTR_NODE_INFO, 0), 0);
}

static void test_some_fields_are_accepted_but_not_stored(void **state)
{
    Bench *bench = *state;

    limit(bench, "h2", "forgets=3");
    limit(bench, "s2", "forgets=4");
    assign_lids(bench);
    assert_int_equal(set_port(bench, port(bench, "h1", 1), IB_PORT_HOQ_LIFE_F, 16), 0);
    assert_int_equal(field(bench->data, IB_PORT_HOQ_LIFE_F), 0);
    assert_int_equal(set_port(bench, port(bench, "h2", 1), IB_PORT_SUBN_TIMEOUT_F, 12), 0);
    assert_int_equal(field(bench->data, IB_PORT_SUBN_TIMEOUT_F), 18);
    assert_int_equal(set_pkeys(bench, port(bench, "h2", 1), 0xFFFF, 0x8001), 0);
    assert_int_equal(load16(bench->data + 2), 0);
    assert_int_equal(set_port(bench, port(bench, "s2", 1), IB_PORT_PART_EN_INB_F, 1), 0);
    assert_false(fab_port_view(port(bench, "s2", 1)).enforces_inbound);
}

static void test_qos_and_alias_tables_keep_what_is_written(void **state)
{
    Bench *bench = *state;

    memset(bench->data, 0x12, sizeof bench->data);
    assert_int_equal(set(bench, port(bench, "s1", 0), IB_ATTR_SLVL_TABLE, 1 << 17 | 3), 0);
    get(bench, port(bench, "s1", 0), IB_ATTR_SLVL_TABLE, 2 << 8 | 3);
    assert_int_equal(bench->data[7], 0x12);
    get(bench, port(bench, "s1", 0), IB_ATTR_SLVL_TABLE, 3 << 8 | 2);
    assert_int_equal(bench->data[7], 0);

    store(bench->data, 2, 0x0140);
    assert_int_equal(set(bench, port(bench, "s1", 0), IB_ATTR_VL_ARBITRATION, 3 << 16 | 2), 0);
    assert_int_equal(load16(bench->data), 0x0140);
    get(bench, port(bench, "s1", 0), IB_ATTR_VL_ARBITRATION, 1 << 16 | 2);
    assert_int_equal(load16(bench->data), 0);

    memset(bench->data, 0x12, sizeof bench->data);
    assert_int_equal(set(bench, port(bench, "h2", 1), IB_ATTR_GUID_INFO, 0), 0);
    assert_int_equal(load(bench->data, 8), fab_port_view(port(bench, "h2", 1)).guid);
    assert_int_equal(bench->data[8], 0x12);
}

static void test_switch_repeats_a_trap_until_it_is_repressed(void **state)
{
    Bench *bench = *state;

    fab_unlink(port(bench, "h2", 1));
    run_ms(bench, 3000);
    assert_int_equal(count_traps(bench, 128, LID_S2), 3);
    Mad trap = expect(bench, bench->sm), repress = reply_to(&trap);
    send_mad(bench->sm, &repress);
    run_ms(bench, 1);
    assert_int_equal(fab_next_event(bench->fab), FAB_NEVER);
}

static void test_traps_are_limited_lost_or_sent_to_a_stale_sm_lid(void **state)
{
    Bench *bench = *state;
    Program *old_master = program_open(bench, port(bench, "h1", 1), true);

    limit(bench, "s2", "traps=1");
    fab_flap(port(bench, "h2", 1), 100 * FAB_MS, 4);
    run_ms(bench, 2000);
    assert_int_equal(count_traps(bench, 128, LID_S2), 1);
    assert_int_equal(fab_port_view(port(bench, "h2", 1)).state, FAB_INIT);

    fab_set_noise(bench->fab, &(FabNoise){.lose = 100, .scope = FAB_NOISE_TRAPS});
    fab_port_raise_trap(port(bench, "s2", 1), 129);
    run_ms(bench, 2000);
    assert_int_equal(set_port(bench, port(bench, "s2", 0), IB_PORT_SMLID_F, LID_H1), 0);
    fab_set_noise(bench->fab, NULL);
    fab_port_raise_trap(port(bench, "s2", 1), 129);
    assert_int_equal(expect(bench, old_master).mad[AT_METHOD], METHOD_TRAP);
    assert_int_equal(bench->sm->inbox->len, 0);
}

static void test_switch_info_set_copied_from_a_get_swallows_a_change(void **state)
{
    Bench *bench = *state;
    FabPort *s2 = port(bench, "s2", 0);

    fab_unlink(port(bench, "s2", 2));
    fab_unlink_after_switch_info(port(bench, "s2", 1));
    assert_int_equal(fab_port_view(port(bench, "s2", 1)).state, FAB_ACTIVE);
    get(bench, s2, IB_ATTR_SWITCH_INFO, 0);
    assert_int_equal(field(bench->data, IB_SW_STATE_CHANGE_F), 1);
    assert_int_equal(fab_port_view(port(bench, "s2", 1)).state, FAB_DOWN);
    set(bench, s2, IB_ATTR_SWITCH_INFO, 0);
    assert_int_equal(field(bench->data, IB_SW_STATE_CHANGE_F), 0);
}

static void test_mute_switch_forwards_but_does_not_answer(void **state)
{
    Bench *bench = *state;

    fab_node_mute(node(bench, "s2"), true);
    assert_int_equal(get(bench, port(bench, "s2", 0), IB_ATTR_NODE_INFO, 0), NO_ANSWER);
    assert_int_equal(get(bench, port(bench, "h2", 1), IB_ATTR_NODE_INFO, 0), 0);
}

static uint64_t guid_of(Bench *bench, const FabPort *to, enum MAD_FIELDS name)
{
    assert_int_equal(get(bench, to, IB_ATTR_NODE_INFO, 0), 0);
    return mad_get_field64(bench->data, 0, name);
}

static void test_two_ports_share_a_node_guid_and_a_twin_shares_all(void **state)
{
    Bench *bench = *state;
    FabPort *first = port(bench, "h1", 1), *second = port(bench, "h1", 2);

    assert_int_equal(guid_of(bench, first, IB_NODE_GUID_F), guid_of(bench, second, IB_NODE_GUID_F));
    assert_int_not_equal(guid_of(bench, first, IB_NODE_PORT_GUID_F), guid_of(bench, second, IB_NODE_PORT_GUID_F));
    fab_node_copy_guids(node(bench, "h2"), node(bench, "h1"));
    assert_int_equal(guid_of(bench, first, IB_NODE_PORT_GUID_F),
                     guid_of(bench, port(bench, "h2", 1), IB_NODE_PORT_GUID_F));
}

static void test_moved_cable_takes_its_host_from_one_path_to_another(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);
    Mad old_path = directed(bench, h2, METHOD_GET, IB_ATTR_NODE_INFO, 0);

    assert_false(fab_link(h2, port(bench, "s3", 2)));
    fab_unlink(h2);
    assert_true(fab_link(h2, port(bench, "s3", 2)));
    assert_int_equal(ask(bench, &old_path), NO_ANSWER);
    assert_int_equal(guid_of(bench, h2, IB_NODE_PORT_GUID_F), fab_port_view(h2).guid);
}

static void test_router_is_an_end_port(void **state)
{
    Bench *bench = *state;
    FabPort *gateway = port(bench, "gateway", 1);

    get(bench, gateway, IB_ATTR_NODE_INFO, 0);
    assert_int_equal(field(bench->data, IB_NODE_TYPE_F), FAB_ROUTER);
    assert_int_equal(get(bench, gateway, IB_ATTR_SWITCH_INFO, 0), STATUS_UNSUPPORTED);
    assert_ptr_equal(fab_trace(bench->sm->port, LID_GATEWAY, 0xFFFF, NULL), gateway);
}

static void test_two_hcas_work_with_no_switch(void **state)
{
    Bench *bench = *state;

    bench_replace_fabric(bench, "Hca 1 \"sm1\"\n[1] \"h1\"[1]\nHca 1 \"h1\"\n");
    bring_up(bench);
    assert_ptr_equal(fab_trace(port(bench, "h1", 1), LID_SM1, 0xFFFF, NULL), bench->sm->port);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_slow_firmware_overflows_the_vl15_buffer),
        UP(test_set_is_applied_if_its_answer_is_lost_but_not_if_it_is),
        UP(test_garbled_answer_differs_from_the_devices),
        UP(test_refused_set_is_partly_applied),
        UP(test_link_set_down_answers_and_takes_its_time_to_train),
        UP(test_set_that_disables_its_own_path_gets_no_answer),
        COLD(test_base_port_0_is_active_and_an_enhanced_one_must_be_made_so),
        COLD(test_link_runs_at_the_slower_ends_rate_and_may_hide_extended_speeds),
        UP(test_rebooted_switch_loses_its_lid_and_tables),
        UP(test_mkey_guards_by_level_until_its_lease_runs_out),
        COLD(test_some_fields_are_accepted_but_not_stored),
        UP(test_qos_and_alias_tables_keep_what_is_written),
        UP(test_switch_repeats_a_trap_until_it_is_repressed),
        UP(test_traps_are_limited_lost_or_sent_to_a_stale_sm_lid),
        UP(test_switch_info_set_copied_from_a_get_swallows_a_change),
        UP(test_mute_switch_forwards_but_does_not_answer),
        UP(test_two_ports_share_a_node_guid_and_a_twin_shares_all),
        UP(test_moved_cable_takes_its_host_from_one_path_to_another),
        UP(test_router_is_an_end_port),
        COLD(test_two_hcas_work_with_no_switch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
