#include "sa/members.h"
#include "unit/sa/rig.h"

#define TENANT_BROADCAST ((Gid){0xff12401b80100000, 0xffffffff})

enum { PORT_GUID = 24, QKEY = 32, MLID = 36, MTU = 38, PKEY = 40, RATE = 42, SCOPE_STATE = 48, PROXY = 49 };

static Request tenant_join(unsigned host, Gid mgid)
{
    Request request = join_request(host, mgid, JOIN_FULL);

    put_be(request.data + PKEY, 2, TENANT | PKEY_FULL);
    return request;
}

static Request on_behalf(unsigned proxy, Request request)
{
    request.host = proxy;
    return request;
}

static void test_ipoib_joins_the_broadcast_group_and_creates_another(void **state)
{
    Rig *rig = *state;
    Request request = join_request(1, BROADCAST, JOIN_FULL);

    request.mask = 0x10083;
    put_be(request.data + QKEY, 4, 0);
    assert_answer(rig, request, 0);
    assert_int_equal(rig_answer(rig)->mad[3], 0x81);
    assert_int_equal(rig_field(rig, 0, PORT_GUID, 8), GUID(1));
    assert_int_equal(rig_field(rig, 0, QKEY, 8), 0x00000b1bc0008400);
    assert_int_equal(rig_field(rig, 0, PKEY, 8), 0xffff839200000000);
    assert_int_equal(rig_field(rig, 0, SCOPE_STATE, 2), 0x2100);

    memcpy(request.data, rig_answer(rig)->mad + 56, 56);
    put_gid(request.data, IPV4_GROUP(1));
    assert_answer(rig, request, TOO_FEW);
    request.mask = 0x173f7;
    assert_answer(rig, request, 0);
    assert_int_equal(rig_field(rig, 0, MLID, 2), MLID_FIRST + 2);
    assert_answer(rig, leave_request(1, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(rig_answer(rig)->mad[3], 0x95);
    assert_int_equal(rig_mlid(rig, IPV4_GROUP(1)), 0);
}

static void test_ipoib_group_agrees_with_its_broadcast_group(void **state)
{
    Rig *rig = *state;
    Request request = join_request(1, IPV4_GROUP(1), JOIN_FULL);

    request.data[QKEY] = 1;
    assert_answer(rig, request, INVALID);
    assert_answer(rig, join_request(1, (Gid){0xff12401b80100000, 1}, JOIN_FULL), INVALID);
    assert_answer(rig, join_request(1, IPV4_GROUP(1), JOIN_SEND_ONLY_FULL), 0);
    assert_int_equal(rig_field(rig, 0, MTU, 1), 0x84);
    assert_int_equal(rig_field(rig, 0, RATE, 1), 0x83);
}

static void test_mgid_0_is_given_one_with_the_selected_mtu(void **state)
{
    Rig *rig = *state;
    Request request = join_request(1, (Gid){0}, JOIN_FULL);

    request.mask |= UMAD_SA_MCM_COMP_MASK_MTU_SEL | UMAD_SA_MCM_COMP_MASK_MTU;
    request.data[MTU] = 0x44;
    for (unsigned i = 2; i < 4; i++) {
        assert_answer(rig, request, 0);
        assert_int_equal(rig_field(rig, 0, 0, 4), 0xff12a01b);
        assert_int_equal(rig_mlid(rig, (Gid){rig_field(rig, 0, 0, 8), rig_field(rig, 0, 8, 8)}), MLID_FIRST + i);
        assert_int_equal(rig_field(rig, 0, MTU, 1), 0x83);
        assert_int_equal(rig_field(rig, 0, RATE, 1), 0x87);
    }
}

static void test_bad_join_changes_nothing(void **state)
{
    Rig *rig = *state;
    uint64_t digest = rig->view->digest;
    Request no_state = join_request(1, BROADCAST, JOIN_FULL);

    no_state.mask = 3;
    assert_answer(rig, no_state, TOO_FEW);
    assert_answer(rig, join_request(1, BROADCAST, 0), INVALID);
    assert_answer(rig, join_request(1, (Gid){PREFIX, 1}, JOIN_FULL), INVALID);
    assert_answer(rig, join_request(1, (Gid){0xff12a01b00000000, 1}, JOIN_FULL), INVALID);
    assert_answer(rig, join_request(1, PLAIN_GROUP(1), JOIN_NON_MEMBER), INVALID);
    assert_answer(rig, on_behalf(1, join_request(99, BROADCAST, JOIN_FULL)), INVALID);
    assert_answer(rig, tenant_join(1, TENANT_BROADCAST), INVALID);
    assert_answer(rig, tenant_join(1, PLAIN_GROUP(1)), INVALID);
    assert_int_equal(rig->view->digest, digest);
}

static void test_join_beyond_the_ports_mtu_or_rate_is_logged_once(void **state)
{
    Rig *rig = *state;

    rig_set_link(rig_port(rig, 2), 3, 4);
    rig_set_link(rig_port(rig, 3), 5, 1);
    rig_publish(rig);
    assert_answer(rig, join_request(1, PLAIN_GROUP(1), JOIN_FULL), 0);
    for (unsigned i = 0; i < 3; i++) {
        assert_answer(rig, join_request(2, BROADCAST, JOIN_FULL), INVALID);
        assert_answer(rig, join_request(3, PLAIN_GROUP(1), JOIN_FULL), INVALID);
    }
    assert_int_equal(rig->warnings, 2);
}

static void test_only_a_proxy_join_may_be_changed_by_another_port(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, join_request(1, BROADCAST, JOIN_FULL), 0);
    assert_answer(rig, on_behalf(3, leave_request(1, BROADCAST, JOIN_FULL)), INVALID);
    assert_answer(rig, on_behalf(3, join_request(1, BROADCAST, JOIN_SEND_ONLY)), INVALID);
    assert_answer(rig, on_behalf(3, join_request(2, BROADCAST, JOIN_FULL)), 0);
    assert_int_equal(rig_field(rig, 0, PROXY, 1), 0x80);
    assert_answer(rig, on_behalf(4, leave_request(2, BROADCAST, JOIN_FULL)), 0);
}

static void test_only_a_trusted_query_lists_members(void **state)
{
    Rig *rig = *state;
    Request request = {3, GET_TABLE, MEMBER, .mask = 0};

    assert_answer(rig, join_request(1, BROADCAST, JOIN_FULL), 0);
    assert_answer(rig, join_request(2, BROADCAST, JOIN_SEND_ONLY), 0);
    assert_answer(rig, request, 0);
    assert_int_equal(rig_records(rig), 1); /* The tenant's group is not for it to see. */
    assert_int_equal(rig_field(rig, 0, PORT_GUID, 8), 0);
    assert_int_equal(rig_field(rig, 0, SCOPE_STATE, 1), 0x20);
    request.sm_key = SA_KEY;
    assert_answer(rig, request, 0);
    assert_int_equal(rig_records(rig), 2);
    assert_int_equal(rig_field(rig, 1, PORT_GUID, 8), GUID(2));
    assert_int_equal(rig_field(rig, 1, SCOPE_STATE, 1), 0x24);
    request.method = GET;
    assert_answer(rig, request, TOO_MANY);

    request = leave_request(1, BROADCAST, JOIN_FULL);
    request.method = GET;
    assert_answer(rig, request, 0);
    assert_int_equal(rig_field(rig, 0, PORT_GUID, 8), 0);
    put_be(request.data + PORT_GUID, 8, GUID(5));
    assert_answer(rig, request, NO_RECORDS);
}

static void note_receiver(uint64_t port_guid, bool is_receiver, void *roles)
{
    ((char *)roles)[port_guid - GUID(1)] = is_receiver ? 'r' : 's';
}

static void test_senders_are_no_receivers(void **state)
{
    Rig *rig = *state;
    char roles[] = "------";

    for (unsigned host = 1; host <= 4; host++)
        assert_answer(rig, join_request(host, BROADCAST, (uint8_t)(1 << (host - 1))), 0);
    assert_answer(rig, join_request(5, IPV4_GROUP(1), JOIN_FULL), 0);
    db_mlid_scan(rig->view, MLID_FIRST, note_receiver, roles);
    assert_string_equal(roles, "rrss--");
}

static void test_port_that_goes_or_loses_its_key_leaves_its_groups(void **state)
{
    Rig *rig = *state;

    rig_set_tenant(rig, 2, MEMBERSHIP_LIMITED);
    rig_publish(rig);
    assert_answer(rig, join_request(1, BROADCAST, JOIN_FULL), 0);
    assert_answer(rig, join_request(1, IPV4_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, join_request(2, BROADCAST, JOIN_FULL), 0);
    assert_answer(rig, tenant_join(2, TENANT_BROADCAST), 0);
    fabric_remove_node(rig->fabric, rig_port(rig, 1)->node);
    rig_publish(rig);
    rig_settle(rig);
    assert_int_equal(rig_join_state(rig, BROADCAST, 1), 0);
    assert_int_equal(rig_mlid(rig, IPV4_GROUP(1)), 0);

    rig_set_tenant(rig, 2, MEMBERSHIP_NONE);
    rig_publish(rig);
    rig_take_over(rig, rig_standby(rig)); /* The new master never saw the change happen. */
    rig_settle(rig);
    assert_int_equal(rig_join_state(rig, TENANT_BROADCAST, 2), 0);
    assert_int_equal(rig_join_state(rig, BROADCAST, 2), JOIN_FULL);
    assert_int_equal(rig_mlid(rig, TENANT_BROADCAST), MLID_FIRST + 1);
}

static void test_groups_follow_the_policy(void **state)
{
    Rig *rig = *state;

    rig_set_tenant(rig, 1, MEMBERSHIP_FULL);
    rig_publish(rig);
    assert_answer(rig, tenant_join(1, PLAIN_GROUP(1)), 0);
    assert_answer(rig, join_request(1, BROADCAST, JOIN_FULL), 0);
    rig_broadcast(rig)->mtu = 5;
    g_ptr_array_remove_index(rig->partitions, 0);
    rig_publish(rig);
    assert_answer(rig, join_request(1, BROADCAST, JOIN_FULL), 0);
    assert_int_equal(rig_field(rig, 0, MLID, 3), 0xc00085);
    assert_int_equal(rig_mlid(rig, TENANT_BROADCAST), 0);
    assert_int_equal(rig_mlid(rig, PLAIN_GROUP(1)), 0);
    assert_answer(rig, tenant_join(1, PLAIN_GROUP(1)), INVALID);

    rig_broadcast(rig)->mgid = PLAIN_GROUP(2);
    rig_publish(rig);
    rig_settle(rig);
    assert_int_equal(rig_mlid(rig, BROADCAST), 0);
    assert_int_equal(rig_mlid(rig, PLAIN_GROUP(2)), MLID_FIRST);
    assert_null(db_get(rig->view, DB_KEY(DB_GROUP_MEMBER, MLID_FIRST, BROADCAST.prefix, BROADCAST.id, GUID(1))));
}

static void test_mlids_stay_within_the_smallest_table(void **state)
{
    Rig *rig = *state;
    GroupParameters extra = *rig_broadcast(rig);

    rig_set_mlids(rig, SWITCH_B, 3);
    rig_publish(rig);
    assert_answer(rig, join_request(1, PLAIN_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, join_request(1, PLAIN_GROUP(2), JOIN_FULL), NO_RESOURCES);

    extra.mgid = PLAIN_GROUP(3);
    g_array_prepend_val(((Partition *)rig->partitions->pdata[1])->groups, extra);
    rig_publish(rig);
    rig_settle(rig);
    assert_int_equal(rig_mlid(rig, PLAIN_GROUP(3)), 0);
    assert_answer(rig, leave_request(1, PLAIN_GROUP(1), JOIN_FULL), 0);
    assert_int_equal(rig_mlid(rig, PLAIN_GROUP(3)), MLID_FIRST + 2);
    assert_int_equal(rig->warnings, 3); /* The missing group, and twice that the tables fill. */
}

static void test_one_port_cannot_take_every_mlid(void **state)
{
    Rig *rig = *state;

    for (unsigned i = 0; i < SA_MAX_PORT_GROUPS; i++) {
        Request request = join_request(1, IPV4_GROUP(i), JOIN_SEND_ONLY_FULL);

        rig_send(rig, &request);
    }
    rig_settle(rig);
    assert_int_not_equal(rig_mlid(rig, IPV4_GROUP(SA_MAX_PORT_GROUPS - 1)), 0);
    assert_answer(rig, join_request(1, PLAIN_GROUP(1), JOIN_FULL), NO_RESOURCES);
    assert_answer(rig, join_request(2, PLAIN_GROUP(1), JOIN_FULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_ipoib_joins_the_broadcast_group_and_creates_another),
        RIG_TEST(test_ipoib_group_agrees_with_its_broadcast_group),
        RIG_TEST(test_mgid_0_is_given_one_with_the_selected_mtu),
        RIG_TEST(test_bad_join_changes_nothing),
        RIG_TEST(test_join_beyond_the_ports_mtu_or_rate_is_logged_once),
        RIG_TEST(test_only_a_proxy_join_may_be_changed_by_another_port),
        RIG_TEST(test_only_a_trusted_query_lists_members),
        RIG_TEST(test_senders_are_no_receivers),
        RIG_TEST(test_port_that_goes_or_loses_its_key_leaves_its_groups),
        RIG_TEST(test_groups_follow_the_policy),
        RIG_TEST(test_mlids_stay_within_the_smallest_table),
        RIG_TEST(test_one_port_cannot_take_every_mlid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
