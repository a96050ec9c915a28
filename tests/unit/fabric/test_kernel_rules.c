/* Each test breaks one rule of the kernel or the SA, and sees it caught. */
#include "unit/fabric/bench.h"

enum { PORT_INFO_RECORD = 0x12, NODE_RECORD = 0x11, NODE_RECORD_WORDS = 14 };

static Mad node_info(Bench *bench, const char *name)
{
    return directed(bench, fab_end_port(bench->fab, name), METHOD_GET, IB_ATTR_NODE_INFO, 0);
}

/* The reply that would be right for a request from h2. */
static Mad asked(Bench *bench, uint8_t method, uint16_t attribute, uint64_t key)
{
    Program *host = program_open(bench, port(bench, "h2", 1), false);
    Mad request = sa_request(bench, host, method, attribute);

    store(request.mad + AT_SA_KEY, 8, key);
    assert_int_equal(send_mad(host, &request), 0);
    request = expect(bench, bench->sm);
    return reply_to(&request);
}

static void test_request_with_timeout_0_is_caught_and_loses_its_answer(void **state)
{
    Bench *bench = *state;
    Mad request = node_info(bench, "s1");

    request.umad.timeout_ms = 0;
    assert_int_equal(send_mad(bench->sm, &request), 0);
    run_ms(bench, 1000);
    assert_false(take(bench->sm, &request));
    assert_breach(bench, FAB_RULE_REQUEST_TIMEOUT, "timeout 0");
}

static void test_response_with_a_timeout_is_caught_and_comes_back(void **state)
{
    Bench *bench = *state;
    Mad reply = asked(bench, METHOD_GET, NODE_RECORD, 0);

    reply.umad.timeout_ms = TIMEOUT_MS;
    assert_int_equal(send_mad(bench->sm, &reply), 0);
    assert_int_equal(expect(bench, bench->sm).umad.status, ETIMEDOUT);
    assert_breach(bench, FAB_RULE_RESPONSE_TIMEOUT, "has a timeout");
}

static void test_set_with_kernel_retries_is_caught(void **state)
{
    Bench *bench = *state;
    Mad request = directed(bench, port(bench, "s1", 0), METHOD_SET, IB_ATTR_SWITCH_INFO, 0);

    request.umad.retries = 1;
    assert_int_equal(ask(bench, &request), 0);
    assert_breach(bench, FAB_RULE_SET_RETRIES, "kernel retries");
}

static void test_tid_in_flight_is_refused_until_its_answer(void **state)
{
    Bench *bench = *state;
    Mad request = node_info(bench, "s1");

    assert_int_equal(send_mad(bench->sm, &request), 0);
    assert_int_equal(send_mad(bench->sm, &request), EINVAL);
    assert_breach(bench, FAB_RULE_TID_IN_FLIGHT, "reuses TID");
    expect(bench, bench->sm);
    assert_int_equal(send_mad(bench->sm, &request), 0);
}

static void test_reply_with_half_the_tid_is_caught(void **state)
{
    Bench *bench = *state;
    Mad reply = asked(bench, METHOD_GET, NODE_RECORD, 0);

    store(reply.mad + AT_TID, 4, 0);
    send_mad(bench->sm, &reply);
    assert_breach(bench, FAB_RULE_REPLY_TID, "no request");
}

static void test_reply_to_another_qp_sl_pkey_index_or_grh_is_caught(void **state)
{
    static const char *const parts[] = {"QP", "SL", "P_Key index", "GRH"};
    Bench *bench = *state;
    Mad right = asked(bench, METHOD_GET, NODE_RECORD, 0), wrong[] = {right, right, right, right};

    wrong[0].umad.addr.qpn = htobe32(2);
    wrong[1].umad.addr.sl = 3;
    wrong[2].umad.addr.pkey_index = 1;
    wrong[3].umad.addr.grh_present = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        send_mad(bench->sm, &wrong[i]);
        assert_breach(bench, FAB_RULE_REPLY_ADDRESS, parts[i]);
    }
    assert_int_equal(send_mad(bench->sm, &right), 0);
}

static void test_table_without_active_or_with_a_wrong_offset_is_caught(void **state)
{
    Bench *bench = *state;
    Mad reply = asked(bench, METHOD_GET_TABLE, NODE_RECORD, 0);

    reply.length = SA_HEADER_END + 3 * 8 * NODE_RECORD_WORDS;
    store(reply.mad + AT_SA_OFFSET, 2, NODE_RECORD_WORDS);
    assert_int_equal(send_mad(bench->sm, &reply), EINVAL);
    assert_breach(bench, FAB_RULE_TABLE_FORMAT, "Active flag");

    reply.mad[AT_RMPP_FLAGS] = RMPP_ACTIVE;
    store(reply.mad + AT_SA_OFFSET, 2, NODE_RECORD_WORDS - 1);
    send_mad(bench->sm, &reply);
    assert_breach(bench, FAB_RULE_TABLE_FORMAT, "AttributeOffset 13");

    reply.length = SA_HEADER_END;
    store(reply.mad + AT_SA_OFFSET, 2, NODE_RECORD_WORDS);
    send_mad(bench->sm, &reply);
    assert_breach(bench, FAB_RULE_TABLE_FORMAT, "0 bytes");
}

