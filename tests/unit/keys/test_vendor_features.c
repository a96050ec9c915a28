/* A first takeover stops where it would cut or misroute the traffic of adaptive routing or of virtual ports. The model
 * has neither, so the devices' answers are made here. */
#include "rig.h"
#include "unit/faults.h"

#include <infiniband/umad_sm.h>

#include "db/imports.h"

#define DEFAULT "Default=0x7fff, ipoib : ALL=full ;"

enum { GENERAL_INFO = 0xff17, AR_INFO = 0xff20, VIRTUALIZATION_INFO = 0xffb0, VPORT_STATE = 0xffb3 };
enum { DOWN = 1, ACTIVE = 4, SPARE_LID = 40, TWO_SWEEPS_MS = 25000 };

/* What every switch and every adapter shows. */
typedef struct {
    bool routes_adaptively, is_virtualized;
    uint8_t top_index, guest_state;
} Features;

static Features features;
static int (*send_to_model)(MadDevice *device, MadBuffer *buffer, int timeout_ms);
static GQueue answers;

static int send_or_answer(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    const struct umad_smp *request = (const struct umad_smp *)buffer->mad;
    uint16_t attribute = be16toh(request->attr_id);

    if (attribute != GENERAL_INFO && attribute != AR_INFO && attribute != VIRTUALIZATION_INFO &&
        attribute != VPORT_STATE)
        return send_to_model(device, buffer, timeout_ms);
    MadBuffer *answer = mad_buffer_new(MAD_BYTES);
    struct umad_smp *smp = memcpy(answer->mad, request, MAD_BYTES);

    assert_int_equal(request->method, UMAD_METHOD_GET);
    *mad_buffer_address(answer) = *mad_buffer_address(buffer);
    answer->size = MAD_BYTES;
    smp->method = UMAD_METHOD_GET_RESP;
    smp->status = htobe16(smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? UMAD_SMP_DIRECTION : 0);
    memset(smp->data, 0, sizeof smp->data);
    if (attribute == AR_INFO)
        smp->data[3] = features.routes_adaptively ? 0x0f : 0x0e;
    if (attribute == GENERAL_INFO && be32toh(request->attr_mod) == 4)
        smp->data[2] = 0x80;
    if (attribute == VIRTUALIZATION_INFO)
        memcpy(smp->data, (uint8_t[]){0, 8, 0, features.top_index, features.is_virtualized ? 0x80 : 0}, 5);
    if (attribute == VPORT_STATE)
        memcpy(smp->data, (uint8_t[]){ACTIVE << 4 | DOWN, (uint8_t)(features.guest_state << 4)}, 2);
    g_queue_push_tail(&answers, answer);
    return 0;
}

static void run(Rig *rig)
{
    for (unsigned ms = 0; ms < TWO_SWEEPS_MS || answers.length; ms++) {
        for (MadBuffer *answer; (answer = g_queue_pop_head(&answers));)
            vl15_receive(rig->vl15, rig->device.now_ms(&rig->device), answer);
        rig_run_ms(rig, 1);
    }
}

static void import_lid(Rig *rig, uint16_t lid)
{
    g_autoptr(DbBatch) batch = db_batch_new(rig->view);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(GuidLids));

    g_array_append_val(lines, ((GuidLids){0xfa163e0000000001, lid, lid}));
    assert_int_equal(db_import_lids(batch, lines, NULL), 1);
    db_view_unref(rig->view);
    rig->view = db_view_new(batch->view);
}

/* Another manager has brought the fabric up and gone. */
static Rig *inherit(void **state, Features shown)
{
    Rig *rig = *state;

    fab_port_set_lid(rig_port(rig, "h2"), SPARE_LID + 1, 0);
    rig_set_policy(rig, DEFAULT);
    rig_start(rig, "sm1", SM_ADOPT);
    rig_await_policy(rig);
    rig_forget_all(rig);
    rig_set_policy(rig, DEFAULT);
    features = shown;
    send_to_model = rig->device.send;
    rig->device.send = send_or_answer;
    return rig;
}

