/* The model's hosts behave as Linux does, and its foreign SM as OpenSM does. */
#include "unit/fabric/bench.h"

#include "fabric/foreign.h"
#include "fabric/hosts.h"

enum { AT_STATE = SA_HEADER_END + 48, AT_PKEY = SA_HEADER_END + 40, SM_KEY = 1, HANDOVER = 1 };

static const uint8_t user_group[16] = {0xFF, 0x12, 0x40, 0x01, 0xFF, 0xFF, [15] = 9};

/* Grants the next request, and returns it. */
static Mad grant(Bench *bench, Program *sa, uint8_t method, uint64_t components)
{
    Mad request = expect(bench, sa), reply = reply_to(&request);

    assert_int_equal(request.mad[AT_METHOD], method);
    assert_int_equal(load(request.mad + AT_SA_MASK, 8), components);
    if (method == METHOD_SET)
        store(reply.mad + SA_HEADER_END + 36, 2, FIRST_MLID);
    assert_int_equal(send_mad(sa, &reply), 0);
    run_ms(bench, 1);
    return request;
}

static void grant_class_info(Bench *bench, Program *sa)
{
    assert_int_equal(load16(grant(bench, sa, METHOD_GET, 0).mad + AT_ATTRIBUTE), CLASS_PORT_INFO);
}

static FabHost *start_joined(Bench *bench)
{
    FabHost *host = fab_host_start(port(bench, "h2", 1), &(FabHostOptions){0});

    grant(bench, bench->sm, METHOD_SET, 0x10083);
    grant(bench, bench->sm, METHOD_GET, 0x340C);
    grant(bench, bench->sm, METHOD_SET, 0x173F7);
    grant_class_info(bench, bench->sm);
    return host;
}

static void test_host_uses_the_kernels_masks(void **state)
{
    Bench *bench = *state;
    FabHost *host = start_joined(bench);

    fab_host_ask_path(host, bench->sm->port, FAB_PATH_SRP);
    grant(bench, bench->sm, METHOD_GET, 0x300F);
    fab_host_ask_path(host, bench->sm->port, FAB_PATH_RDMA_CM);
    grant(bench, bench->sm, METHOD_GET, 0x780F);
    fab_host_join(host, user_group, 0xFFFF, 8);
    grant(bench, bench->sm, METHOD_SET, 0x130C7);
    assert_int_equal(fab_host_view(host).join_count, 3);
    fab_host_leave(host, user_group);
    assert_int_equal(grant(bench, bench->sm, METHOD_DELETE, 0x10003).mad[AT_STATE], 8);

    FabHostView view = fab_host_view(host);
    assert_true(view.has_carrier);
    assert_int_equal(view.paths, 3);
    assert_int_equal(view.join_count, 2);
    assert_int_equal(view.joins[0].mlid, FIRST_MLID);
    assert_null(view.last_error);
    assert_int_equal(fab_next_event(bench->fab), FAB_NEVER);
}

static void test_host_keeps_the_old_sa_until_reregister_then_forgets_without_leaving(void **state)
{
    Bench *bench = *state;
    FabHost *host = start_joined(bench);
    Program *successor = program_open(bench, port(bench, "h1", 1), true);

    fab_host_join(host, user_group, 0xFFFF, 1);
    grant(bench, bench->sm, METHOD_SET, 0x130C7);
    set_port(bench, port(bench, "h2", 1), IB_PORT_SMLID_F, LID_H1);
    fab_host_ask_path(host, bench->sm->port, FAB_PATH_IPOIB);
    grant(bench, bench->sm, METHOD_GET, 0x340C);

    set_port(bench, port(bench, "h2", 1), IB_PORT_CLIENT_REREG_F, 1);
    assert_false(fab_host_view(host).has_carrier);
    grant(bench, successor, METHOD_SET, 0x10083);
    grant(bench, successor, METHOD_GET, 0x340C);
    grant(bench, successor, METHOD_SET, 0x173F7);
    grant_class_info(bench, successor);
    run_ms(bench, 60000);
    assert_int_equal(bench->sm->inbox->len + successor->inbox->len, 0);
    FabHostView view = fab_host_view(host);
    assert_true(view.joins[0].is_held && view.joins[1].is_held && !view.joins[2].is_held);
}

