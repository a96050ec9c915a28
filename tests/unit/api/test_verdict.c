/* The fabric's verdict, from a master of any version. */
#include "unit/testing.h"

#include <stdbool.h>

#include "api/fabric/verdict.h"

#define ACKNOWLEDGED(severity) "{'severity':'" severity "','acknowledged_until':'2030-01-01T00:00:00Z'}"

static void expect(bool is_up, const char *fabric, const char *sentence)
{
    g_autofree char *text = g_strdup_printf("{'subnet_up':%s,'fabric':%s}", is_up ? "true" : "false", fabric);
    json_auto_t *status = json_loads(g_strdelimit(text, "'", '"'), 0, NULL);
    g_autofree char *said = verdict_sentence(status);

    assert_non_null(status);
    assert_string_equal(said, sentence);
}

static void test_the_gravest_fault_decides_whether_or_not_it_is_acknowledged(void **state G_GNUC_UNUSED)
{
    expect(true, "{'fault_counts':{'all':3,'info':2,'acknowledged_by_severity':{'info':1}}}", "The fabric is healthy.");
    expect(true, "{'fault_counts':{'all':2,'warning':2}}", "The fabric is degraded, with 2 warnings.");
    expect(true, "{'fault_counts':{'all':31,'warning':30,'acknowledged_by_severity':{'critical':1}}}",
           "The fabric is critical, with 1 critical fault and 30 warnings (1 acknowledged).");
}

static void test_a_fabric_that_is_not_up_is_never_healthy(void **state G_GNUC_UNUSED)
{
    expect(false, "null", "The fabric's health is unknown.");
    expect(false, "{'fault_counts':{'all':0}}", "The fabric's health is unknown.");
    expect(false, "{'fault_counts':{'all':2,'critical':2}}", "The fabric is critical, with 2 critical faults.");
}

static void test_an_older_master_hides_no_fault(void **state G_GNUC_UNUSED)
{
    expect(true, "{'fault_counts':{'all':1,'acknowledged':1},'fault_marks':[" ACKNOWLEDGED("critical") "]}",
           "The fabric is critical, with 1 critical fault (1 acknowledged).");
    expect(true, "{'fault_counts':{'all':1,'acknowledged':1},'fault_marks':[" ACKNOWLEDGED("info") "]}",
           "The fabric is healthy.");
    expect(true, "{'fault_counts':{'all':21,'info':20,'acknowledged':1}}", "The fabric is degraded, with 1 warning.");
    expect(true, "{'faults':['of no known severity']}", "The fabric is degraded, with 1 warning.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_gravest_fault_decides_whether_or_not_it_is_acknowledged),
        cmocka_unit_test(test_a_fabric_that_is_not_up_is_never_healthy),
        cmocka_unit_test(test_an_older_master_hides_no_fault),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
