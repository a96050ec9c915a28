/* What keeps hosts out of their groups is a fault, as grave as what they suffer. */
#include "unit/faults.h"
#include "unit/sa/rig.h"

#include "sa/members.h"
#include "sa/relapses.h"

#define TENANT_BROADCAST ((Gid){0xff12401b80100000, 0xffffffff})

enum { REVIEW_MS = 1000, LINUX_RETRY_MS = 16000, QKEY = 32, PKEY = 40 };

static Partition *partition(Rig *rig, uint16_t pkey)
{
    return rig->partitions->pdata[pkey == PKEY_DEFAULT];
}

static void publish(Rig *rig)
{
    rig_publish(rig);
    rig_settle(rig);
}

static void pass_ms(Rig *rig, int64_t ms)
{
    for (int64_t end_ms = rig->now_ms + ms; rig->now_ms < end_ms;) {
        rig->now_ms = MIN(end_ms, sa_run(rig->sa, rig->now_ms)); /* So a review that is not asked for does not come. */
        rig_settle(rig);
    }
}

static int set_up(void **state)
{
    rig_setup(state);
    Rig *rig = *state;

    partition(rig, PKEY_DEFAULT)->classes[PORTS_CAS] = MEMBERSHIP_FULL;
    g_array_append_val(partition(rig, TENANT)->members, ((PartitionMember){GUID(1), MEMBERSHIP_FULL}));
    rig_set_tenant(rig, 1, MEMBERSHIP_FULL);
    for (unsigned host = 1; host <= HOSTS; host++)
        g_snprintf(rig_port(rig, host)->node->description, SMP_DATA_BYTES, "h%u", host);
    publish(rig);
    return 0;
}

/* As Linux sends it. */
static Request broadcast_request(unsigned host, Gid mgid)
{
    Request request = join_request(host, mgid, JOIN_FULL);

    request.mask = 0x10083;
    put_be(request.data + PKEY, 2, mgid.prefix >> 16);
    return request;
}

static void drop_ipoib(Rig *rig, uint16_t pkey)
{
    g_array_set_size(partition(rig, pkey)->groups, 0);
    publish(rig);
}

static unsigned count_faults(Rig *rig)
{
    pass_ms(rig, REVIEW_MS);
    return rig->faults->faults->len;
}

static Fault only_fault(Rig *rig, Severity severity, const char *pattern)
{
    assert_int_equal(count_faults(rig), 1);
    Fault mark = *fault_in(rig->faults, 0);

    if (!g_pattern_match_simple(pattern, fault_in(rig->faults, 0)->text))
        fail_msg("the fault is: %s", fault_in(rig->faults, 0)->text);
    assert_int_equal(mark.severity, severity);
    return mark;
}

static void test_a_missing_broadcast_group_is_one_fault_under_any_master_until_it_is_configured(void **state)
{
    enum { MANY = 10000 };
    Rig *rig = *state;
    GroupParameters group = *rig_broadcast(rig);

    rig_add_hosts(rig, MANY);
    drop_ipoib(rig, PKEY_DEFAULT);
    assert_int_equal(count_faults(rig), 0);
    assert_answer(rig, broadcast_request(2, BROADCAST), TOO_FEW);
    uint32_t id = only_fault(rig, SEVERITY_CRITICAL, "*\"h2\" port 1: no IPoIB in*\"default\"*the flag ipoib*").id;
    unsigned told = rig->times_told;

    for (unsigned host = FIRST_EXTRA; host < FIRST_EXTRA + MANY; host++)
        assert_answer(rig, broadcast_request(host, BROADCAST), TOO_FEW);
    assert_int_equal(only_fault(rig, SEVERITY_CRITICAL, "*\"h2\" port 1, * and 9998 more: *").id, id);
    assert_int_equal(rig->times_told, told + 1);
    assert_int_equal(rig->warnings, 0);

    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, broadcast_request(5, BROADCAST), TOO_FEW);
    assert_int_equal(only_fault(rig, SEVERITY_CRITICAL, "*\"h5\" port 1: *").id, id);
    g_array_append_val(partition(rig, PKEY_DEFAULT)->groups, group);
    publish(rig);
    assert_int_equal(rig->faults->faults->len, 0);
}