static void test_new_kernel_sends_eleven_times_with_one_tid_and_an_old_one_once(void **state)
{
    Bench *bench = *state;
    FabHost *host = fab_host_start(port(bench, "h2", 1), &(FabHostOptions){0});
    Mad first = expect(bench, bench->sm);
    unsigned copies = 0;

    run_ms(bench, 3300);
    for (Mad copy; take(bench->sm, &copy);)
        copies += memcmp(copy.mad, first.mad, MAD_BYTES) == 0;
    assert_int_equal(copies, 10);
    assert_int_equal(fab_host_view(host).timeouts, 1);

    fab_host_start(port(bench, "h2", 1), &(FabHostOptions){.is_old_kernel = true});
    run_ms(bench, 2000 + 3000);
    assert_int_equal(bench->sm->inbox->len, 1);
    assert_int_equal(fab_host_view(host).timeouts, 2);
}

static void test_any_status_fails_a_join_at_once_and_ipoib_backs_off(void **state)
{
    static const int64_t waits_s[] = {0, 2, 4, 8, 16, 16};
    Bench *bench = *state;
    FabHost *host = fab_host_start(port(bench, "h2", 1), &(FabHostOptions){.is_old_kernel = true});

    for (size_t i = 0; i < G_N_ELEMENTS(waits_s); i++) {
        int64_t start_us = fab_now(bench->fab);
        Mad request = expect(bench, bench->sm), reply = reply_to(&request);

        assert_int_equal((fab_now(bench->fab) - start_us) / FAB_SECOND, waits_s[i]);
        assert_int_equal(fab_host_view(host).refusals, i);
        store(reply.mad + AT_STATUS, 2, 0x0100);
        send_mad(bench->sm, &reply);
    }
    assert_string_equal(fab_host_view(host).last_error, "a join got status 0x0100 from LID 1");
}

static void test_failed_leave_is_repeated_three_times(void **state)
{
    Bench *bench = *state;
    FabHost *host = start_joined(bench);

    fab_host_join(host, user_group, 0xFFFF, 1);
    grant(bench, bench->sm, METHOD_SET, 0x130C7);
    fab_host_leave(host, user_group);
    run_ms(bench, 60000);
    assert_int_equal(fab_host_view(host).timeouts, 4);
}

static unsigned count_held(const FabHost *host)
{
    FabHostView view = fab_host_view(host);
    unsigned held = 0;

    for (unsigned i = 0; i < view.join_count; i++)
        held += view.joins[i].is_held;
    return held;
}

static void test_limited_member_sets_the_top_bit_and_a_child_follows_its_key(void **state)
{
    Bench *bench = *state;
    FabPort *h2 = port(bench, "h2", 1);
    FabHost *host = start_joined(bench);

    fab_host_start(h2, &(FabHostOptions){.has_children = true, .has_ipv6 = true, .uses_grh = true});
    set_pkeys(bench, h2, 0x7FFF, 0x0005);
    Mad join = grant(bench, bench->sm, METHOD_SET, 0x10083);
    assert_int_equal(load16(join.mad + AT_PKEY), 0x8005);
    assert_int_equal(load(join.mad + SA_HEADER_END, 6), 0xFF12401B8005);
    assert_true(join.umad.addr.grh_present);
    grant(bench, bench->sm, METHOD_SET, 0x173F7);
    grant(bench, bench->sm, METHOD_SET, 0x173F7);
    assert_int_equal(grant(bench, bench->sm, METHOD_SET, 0x173F7).mad[AT_STATE], 8);

    set_pkeys(bench, h2, 0x7FFF, 0);
    assert_int_equal(count_held(host), 2);
    assert_int_equal(bench->sm->inbox->len, 0); /* It leaves none. */
    assert_true(fab_host_view(host).has_carrier);
    fab_unlink(h2);
    assert_int_equal(fab_host_view(host).join_count, 0);
}

