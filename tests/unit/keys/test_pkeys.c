#include "rig.h"
#include "unit/faults.h"

#include "mad/attributes.h"

#define DEFAULT "Default=0x7fff: ALL=full;"

static FabPort *facing(const Rig *rig, const char *host)
{
    return fab_port_peer(rig_port(rig, host));
}

static void bring_up(Rig *rig)
{
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
}

static void test_a_new_tenant_costs_a_set_for_each_table_and_no_get(void **state)
{
    Rig *rig = *state;

    rig_set_policy(rig, DEFAULT);
    bring_up(rig);
    uint64_t mads = fab_counters(rig->fab).mads;

    rig_set_policy(rig, DEFAULT "a=1: %#lx=full, %#lx;", rig_guid(rig, "h1"), rig_guid(rig, "h5"));
    rig_await_policy(rig);
    assert_int_equal(fab_counters(rig->fab).mads - mads, 4);
    assert_keys(rig_port(rig, "h1"), "0:ffff 1:8001");
    assert_keys(facing(rig, "h5"), "0:ffff 1:0001");
    assert_int_equal(rig->report->pending_ports->len, 0);
}

static void test_every_removal_is_written_before_any_addition(void **state)
{
    Rig *rig = *state;

    rig_set_policy(rig, DEFAULT "a=1: %#lx=full; b=2: %#lx=full;", rig_guid(rig, "h1"), rig_guid(rig, "h5"));
    bring_up(rig);
    rig_set_policy(rig, DEFAULT "a=1: %#lx=full; b=2: %#lx=full;", rig_guid(rig, "h5"), rig_guid(rig, "h1"));
    rig_await_policy(rig);
    assert_int_equal(rig->sets->len, 8);
    for (unsigned i = 0; i < 4; i++) {
        uint16_t keys[PKEY_BLOCK_KEYS];

        pkey_block_decode(&g_array_index(rig->sets, SetRecord, i).data, keys);
        assert_memory_equal(keys, (uint16_t[PKEY_BLOCK_KEYS]){0xffff}, sizeof keys);
    }
    assert_keys(rig_port(rig, "h1"), "0:ffff 2:8002");
}

static void test_freed_slots_are_reused_last_and_oldest_first_across_masters(void **state)
{
    Rig *rig = *state;

    rig_limit(rig, "h1", "pkey_cap=5");
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS; b=2: ALL_CAS; c=3: ALL_CAS;");
    bring_up(rig);
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS; b=2: ALL_CAS;");
    rig_await_policy(rig);
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS;");
    rig_await_policy(rig);
    rig_start(rig, "sm2", SM_CARRY_ON);
    rig_await_policy(rig);
    assert_int_equal(rig_count_sets(rig, UMAD_SM_ATTR_PKEY_TABLE), 0);
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS; d=4: ALL_CAS; e=5: ALL_CAS;");
    rig_await_policy(rig);
    assert_keys(rig_port(rig, "h1"), "0:ffff 1:0001 3:0005 4:0004");
}

static void test_a_change_that_the_master_dies_in_ends_the_same(void **state)
{
    for (unsigned sets = 1; sets <= 8; sets++) {
        assert_int_equal(rig_teardown(state), 0);
        rig_setup(state);
        Rig *rig = *state;
        uint64_t guid = rig_guid(rig, "h1");

        rig_set_policy(rig, DEFAULT "a=1: ALL_CAS; b=2: %#lx;", guid);
        bring_up(rig);
        rig_set_policy(rig, DEFAULT "b=2: %#lx; c=3,indx0: %#lx=full;", guid, guid);
        rig_run_sets(rig, sets * 2);
        rig_start(rig, "sm2", SM_CARRY_ON);
        rig_await_policy(rig);
        assert_keys(rig_port(rig, "h1"), "0:8003 2:0002 3:ffff");
        assert_keys(rig_port(rig, "h2"), "0:ffff");
    }
}

static void test_a_port_gets_both_keys_only_where_that_is_allowed(void **state)
{
    Rig *rig = *state;

    rig_set_policy(rig, DEFAULT "a=1: %#lx=both;", rig_guid(rig, "h1"));
    bring_up(rig);
    assert_keys(rig_port(rig, "h1"), "0:ffff 1:8001");
    rig->options.allow_both_pkeys = true;
    rig_set_policy(rig, DEFAULT "a=1: %#lx=both;", rig_guid(rig, "h1"));
    rig_await_policy(rig);
    assert_keys(rig_port(rig, "h1"), "0:ffff 1:8001 2:0001");
    assert_keys(facing(rig, "h1"), "0:ffff 1:8001");
}

static void test_a_limited_mention_is_not_widened_where_both_keys_are_allowed(void **state)
{
    Rig *rig = *state;

    rig->options.allow_both_pkeys = true;
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS=full, %#lx=limited;", rig_guid(rig, "h1"));
    bring_up(rig);
    assert_keys(rig_port(rig, "h1"), "0:ffff 1:0001");
}

