#include "sa/reports.h"
#include "sa/subscriptions.h"
#include "unit/sa/rig.h"

enum { RECORD = 0xf3, ANY = 0xffff };

static uint64_t reported(const Rig *rig, unsigned index, unsigned offset, unsigned bytes)
{
    assert_true(index < rig->reports->len);
    return get_be(((MadBuffer *)rig->reports->pdata[index])->mad + 56 + offset, bytes);
}

static void confirm(Rig *rig, unsigned index)
{
    const MadBuffer *report = rig->reports->pdata[index];
    MadBuffer *answer = g_memdup2(report, sizeof *report + MAD_BYTES);

    answer->mad[3] = 0x86;
    answer->mad[8] = 0x77; /* The kernel's half. */
    sa_receive(rig->sa, rig->now_ms, answer);
    rig_settle(rig);
}

static void raise_trap(Rig *rig, unsigned host, uint16_t trap)
{
    SmpData notice = {{0x81, 0, 0, 2, [20] = 0xee}};

    put_be(notice.bytes + 4, 2, trap);
    sa_take_notice(rig->sa, rig->now_ms, &notice, LID(host));
    rig_settle(rig);
}

static void test_subscription_is_listed_without_its_qp_and_ended(void **state)
{
    Rig *rig = *state;
    Request list = {2, GET_TABLE, RECORD, .mask = 0};

    assert_answer(rig, inform_request(1, 64, false), INVALID);
    assert_answer(rig, inform_request(1, 64, true), 0);
    uint64_t commits = sa_counters(rig->sa).commits;

    assert_answer(rig, inform_request(1, 64, true), 0);
    assert_int_equal(sa_counters(rig->sa).commits, commits);
    assert_answer(rig, list, 0);
    assert_int_equal(rig_records(rig), 1);
    assert_int_equal(rig_field(rig, 0, 8, 8), GUID(1));
    assert_int_equal(rig_field(rig, 0, 50, 5), 64 << 24);
    list.sm_key = SA_KEY;
    assert_answer(rig, list, 0);
    assert_int_equal(rig_field(rig, 0, 52, 3), 1);
    assert_answer(rig, inform_request(1, 64, false), 0);
    assert_answer(rig, list, 0);
    assert_int_equal(rig_records(rig), 0);
}

static void test_groups_are_reported_in_order_by_the_next_master(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, inform_request(1, ANY, true), 0);
    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, join_request(2, IPV4_GROUP(9), JOIN_FULL), 0);
    assert_answer(rig, leave_request(2, IPV4_GROUP(9), JOIN_FULL), 0);
    assert_int_equal(rig->reports->len, 1);
    assert_int_equal(mad_buffer_lid(rig->reports->pdata[0]), LID(1));
    assert_int_equal(reported(rig, 0, 0, 8), 0x8300000400420000 | LID(6));
    assert_int_equal(reported(rig, 0, 24, 8), 9);
    assert_int_equal(reported(rig, 0, 72, 8), GUID(6));
    confirm(rig, 0);
    assert_int_equal(reported(rig, 1, 4, 2), 67);
    confirm(rig, 1);
    assert_int_equal(sa_run(rig->sa, rig->now_ms), INT64_MAX);
    assert_int_equal(sa_counters(rig->sa).reports, 2);
}

static void test_ports_and_aliases_are_reported_when_they_can_be_reached_and_when_they_go(void **state)
{
    static const uint64_t expected[][2] = {{64, GUID(FIRST_EXTRA)}, {64, 0xa1}, {65, 0xa1}, {65, GUID(FIRST_EXTRA)}};
    Rig *rig = *state;
    Port *port = rig_add_hosts(rig, 1);

    assert_answer(rig, inform_request(1, ANY, true), 0);
    rig_set_port_info(port, 32, 1, PORT_INIT);
    rig_publish(rig);
    rig_settle(rig);
    assert_int_equal(rig->reports->len, 0);
    rig_set_port_info(port, 32, 1, PORT_ACTIVE);
    rig_publish(rig);
    assert_answer(rig, alias_request(FIRST_EXTRA, SET, 1, 0xa1), 0);
    assert_answer(rig, alias_request(FIRST_EXTRA, DELETE, 1, 0), 0);
    assert_answer(rig, inform_request(FIRST_EXTRA, 128, true), 0);
    fabric_remove_node(rig->fabric, port->node);
    rig_publish(rig);
    for (unsigned i = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_int_equal(reported(rig, i, 4, 2), expected[i][0]);
        assert_int_equal(reported(rig, i, 24, 8), expected[i][1]);
        confirm(rig, i);
    }
    assert_int_equal(rig->reports->len, G_N_ELEMENTS(expected));
    assert_null(db_get(rig->view, DB_KEY(DB_SUBSCRIPTION, GUID(FIRST_EXTRA), 0)));
}

