/* Each test breaks one rule of the hardware, and sees it caught. */
#include "unit/fabric/bench.h"

static void without_capability(Bench *bench, const char *name, uint32_t capability)
{
    FabLimits limits = fab_node_limits(node(bench, name));

    limits.capabilities &= ~capability;
    assert_true(fab_node_set_limits(node(bench, name), &limits, NULL));
}

static void test_set_for_an_hcas_other_port_is_refused(void **state)
{
    Bench *bench = *state;

    assert_int_equal(get(bench, port(bench, "h1", 1), IB_ATTR_PORT_INFO, 2), 0);
    assert_int_equal(set(bench, port(bench, "h1", 1), IB_ATTR_PORT_INFO, 2), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_OTHER_PORT, "\"h1\"[2] came in by port 1");
}

static void test_copied_states_are_refused(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    assert_int_equal(set_port(bench, h2, IB_PORT_STATE_F, FAB_INIT), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_COPIED_FIELD, "PortState 2");
    assert_int_equal(set_port(bench, h2, IB_PORT_PHYS_STATE_F, PHYSICAL_UP), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_COPIED_FIELD, "PortPhysicalState 5");

    prepare_port_info(bench, h2);
    set_field(bench->data, IB_PORT_STATE_F, FAB_ACTIVE);
    set_field(bench->data, IB_PORT_SMLID_F, LID_H1);
    assert_int_equal(set(bench, h2, IB_ATTR_PORT_INFO, 1), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_COPIED_FIELD, "PortState 4");
}

static void test_repeated_step_is_refused_without_blame(void **state)
{
    Bench *bench = *state;

    assert_int_equal(set_port(bench, port(bench, "h2", 1), IB_PORT_STATE_F, FAB_ACTIVE), STATUS_INVALID);
}

static void test_copied_client_reregister_is_caught_but_a_retry_is_not(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    assert_int_equal(set_port(bench, h2, IB_PORT_CLIENT_REREG_F, 1), 0);
    assert_int_equal(set_port(bench, h2, IB_PORT_CLIENT_REREG_F, 1), 0);
    assert_int_equal(field(bench->data, IB_PORT_CLIENT_REREG_F), 1);
    assert_int_equal(fab_breach_count(bench->fab), 0);
    set_field(bench->data, IB_PORT_STATE_F, 0);
    set_field(bench->data, IB_PORT_PHYS_STATE_F, 0);
    set_field(bench->data, IB_PORT_SUBN_TIMEOUT_F, 17);
    assert_int_equal(set(bench, h2, IB_ATTR_PORT_INFO, 1), 0);
    assert_breach(bench, FAB_RULE_COPIED_FIELD, "ClientReregister");
}

static void test_active_before_both_ends_are_armed_is_refused(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    assign_lids(bench);
    assert_int_equal(set_port(bench, h2, IB_PORT_STATE_F, FAB_ACTIVE), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_EARLY_ACTIVE, "before it was Armed");
    assert_int_equal(set_port(bench, h2, IB_PORT_STATE_F, FAB_ARMED), 0);
    assert_int_equal(set_port(bench, h2, IB_PORT_STATE_F, FAB_ACTIVE), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_EARLY_ACTIVE, "before its peer");
    assert_int_equal(fab_port_view(h2).state, FAB_ARMED);
}

static void test_ends_that_differ_in_mtu_or_vls_are_caught(void **state)
{
    Bench *bench = *state;

    limit(bench, "h2", "mtu=4");
    bring_up(bench);
    assert_breach(bench, FAB_RULE_LINK_MISMATCH, "NeighborMTU");
    limit(bench, "h2", "mtu=5");
    limit(bench, "h2", "vls=2");
    bring_up(bench);
    assert_breach(bench, FAB_RULE_LINK_MISMATCH, "OperVLs");
}

static void test_change_of_mtu_or_vls_on_an_active_link_is_caught(void **state)
{
    Bench *bench = *state;

    set_port(bench, port(bench, "s1", 3), IB_PORT_NEIGHBOR_MTU_F, 4);
    assert_breach(bench, FAB_RULE_LIVE_LINK_CHANGE, "NeighborMTU");
    set_port(bench, port(bench, "s1", 3), IB_PORT_OPER_VLS_F, 1);
    assert_breach(bench, FAB_RULE_LIVE_LINK_CHANGE, "OperVLs");
}

static void test_misaligned_and_impossible_lids_are_refused(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    assert_int_equal(set_port(bench, h2, IB_PORT_LMC_F, 3), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BAD_LID, "LID 4 with LMC 3");
    assert_int_equal(set_port(bench, h2, IB_PORT_LID_F, 0), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BAD_LID, "LID 0");
    assert_int_equal(set_port(bench, h2, IB_PORT_SMLID_F, FIRST_MLID), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BAD_LID, "SM LID");
    assert_int_equal(fab_port_view(h2).lid, LID_H2);
}

