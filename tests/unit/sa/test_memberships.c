#include "db/lapses.h"
#include "sa/ageing.h"
#include "unit/sa/rig.h"

static Gid solicited(uint16_t pkey, unsigned number)
{
    return (Gid){0xff12601b80000000 | (uint64_t)pkey << 16, 0x1ff000000 | number};
}

static uint16_t create_solicited(Rig *rig, unsigned host, uint16_t pkey, unsigned number)
{
    Request request = join_request(host, solicited(pkey, number), JOIN_FULL);

    put_be(request.data + 40, 2, pkey);
    assert_answer(rig, request, 0);
    return rig_mlid(rig, solicited(pkey, number));
}

static void test_solicited_node_groups_share_mlids_once_half_are_used_but_not_across_partitions(void **state)
{
    enum { MLIDS = 20, OWN = MLIDS / 2 - 2, ROUNDS = 5 };
    Rig *rig = *state;
    unsigned uses[MLIDS] = {0};

    rig_set_mlids(rig, SWITCH_A, MLIDS);
    rig_set_tenant(rig, 2, MEMBERSHIP_FULL);
    rig_publish(rig);
    for (unsigned i = 0; i < OWN * ROUNDS; i++)
        uses[create_solicited(rig, 1, PKEY_DEFAULT, i) - MLID_FIRST]++;
    for (unsigned i = 0; i < MLIDS; i++)
        assert_int_equal(uses[i], i >= 2 && i < 2 + OWN ? ROUNDS : 0);
    rig_take_over(rig, rig_standby(rig));
    assert_int_equal(create_solicited(rig, 2, TENANT, 1), MLID_FIRST + MLIDS / 2);
    assert_int_equal(create_solicited(rig, 2, TENANT, 2), MLID_FIRST + MLIDS / 2);
    assert_answer(rig, leave_request(2, solicited(TENANT, 1), JOIN_FULL), 0);
    assert_answer(rig, join_request(1, PLAIN_GROUP(0), JOIN_FULL), 0);
    assert_int_equal(rig_mlid(rig, PLAIN_GROUP(0)), MLID_FIRST + MLIDS / 2 + 1);
    for (unsigned used = MLIDS / 2 + 3; used <= MLIDS; used++) {
        Request request = join_request(2, PLAIN_GROUP(used), JOIN_FULL);

        put_be(request.data + 40, 2, TENANT); /* The other partition would get only 16. */
        assert_answer(rig, request, 0);
        assert_int_equal(rig->warnings, used >= MLIDS * 8 / 10);
    }
    assert_int_not_equal(create_solicited(rig, 3, PKEY_DEFAULT, 999), 0);
}

static void test_raising_a_groups_mtu_or_rate_drops_members_that_cannot_follow(void **state)
{
    Rig *rig = *state;

    rig_set_link(rig_port(rig, 1), 4, 4);
    rig_set_link(rig_port(rig, 2), 5, 1);
    rig_publish(rig);
    for (unsigned host = 1; host <= 3; host++)
        assert_answer(rig, join_request(host, BROADCAST, JOIN_FULL), 0);
    for (unsigned dropped = 1; dropped <= 2; dropped++) {
        rig_broadcast(rig)->mtu = 5;
        rig_broadcast(rig)->rate = dropped == 1 ? 3 : 7;
        rig_publish(rig);
        rig_settle(rig);
        for (unsigned host = 1; host <= 3; host++)
            assert_int_equal(rig_join_state(rig, BROADCAST, host), host > dropped);
        assert_int_equal(rig->warnings, dropped);
    }
}

static void point_hosts_at(Rig *rig, uint16_t sm_lid)
{
    for (unsigned host = 1; host <= HOSTS; host++) {
        rig_set_port_info(rig_port(rig, host), 18, 2, sm_lid);
        rig_set_port_info(rig_port(rig, host), 20, 4, host == 3 ? 0 : CAPABILITY_REREGISTER);
    }
    rig_publish(rig);
}

/* Hosts 1 and 3 renew one of their two groups, but host 3 cannot be told to. Host 2 only joins a new one. */
static void take_over_and_renew(Rig *rig, uint16_t sm_lid)
{
    point_hosts_at(rig, LID(5));
    for (unsigned host = 1; host <= 3; host++)
        for (unsigned group = 1; group <= 2; group++)
            assert_answer(rig, join_request(host, IPV4_GROUP(group), JOIN_FULL), 0);
    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, join_request(1, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, join_request(3, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(sa_counters(rig->sa).commits, 0);
    rig->now_ms = 500;
    point_hosts_at(rig, sm_lid);
    for (unsigned host = 1; host <= 2; host++)
        assert_answer(rig, join_request(host, IPV4_GROUP(3), JOIN_FULL), 0);
}

static void test_port_that_renews_some_memberships_loses_the_others_after_ten_minutes(void **state)
{
    Rig *rig = *state;

    take_over_and_renew(rig, LID(6));
    rig->now_ms = sa_run(rig->sa, rig->now_ms);
    assert_int_equal(rig->now_ms, 500 + 600000);
    assert_int_equal(rig_join_state(rig, IPV4_GROUP(2), 1), JOIN_FULL);
    rig_settle(rig);
    for (unsigned host = 1; host <= 3; host++)
        for (unsigned group = 1; group <= 3; group++)
            assert_int_equal(rig_join_state(rig, IPV4_GROUP(group), host),
                             !(host == 1 && group == 2) && !(host == 3 && group == 3));
    assert_int_equal(sa_run(rig->sa, rig->now_ms), INT64_MAX);
}

/* Host 2 has not been told yet, so what looks like a renewal is an old request. */
static void test_memberships_that_a_change_of_groups_made_a_host_forget_end_too(void **state)
{
    Rig *rig = *state;

    point_hosts_at(rig, LID(5));
    for (unsigned host = 1; host <= 2; host++) {
        assert_answer(rig, join_request(host, BROADCAST, JOIN_FULL), 0);
        assert_answer(rig, join_request(host, PLAIN_GROUP(1), JOIN_FULL), 0);
    }
    rig_broadcast(rig)->mtu--;
    rig_publish(rig);
    rig_settle(rig);
    rig_port(rig, 1)->lapse_seen = db_lapse_get(rig->view, GUID(1));
    rig_publish(rig);
    for (unsigned host = 1; host <= 2; host++)
        assert_answer(rig, join_request(host, BROADCAST, JOIN_FULL), 0);
    rig->now_ms += AGEING_MS;
    rig_settle(rig);
    assert_int_equal(rig_join_state(rig, BROADCAST, 1), JOIN_FULL);
    assert_int_equal(rig_join_state(rig, PLAIN_GROUP(1), 1), 0);
    assert_int_equal(rig_join_state(rig, PLAIN_GROUP(1), 2), JOIN_FULL);
}

static void test_restart_at_the_same_lid_ends_no_membership(void **state)
{
    Rig *rig = *state;

    take_over_and_renew(rig, LID(5));
    uint64_t digest = rig->view->digest;

    rig->now_ms += 2 * (int64_t)AGEING_MS;
    rig_settle(rig);
    assert_int_equal(rig->view->digest, digest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_solicited_node_groups_share_mlids_once_half_are_used_but_not_across_partitions),
        RIG_TEST(test_raising_a_groups_mtu_or_rate_drops_members_that_cannot_follow),
        RIG_TEST(test_port_that_renews_some_memberships_loses_the_others_after_ten_minutes),
        RIG_TEST(test_memberships_that_a_change_of_groups_made_a_host_forget_end_too),
        RIG_TEST(test_restart_at_the_same_lid_ends_no_membership),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