static void test_gap_in_sa_registration_is_caught_but_a_new_process_is_not(void **state)
{
    Bench *bench = *state;

    fab_client_close(bench->sm->client);
    program_register(bench->sm, true);
    assert_breach(bench, FAB_RULE_SA_GAP, "registered again");

    fab_process_kill(bench->sm->process);
    program_open(bench, bench->sm->port, true);
    assert_int_equal(fab_breach_count(bench->fab), 0);
}

static void test_busy_is_caught(void **state)
{
    Bench *bench = *state;
    Mad reply = asked(bench, METHOD_GET, NODE_RECORD, 0);

    store(reply.mad + AT_STATUS, 2, STATUS_BUSY);
    send_mad(bench->sm, &reply);
    assert_breach(bench, FAB_RULE_BUSY, "BUSY");
}

static void test_short_header_is_caught(void **state)
{
    Bench *bench = *state;
    Mad request = node_info(bench, "s1");

    memmove((uint8_t *)&request + 56, request.mad, MAD_BYTES);
    request.length -= 8;
    assert_int_equal(send_mad(bench->sm, &request), EINVAL);
    assert_breach(bench, FAB_RULE_HEADER_SIZE, "56-byte");
}

static void test_bad_directed_routes_are_refused(void **state)
{
    static const struct {
        unsigned at;
        uint8_t value;
        const char *words;
    } faults[] = {{AT_PATH + 1, 2, "local port"},
                  {AT_HOP_COUNT, 64, "63 hops"},
                  {AT_HOP_POINTER, 1, "HopPointer"},
                  {AT_DR_SLID, 0, "DrSLID"},
                  {AT_STATUS, 0x80, "direction"}};
    Bench *bench = *state;

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        Mad request = node_info(bench, "s1");

        request.mad[faults[i].at] = faults[i].value;
        assert_int_equal(send_mad(bench->sm, &request), EINVAL);
        assert_breach(bench, FAB_RULE_DIRECTED_ROUTE, faults[i].words);
    }
}

static void test_path_through_an_hca_is_caught_and_dropped(void **state)
{
    Bench *bench = *state;
    Mad request = node_info(bench, "h1");

    request.mad[AT_PATH + ++request.mad[AT_HOP_COUNT]] = 2;
    assert_int_equal(ask(bench, &request), NO_ANSWER);
    assert_breach(bench, FAB_RULE_DIRECTED_ROUTE, "only switches forward");
}

static void test_secrets_are_caught_only_when_shown_to_the_untrusted(void **state)
{
    static const struct {
        uint16_t attribute, at;
        const char *words;
    } secrets[] = {{PORT_INFO_RECORD, 4, "M_Key"},
                   {0x31, 32, "ServiceKey"},
                   {0x33, 8, "P_Key"},
                   {0x38, 16, "PortGID"},
                   {0xF3, 54, "QPN"}};
    enum { SA_KEY = 7 };
    Bench *bench = *state;

    fab_settings(bench->fab)->sa_key = SA_KEY;
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++)
        for (int key = SA_KEY; key >= 0; key -= SA_KEY) {
            Mad reply = asked(bench, METHOD_GET, secrets[i].attribute, (uint64_t)key);

            assert_int_equal(fab_breach_count(bench->fab), 0);
            reply.mad[SA_HEADER_END + secrets[i].at] = 1;
            send_mad(bench->sm, &reply);
            if (key == 0)
                assert_breach(bench, FAB_RULE_SECRET_SHOWN, secrets[i].words);
        }
}

static void test_sm_key_is_secret_even_from_the_trusted(void **state)
{
    Bench *bench = *state;
    Mad echo = asked(bench, METHOD_GET, NODE_RECORD, 1), record = asked(bench, METHOD_GET, 0x18, 1);

    store(echo.mad + AT_SA_KEY, 8, 1);
    send_mad(bench->sm, &echo);
    assert_breach(bench, FAB_RULE_SECRET_SHOWN, "nonzero SM_Key");
    store(record.mad + SA_HEADER_END + 12, 8, 1);
    send_mad(bench->sm, &record);
    assert_breach(bench, FAB_RULE_SECRET_SHOWN, "shows an SM_Key");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_request_with_timeout_0_is_caught_and_loses_its_answer),
        UP(test_response_with_a_timeout_is_caught_and_comes_back),
        UP(test_set_with_kernel_retries_is_caught),
        UP(test_tid_in_flight_is_refused_until_its_answer),
        UP(test_reply_with_half_the_tid_is_caught),
        UP(test_reply_to_another_qp_sl_pkey_index_or_grh_is_caught),
        UP(test_table_without_active_or_with_a_wrong_offset_is_caught),
        UP(test_gap_in_sa_registration_is_caught_but_a_new_process_is_not),
        UP(test_busy_is_caught),
        UP(test_short_header_is_caught),
        UP(test_bad_directed_routes_are_refused),
        UP(test_path_through_an_hca_is_caught_and_dropped),
        UP(test_secrets_are_caught_only_when_shown_to_the_untrusted),
        UP(test_sm_key_is_secret_even_from_the_trusted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
