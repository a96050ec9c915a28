/* A device that answers, and refuses what hosts need, is a fault. */
#include "rig.h"

#include <infiniband/umad_sm.h>

#include "mad/attributes.h"

#define DEFAULT "Default=0x7fff, ipoib : ALL=full ;"

enum { PORT_STATE_BYTE = 32, SETTLE_MS = 25000 };

static struct {
    int (*send)(MadDevice *device, MadBuffer *buffer, int timeout_ms); /* The rig's. */
    bool (*refuses)(const struct umad_smp *set);
    GQueue answers;
} firmware;

static int send_or_refuse(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    const struct umad_smp *request = (const struct umad_smp *)buffer->mad;

    if (request->method != UMAD_METHOD_SET || !firmware.refuses || !firmware.refuses(request))
        return firmware.send(device, buffer, timeout_ms);
    MadBuffer *answer = mad_buffer_new(MAD_BYTES);
    struct umad_smp *smp = memcpy(answer->mad, request, MAD_BYTES);

    *mad_buffer_address(answer) = *mad_buffer_address(buffer);
    answer->size = MAD_BYTES;
    smp->method = UMAD_METHOD_GET_RESP;
    smp->status = htobe16(UMAD_STATUS_INVALID_ATTR_VALUE |
                          (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? UMAD_SMP_DIRECTION : 0));
    g_queue_push_tail(&firmware.answers, answer);
    return 0;
}

static void run_refusing(Rig *rig, bool (*refuses)(const struct umad_smp *set))
{
    firmware.refuses = refuses;
    for (unsigned ms = 0; ms < SETTLE_MS || firmware.answers.length; ms++) {
        for (MadBuffer *answer; (answer = g_queue_pop_head(&firmware.answers));)
            vl15_receive(rig->vl15, rig->device.now_ms(&rig->device), answer);
        rig_run_ms(rig, 1);
    }
}

static Rig *start(void **state)
{
    Rig *rig = *state;

    firmware.send = rig->device.send;
    firmware.refuses = NULL;
    rig->device.send = send_or_refuse;
    rig_set_policy(rig, DEFAULT);
    rig_start(rig, "sm1", SM_ADOPT);
    return rig;
}

static void assert_all_ends_well(Rig *rig)
{
    run_refusing(rig, NULL);
    assert_int_equal(rig->report->faults->len, 0);
}

static bool sets_keys(const struct umad_smp *set)
{
    return be16toh(set->attr_id) == UMAD_SM_ATTR_PKEY_TABLE;
}

static bool sets_routes(const struct umad_smp *set)
{
    return be16toh(set->attr_id) == UMAD_SM_ATTR_LINEAR_FT;
}

static bool activates_own_port(const struct umad_smp *set)
{
    return be16toh(set->attr_id) == UMAD_SM_ATTR_PORT_INFO && set->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
           !set->hop_cnt && (set->data[PORT_STATE_BYTE] & 0xf) == PORT_ACTIVE;
}

static void test_an_active_port_that_refuses_its_keys_is_named(void **state)
{
    Rig *rig = start(state);

    rig_await_policy(rig);
    rig_set_policy(rig, DEFAULT "a=1: %#lx=full;", rig_guid(rig, "h2"));
    run_refusing(rig, sets_keys);
    assert_true(rig_has_fault(rig, "h2", "has not taken its P_Keys"));
    assert_all_ends_well(rig);
}

static void test_a_live_switch_that_refuses_its_routes_is_named(void **state)
{
    Rig *rig = start(state);

    rig_await_policy(rig);
    fab_unlink(fab_port(fab_node(rig->fab, "leaf0"), 4));
    run_refusing(rig, sets_routes);
    assert_true(rig_has_fault(rig, "leaf0", "does not have all its routes"));
    fab_relink(fab_port(fab_node(rig->fab, "leaf0"), 4));
    assert_all_ends_well(rig);
}

static void test_the_fabric_is_not_up_while_the_masters_own_port_is_not_active(void **state)
{
    Rig *rig = start(state);

    run_refusing(rig, activates_own_port);
    assert_int_equal(fab_port_view(rig_port(rig, "h2")).state, FAB_ACTIVE);
    assert_int_equal(rig->report->fault_counts[SEVERITY_CRITICAL], 1);
    assert_true(g_array_index(rig->report->marks, FaultMark, rig->report->marks->len - 1).holds_up);
    assert_all_ends_well(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_an_active_port_that_refuses_its_keys_is_named),
        RIG_TEST(test_a_live_switch_that_refuses_its_routes_is_named),
        RIG_TEST(test_the_fabric_is_not_up_while_the_masters_own_port_is_not_active),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
