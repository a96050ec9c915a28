#include "base/clock.h"
#include "unit/sa/rig.h"

static void send_and_run(Rig *rig, Request request)
{
    rig_send(rig, &request);
    sa_run(rig->sa, rig->now_ms);
}

static void test_response_echoes_the_transaction_and_address(void **state)
{
    Rig *rig = *state;
    MadBuffer *request = rig_encode(rig, &(Request){2, GET, CLASS_PORT_INFO, 0, SA_KEY, .tid = 0x1122334455667788});

    mad_buffer_address(request)->qpn = htobe32(77);
    sa_receive(rig->sa, 0, request);
    sa_run(rig->sa, 0);
    MadBuffer *answer = rig->answers->pdata[0];

    assert_int_equal(answer->size, MAD_BYTES);
    assert_int_equal(mad_buffer_lid(answer), LID(2));
    assert_int_equal(be32toh(mad_buffer_address(answer)->qpn), 77);
    assert_int_equal(get_be(answer->mad, 8), 0x0103028100000000);
    assert_int_equal(get_be(answer->mad + 8, 8), 0x1122334455667788);
    assert_int_equal(get_be(answer->mad + 24, 4), 0); /* No RMPP. */
    assert_int_equal(get_be(answer->mad + 36, 8), 0); /* No key. */
    assert_int_equal(rig_field(rig, 0, 0, 4), 0x01022600);
    assert_true(rig_field(rig, 0, 4, 4) >> 5 & UMAD_SA_CAP_MASK2_IS_QOS_SUP);
    assert_true(rig_field(rig, 0, 4, 4) >> 5 & 1 << 12);
}

static void test_empty_table_is_an_active_transfer_of_the_header(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, ((Request){1, GET_TABLE, SERVICE, .mask = 0}), 0);
    assert_int_equal(rig_answer(rig)->size, 56);
    assert_int_equal(rig_answer(rig)->mad[3], 0x92);
    assert_int_equal(get_be(rig_answer(rig)->mad + 24, 4), 0x01010100);
    assert_int_equal(get_be(rig_answer(rig)->mad + 44, 2), 0);
}

static int status_of(Rig *rig, MadBuffer *request)
{
    sa_receive(rig->sa, 0, request);
    sa_run(rig->sa, 0);
    return (int)get_be(rig_answer(rig)->mad + 4, 2);
}

static void test_what_is_not_served_gets_its_status(void **state)
{
    Rig *rig = *state;
    Request path = path_request(1, 2);
    MadBuffer *old = rig_encode(rig, &path), *cut = rig_encode(rig, &path);

    old->mad[2] = 1;
    cut->size = 56 + 40;
    assert_int_equal(status_of(rig, old), 0x04);
    assert_int_equal(status_of(rig, cut), INVALID);
    assert_answer(rig, ((Request){1, 0x33, PATH, .mask = 0}), 0x08);
    assert_answer(rig, ((Request){1, SET, PATH, .mask = 0}), 0x0c);
    assert_answer(rig, ((Request){1, GET_TABLE, CLASS_PORT_INFO, .mask = 0}), 0x0c);
    assert_answer(rig, ((Request){1, GET, 0x7777, .mask = 0}), 0x0c);
}

static void test_strangers_wrong_keys_and_standbys_mean_silence(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, path_request(99, 1), NO_ANSWER);
    assert_answer(rig, ((Request){1, GET, CLASS_PORT_INFO, .sm_key = SA_KEY + 1}), NO_ANSWER);
    assert_answer(rig, ((Request){1, 0x81, CLASS_PORT_INFO, .mask = 0}), NO_ANSWER);
    fence_move(&rig->device.fence, rig->fence_token + 1, NEVER);
    assert_answer(rig, path_request(1, 2), NO_ANSWER);
    sa_serve(rig->sa, 0, 0);
    assert_answer(rig, path_request(1, 2), NO_ANSWER);
    assert_int_equal(sa_counters(rig->sa).dropped, 5);
}

