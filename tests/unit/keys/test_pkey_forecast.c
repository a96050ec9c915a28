#include "unit/testing.h"

#include <infiniband/mad.h>

#include "config/options.h"
#include "config/partitions.h"
#include "model/pkey_forecast.h"

enum { HOSTS = 3, MEMBER = 3, CAPACITY = 3 };

/* Hosts 1 to 3 have tables of three keys, and 3 is a member's. Each change is shown as "GUID+added-removed!". */
static void assert_forecast(const char *before, const char *after, const char *expected)
{
    const char *texts[] = {before, after};
    Policy policies[2];
    Fabric *fabric = fabric_new(NULL);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GString) shown = g_string_new(NULL);

    for (uint64_t guid = 1; guid <= HOSTS; guid++) {
        SmpData info = {0};

        mad_set_field64(info.bytes, 0, IB_NODE_GUID_F, guid);
        mad_set_field(info.bytes, 0, IB_NODE_TYPE_F, NODE_CA);
        mad_set_field(info.bytes, 0, IB_NODE_NPORTS_F, 1);
        mad_set_field(info.bytes, 0, IB_NODE_PARTITION_CAP_F, CAPACITY);
        fabric_set_guid(fabric, &fabric_add_node(fabric, &info)->ports[1], guid);
    }
    g_array_append_val(members, (uint64_t){MEMBER});
    for (unsigned i = 0; i < 2; i++) {
        g_autoptr(GBytes) text = g_bytes_new_static(texts[i], strlen(texts[i]));

        policies[i] = (Policy){.options = fabric_options_default(), .partitions = partitions_parse("p", text, NULL)};
    }
    g_autoptr(GArray) changes = pkey_forecast(fabric, &policies[0], &policies[1], members);

    for (unsigned i = 0; i < changes->len; i++) {
        const PkeyChange *change = &g_array_index(changes, PkeyChange, i);

        g_string_append_printf(shown, "%s%u%s", i ? " " : "", (unsigned)change->guid, change->port ? "" : "?");
        for (unsigned j = 0; j < change->added->len; j++)
            g_string_append_printf(shown, "+%x", g_array_index(change->added, uint16_t, j));
        for (unsigned j = 0; j < change->removed->len; j++)
            g_string_append_printf(shown, "-%x", g_array_index(change->removed, uint16_t, j));
        g_string_append(shown, change->overflows ? "!" : "");
    }
    policy_clear(&policies[0]);
    policy_clear(&policies[1]);
    fabric_free(fabric);
    assert_string_equal(shown->str, expected);
}

static void test_only_the_ports_whose_keys_change_are_listed_absent_ones_too(void **state G_GNUC_UNUSED)
{
    assert_forecast("a=1: 1, 2;", "a=1: 2=full, 1, 9;", "2+8001-1 9?+1");
    assert_forecast("a=1: 1; c=3: 2;", "b=2: 1; c=3: 2;", "1+2-1");
    assert_forecast("a=1: 1;", "renamed=1, sl=2: 1;", "");
}

static void test_a_guid_outranks_its_class_and_members_stay_full_in_the_default(void **state G_GNUC_UNUSED)
{
    assert_forecast("a=1: 1;", "a=1: ALL_CAS=full, 1=limited;", "2+8001 3+8001");
    assert_forecast("Default=0x7fff: ALL=full;", "Default=0x7fff: ALL=limited;", "1+7fff-ffff 2+7fff-ffff");
}

static void test_a_change_overflows_only_where_it_makes_a_shortage_worse(void **state G_GNUC_UNUSED)
{
    assert_forecast("a=1: 1; b=2: 1;", "a=1: 1; b=2: 1; c=3: 1, 2;", "1+3! 2+3");
    assert_forecast("a=1: 1; b=2: 1; c=3: 1; d=4: 1;", "a=1: 1; b=2: 1; c=3: 1;", "1-4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_the_ports_whose_keys_change_are_listed_absent_ones_too),
        cmocka_unit_test(test_a_guid_outranks_its_class_and_members_stay_full_in_the_default),
        cmocka_unit_test(test_a_change_overflows_only_where_it_makes_a_shortage_worse),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
