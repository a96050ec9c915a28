#include "base/clock.h"
#include "sa/services.h"
#include "unit/sa/rig.h"

enum { PKEY = 24, LEASE = 28, KEY = 32, NAME = 48, DATA16 = 128, DATA64 = 160 };

static void assert_has(Rig *rig, uint64_t id, bool exists)
{
    rig_settle(rig);
    assert_answer(rig, service_request(1, GET, id, 0), exists ? 0 : NO_RECORDS);
}

static void test_service_is_set_replaced_and_deleted(void **state)
{
    Rig *rig = *state;
    Request request = service_request(1, SET, 7, SERVICE_ENDLESS);

    assert_answer(rig, request, 0);
    request.data[NAME] = 'm';
    assert_answer(rig, request, 0);
    assert_has(rig, 7, true);
    assert_int_equal(rig_field(rig, 0, NAME, 1), 'm');
    assert_has(rig, 8, false);
    assert_answer(rig, service_request(1, DELETE, 7, 0), 0);
    assert_answer(rig, service_request(1, DELETE, 7, 0), NO_RECORDS);
    request.mask = 1;
    assert_answer(rig, request, TOO_FEW);
}

static void test_only_masked_fields_are_stored_and_matched(void **state)
{
    Rig *rig = *state;
    Request request = service_request(1, SET, 7, 1);

    memset(request.data + KEY, 0xee, sizeof request.data - KEY);
    request.mask = 0x7 | 1 << 24 | UINT64_C(1) << 35; /* The second field of 16 bits, and the first of 64. */
    assert_answer(rig, request, 0);
    assert_int_equal(rig_field(rig, 0, LEASE, 4), SERVICE_ENDLESS);
    assert_int_equal(rig_field(rig, 0, DATA16, 6), 0xeeee0000);
    assert_int_equal(rig_field(rig, 0, DATA64 + 4, 8), 0xeeeeeeee00000000);
    uint64_t commits = sa_counters(rig->sa).commits;

    request.data[DATA64 + 8] = 1;
    assert_answer(rig, request, 0);
    assert_int_equal(sa_counters(rig->sa).commits, commits);
    request.method = GET;
    request.mask = 1 << 24;
    assert_answer(rig, request, 0);
    request.mask = 1 << 25;
    assert_answer(rig, request, NO_RECORDS);
}

static void test_key_is_shown_only_to_the_trusted(void **state)
{
    Rig *rig = *state;
    Request request = service_request(1, SET, 7, SERVICE_ENDLESS), query = service_request(1, GET, 7, 0);

    request.mask |= 1 << 5;
    request.data[KEY] = 9;
    assert_answer(rig, request, 0);
    assert_answer(rig, query, 0);
    assert_int_equal(rig_field(rig, 0, KEY, 1), 0);
    query.sm_key = SA_KEY;
    assert_answer(rig, query, 0);
    assert_int_equal(rig_field(rig, 0, KEY, 1), 9);
    assert_answer(rig, service_request(1, DELETE, 7, 0), 0);
    assert_int_equal(rig_field(rig, 0, KEY, 1), 0);
}

static void test_service_stays_in_its_partition_and_ends_with_it(void **state)
{
    Rig *rig = *state;
    Request request = service_request(1, SET, 7, SERVICE_ENDLESS), list = {1, GET_TABLE, SERVICE, .mask = 0};

    put_be(request.data + PKEY, 2, TENANT);
    assert_answer(rig, request, INVALID);
    rig_set_tenant(rig, 1, MEMBERSHIP_LIMITED);
    rig_publish(rig);
    assert_answer(rig, request, 0);
    request.host = 2;
    request.method = DELETE;
    assert_answer(rig, request, NO_RECORDS);
    assert_answer(rig, ((Request){2, GET, SERVICE, .mask = 0}), NO_RECORDS);
    assert_answer(rig, list, 0);
    assert_int_equal(rig_records(rig), 1);
    g_ptr_array_remove_index(rig->partitions, 0);
    rig_publish(rig);
    rig_settle(rig);
    assert_answer(rig, list, 0);
    assert_int_equal(rig_records(rig), 0);
}

static void test_renewed_lease_runs_on_across_a_change_of_master(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, service_request(1, SET, 7, 4), 0);
    assert_answer(rig, service_request(1, SET, 8, 4), 0);
    Sa *standby = rig_standby(rig);

    rig->now_ms = 2000;
    assert_answer(rig, service_request(1, SET, 8, 4), 0);
    sa_follow(standby, rig->now_ms, rig->view);
    rig->now_ms = 3000;
    rig_take_over(rig, standby);
    assert_int_equal(sa_run(rig->sa, rig->now_ms), 4000);
    assert_has(rig, 7, true);
    assert_int_equal(rig_field(rig, 0, LEASE, 4), 1);
    rig->now_ms = 5999;
    assert_has(rig, 7, false);
    assert_has(rig, 8, true);
    rig->now_ms = 6000;
    assert_has(rig, 8, false);
    assert_int_equal(sa_run(rig->sa, rig->now_ms), NEVER);
}

static void test_port_at_its_limit_may_still_replace_a_service(void **state)
{
    Rig *rig = *state;

    for (unsigned id = 0; id < SA_MAX_PORT_SERVICES; id++) {
        Request request = service_request(1, SET, id, SERVICE_ENDLESS);

        rig_send(rig, &request);
    }
    rig_settle(rig);
    assert_answer(rig, service_request(1, SET, SA_MAX_PORT_SERVICES, 5), NO_RESOURCES);
    assert_answer(rig, service_request(1, SET, 0, 5), 0);
    assert_answer(rig, service_request(2, SET, 0, 5), 0);
    assert_answer(rig, ((Request){3, GET_TABLE, SERVICE, .mask = 0}), 0);
    assert_int_equal(rig_records(rig), SA_MAX_PORT_SERVICES + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_service_is_set_replaced_and_deleted),
        RIG_TEST(test_only_masked_fields_are_stored_and_matched),
        RIG_TEST(test_key_is_shown_only_to_the_trusted),
        RIG_TEST(test_service_stays_in_its_partition_and_ends_with_it),
        RIG_TEST(test_renewed_lease_runs_on_across_a_change_of_master),
        RIG_TEST(test_port_at_its_limit_may_still_replace_a_service),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