static void test_joins_wait_for_their_commit_and_share_the_next(void **state)
{
    Rig *rig = *state;
    uint64_t commits = sa_counters(rig->sa).commits;
    Request query = join_request(1, IPV4_GROUP(1), 0);

    for (unsigned host = 1; host <= HOSTS; host++) {
        Request request = join_request(host, IPV4_GROUP(1), JOIN_FULL);

        request.tid = 500;
        send_and_run(rig, request);
        send_and_run(rig, request); /* Resent. */
    }
    assert_int_equal(rig->answers->len, 0);
    query.method = GET;
    query.mask = UMAD_SA_MCM_COMP_MASK_MGID;
    assert_int_equal(status_of(rig, rig_encode(rig, &query)), NO_RECORDS);
    rig_commit(rig);
    assert_int_equal(rig->answers->len, 2);
    rig_settle(rig);
    assert_int_equal(rig->answers->len, 1 + HOSTS);
    assert_int_equal(sa_counters(rig->sa).commits, commits + 2);
}

static void test_repeated_join_is_answered_at_once_unless_the_batch_bears_on_it(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, join_request(1, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, join_request(2, IPV4_GROUP(1), JOIN_NON_MEMBER), 0);
    assert_answer(rig, join_request(3, BROADCAST, JOIN_FULL), 0);
    g_ptr_array_set_size(rig->answers, 0);
    send_and_run(rig, leave_request(1, IPV4_GROUP(1), JOIN_FULL));
    send_and_run(rig, join_request(3, BROADCAST, JOIN_FULL));
    assert_int_equal(rig->answers->len, 1);

    send_and_run(rig, join_request(2, IPV4_GROUP(1), JOIN_NON_MEMBER)); /* The batch ends its group. */
    send_and_run(rig, leave_request(3, BROADCAST, JOIN_FULL));
    send_and_run(rig, join_request(3, BROADCAST, JOIN_FULL)); /* It must not overtake the leave. */
    assert_int_equal(rig->answers->len, 1);
    rig_settle(rig);
    assert_int_equal(rig->answers->len, 5);
    assert_int_equal(rig_join_state(rig, BROADCAST, 3), JOIN_FULL);
}

static void test_failed_commit_is_not_answered_and_leaves_no_trace(void **state)
{
    Rig *rig = *state;

    send_and_run(rig, join_request(1, IPV4_GROUP(1), JOIN_FULL));
    send_and_run(rig, join_request(2, IPV4_GROUP(1), JOIN_FULL));
    g_clear_pointer(&rig->batch, db_batch_free);
    sa_committed(rig->sa, 0, false);
    rig_settle(rig);
    assert_int_equal(rig->answers->len, 0);

    fence_move(&rig->device.fence, ++rig->fence_token, NEVER);
    sa_serve(rig->sa, 0, rig->fence_token);
    assert_answer(rig, join_request(3, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(rig_mlid(rig, IPV4_GROUP(1)), MLID_FIRST + 2);
    assert_answer(rig, leave_request(3, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(rig_mlid(rig, IPV4_GROUP(1)), 0);
}

static void test_takeover_and_rejoins_write_nothing(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, join_request(1, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, service_request(1, SET, 7, 60), 0);
    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, join_request(1, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(sa_counters(rig->sa).commits, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_response_echoes_the_transaction_and_address),
        RIG_TEST(test_empty_table_is_an_active_transfer_of_the_header),
        RIG_TEST(test_what_is_not_served_gets_its_status),
        RIG_TEST(test_strangers_wrong_keys_and_standbys_mean_silence),
        RIG_TEST(test_joins_wait_for_their_commit_and_share_the_next),
        RIG_TEST(test_repeated_join_is_answered_at_once_unless_the_batch_bears_on_it),
        RIG_TEST(test_failed_commit_is_not_answered_and_leaves_no_trace),
        RIG_TEST(test_takeover_and_rejoins_write_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