static void test_a_fault_lasts_while_its_host_asks_and_no_longer(void **state)
{
    Rig *rig = *state;

    drop_ipoib(rig, PKEY_DEFAULT);
    unsigned told = rig->times_told;

    for (unsigned retry = 0; retry < 10; retry++) {
        assert_answer(rig, broadcast_request(2, BROADCAST), TOO_FEW);
        pass_ms(rig, 2LL * LINUX_RETRY_MS);
    }
    assert_int_equal(rig->times_told, told + 1);
    pass_ms(rig, LINUX_RETRY_MS / 4);
    assert_int_equal(rig->faults->faults->len, 0);
    pass_ms(rig, RELAPSE_MS);
    assert_true(sa_run(rig->sa, rig->now_ms) > rig->now_ms + 3600000);
}

static void test_a_partition_that_may_be_meant_to_have_no_ipoib_pages_nobody(void **state)
{
    Rig *rig = *state;

    drop_ipoib(rig, TENANT);
    assert_answer(rig, broadcast_request(1, TENANT_BROADCAST), TOO_FEW);
    only_fault(rig, SEVERITY_WARNING, "*\"h1\" port 1: no IPoIB in*\"tenant\" (0x0010)*the flag ipoib*");
    rig_set_tenant(rig, 1, MEMBERSHIP_NONE);

    /* The hosts of the cluster's members ask too, and they are full members. */
    partition(rig, PKEY_DEFAULT)->classes[PORTS_CAS] = MEMBERSHIP_LIMITED;
    partition(rig, PKEY_DEFAULT)->classes[PORTS_SELF] = MEMBERSHIP_FULL;
    port_set_pkeys(rig_port(rig, 2), (uint16_t[]){PKEY_DEFAULT}, 1);
    drop_ipoib(rig, PKEY_DEFAULT);
    assert_answer(rig, broadcast_request(2, BROADCAST), TOO_FEW);
    assert_answer(rig, broadcast_request(6, BROADCAST), TOO_FEW);
    only_fault(rig, SEVERITY_INFO, "*\"h2\" port 1, *\"h6\" port 1: *no host is a full member*");
}

static void test_nonsense_is_no_fault(void **state)
{
    Rig *rig = *state;
    Request for_another = join_request(3, BROADCAST, JOIN_FULL);

    put_gid(for_another.data + 16, (Gid){PREFIX, GUID(4)});
    put_be(for_another.data + QKEY, 4, 7);
    assert_answer(rig, for_another, INVALID);
    assert_answer(rig, broadcast_request(3, TENANT_BROADCAST), INVALID);
    assert_answer(rig, broadcast_request(3, ((Gid){0xff12401b80990000, 0xffffffff})), TOO_FEW);
    assert_answer(rig, broadcast_request(3, ((Gid){0xff15401bffff0000, 0xffffffff})), TOO_FEW);
    assert_answer(rig, broadcast_request(3, IPV4_GROUP(9)), TOO_FEW);
    assert_answer(rig, join_request(3, IPV4_GROUP(9), JOIN_SEND_ONLY), INVALID);
    drop_ipoib(rig, TENANT);
    assert_answer(rig, broadcast_request(3, TENANT_BROADCAST), TOO_FEW);
    drop_ipoib(rig, PKEY_DEFAULT);
    assert_answer(rig, broadcast_request(3, IPV4_GROUP(9)), TOO_FEW);
    assert_int_equal(count_faults(rig), 0);
}