static void test_duplicate_lid_is_caught_unless_its_holder_is_gone(void **state)
{
    Bench *bench = *state;

    set_port(bench, port(bench, "h2", 1), IB_PORT_LID_F, LID_H1);
    assert_breach(bench, FAB_RULE_DUPLICATE_LID, "both have LID 2");
    fab_unlink(port(bench, "gateway", 1));
    set_port(bench, port(bench, "h2", 1), IB_PORT_LID_F, LID_GATEWAY);
}

static void test_lid_is_a_duplicate_only_within_one_subnet(void **state)
{
    Bench *bench = *state;
    FabPort *h1 = port(bench, "h1", 1);

    fab_unlink(port(bench, "s1", 3));
    fab_unlink(port(bench, "s1", 4)); /* Only h1 is on both sides now, and it does not forward. */
    set_port(bench, h1, IB_PORT_LID_F, LID_H2);
    assert_int_equal(fab_breach_count(bench->fab), 0);

    set_port(bench, h1, IB_PORT_LID_F, LID_H1);
    fab_relink(port(bench, "s1", 3));
    set_port(bench, h1, IB_PORT_LID_F, LID_H2);
    assert_breach(bench, FAB_RULE_DUPLICATE_LID, "both have LID 4");
}

static void test_lid_left_by_another_sm_is_caught_when_both_ports_are_in_use(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    fab_unlink(h2);
    fab_port_set_lid(h2, LID_H1, 0);
    fab_relink(h2);
    set_route(bench, "s2", LID_H1, 1);
    step_links(bench, FAB_ARMED);
    step_links(bench, FAB_ACTIVE);
    assert_breach(bench, FAB_RULE_DUPLICATE_LID, "both have LID 2");
}

static void test_blocks_and_entries_beyond_a_cap_are_refused(void **state)
{
    static const struct {
        const char *node;
        uint32_t attribute, modifier;
        uint8_t fill;
        const char *words;
    } sets[] = {
        {"s1", IB_ATTR_LINEARFORWTBL, 2, NO_ROUTE, "block 2 is beyond the 100 entries of the unicast"},
        {"s1", IB_ATTR_LINEARFORWTBL, 1, 1, "entry 100 is beyond"},
        {"s1", IB_ATTR_LINEARFORWTBL, 0, 5, "no port 5"},
        {"s1", IB_ATTR_MULTICASTFORWTBL, 2, 0, "block 2 is beyond the 40 entries of the multicast"},
        {"s1", IB_ATTR_MULTICASTFORWTBL, 1, 1, "entry 40 is beyond"},
        {"s1", IB_ATTR_MULTICASTFORWTBL, 1 << 28, 0, "position 1"},
        {"s1", IB_ATTR_PKEY_TBL, 1 << 16 | 1, 0, "block 1 is beyond the 32 entries of the P_Key"},
        {"s1", IB_ATTR_PKEY_TBL, 0, 1, "entry 8 is beyond"},
        {"s1", IB_ATTR_PORT_INFO, 5, 0, "no port 5"},
        {"h2", IB_ATTR_GUID_INFO, 4, 0, "GUID table"},
        {"h2", IB_ATTR_SLVL_TABLE, 0, 0x08, "VL 8"},
        {"h2", IB_ATTR_VL_ARBITRATION, 1 << 16, 0x08, "VL 8"},
        {"h2", IB_ATTR_VL_ARBITRATION, 1 << 16, 0x01, "entry 8 is beyond"},
        {"h2", IB_ATTR_VL_ARBITRATION, 2 << 16, 0, "block 2"},
    };
    Bench *bench = *state;

    limit(bench, "s1", "lft_cap=100");
    limit(bench, "s1", "mft_cap=40");
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        memset(bench->data, sets[i].fill, sizeof bench->data);
        assert_int_equal(
            set(bench, fab_end_port(bench->fab, sets[i].node), (uint16_t)sets[i].attribute, sets[i].modifier),
            STATUS_INVALID);
        assert_breach(bench, FAB_RULE_BEYOND_CAP, sets[i].words);
    }
    assert_int_equal(set_switch(bench, "s1", IB_SW_LINEAR_FDB_TOP_F, 100), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BEYOND_CAP, "unicast");
    assert_int_equal(set_switch(bench, "s1", IB_SW_MCAST_FDB_TOP_F, FIRST_MLID + 40), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BEYOND_CAP, "multicast");
    assert_int_equal(set_port(bench, port(bench, "s1", 2), IB_PORT_OPER_VLS_F, 5), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BEYOND_CAP, "OperVLs");
    assert_int_equal(set_port(bench, port(bench, "s1", 2), IB_PORT_NEIGHBOR_MTU_F, 0), STATUS_INVALID);
    assert_breach(bench, FAB_RULE_BEYOND_CAP, "NeighborMTU");
}

