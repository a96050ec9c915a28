/* A device that answers, and refuses what hosts need, is a fault. */
#include "rig.h"
#include "unit/faults.h"

#include <infiniband/umad_sm.h>

#include "db/groups.h"
#include "mad/attributes.h"

#define DEFAULT "Default=0x7fff, ipoib : ALL=full ;"

enum { PORT_STATE_BYTE = 32, REREGISTER_BYTE = 51, SETTLE_MS = 25000 };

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
    assert_int_equal(
        count_of_severity(rig->report, SEVERITY_CRITICAL) + count_of_severity(rig->report, SEVERITY_WARNING), 0);
}

static void assert_holds_up(const Rig *rig)
{
    unsigned holding = 0;

    for (unsigned i = 0; i < rig->report->faults->len; i++)
        holding += fault_in(rig->report, i)->holds_up;
    assert_int_equal(count_of_severity(rig->report, SEVERITY_CRITICAL), 1);
    assert_int_equal(holding, 1);
}

static bool sets_multicast_routes(const struct umad_smp *set)
{
    return be16toh(set->attr_id) == UMAD_SM_ATTR_MCAST_FT;
}

static bool asks_to_reregister(const struct umad_smp *set)
{
    return be16toh(set->attr_id) == UMAD_SM_ATTR_PORT_INFO && set->data[REREGISTER_BYTE] & 0x80 &&
           (set->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED || set->hop_cnt);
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
    assert_true(rig_has_fault(rig, "h2", "have not been taken"));
    assert_int_equal(count_of_severity(rig->report, SEVERITY_CRITICAL), 0);
    assert_all_ends_well(rig);
}

static void test_a_live_switch_that_refuses_its_routes_is_named(void **state)
{
    Rig *rig = start(state);

    rig_await_policy(rig);
    fab_unlink(fab_port(fab_node(rig->fab, "leaf0"), 4));
    run_refusing(rig, sets_routes);
    assert_true(rig_has_fault(rig, "leaf0", "routes have not been taken"));
    assert_holds_up(rig);
    fab_relink(fab_port(fab_node(rig->fab, "leaf0"), 4));
    assert_all_ends_well(rig);
}

static void test_a_switch_that_refuses_its_multicast_routes_holds_the_fabric_up(void **state)
{
    Rig *rig = *state;
    DbBatch *batch = db_batch_new(rig->view);
    Group group = {.parameters.mgid = {0xff12000100000000, 1}, .mlid = MLID_FIRST};

    db_group_put(batch, &group);
    db_member_put(batch, &group, (GroupMember){.port_guid = rig_guid(rig, "h1"), .join_state = JOIN_FULL});
    db_member_put(batch, &group, (GroupMember){.port_guid = rig_guid(rig, "h5"), .join_state = JOIN_FULL});
    db_view_unref(rig->view);
    rig->view = db_view_ref(batch->view);
    db_batch_free(batch);
    start(state);
    run_refusing(rig, sets_multicast_routes);
    assert_true(rig_has_fault(rig, "leaf0", "routes have not been taken"));
    assert_holds_up(rig);
    assert_all_ends_well(rig);
}

static void test_hosts_that_keep_the_old_sa_hold_the_fabric_up(void **state)
{
    Rig *rig = start(state);

    rig_await_policy(rig);
    rig_start(rig, "sm2", SM_CARRY_ON);
    run_refusing(rig, asks_to_reregister);
    assert_true(rig_has_fault(rig, "h1", "have not been taken"));
    assert_holds_up(rig);
    assert_all_ends_well(rig);
}

static void test_a_returning_host_that_cannot_be_told_is_named(void **state)
{
    Rig *rig = start(state);
    FabNode *leaf = fab_port_node(fab_port_peer(rig_port(rig, "h2")));

    rig_await_policy(rig);
    for (unsigned number = 3; number <= 4; number++)
        fab_unlink(fab_port(leaf, number));
    rig_run_ms(rig, SETTLE_MS);
    for (unsigned number = 3; number <= 4; number++)
        fab_relink(fab_port(leaf, number));
    run_refusing(rig, asks_to_reregister);
    assert_true(rig_has_fault(rig, "h2", "have not been taken"));
    assert_all_ends_well(rig);
}

static void test_the_fabric_is_not_up_while_the_masters_own_port_is_not_active(void **state)
{
    Rig *rig = start(state);

    run_refusing(rig, activates_own_port);
    assert_int_equal(fab_port_view(rig_port(rig, "h2")).state, FAB_ACTIVE);
    assert_holds_up(rig);
    assert_all_ends_well(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_an_active_port_that_refuses_its_keys_is_named),
        RIG_TEST(test_a_live_switch_that_refuses_its_routes_is_named),
        RIG_TEST(test_a_switch_that_refuses_its_multicast_routes_holds_the_fabric_up),
        RIG_TEST(test_hosts_that_keep_the_old_sa_hold_the_fabric_up),
        RIG_TEST(test_a_returning_host_that_cannot_be_told_is_named),
        RIG_TEST(test_the_fabric_is_not_up_while_the_masters_own_port_is_not_active),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
