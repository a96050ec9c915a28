#include "unit/sa/rig.h"

#define ALIAS UINT64_C(0xa11a5)

static Request alias_join(unsigned host, Gid mgid)
{
    Request request = join_request(host, mgid, JOIN_FULL);

    put_be(request.data + 24, 8, ALIAS);
    return request;
}

static void add_receiver(uint64_t port_guid, bool is_receiver, void *sum)
{
    *(uint64_t *)sum += is_receiver ? port_guid : 0;
}

static uint64_t sum_of_receivers(const Rig *rig)
{
    uint64_t sum = 0;

    db_mlid_scan(rig->view, MLID_FIRST, add_receiver, &sum);
    return sum;
}

static void test_alias_has_paths_until_it_is_deleted(void **state)
{
    Rig *rig = *state;
    Request path = path_request(1, 4);

    put_be(path.data + 16, 8, ALIAS);
    assert_answer(rig, alias_request(4, SET, 9, ALIAS), 0);
    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, alias_request(4, SET, 9, ALIAS), 0);
    assert_int_equal(sa_counters(rig->sa).commits, 0);
    assert_answer(rig, alias_request(4, GET, 9, ALIAS), 0);
    assert_answer(rig, path, 0);
    assert_int_equal(rig_field(rig, 0, 16, 8), ALIAS);
    assert_int_equal(rig_field(rig, 0, 40, 2), LID(4));
    assert_answer(rig, alias_request(4, DELETE, 9, 0), 0);
    assert_answer(rig, path, NO_RECORDS);
}

static void test_guid_0_is_given_one_and_a_duplicate_comes_back_as_0(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, alias_request(1, SET, 1, 0), 0);
    uint64_t given = rig_field(rig, 0, 16, 8);

    assert_int_equal(given >> 56, 2);
    assert_int_equal(rig_field(rig, 0, 8, 8), GUID(1));
    assert_answer(rig, alias_request(1, SET, 1, 0), 0);
    assert_int_equal(rig_field(rig, 0, 16, 8), given);
    assert_answer(rig, alias_request(2, SET, 1, given), 0);
    assert_int_equal(rig_field(rig, 0, 16, 8), 0);
    assert_answer(rig, alias_request(2, SET, 1, GUID(3)), 0);
    assert_int_equal(rig_field(rig, 0, 16, 8), 0);
}

static void test_bad_alias_changes_nothing(void **state)
{
    Rig *rig = *state;
    uint64_t digest = rig->view->digest;
    Request for_another = alias_request(1, SET, 1, ALIAS), vague = for_another;

    for_another.host = 2;
    vague.mask &= ~2U;
    assert_answer(rig, for_another, DENIED);
    assert_answer(rig, vague, TOO_FEW);
    assert_answer(rig, alias_request(1, SET, 0, ALIAS), INVALID);
    assert_answer(rig, alias_request(1, SET, 16, ALIAS), NO_RECORDS);
    assert_answer(rig, alias_request(1, SET, GUID_CAPACITY, ALIAS), 0);
    assert_int_equal(rig->view->digest, digest);
    for_another.sm_key = SA_KEY;
    assert_answer(rig, for_another, 0);
}

static void test_alias_is_a_member_for_itself_at_its_port(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, alias_join(2, BROADCAST), INVALID);
    assert_answer(rig, alias_request(2, SET, 1, ALIAS), 0);
    assert_answer(rig, alias_join(2, BROADCAST), 0);
    assert_answer(rig, join_request(2, BROADCAST, JOIN_FULL), 0);
    assert_answer(rig, leave_request(2, BROADCAST, JOIN_FULL), 0);
    rig_take_over(rig, rig_standby(rig));
    rig_settle(rig);
    assert_int_equal(sum_of_receivers(rig), GUID(2));
    assert_answer(rig, alias_request(2, DELETE, 1, 0), 0);
    assert_int_equal(sum_of_receivers(rig), 0);
}

static void test_alias_of_a_port_that_goes_is_free_for_another(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, alias_request(2, SET, 1, ALIAS), 0);
    assert_answer(rig, alias_join(2, BROADCAST), 0);
    fabric_remove_node(rig->fabric, rig_port(rig, 2)->node);
    rig_publish(rig);
    rig_settle(rig);
    assert_int_equal(sum_of_receivers(rig), 0);
    assert_non_null(db_get(rig->view, DB_KEY(DB_ALIAS_BLOCK, GUID(2), 0))); /* It is cleared if the port returns. */
    assert_answer(rig, alias_request(3, SET, 1, ALIAS), 0);
    assert_int_equal(rig_field(rig, 0, 16, 8), ALIAS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_alias_has_paths_until_it_is_deleted),
        RIG_TEST(test_guid_0_is_given_one_and_a_duplicate_comes_back_as_0),
        RIG_TEST(test_bad_alias_changes_nothing),
        RIG_TEST(test_alias_is_a_member_for_itself_at_its_port),
        RIG_TEST(test_alias_of_a_port_that_goes_is_free_for_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
