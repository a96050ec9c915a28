#include <infiniband/umad_sa.h>
#include <string.h>

#include "fake_device.h"
#include "mad/describe.h"
#include "mad/header.h"
#include "transport/dispatch.h"
#include "transport/vl15.h"
#include "unit/testing.h"

enum { TAG = 5 };

typedef struct {
    FakeDevice fake;
    MadDispatch *dispatch;
    MadQueue *sminfo, *sa;
    unsigned wakes;
} Bench;

static void wake(void *user)
{
    ((Bench *)user)->wakes++;
}

static int set_up(void **state)
{
    Bench *bench = *state = g_new0(Bench, 1);

    fake_device_init(&bench->fake);
    bench->dispatch = mad_dispatch_new(&bench->fake.device);
    bench->sminfo = mad_queue_new(bench->dispatch, wake, bench);
    bench->sa = mad_queue_new(bench->dispatch, wake, bench);
    mad_subscribe(bench->sminfo, (MadFilter){UMAD_CLASS_SUBN_LID_ROUTED, MAD_ANY, UMAD_SM_ATTR_SM_INFO});
    mad_subscribe_answers(bench->sminfo, TAG);
    mad_subscribe(bench->sa, (MadFilter){UMAD_CLASS_SUBN_ADM, MAD_ANY, MAD_ANY});
    return 0;
}

static int tear_down(void **state)
{
    Bench *bench = *state;

    mad_dispatch_free(bench->dispatch);
    fake_device_clear(&bench->fake);
    g_free(bench);
    return 0;
}

static void deliver(Bench *bench, MadBuffer *mad)
{
    mad_deliver(bench->dispatch, mad);
    mad_buffer_release(mad);
}

static MadBuffer *sa_get(size_t size)
{
    return make_mad(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, size);
}

static void test_sa_flood_is_dropped_and_sminfo_still_arrives(void **state)
{
    Bench *bench = *state;
    unsigned capacity = mad_queue_counters(bench->sa).pool.capacity;

    for (unsigned i = 0; i < capacity + 10; i++)
        deliver(bench, sa_get(MAD_BYTES));
    deliver(bench, make_mad(UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, MAD_BYTES));
    deliver(bench, make_mad(UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, MAD_BYTES));

    MadQueueCounters sa = mad_queue_counters(bench->sa);

    assert_int_equal(sa.dropped, 10);
    assert_int_equal(sa.pool.exhausted, 10);
    assert_int_equal(sa.pool.low_water, 0);
    assert_int_equal(mad_queue_counters(bench->sminfo).received, 2);
    assert_int_equal(bench->wakes, 2);
    assert_int_equal(bench->fake.sent->len, 0);

    mad_dispatch_fit(bench->dispatch, 100);
    deliver(bench, sa_get(MAD_BYTES));
    assert_int_equal(mad_queue_counters(bench->sa).received, capacity + 1);
}

static void test_reused_buffer_keeps_nothing_of_its_last_mad(void **state)
{
    Bench *bench = *state;
    MadBuffer *first = sa_get(MAD_BYTES);

    first->mad[200] = 1;
    deliver(bench, first);
    mad_buffer_release(mad_queue_pop(bench->sa));
    assert_null(mad_queue_pop(bench->sa));
    deliver(bench, sa_get(100));

    MadBuffer *second = mad_queue_pop(bench->sa);

    assert_int_equal(second->size, 100);
    assert_int_equal(second->mad[200], 0);
    assert_int_equal(second->received_ms, bench->fake.now_ms);
    assert_int_equal(bench->wakes, 2);
    mad_buffer_release(second);
}

static void test_rmpp_requests_are_bounded_in_size_and_number(void **state)
{
    Bench *bench = *state;

    deliver(bench, sa_get(1 << 20));
    assert_int_equal(mad_queue_counters(bench->sa).received, 0);
    for (int i = 0; i < 100; i++)
        deliver(bench, sa_get(1000));
    mad_buffer_release(mad_queue_pop(bench->sa));
    deliver(bench, sa_get(1000));
    assert_int_equal(mad_queue_counters(bench->sa).received, 65);
}

static void test_answers_and_timeouts_go_by_tag_but_a_bounced_response_nowhere(void **state)
{
    Bench *bench = *state;
    g_autoptr(MadBuffer) request = mad_buffer_new(MAD_BYTES);
    Smp smp = {.method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_SM_INFO};

    smp_encode(&smp, TAG << VL15_TAG_SHIFT, request->mad);
    g_autoptr(MadBuffer) response = make_answer(request, 0);

    mad_deliver(bench->dispatch, response);
    deliver(bench, make_timeout(request));
    deliver(bench, make_timeout(response));
    smp_encode(&smp, (TAG + 1) << VL15_TAG_SHIFT, request->mad);
    deliver(bench, make_answer(request, 0));
    deliver(bench, make_timeout(request));
    deliver(bench, sa_get(10));

    assert_int_equal(mad_queue_counters(bench->sminfo).received, 2);
    assert_int_equal(mad_dispatch_unclaimed(bench->dispatch), 4);
    assert_int_equal(bench->fake.sent->len, 0);
}

