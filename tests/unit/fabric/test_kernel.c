/* The model behaves as the kernel does. */
#include "unit/fabric/bench.h"

enum { PATH_RECORD = 0x35, PATH_RECORD_BYTES = 64 };

static void test_method_has_one_owner_on_a_port(void **state)
{
    Bench *bench = *state;
    Program *other = program_open(bench, bench->sm->port, false);
    FabAgentSpec spec = {CLASS_SA, 2, 1, {1 << METHOD_GET}};
    uint32_t id = 0;

    assert_int_equal(fab_client_register(other->client, &spec, &id), EINVAL);
    fab_process_kill(bench->sm->process);
    assert_int_equal(fab_client_register(other->client, &spec, &id), 0);
}

static void test_unowned_get_is_answered_unsupported_and_other_methods_are_dropped(void **state)
{
    Bench *bench = *state;
    Program *host = program_open(bench, port(bench, "h2", 1), false);
    Mad single = sa_request(bench, host, METHOD_GET, PATH_RECORD),
        table = sa_request(bench, host, METHOD_GET_TABLE, PATH_RECORD);

    fab_process_kill(bench->sm->process);
    send_mad(host, &single);
    send_mad(host, &table);
    Mad answer = expect(bench, host);
    assert_int_equal(load16(answer.mad + AT_STATUS), STATUS_UNSUPPORTED);
    assert_int_equal(expect(bench, host).umad.status, ETIMEDOUT);
}

static void test_high_tid_bits_are_the_kernels(void **state)
{
    Bench *bench = *state;
    Mad request = directed(bench, port(bench, "s1", 0), METHOD_GET, IB_ATTR_NODE_INFO, 0);

    store(request.mad + AT_TID, 8, UINT64_C(0xAAAAAAAA12345678));
    send_mad(bench->sm, &request);
    Mad answer = expect(bench, bench->sm);
    assert_int_not_equal(load(answer.mad + AT_TID, 4), 0xAAAAAAAA);
    assert_int_equal(load(answer.mad + AT_TID + 4, 4), 0x12345678);
}

static void test_kernel_retries_for_a_stopped_process_and_queues_a_short_timeout(void **state)
{
    Bench *bench = *state;
    Program *host = program_open(bench, port(bench, "h2", 1), false);
    Mad request = sa_request(bench, host, METHOD_GET, PATH_RECORD);

    request.umad.retries = 2;
    send_mad(host, &request);
    fab_process_pause(host->process, true);
    run_ms(bench, 1000);
    assert_int_equal(bench->sm->inbox->len, 3);
    assert_int_equal(host->inbox->len, 0);
    fab_process_pause(host->process, false);
    Mad timeout = expect(bench, host);
    assert_int_equal(timeout.umad.status, ETIMEDOUT);
    assert_int_equal(timeout.length, MAD_HEADER_BYTES);
}

static void test_late_and_repeated_answers_are_dropped(void **state)
{
    Bench *bench = *state;

    fab_set_noise(bench->fab, &(FabNoise){.late = 100, .late_us = 2 * FAB_MS * TIMEOUT_MS, .scope = FAB_NOISE_ANSWERS});
    assert_int_equal(get(bench, port(bench, "s1", 0), IB_ATTR_NODE_INFO, 0), NO_ANSWER);
    fab_set_noise(bench->fab, &(FabNoise){.duplicate = 100});
    assert_int_equal(get(bench, port(bench, "s1", 0), IB_ATTR_NODE_INFO, 0), 0);
    run_ms(bench, 1000);
    assert_int_equal(bench->sm->inbox->len, 0);
}

static Mad table_for(Bench *bench, Program *host, unsigned records)
{
    Mad request = sa_request(bench, host, METHOD_GET_TABLE, PATH_RECORD);

    request.umad.timeout_ms = 5000;
    send_mad(host, &request);
    request = expect(bench, bench->sm);
    Mad reply = reply_to(&request);
    reply.mad[AT_RMPP_FLAGS] = RMPP_ACTIVE;
    store(reply.mad + AT_SA_OFFSET, 2, PATH_RECORD_BYTES / 8);
    reply.length = SA_HEADER_END + records * PATH_RECORD_BYTES;
    reply.mad[reply.length - 1] = 42;
    return reply;
}