static FabForeignSm *start_foreign(Bench *bench, uint8_t priority, uint64_t key)
{
    fab_client_hold_issm(bench->sm->client);
    return fab_foreign_sm_start(port(bench, "h2", 1), priority, key);
}

/* Answers its next SMInfo with priority 5, and returns the request's modifier. */
static uint64_t show(Bench *bench, FabSmState sm_state)
{
    Mad request = expect(bench, bench->sm);

    while (request.mad[AT_METHOD] == METHOD_TRAP)
        request = expect(bench, bench->sm);
    Mad reply = reply_to(&request);
    store(reply.mad + AT_SMP_DATA, 8, fab_port_view(bench->sm->port).guid);
    store(reply.mad + AT_SMP_DATA + 8, 8, SM_KEY);
    reply.mad[AT_SMP_DATA + 20] = (uint8_t)(5 << 4 | sm_state);
    assert_int_equal(send_mad(bench->sm, &reply), 0);
    run_ms(bench, 1);
    return load(request.mad + AT_MODIFIER, 4);
}

static void test_worse_foreign_master_hands_over_unasked_to_a_standby(void **state)
{
    Bench *bench = *state;
    FabForeignSm *foreign = start_foreign(bench, 1, SM_KEY);

    show(bench, FAB_SM_NOT_ACTIVE);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
    show(bench, FAB_SM_STANDBY);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_STANDBY);
    assert_int_equal(show(bench, FAB_SM_STANDBY), HANDOVER);

    run_ms(bench, 55000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_STANDBY);
    run_ms(bench, 20000);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
}

static void test_better_foreign_sm_yields_to_a_master_and_asks_for_the_role(void **state)
{
    Bench *bench = *state;
    FabForeignSm *foreign = start_foreign(bench, 9, SM_KEY);

    show(bench, FAB_SM_MASTER);
    show(bench, FAB_SM_MASTER);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_STANDBY);
    Mad trap = expect(bench, bench->sm);
    assert_int_equal(field(trap.mad + AT_SMP_DATA, IB_NOTICE_TRAP_NUMBER_F), 144);

    store(bench->data + 8, 8, SM_KEY);
    bench->data[20] = FAB_SM_MASTER;
    assert_int_equal(set(bench, port(bench, "h2", 1), IB_ATTR_SMINFO, HANDOVER), 0);
    assert_int_equal(bench->data[20], 9 << 4 | FAB_SM_MASTER);
}

static void test_foreign_sm_with_another_key_ignores_a_master(void **state)
{
    Bench *bench = *state;
    FabForeignSm *foreign = start_foreign(bench, 1, SM_KEY + 1);

    show(bench, FAB_SM_MASTER);
    assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
    fab_foreign_sm_stop(foreign);
    assert_false(fab_port_view(port(bench, "h2", 1)).capabilities & FAB_CAP_IS_SM);
    assert_null(fab_foreign_sm_start(bench->sm->port, 1, SM_KEY));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UP(test_host_uses_the_kernels_masks),
        UP(test_host_keeps_the_old_sa_until_reregister_then_forgets_without_leaving),
        UP(test_new_kernel_sends_eleven_times_with_one_tid_and_an_old_one_once),
        UP(test_any_status_fails_a_join_at_once_and_ipoib_backs_off),
        UP(test_failed_leave_is_repeated_three_times),
        UP(test_limited_member_sets_the_top_bit_and_a_child_follows_its_key),
        UP(test_worse_foreign_master_hands_over_unasked_to_a_standby),
        UP(test_better_foreign_sm_yields_to_a_master_and_asks_for_the_role),
        UP(test_foreign_sm_with_another_key_ignores_a_master),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
