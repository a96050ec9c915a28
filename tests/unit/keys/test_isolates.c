/* Which policies isolate. */
#include "unit/testing.h"

#include "config/partitions.h"

static void test_a_policy_isolates_unless_every_host_is_a_full_member_of_each_partition(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *text;
        bool isolates;
    } cases[] = {
        {"Default=0x7fff : ALL=full ;", false},
        {"Default=0x7fff : ALL=both ;", false},
        {"Default=0x7fff : ALL=limited, ALL_CAS=full ;", false},
        {"Default=0x7fff : ALL=full, 0x1234=full ;", false},
        {"Default=0x7fff : ALL=full ; storage=0x20 : ALL_CAS=full ;", false},
        {"Default=0x7fff : ALL=limited ;", true},
        {"Default=0x7fff : ALL=full, 0x1234=limited ;", true},
        {"storage=0x20 : ALL=full ;", true},
        {"Default=0x7fff : ALL=full ; storage=0x20 : ALL=limited ;", true},
        {"Default=0x7fff : ALL=full ; storage=0x20 : ALL=full, SELF=limited ;", true},
        {"Default=0x7fff : ALL=full ; blue=0x10 : 0x1234=full ;", true},
        {"Default=0x7fff : ALL=full ; blue=0x10 : ;", true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) text = g_bytes_new_static(cases[i].text, strlen(cases[i].text));
        Policy policy = {.partitions = partitions_parse("partitions.conf", text, NULL)};

        if (partitions_isolate(policy.partitions) != cases[i].isolates)
            fail_msg("%s", cases[i].text);
        assert_false(policy_needs_enforcement(&policy));
        policy.options.part_enforce = ENFORCE_BOTH;
        assert_int_equal(policy_needs_enforcement(&policy), cases[i].isolates);
        policy_clear(&policy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_policy_isolates_unless_every_host_is_a_full_member_of_each_partition),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