static void test_rmpp_carries_a_whole_table(void **state)
{
    Bench *bench = *state;
    Program *host = program_open(bench, port(bench, "h2", 1), false);
    Mad reply = table_for(bench, host, 10);

    assert_int_equal(send_mad(bench->sm, &reply), 0);
    Mad table = expect(bench, host);
    assert_int_equal(table.length, reply.length);
    assert_int_equal(table.mad[table.length - 1], 42);
    run_ms(bench, 10000);
    assert_int_equal(bench->sm->inbox->len, 0);
}

static void test_lost_table_blocks_its_twin_and_is_resent_only_with_retries(void **state)
{
    Bench *bench = *state;
    Program *host = program_open(bench, port(bench, "h2", 1), false);

    for (unsigned retries = 0; retries <= 1; retries++) {
        Mad reply = table_for(bench, host, 10);

        reply.umad.retries = retries;
        fab_set_noise(bench->fab, &(FabNoise){.lose = 100});
        assert_int_equal(send_mad(bench->sm, &reply), 0);
        fab_set_noise(bench->fab, NULL);
        assert_int_equal(send_mad(bench->sm, &reply), EINVAL);
        assert_int_equal(expect(bench, host).umad.status, retries ? 0 : ETIMEDOUT);
        assert_int_equal(bench->sm->inbox->len, !retries);
        g_array_set_size(bench->sm->inbox, 0);
    }
}

static void test_reply_needs_the_requests_qp_and_grh_to_arrive(void **state)
{
    Bench *bench = *state;
    Program *host = program_open(bench, port(bench, "h2", 1), false);
    Mad request = sa_request(bench, host, METHOD_GET, PATH_RECORD);

    fab_client_use_qp(host->client, 0x48);
    request.umad.addr.grh_present = 1;
    request.umad.addr.sl = 2;
    send_mad(host, &request);
    request = expect(bench, bench->sm);
    Mad right = reply_to(&request), to_qp1 = right, without_grh = right;
    to_qp1.umad.addr.qpn = htobe32(1);
    without_grh.umad.addr.grh_present = 0;
    send_mad(bench->sm, &to_qp1);
    send_mad(bench->sm, &without_grh);
    run_ms(bench, 1);
    assert_int_equal(host->inbox->len, 0);
    assert_breach(bench, FAB_RULE_REPLY_ADDRESS, "QP");
    send_mad(bench->sm, &right);
    assert_int_equal(expect(bench, host).umad.status, 0);
}

static void test_issm_has_one_holder_and_ends_with_the_process(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);
    Program *first = program_open(bench, h2, false), *second = program_open(bench, h2, false);

    assert_int_equal(fab_client_hold_issm(first->client), 0);
    assert_int_equal(fab_client_hold_issm(second->client), EAGAIN);
    Mad trap = expect(bench, bench->sm);
    assert_int_equal(field(trap.mad + AT_SMP_DATA, IB_NOTICE_TRAP_NUMBER_F), 144);
    assert_true(field(trap.mad + AT_SMP_DATA, IB_NOTICE_DATA_144_CAPMASK_F) & FAB_CAP_IS_SM);
    fab_process_pause(first->process, true);
    assert_true(fab_port_view(h2).capabilities & FAB_CAP_IS_SM);
    fab_process_kill(first->process);
    assert_false(fab_port_view(h2).capabilities & FAB_CAP_IS_SM);
}

static void test_trap_from_the_local_port_is_swallowed(void **state)
{
    Bench *bench = *state;

    fab_client_hold_issm(bench->sm->client);
    run_ms(bench, 10);
    assert_int_equal(bench->sm->inbox->len, 0);
    fab_client_hold_issm(program_open(bench, port(bench, "h2", 1), true)->client);
    assert_int_equal(be16toh(expect(bench, bench->sm).umad.addr.lid), LID_H2);
}

