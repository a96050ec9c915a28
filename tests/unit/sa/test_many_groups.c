#include "unit/sa/rig.h"

static void test_4000_solicited_node_groups_fit_1024_mlids(void **state)
{
    enum { MLIDS = 1024, GROUPS = 4000 };
    Rig *rig = *state;

    rig_set_mlids(rig, SWITCH_A, MLIDS);
    rig_set_mlids(rig, SWITCH_B, MLIDS);
    rig_publish(rig);
    for (unsigned number = 0; number < GROUPS; number++) {
        Gid mgid = {0xff12601bffff0000, 0x1ff000000 | number};

        assert_answer(rig, join_request(1 + number % HOSTS, mgid, JOIN_FULL), 0);
        assert_in_range(rig_mlid(rig, mgid), MLID_FIRST, MLID_FIRST + MLIDS - 1);
    }
    assert_answer(rig, join_request(1, PLAIN_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(rig->warnings, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(test_4000_solicited_node_groups_fit_1024_mlids)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