static void test_silent_subscriber_is_retried_and_holds_up_no_other(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, inform_request(1, 129, true), 0);
    assert_answer(rig, inform_request(2, 129, true), 0);
    raise_trap(rig, SWITCH_A, 129);
    raise_trap(rig, SWITCH_B, 129);
    assert_int_equal(reported(rig, 0, 20, 1), 0xee);
    confirm(rig, 1);
    assert_int_equal(reported(rig, 2, 72, 8), GUID(SWITCH_B));
    confirm(rig, 2);
    for (unsigned retry = 1; retry <= REPORT_TRIES; retry++) {
        rig->now_ms = sa_run(rig->sa, rig->now_ms);
        rig_settle(rig);
        assert_int_equal(reported(rig, 2 + retry, 6, 2), retry < REPORT_TRIES ? LID(SWITCH_A) : LID(SWITCH_B));
    }
    assert_int_equal(sa_counters(rig->sa).reports_lost, 1);
    sa_serve(rig->sa, rig->now_ms, 0);
    assert_int_equal(sa_run(rig->sa, rig->now_ms), INT64_MAX);
}

static void test_notice_reaches_only_those_who_ask_for_it_and_may_see_it(void **state)
{
    Rig *rig = *state;
    Request by_lid = inform_request(2, ANY, true), by_gid = inform_request(3, ANY, true);
    Request trusted = inform_request(4, 256, true), hidden = join_request(5, PLAIN_GROUP(1), JOIN_FULL);

    port_set_pkeys(rig_port(rig, 5), (uint16_t[]){TENANT | PKEY_FULL}, 1);
    rig_publish(rig);
    put_be(by_lid.data + 16, 4, (uint32_t)LID(1) << 16 | LID(3));
    put_gid(by_gid.data, (Gid){PREFIX, GUID(5)});
    assert_answer(rig, by_gid, INVALID);
    put_gid(by_gid.data, (Gid){PREFIX, GUID(SWITCH_A)});
    assert_answer(rig, trusted, INVALID);
    trusted.sm_key = SA_KEY;
    Request all[] = {inform_request(1, ANY, true), by_lid, by_gid, trusted};

    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        assert_answer(rig, all[i], 0);
    put_be(hidden.data + 40, 2, TENANT);
    assert_answer(rig, hidden, 0);
    raise_trap(rig, 5, 144);
    raise_trap(rig, 2, 65); /* Only the SA says that. */
    assert_int_equal(rig->reports->len, 0);
    raise_trap(rig, 2, 256);
    assert_int_equal(rig->reports->len, 1);
    raise_trap(rig, SWITCH_A, 128);
    assert_int_equal(rig->reports->len, 3);
    raise_trap(rig, 3, 144);
    assert_int_equal(rig->reports->len, 4);
    assert_int_equal(mad_buffer_lid(rig->reports->pdata[0]), LID(4));
    assert_int_equal(mad_buffer_lid(rig->reports->pdata[3]), LID(2));
}

static void test_subscriptions_and_unsent_notices_have_limits(void **state)
{
    Rig *rig = *state;
    SmpData notice = {{0x81}};

    for (unsigned trap = 0; trap <= SA_MAX_PORT_SUBSCRIPTIONS; trap++)
        assert_answer(rig, inform_request(1, (uint16_t)trap, true),
                      trap < SA_MAX_PORT_SUBSCRIPTIONS ? 0 : NO_RESOURCES);
    for (unsigned trap = 1; trap < SA_MAX_PORT_SUBSCRIPTIONS; trap++)
        assert_answer(rig, inform_request(1, (uint16_t)trap, false), 0);
    for (unsigned i = 0; i < SA_MAX_EVENTS + 5; i++)
        sa_take_notice(rig->sa, rig->now_ms, &notice, LID(2));
    rig_settle(rig);
    assert_int_equal(sa_counters(rig->sa).reports_lost, 5);
    rig->now_ms += REPORT_MAX_AGE_MS + 1;
    rig_settle(rig);
    assert_int_equal(sa_counters(rig->sa).reports_lost, SA_MAX_EVENTS + 5);
    assert_int_equal(rig->reports->len, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_subscription_is_listed_without_its_qp_and_ended),
        RIG_TEST(test_groups_are_reported_in_order_by_the_next_master),
        RIG_TEST(test_ports_and_aliases_are_reported_when_they_can_be_reached_and_when_they_go),
        RIG_TEST(test_silent_subscriber_is_retried_and_holds_up_no_other),
        RIG_TEST(test_notice_reaches_only_those_who_ask_for_it_and_may_see_it),
        RIG_TEST(test_subscriptions_and_unsent_notices_have_limits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
