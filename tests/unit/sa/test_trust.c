/* Whose SA_Key counts. */
#include "rig.h"

#include "db/policy.h"
#include "proto/mastership.pb-c.h"

enum { MEMBER_HOST = 1, TENANT_HOST = 2, PKEY_TABLE = 0x33, BAD_M_KEY_TRAP = 256 };

static void set_up(Rig *rig, uint64_t sa_key, bool isolates, unsigned format)
{
    Pb__Mastership record = PB__MASTERSHIP__INIT;
    Pb__Mastership__Member member = PB__MASTERSHIP__MEMBER__INIT, *members[] = {&member};
    g_autoptr(GPtrArray) partitions = partitions_new();
    Partition *only = partition_new("Default", PKEY_DEFAULT);
    DbBatch *batch = db_batch_new(rig->view);
    FabricOptions options;
    uint64_t revision = db_options_get(rig->view, &options);

    only->classes[PORTS_CAS] = isolates ? MEMBERSHIP_LIMITED : MEMBERSHIP_FULL;
    g_ptr_array_add(partitions, only);
    db_partitions_put(batch, partitions);
    options.sa_key = sa_key;
    db_options_put(batch, revision + 1, &options);
    member.port_guid = GUID(MEMBER_HOST);
    record.members = members;
    record.n_members = 1;
    record.format = format;
    db_put_message(batch, DB_KEY(DB_MASTERSHIP, 0), &record.base);
    rig_apply(rig, batch);
}

static bool is_trusted(Rig *rig, unsigned host, uint64_t key)
{
    int status = rig_ask(rig, &(Request){.host = host, .method = GET_TABLE, .attribute = PKEY_TABLE, .sm_key = key});

    assert_true(status == 0 || status == INVALID);
    return status == 0;
}

static void test_the_well_known_key_counts_only_from_members_while_the_policy_isolates(void **state)
{
    Rig *rig = *state;

    set_up(rig, WELL_KNOWN_KEY, true, 3);
    assert_true(is_trusted(rig, MEMBER_HOST, WELL_KNOWN_KEY));
    assert_false(is_trusted(rig, TENANT_HOST, WELL_KNOWN_KEY));
    Request path = path_request(TENANT_HOST, MEMBER_HOST);

    path.sm_key = WELL_KNOWN_KEY; /* What needs no trust is still answered. */
    assert_answer(rig, path, 0);
    set_up(rig, WELL_KNOWN_KEY, false, 3);
    assert_true(is_trusted(rig, TENANT_HOST, WELL_KNOWN_KEY));
    set_up(rig, SA_KEY, true, 3);
    assert_true(is_trusted(rig, TENANT_HOST, SA_KEY));
    set_up(rig, WELL_KNOWN_KEY, true, 2);
    assert_true(is_trusted(rig, TENANT_HOST, WELL_KNOWN_KEY));
}

static void test_an_earlier_subscription_is_told_of_no_keys_once_the_policy_isolates(void **state)
{
    Request subscription = inform_request(TENANT_HOST, BAD_M_KEY_TRAP, true);
    SmpData notice = {{0x81}};

    put_be(notice.bytes + 4, 2, BAD_M_KEY_TRAP);
    put_be(notice.bytes + 6, 2, LID(MEMBER_HOST));
    subscription.sm_key = WELL_KNOWN_KEY;
    for (unsigned isolates = 0; isolates < 2; isolates++) {
        assert_int_equal(rig_teardown(state), 0);
        rig_setup(state);
        Rig *rig = *state;

        set_up(rig, WELL_KNOWN_KEY, false, 3);
        assert_answer(rig, subscription, 0);
        set_up(rig, WELL_KNOWN_KEY, isolates, 3);
        sa_take_notice(rig->sa, rig->now_ms, &notice, LID(MEMBER_HOST));
        rig_settle(rig);
        assert_int_equal(rig->reports->len, !isolates);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_the_well_known_key_counts_only_from_members_while_the_policy_isolates),
        RIG_TEST(test_an_earlier_subscription_is_told_of_no_keys_once_the_policy_isolates),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
