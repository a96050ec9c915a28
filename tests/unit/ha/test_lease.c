#include "unit/testing.h"

#include "base/clock.h"
#include "ha/lease.h"

enum { START_MS = 10000 };

static Lease holder(unsigned self, uint64_t ballot)
{
    Lease lease = lease_new(07, self, 0);

    lease_learn(&lease, ballot, START_MS);
    lease_hold(&lease, START_MS);
    return lease;
}

static LeaseMessage request_of(Lease *lease, int64_t now_ms)
{
    lease_next_round(lease, now_ms);
    LeaseMessage request = lease_answer(lease, lease->round, now_ms);

    request.is_request = true;
    return request;
}

static void exchange(Lease *asker, const LeaseMessage *request, Lease *asked, int64_t now_ms)
{
    lease_hear(asked, request, now_ms);
    LeaseMessage answer = lease_answer(asked, request->round, now_ms);

    lease_hear(asker, &answer, now_ms);
}

static void test_a_majority_renews_from_the_start_of_the_round(void **state G_GNUC_UNUSED)
{
    Lease master = holder(0, 1), standby = lease_new(07, 1, 0);
    LeaseMessage request = request_of(&master, START_MS);

    assert_int_equal(master.until_ms, 0);
    exchange(&master, &request, &standby, START_MS + 150);
    assert_int_equal(master.until_ms, START_MS + LEASE_MS);
}

static void test_an_answer_to_an_earlier_round_renews_nothing(void **state G_GNUC_UNUSED)
{
    Lease master = holder(0, 1), standby = lease_new(07, 1, 0);
    LeaseMessage old = request_of(&master, START_MS);

    lease_next_round(&master, START_MS + 5000);
    exchange(&master, &old, &standby, START_MS + 5001);
    assert_int_equal(master.until_ms, 0);
}

static void test_a_round_without_a_refusal_renews_unless_the_master_slept_through_it(void **state G_GNUC_UNUSED)
{
    Lease master = holder(0, 1);

    lease_next_round(&master, START_MS);
    lease_next_round(&master, START_MS + ROUND_MS);
    assert_int_equal(master.until_ms, START_MS + LEASE_MS);
    lease_next_round(&master, START_MS + ROUND_MS + 700);
    assert_int_equal(master.until_ms, START_MS + LEASE_MS);
}

static void test_one_who_knows_a_newer_claim_ends_the_lease(void **state G_GNUC_UNUSED)
{
    Lease master = holder(0, 1), standby = lease_new(07, 1, 0), successor = holder(2, 2);
    LeaseMessage request = request_of(&master, START_MS);

    exchange(&master, &request, &standby, START_MS);
    exchange(&master, &request, &successor, START_MS + 1);
    assert_int_equal(master.held_ballot, 0);
    assert_int_equal(master.until_ms, 0);
}

static void test_a_claimant_outwaits_the_last_grant_that_its_majority_gave(void **state G_GNUC_UNUSED)
{
    Lease master = holder(0, 1), standby = lease_new(07, 1, 0), successor = holder(2, 2);
    LeaseMessage request = request_of(&master, START_MS + 500);

    exchange(&master, &request, &standby, START_MS + 500);
    assert_int_equal(lease_earlier_end_ms(&successor), NEVER);
    request = request_of(&successor, START_MS + 600);
    exchange(&successor, &request, &standby, START_MS + 600);
    /* The old master gets one more round by silence. */
    lease_next_round(&master, START_MS + 500 + ROUND_MS);
    lease_next_round(&master, START_MS + 500 + 2 * ROUND_MS);
    assert_int_equal(lease_earlier_end_ms(&successor), START_MS + 500 + LEASE_OUTWAIT_MS);
    assert_true(lease_earlier_end_ms(&successor) > master.until_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_majority_renews_from_the_start_of_the_round),
        cmocka_unit_test(test_an_answer_to_an_earlier_round_renews_nothing),
        cmocka_unit_test(test_a_round_without_a_refusal_renews_unless_the_master_slept_through_it),
        cmocka_unit_test(test_one_who_knows_a_newer_claim_ends_the_lease),
        cmocka_unit_test(test_a_claimant_outwaits_the_last_grant_that_its_majority_gave),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