static void test_answers_of_any_class_go_by_tag_unless_their_method_has_a_subscriber(void **state)
{
    Bench *bench = *state;
    g_autoptr(MadBuffer) request = make_mad(UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, 1, MAD_BYTES);
    MadBuffer *answer = make_mad(UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET_RESP, 1, MAD_BYTES);
    MadBuffer *report = make_mad(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_REPORT_RESP, 1, MAD_BYTES);

    mad_subscribe(bench->sa, (MadFilter){UMAD_CLASS_SUBN_ADM, UMAD_METHOD_REPORT_RESP, MAD_ANY});
    mad_header_set_tid(request->mad, TAG << VL15_TAG_SHIFT);
    mad_header_set_tid(answer->mad, TAG << VL15_TAG_SHIFT);
    mad_header_set_tid(report->mad, TAG << VL15_TAG_SHIFT);
    deliver(bench, answer);
    deliver(bench, make_timeout(request));
    deliver(bench, report);
    assert_int_equal(mad_queue_counters(bench->sminfo).received, 2);
    assert_int_equal(mad_queue_counters(bench->sa).received, 1);

    mad_deliver(bench->dispatch, request); /* Somebody else's, whose id happens to have the tag. */
    assert_int_equal(mad_dispatch_unclaimed(bench->dispatch), 1);
}

static void test_unwanted_get_is_refused_and_an_unwanted_trap_ignored(void **state)
{
    Bench *bench = *state;

    deliver(bench, make_mad(UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE, MAD_BYTES));
    deliver(bench, make_mad(UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_METHOD_GET, UMAD_SM_ATTR_LED_INFO, MAD_BYTES));
    assert_int_equal(bench->fake.sent->len, 1);
    assert_memory_equal(fake_sent(&bench->fake, 0)->mad + 3, "\x81\x80\x0c", 3);
}

static void test_sa_response_returns_to_the_asker_under_the_lease(void **state)
{
    Bench *bench = *state;
    MadDevice *device = &bench->fake.device;
    g_autoptr(MadBuffer) request = sa_get(MAD_BYTES);
    g_autoptr(MadBuffer) response = sa_get(MAD_BYTES);
    ib_mad_addr_t from = {.qpn = htobe32(77), .lid = htobe16(9), .sl = 3, .grh_present = 1, .pkey_index = 2};

    *mad_buffer_address(request) = from;
    fence_move(&device->fence, 1, bench->fake.now_ms + 1);
    assert_int_equal(mad_send_sa_response(device, request, response, 1), MAD_SENT);
    from.qkey = htobe32(0x80010000);
    assert_memory_equal(mad_buffer_address(fake_sent(&bench->fake, 0)), &from, sizeof from);

    bench->fake.now_ms++;
    assert_int_equal(mad_send_sa_response(device, request, response, 1), MAD_FENCED);
}

static void test_trace_decodes_fields_and_shows_no_key(void **state G_GNUC_UNUSED)
{
    static const struct {
        uint16_t attribute;
        size_t key_at;
        const char *shows;
    } cases[] = {
        {UMAD_SM_ATTR_PORT_INFO, 0, " Mkey=masked GidPrefix=0x0000000000000000 Lid=0 "},
        {UMAD_SM_ATTR_SM_INFO, 8, "Key=masked"},
        {UMAD_ATTR_NOTICE, 22, "TrapNumber=0"},
        {UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, 0, "(0xff90)"},
        {UMAD_SM_ATTR_LINEAR_FT, SMP_DATA_BYTES, " path=0,1,17 m_key=masked data=0000"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Smp smp = {{0xabababababababab, 0, 2, {0, 1, 17}}, UMAD_METHOD_SET, cases[i].attribute, 0, {{0}}};
        uint8_t mad[MAD_BYTES];

        if (cases[i].key_at < SMP_DATA_BYTES)
            memset(smp.data.bytes + cases[i].key_at, 0xab, 8);
        smp_encode(&smp, 1, mad);

        g_autofree char *text = mad_describe(mad, sizeof mad);

        if (!strstr(text, cases[i].shows) || strstr(text, "abab") || strchr(text, '\n'))
            fail_msg("%s", text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_sa_flood_is_dropped_and_sminfo_still_arrives, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_reused_buffer_keeps_nothing_of_its_last_mad, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_rmpp_requests_are_bounded_in_size_and_number, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_answers_and_timeouts_go_by_tag_but_a_bounced_response_nowhere, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_answers_of_any_class_go_by_tag_unless_their_method_has_a_subscriber,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_unwanted_get_is_refused_and_an_unwanted_trap_ignored, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_sa_response_returns_to_the_asker_under_the_lease, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_trace_decodes_fields_and_shows_no_key, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