static void test_a_slow_or_small_port_is_named_until_it_has_joined(void **state)
{
    Rig *rig = *state;

    rig_broadcast(rig)->rate = 7;
    rig_set_link(rig_port(rig, 3), 5, 1);
    publish(rig);
    assert_answer(rig, broadcast_request(3, BROADCAST), INVALID);
    only_fault(rig, SEVERITY_CRITICAL, "*\"h3\" port 1: no IPoIB*slower than the group's 40 Gb/s; fix*");
    rig_set_link(rig_port(rig, 3), 3, 4);
    publish(rig);
    assert_answer(rig, broadcast_request(3, BROADCAST), INVALID);
    only_fault(rig, SEVERITY_CRITICAL, "*\"h3\" port 1: no IPoIB*MTU is below the group's 2048; lower*");
    rig_set_link(rig_port(rig, 3), 4, 4);
    publish(rig);
    assert_answer(rig, broadcast_request(3, BROADCAST), 0);
    assert_int_equal(count_faults(rig), 0);

    /* Any host can create a group that another cannot carry. */
    assert_answer(rig, join_request(2, PLAIN_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, join_request(3, PLAIN_GROUP(1), JOIN_FULL), INVALID);
    only_fault(rig, SEVERITY_WARNING, "*\"h3\" port 1: refused the group ff12000100000000:0000000000000001 *4096*");
}

static void test_many_slow_ports_take_few_lines_of_the_log(void **state)
{
    Rig *rig = *state;

    rig_add_hosts(rig, 1000);
    rig_broadcast(rig)->rate = 16;
    publish(rig);
    for (unsigned host = FIRST_EXTRA; host < FIRST_EXTRA + 1000; host++)
        assert_answer(rig, broadcast_request(host, BROADCAST), INVALID);
    only_fault(rig, SEVERITY_CRITICAL, "* and 997 more: *");
    assert_in_range(rig->warnings, 1, 20);
}

static void test_a_configured_group_that_differs_from_its_broadcast_group_is_named(void **state)
{
    Rig *rig = *state;
    GroupParameters group = *rig_broadcast(rig);

    group.mgid = IPV4_GROUP(1);
    group.sl = 5;
    g_array_prepend_val(partition(rig, PKEY_DEFAULT)->groups, group);
    publish(rig);
    assert_answer(rig, join_request(2, IPV4_GROUP(1), JOIN_FULL), INVALID);
    only_fault(rig, SEVERITY_WARNING, "*\"h2\" port 1: refused the group ff12401bffff0000:*another SL than*");
}

static void test_a_host_that_asks_wrongly_raises_one_warning_however_it_goes_on(void **state)
{
    Rig *rig = *state;
    unsigned told = rig->times_told;

    for (unsigned round = 0; round < 100; round++) {
        Request wrong = join_request(2, BROADCAST, JOIN_FULL);

        put_be(wrong.data + QKEY, 4, round);
        assert_answer(rig, wrong, INVALID);
        only_fault(rig, SEVERITY_WARNING, "*\"h2\" port 1: *another Q_Key*");
        assert_answer(rig, broadcast_request(2, BROADCAST), 0);
        assert_int_equal(count_faults(rig), round > 0);
    }
    assert_int_equal(rig->times_told, told + 3);
    pass_ms(rig, RELAPSE_MS);
    assert_int_equal(rig->faults->faults->len, 0);
}

static void test_a_port_in_many_partitions_crowds_out_no_other(void **state)
{
    enum { COUNT = 100, FIRST = 0x100 };
    Rig *rig = *state;
    uint16_t keys[COUNT];

    drop_ipoib(rig, PKEY_DEFAULT);
    for (int i = 0; i < COUNT; i++) {
        keys[i] = (uint16_t)(PKEY_FULL | (FIRST + i));
        g_ptr_array_insert(rig->partitions, 1 + i, partition_new("many", keys[i] & PKEY_BASE));
    }
    port_set_pkeys(rig_port(rig, 2), keys, COUNT);
    publish(rig);
    for (unsigned i = 0; i < COUNT; i++)
        assert_answer(rig, broadcast_request(2, ((Gid){0xff12401b00000000 | (uint64_t)keys[i] << 16, 0xffffffff})),
                      TOO_FEW);
    assert_answer(rig, broadcast_request(3, BROADCAST), TOO_FEW);
    assert_int_equal(count_faults(rig), MAX_PORT_REFUSALS + 1);
    assert_int_equal(count_of_severity(rig->faults, SEVERITY_CRITICAL), 1);
}

static void test_a_port_at_its_limit_of_groups_is_a_warning(void **state)
{
    Rig *rig = *state;

    for (unsigned i = 0; i < SA_MAX_PORT_GROUPS; i++) {
        Request request = join_request(2, PLAIN_GROUP(i + 1), JOIN_FULL);

        rig_send(rig, &request);
        if (i % 1000 == 999)
            rig_settle(rig);
    }
    assert_answer(rig, broadcast_request(2, BROADCAST), NO_RESOURCES);
    only_fault(rig, SEVERITY_WARNING, "*\"h2\" port 1: *only 16000 groups; stop*");
}

static void test_full_tables_are_a_warning_until_they_cost_a_broadcast_group(void **state)
{
    Rig *rig = *state;
    GroupParameters group = g_array_index(partition(rig, TENANT)->groups, GroupParameters, 0);

    rig_set_mlids(rig, SWITCH_B, 3);
    drop_ipoib(rig, TENANT);
    assert_answer(rig, join_request(2, PLAIN_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, join_request(2, PLAIN_GROUP(2), JOIN_FULL), 0);
    assert_false(only_fault(rig, SEVERITY_WARNING, "the multicast tables are full, with the 3 MLIDs*").holds_up);
    assert_answer(rig, join_request(3, PLAIN_GROUP(3), JOIN_FULL), NO_RESOURCES);
    only_fault(rig, SEVERITY_WARNING, "*\"h3\" port 1: refused*fewer groups*\"default\" (0x7fff) has the most");

    g_array_append_val(partition(rig, TENANT)->groups, group);
    publish(rig);
    rig_take_over(rig, rig_standby(rig));
    assert_true(only_fault(rig, SEVERITY_CRITICAL, "*\"tenant\" (0x0010) lacks its IPoIB broadcast group*").holds_up);
    assert_answer(rig, broadcast_request(1, TENANT_BROADCAST), TOO_FEW);
    only_fault(rig, SEVERITY_CRITICAL, "*\"h1\" port 1: refused*are full*");
    assert_answer(rig, leave_request(2, PLAIN_GROUP(1), JOIN_FULL), 0);
    assert_answer(rig, leave_request(2, PLAIN_GROUP(2), JOIN_FULL), 0);
    assert_int_equal(count_faults(rig), 0);
}

static void test_an_mgid_that_two_partitions_name_is_a_fault(void **state)
{
    Rig *rig = *state;
    GroupParameters group = *rig_broadcast(rig);

    group.mgid = PLAIN_GROUP(1);
    g_array_prepend_val(partition(rig, TENANT)->groups, group);
    g_array_prepend_val(partition(rig, PKEY_DEFAULT)->groups, group);
    publish(rig);
    only_fault(rig, SEVERITY_WARNING, "*\"default\" (0x7fff) lacks a group whose MGID another partition names*");
}

static void test_a_revision_is_told_only_once_its_groups_are_committed(void **state)
{
    Rig *rig = *state;
    uint64_t before = rig->faults->groups_revision;

    g_array_set_size(partition(rig, TENANT)->groups, 0);
    rig_publish(rig);
    sa_run(rig->sa, rig->now_ms);
    assert_non_null(rig->batch);
    assert_int_equal(rig->faults->groups_revision, before);
    rig_settle(rig);
    assert_int_equal(rig->faults->groups_revision, before + 1);
}

static void test_a_description_cannot_pass_for_more_of_the_sentence(void **state)
{
    Rig *rig = *state;

    g_strlcpy(rig_port(rig, 2)->node->description, "x\" port 1, \033[2J\n", SMP_DATA_BYTES);
    drop_ipoib(rig, PKEY_DEFAULT);
    assert_answer(rig, broadcast_request(2, BROADCAST), TOO_FEW);
    only_fault(rig, SEVERITY_CRITICAL, "*");
    assert_true(g_str_has_prefix(fault_in(rig->faults, 0)->text, "0x0000000000001002 \"x' port 1, ?[2J?\" port 1: "));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, rig_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_missing_broadcast_group_is_one_fault_under_any_master_until_it_is_configured),
        TEST(test_a_fault_lasts_while_its_host_asks_and_no_longer),
        TEST(test_a_partition_that_may_be_meant_to_have_no_ipoib_pages_nobody),
        TEST(test_nonsense_is_no_fault),
        TEST(test_a_slow_or_small_port_is_named_until_it_has_joined),
        TEST(test_many_slow_ports_take_few_lines_of_the_log),
        TEST(test_a_configured_group_that_differs_from_its_broadcast_group_is_named),
        TEST(test_a_host_that_asks_wrongly_raises_one_warning_however_it_goes_on),
        TEST(test_a_port_in_many_partitions_crowds_out_no_other),
        TEST(test_a_port_at_its_limit_of_groups_is_a_warning),
        TEST(test_full_tables_are_a_warning_until_they_cost_a_broadcast_group),
        TEST(test_an_mgid_that_two_partitions_name_is_a_fault),
        TEST(test_a_revision_is_told_only_once_its_groups_are_committed),
        TEST(test_a_description_cannot_pass_for_more_of_the_sentence),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