static void test_enforcement_follows_the_options_and_finds_the_table_ready(void **state)
{
    static const unsigned choices[] = {ENFORCE_IN, ENFORCE_OUT, ENFORCE_OFF, ENFORCE_BOTH};
    Rig *rig = *state;

    rig_set_policy(rig, DEFAULT);
    bring_up(rig);
    for (unsigned i = 0; i < G_N_ELEMENTS(choices); i++) {
        rig->options.part_enforce = choices[i];
        rig_set_policy(rig, DEFAULT "a=%u: ALL_CAS=full;", i + 1);
        rig_await_policy(rig);
        assert_int_equal(fab_port_view(facing(rig, "h1")).enforces_inbound, (choices[i] & ENFORCE_IN) != 0);
        assert_int_equal(fab_port_view(facing(rig, "h1")).enforces_outbound, (choices[i] & ENFORCE_OUT) != 0);
        assert_non_null(
            fab_trace(rig_port(rig, "h1"), fab_port_view(rig_port(rig, "h5")).lid, (uint16_t)(0x8001 + i), NULL));
    }
    rig->options.no_partition_enforcement = true;
    rig_set_policy(rig, DEFAULT);
    rig_await_policy(rig);
    assert_false(fab_port_view(facing(rig, "h1")).enforces_inbound);
}

static void test_a_port_without_room_gets_fewer_keys_and_is_named(void **state)
{
    Rig *rig = *state;

    rig_limit(rig, "leaf1", "enforcement_cap=2");
    rig_set_policy(rig, DEFAULT "a=1: %#lx; b=2: %#lx;", rig_guid(rig, "h2"), rig_guid(rig, "h2"));
    bring_up(rig);
    assert_keys(rig_port(rig, "h2"), "0:ffff 1:0001");
    assert_true(fab_port_view(facing(rig, "h2")).enforces_inbound);
    assert_int_equal(rig->report->pending_ports->len, 1);
    assert_int_equal(g_array_index(rig->report->pending_ports, uint64_t, 0), rig_guid(rig, "h2"));
    assert_true(rig_has_fault(rig, "h2", "too small"));
    rig_set_policy(rig, DEFAULT "b=2: %#lx;", rig_guid(rig, "h2"));
    rig_await_policy(rig);
    assert_int_equal(rig->report->pending_ports->len + count_of_severity(rig->report, SEVERITY_WARNING), 0);
    assert_false(rig_has_fault(rig, "h2", "too small"));
}

static void test_a_mute_host_is_pending_while_its_switch_port_shuts_it_out(void **state)
{
    Rig *rig = *state;

    rig_set_policy(rig, DEFAULT "a=1: %#lx=full;", rig_guid(rig, "h1"));
    bring_up(rig);
    fab_node_mute(fab_node(rig->fab, "h1"), true);
    rig_set_policy(rig, DEFAULT);
    rig_await_policy(rig);
    assert_keys(facing(rig, "h1"), "0:ffff");
    assert_int_equal(rig->report->pending_ports->len, 1);
    fab_node_mute(fab_node(rig->fab, "h1"), false);
    rig_run_ms(rig, 15000);
    assert_keys(rig_port(rig, "h1"), "0:ffff");
    assert_int_equal(rig->report->pending_ports->len, 0);
}

static void test_a_first_takeover_that_would_cost_a_live_key_stops(void **state)
{
    Rig *rig = *state;

    rig_limit(rig, "leaf1", "enforcement_cap=2");
    rig->options.part_enforce = ENFORCE_OFF;
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS; b=2: ALL_CAS;");
    bring_up(rig);
    uint64_t tables = fab_tables_digest(rig->fab);

    rig_forget_all(rig);
    rig->options.part_enforce = ENFORCE_BOTH;
    rig_set_policy(rig, DEFAULT "a=1: ALL_CAS; b=2: ALL_CAS;");
    rig_start(rig, "sm2", SM_ADOPT);
    rig_run_ms(rig, 25000);
    assert_true(rig->report->is_blocked && !rig->report->is_up);
    assert_true(rig_has_fault(rig, "h2", "would lose") && rig_has_fault(rig, "h3", "would lose"));
    assert_int_equal(rig->report->faults->len, 2);
    assert_int_equal(rig->sets->len + rig->commits, 0);
    assert_int_equal(fab_tables_digest(rig->fab), tables);
    rig_set_policy(rig, DEFAULT "b=2: ALL_CAS;");
    rig_await_policy(rig);
    assert_keys(rig_port(rig, "h2"), "0:ffff 1:0001 2:0002"); /* Until the operator trusts the policy. */

    rig->view->holdover.is_policy_confirmed = true;
    rig_start(rig, "sm2", SM_ADOPT);
    rig_run_ms(rig, 1000);
    assert_keys(rig_port(rig, "h2"), "0:ffff 2:0002");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_a_new_tenant_costs_a_set_for_each_table_and_no_get),
        RIG_TEST(test_every_removal_is_written_before_any_addition),
        RIG_TEST(test_freed_slots_are_reused_last_and_oldest_first_across_masters),
        RIG_TEST(test_a_change_that_the_master_dies_in_ends_the_same),
        RIG_TEST(test_a_port_gets_both_keys_only_where_that_is_allowed),
        RIG_TEST(test_a_limited_mention_is_not_widened_where_both_keys_are_allowed),
        RIG_TEST(test_enforcement_follows_the_options_and_finds_the_table_ready),
        RIG_TEST(test_a_port_without_room_gets_fewer_keys_and_is_named),
        RIG_TEST(test_a_mute_host_is_pending_while_its_switch_port_shuts_it_out),
        RIG_TEST(test_a_first_takeover_that_would_cost_a_live_key_stops),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
