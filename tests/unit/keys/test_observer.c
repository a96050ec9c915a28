#include "rig.h"

#include "mad/vendor.h"

#define TENANTS "Default=0x7fff: ALL=full; a=1: ALL_CAS;"

static void leave_a_managed_fabric(Rig *rig)
{
    rig->options.qos = true;
    rig_set_policy(rig, TENANTS);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
    rig_forget_all(rig);
}

static const Findings *observe(Rig *rig)
{
    rig_start(rig, "sm1", SM_OBSERVE);
    rig_run_ms(rig, 30000);
    assert_true(rig->report->is_observation);
    assert_int_equal(rig->sets->len + rig->commits, 0);
    return rig->report->findings;
}

static void test_a_fabric_that_is_as_the_policy_says_shows_nothing(void **state)
{
    Rig *rig = *state;

    leave_a_managed_fabric(rig);
    rig_set_policy(rig, TENANTS);
    const Findings *findings = observe(rig);

    for (unsigned kind = 0; kind < FINDING_KINDS; kind++)
        assert_int_equal(findings[kind].count, 0);
    assert_int_equal(rig->report->faults->len, 0);
    assert_int_equal(rig->report->end_ports, 14);
}

static void test_each_kind_of_change_is_counted_and_no_key_is_shown(void **state)
{
    Rig *rig = *state;

    leave_a_managed_fabric(rig);
    fab_port_set_lid(rig_port(rig, "h3"), fab_port_view(rig_port(rig, "h2")).lid, 0);
    fab_port_set_lid(rig_port(rig, "h5"), 300, 0);
    rig->options.part_enforce = ENFORCE_IN;
    rig->options.m_key = 0x5ec4e7;
    rig->options.qos_options[QOS_CA].sl2vl = (SlToVl){1, {1}};
    rig_set_policy(rig, TENANTS "b=2: %#lx;", rig_guid(rig, "h1"));
    const Findings *findings = observe(rig);

    assert_int_equal(findings[FINDING_LID].count, 1);
    assert_int_equal(findings[FINDING_PKEY].count, 2);
    assert_int_equal(findings[FINDING_ENFORCEMENT].count, 8);
    assert_int_equal(findings[FINDING_SL].count, 8);
    assert_true(findings[FINDING_ROUTE].count > 0);
    assert_int_equal(findings[FINDING_SETTING].count, 14);
    assert_int_equal(findings[FINDING_SETTING].examples->len, 10);
    assert_non_null(strstr(findings[FINDING_PKEY].examples->pdata[0], "index 2 would go from 0x0000 to 0x0002"));
    assert_true(g_str_has_suffix(findings[FINDING_SETTING].examples->pdata[0], ": m_key would change"));
}

static void test_a_fabric_that_nobody_manages_is_not_written_either(void **state)
{
    Rig *rig = *state;

    rig->options.qos = true;
    rig_set_policy(rig, TENANTS);
    fab_unlink(rig_port(rig, "h3")); /* It raises PortStateChange. */
    assert_int_equal(observe(rig)[FINDING_LID].count, 13);
}

static void test_only_the_enable_bits_show_a_feature_in_use(void **state G_GNUC_UNUSED)
{
    SmpData others;

    memset(others.bytes, 0xff, sizeof others.bytes);
    assert_true(adaptive_routing_is_enabled(&others) && virtualization_is_enabled(&others));
    memcpy(others.bytes, (uint32_t[]){htobe32(~1U), htobe32(~(1U << 31))}, 2 * sizeof(uint32_t));
    assert_false(adaptive_routing_is_enabled(&others) || virtualization_is_enabled(&others));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_a_fabric_that_is_as_the_policy_says_shows_nothing),
        RIG_TEST(test_each_kind_of_change_is_counted_and_no_key_is_shown),
        RIG_TEST(test_a_fabric_that_nobody_manages_is_not_written_either),
        cmocka_unit_test(test_only_the_enable_bits_show_a_feature_in_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