static void test_host_features_without_their_capability_are_caught(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    without_capability(bench, "h2", FAB_CAP_REREGISTER | FAB_CAP_SL_MAPPING | FAB_CAP_EXTENDED_SPEEDS);
    limit(bench, "h2", "ext_port_info=0");
    assign_lids(bench);
    set_port(bench, h2, IB_PORT_CLIENT_REREG_F, 1);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "ClientReregister");
    get(bench, h2, IB_ATTR_SLVL_TABLE, 0);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "SL-to-VL");
    prepare_port_info(bench, h2);
    set(bench, h2, IB_ATTR_PORT_INFO, 0x80000001);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "extended speeds");
    assert_int_equal(get(bench, h2, IB_ATTR_MLNX_EXT_PORT_INFO, 1), STATUS_UNSUPPORTED);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "ExtPortInfo");
}

static void test_switch_features_without_their_capability_are_caught(void **state)
{
    Bench *bench = *state;

    without_capability(bench, "s1", FAB_CAP_MFT_TOP);
    limit(bench, "s1", "enforcement_cap=0");
    limit(bench, "s1", "optimized_sl2vl=0");
    assign_lids(bench);
    set_switch(bench, "s1", IB_SW_MCAST_FDB_TOP_F, FIRST_MLID);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "MulticastFDBTop");
    set_port(bench, port(bench, "s1", 2), IB_PORT_PART_EN_INB_F, 1);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "enforce");
    get(bench, port(bench, "s1", 0), IB_ATTR_SLVL_TABLE, 3 << 16);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "all ports at once");
    set_port(bench, port(bench, "s1", 0), IB_PORT_STATE_F, FAB_ARMED);
    assert_breach(bench, FAB_RULE_NO_CAPABILITY, "base port 0");
}

static void activate_again(Bench *bench, const FabPort *end)
{
    set_port(bench, end, IB_PORT_STATE_F, FAB_DOWN);
    step_links(bench, FAB_ARMED);
    step_links(bench, FAB_ACTIVE);
}

static void test_active_port_with_junk_in_a_table_is_caught(void **state)
{
    Bench *bench = *state;

    limit(bench, "s3", "junk=1");
    assign_lids(bench);
    step_links(bench, FAB_ARMED);
    set_port(bench, port(bench, "s3", 1), IB_PORT_STATE_F, FAB_ACTIVE);
    assert_breach(bench, FAB_RULE_STALE_TABLES, "below LinearFDBTop");
    bring_up(bench);
    assert_breach(bench, FAB_RULE_STALE_TABLES, "multicast");
    assert_int_equal(set_switch(bench, "s3", IB_SW_MCAST_FDB_TOP_F, FIRST_MLID - 1), 0);
    activate_again(bench, port(bench, "gateway", 1));

    limit(bench, "h2", "junk=1");
    bring_up(bench);
    assert_breach(bench, FAB_RULE_STALE_TABLES, "old P_Key");
}

static void test_active_port_on_a_rebooted_switch_without_routes_is_caught(void **state)
{
    Bench *bench = *state;

    fab_node_reboot(node(bench, "s3"), 0);
    assign_lids(bench);
    step_links(bench, FAB_ARMED);
    step_links(bench, FAB_ACTIVE);
    assert_breach(bench, FAB_RULE_STALE_TABLES, "before \"s3\" routed LID 5");
}

static void test_reused_live_pkey_slot_is_caught_but_a_change_of_membership_is_not(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);

    set_pkeys(bench, h2, 0xFFFF, 0x8001);
    set_pkeys(bench, h2, 0x7FFF, 0x0001);
    assert_int_equal(fab_breach_count(bench->fab), 0);
    set_pkeys(bench, h2, 0x7FFF, 0x0002);
    assert_breach(bench, FAB_RULE_PKEY_SLOT_REUSED, "index 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_set_for_an_hcas_other_port_is_refused),
        UP(test_copied_states_are_refused),
        UP(test_repeated_step_is_refused_without_blame),
        UP(test_copied_client_reregister_is_caught_but_a_retry_is_not),
        COLD(test_active_before_both_ends_are_armed_is_refused),
        COLD(test_ends_that_differ_in_mtu_or_vls_are_caught),
        UP(test_change_of_mtu_or_vls_on_an_active_link_is_caught),
        UP(test_misaligned_and_impossible_lids_are_refused),
        UP(test_duplicate_lid_is_caught_unless_its_holder_is_gone),
        UP(test_lid_is_a_duplicate_only_within_one_subnet),
        UP(test_lid_left_by_another_sm_is_caught_when_both_ports_are_in_use),
        COLD(test_blocks_and_entries_beyond_a_cap_are_refused),
        COLD(test_host_features_without_their_capability_are_caught),
        COLD(test_switch_features_without_their_capability_are_caught),
        COLD(test_active_port_with_junk_in_a_table_is_caught),
        UP(test_active_port_on_a_rebooted_switch_without_routes_is_caught),
        UP(test_reused_live_pkey_slot_is_caught_but_a_change_of_membership_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