static bool has_fault(const Rig *rig, const char *words)
{
    for (unsigned i = 0; i < rig->report->faults->len; i++)
        if (g_pattern_match_simple(words, fault_in(rig->report, i)->text))
            return true;
    return false;
}

static void assert_stops(Rig *rig, const char *fault)
{
    rig_start(rig, "sm1", SM_OBSERVE);
    run(rig);
    assert_true(rig->report->findings[FINDING_FEATURE].count > 0);
    rig_start(rig, "sm1", SM_ADOPT);
    run(rig);
    assert_true(rig->report->is_blocked && !rig->report->is_up);
    assert_true(has_fault(rig, fault));
    assert_int_equal(rig->sets->len - rig_count_sets(rig, UMAD_SM_ATTR_SWITCH_INFO) + rig->commits, 0);
    assert_non_null(strstr(rig->log->str, "takeover stopped"));
}

static void assert_goes_on(Rig *rig)
{
    run(rig);
    assert_true(rig->report->is_up && !rig->report->is_blocked);
    assert_int_equal(rig->report->faults->len, 0);
}

static void test_adaptive_routing_stops_a_takeover_until_it_is_off(void **state)
{
    Rig *rig = inherit(state, (Features){.routes_adaptively = true});

    assert_stops(rig, "*\"leaf0\"*adaptive routing is on*routing_engine updn");
    features.routes_adaptively = false;
    assert_goes_on(rig);
}

static void test_an_active_virtual_port_stops_a_takeover_until_it_is_down(void **state)
{
    Rig *rig = inherit(state, (Features){.is_virtualized = true, .top_index = 2, .guest_state = ACTIVE});

    assert_stops(rig, "*\"h1\"*virtual ports are in use*");
    features.guest_state = DOWN;
    assert_goes_on(rig);
}

static void test_virtual_ports_beyond_the_first_block_count_as_in_use(void **state)
{
    Rig *rig = inherit(state, (Features){.is_virtualized = true, .top_index = 128, .guest_state = DOWN});

    assert_stops(rig, "*virtual ports are in use*");
    features.top_index = 0;
    assert_goes_on(rig);
}

static void test_a_later_master_is_never_stopped(void **state)
{
    Rig *rig = inherit(state, (Features){0});

    rig_start(rig, "sm1", SM_ADOPT);
    assert_goes_on(rig);
    features = (Features){.routes_adaptively = true, .is_virtualized = true, .top_index = 2, .guest_state = ACTIVE};
    rig_start(rig, "h3", SM_ADOPT);
    assert_goes_on(rig);
}

static void test_a_lid_of_guid2lid_that_reaches_a_host_with_another_stops_a_takeover(void **state)
{
    Rig *rig = inherit(state, (Features){0});
    uint16_t lid = fab_port_view(rig_port(rig, "h5")).lid;

    fab_port_set_lid(rig_port(rig, "h5"), SPARE_LID, 0); /* The switches still send it the LID that it had. */
    import_lid(rig, lid);
    assert_stops(rig, "0x* \"h5\" port 1: the takeover has stopped*guid2lid*");
}

static void test_a_lid_of_guid2lid_that_reaches_nobody_or_its_present_holder_does_not(void **state)
{
    Rig *rig = inherit(state, (Features){0});

    import_lid(rig, SPARE_LID);
    rig_start(rig, "sm1", SM_ADOPT);
    assert_goes_on(rig);
    rig_forget_all(rig);
    rig_set_policy(rig, DEFAULT);
    import_lid(rig, fab_port_view(rig_port(rig, "h5")).lid);
    rig_start(rig, "sm1", SM_ADOPT);
    assert_goes_on(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_adaptive_routing_stops_a_takeover_until_it_is_off),
        RIG_TEST(test_an_active_virtual_port_stops_a_takeover_until_it_is_down),
        RIG_TEST(test_virtual_ports_beyond_the_first_block_count_as_in_use),
        RIG_TEST(test_a_later_master_is_never_stopped),
        RIG_TEST(test_a_lid_of_guid2lid_that_reaches_a_host_with_another_stops_a_takeover),
        RIG_TEST(test_a_lid_of_guid2lid_that_reaches_nobody_or_its_present_holder_does_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