static void test_sm_info_reaches_the_process_whole_and_its_answer_returns(void **state)
{
    Bench *bench = *state;
    Program *other = program_open(bench, port(bench, "h2", 1), true);
    Mad request = directed(bench, other->port, METHOD_GET, IB_ATTR_SMINFO, 0);

    fab_port_set_mkey(other->port, 0x77, 2, 0); /* It is for the SM to check that. */
    request.mad[AT_SMP_DATA + 63] = 42;
    send_mad(bench->sm, &request);
    request = expect(bench, other);
    Mad reply = reply_to(&request);
    assert_int_equal(send_mad(other, &reply), 0);
    assert_int_equal(expect(bench, bench->sm).mad[AT_SMP_DATA + 63], 42);
    assert_int_equal(get(bench, port(bench, "h1", 1), IB_ATTR_SMINFO, 0), STATUS_UNSUPPORTED);
}

static void test_port_down_ends_no_registration_but_removal_does(void **state)
{
    Bench *bench = *state;
    Mad request = directed(bench, bench->sm->port, METHOD_GET, IB_ATTR_PORT_INFO, 0);
    FabClient *client = NULL;

    fab_unlink(bench->sm->port);
    assert_int_equal(ask(bench, &request), 0);
    assert_int_equal(field(bench->data, IB_PORT_STATE_F), FAB_DOWN);

    fab_node_set_device(node(bench, "sm1"), FAB_DEVICE_ABSENT);
    run_ms(bench, 1);
    assert_true(bench->sm->is_removed);
    assert_int_equal(send_mad(bench->sm, &request), EIO);
    assert_int_equal(fab_client_open(bench->sm->process, bench->sm->port, &(FabClientCalls){0}, &client), ENOENT);
    fab_node_set_device(node(bench, "sm1"), FAB_DEVICE_DENIED);
    assert_int_equal(fab_client_open(bench->sm->process, bench->sm->port, &(FabClientCalls){0}, &client), EACCES);
    fab_node_set_device(node(bench, "sm1"), FAB_DEVICE_PRESENT);
    program_register(bench->sm, true);
    assert_int_equal(ask(bench, &request), 0);
}

static void note_set(void *sender, const FabSet *seen)
{
    *(const FabProcess **)sender = seen->sender;
}

static void note_response(void *noted, const FabProcess *sender, G_GNUC_UNUSED const struct ib_user_mad *umad,
                          G_GNUC_UNUSED size_t length)
{
    *(const FabProcess **)noted = sender;
}

static void test_observer_learns_who_sent_each_set_and_sa_response(void **state)
{
    Bench *bench = *state;
    const FabProcess *sender = NULL;

    fab_observe(bench->fab, &(FabObserver){note_set, note_response, .user = &sender});
    Mad reply = table_for(bench, program_open(bench, port(bench, "h2", 1), false), 1);
    get(bench, port(bench, "s1", 0), IB_ATTR_SWITCH_INFO, 0);
    assert_null(sender);
    set(bench, port(bench, "s1", 0), IB_ATTR_SWITCH_INFO, 0);
    assert_ptr_equal(g_steal_pointer(&sender), bench->sm->process);
    send_mad(bench->sm, &reply);
    assert_ptr_equal(sender, bench->sm->process);
    fab_observe(bench->fab, &(FabObserver){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_method_has_one_owner_on_a_port),
        UP(test_unowned_get_is_answered_unsupported_and_other_methods_are_dropped),
        UP(test_high_tid_bits_are_the_kernels),
        UP(test_kernel_retries_for_a_stopped_process_and_queues_a_short_timeout),
        UP(test_late_and_repeated_answers_are_dropped),
        UP(test_rmpp_carries_a_whole_table),
        UP(test_lost_table_blocks_its_twin_and_is_resent_only_with_retries),
        UP(test_reply_needs_the_requests_qp_and_grh_to_arrive),
        UP(test_issm_has_one_holder_and_ends_with_the_process),
        UP(test_trap_from_the_local_port_is_swallowed),
        UP(test_sm_info_reaches_the_process_whole_and_its_answer_returns),
        UP(test_port_down_ends_no_registration_but_removal_does),
        UP(test_observer_learns_who_sent_each_set_and_sa_response),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
