/* No host can starve another of groups, memberships or services. */
#include "unit/faults.h"
#include "unit/sa/rig.h"

#include "db/aliases.h"
#include "sa/members.h"

#define ALIAS(number) (UINT64_C(0x0211000000000000) + (number))
#define SOLICITED(number) ((Gid){0xff12601bffff0000, 0x1ff000000 | (number)})

enum { PORT_GID = 16, MEMBER_PKEY = 40, SERVICE_KEY_AT = 32, SERVICE_NAME_AT = 48, REVIEW_MS = 1000 };
enum { PORT_GROUPS = 16000, PORT_SERVICES = 4096, SERVICES = 131072, SURE_GROUPS = 16, SURE_SERVICES = 4 };

static void publish(Rig *rig)
{
    rig_publish(rig);
    rig_settle(rig);
}

/* Hosts 1 and 2 are the tenant. */
static int set_up(void **state)
{
    rig_setup(state);
    Rig *rig = *state;

    rig_set_tenant(rig, 1, MEMBERSHIP_FULL);
    rig_set_tenant(rig, 2, MEMBERSHIP_FULL);
    for (unsigned host = 1; host <= HOSTS; host++)
        g_snprintf(rig_port(rig, host)->node->description, SMP_DATA_BYTES, "h%u", host);
    publish(rig);
    return 0;
}

static Request join_for(unsigned host, uint64_t guid, Gid mgid)
{
    Request request = join_request(host, mgid, JOIN_FULL);

    put_gid(request.data + PORT_GID, (Gid){PREFIX, guid});
    return request;
}

static Request join_in(unsigned host, uint16_t pkey, Gid mgid)
{
    Request request = join_request(host, mgid, JOIN_FULL);

    put_be(request.data + MEMBER_PKEY, 2, pkey | PKEY_FULL);
    return request;
}

/* Sends the request with each number added to the 8 bytes at `offset`. Returns how many were granted. */
static unsigned flood(Rig *rig, Request request, unsigned offset, unsigned count)
{
    uint64_t first = get_be(request.data + offset, 8);
    unsigned granted = 0;

    g_ptr_array_set_size(rig->answers, 0);
    for (unsigned i = 0; i < count; i++) {
        put_be(request.data + offset, 8, first + i);
        rig_send(rig, &request);
        if (i % 4096 == 4095)
            rig_settle(rig);
    }
    rig_settle(rig);
    assert_int_equal(rig->answers->len, count);
    for (unsigned i = 0; i < count; i++)
        granted += !get_be(((MadBuffer *)rig->answers->pdata[i])->mad + 4, 2);
    return granted;
}

static unsigned join_many(Rig *rig, Request request, unsigned count)
{
    return flood(rig, request, 8, count);
}

static unsigned register_many(Rig *rig, unsigned host, uint64_t first, unsigned count)
{
    return flood(rig, service_request(host, SET, first, SERVICE_ENDLESS), 0, count);
}

static void assert_fault(Rig *rig, const char *pattern)
{
    rig->now_ms += REVIEW_MS;
    rig_settle(rig);
    for (unsigned i = 0; i < rig->faults->faults->len; i++)
        if (g_pattern_match_simple(pattern, fault_in(rig->faults, i)->text))
            return;
    fail_msg("no fault like %s, but %s", pattern, rig->faults->faults->len ? fault_in(rig->faults, 0)->text : "none");
}

static void count_record(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                         void *count)
{
    ++*(unsigned *)count;
}

static unsigned count_changes(const DbView *before, const DbView *after, DbKind kind)
{
    unsigned count = 0;

    db_compare(before, after, DB_KEY(kind, 0), 0, count_record, &count);
    return count;
}

static void test_joins_for_aliases_and_other_ports_are_charged_to_the_sender(void **state)
{
    Rig *rig = *state;

    assert_answer(rig, alias_request(3, SET, 1, ALIAS(1)), 0);
    assert_int_equal(join_many(rig, join_for(3, GUID(3), SOLICITED(0)), 1000), 1000);
    assert_int_equal(join_many(rig, join_for(3, ALIAS(1), SOLICITED(0)), 1000), 1000);
    assert_int_equal(join_many(rig, join_for(3, GUID(4), SOLICITED(0)), PORT_GROUPS), PORT_GROUPS - 2000);
    assert_fault(rig, "*\"h3\" port 1: refused*only 16000 groups*");

    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, join_for(3, GUID(5), BROADCAST), NO_RESOURCES);
    assert_answer(rig, join_for(3, ALIAS(1), SOLICITED(0)), 0); /* It renews what it holds. */
    assert_int_equal(join_many(rig, join_for(4, GUID(4), SOLICITED(20000)), 3000), 3000);
    assert_answer(rig, leave_request(4, SOLICITED(5), JOIN_FULL), 0);
    assert_int_equal(join_many(rig, join_for(3, GUID(3), SOLICITED(30000)), 2), 1);
}

/* With no bound, and with no record of a proxy's GUID. */
static void write_as_0_2_0(Rig *rig, GroupMember member, unsigned count)
{
    DbBatch *batch = db_batch_new(rig->view);
    Group group = {*rig_broadcast(rig), MLID_FIRST + 100, false};

    for (unsigned i = 0; i < count; i++) {
        group.parameters.mgid = SOLICITED(i);
        db_group_put(batch, &group);
        db_member_put(batch, &group, member);
    }
    rig_apply(rig, batch);
}

static void test_records_of_an_older_version_count_and_are_kept(void **state)
{
    Rig *rig = *state;

    for (unsigned alias = 1; alias <= 2; alias++) {
        assert_answer(rig, alias_request(3, SET, alias, ALIAS(alias)), 0);
        write_as_0_2_0(rig, (GroupMember){.port_guid = ALIAS(alias), JOIN_FULL, .alias_of = GUID(3)}, 9000);
    }
    write_as_0_2_0(rig, (GroupMember){.port_guid = GUID(4), JOIN_FULL, .is_proxy = true}, PORT_GROUPS);
    rig_take_over(rig, rig_standby(rig));
    assert_answer(rig, join_request(3, BROADCAST, JOIN_FULL), NO_RESOURCES);
    assert_answer(rig, join_for(3, ALIAS(2), SOLICITED(8999)), 0);
    assert_int_equal(count_changes(NULL, rig->view, DB_GROUP_MEMBER), 2 * 9000 + PORT_GROUPS);
    assert_answer(rig, join_request(4, BROADCAST, JOIN_FULL), 0);
    assert_answer(rig, leave_request(4, SOLICITED(1), JOIN_FULL), 0);
    assert_answer(rig, alias_request(3, DELETE, 1, 0), 0);
    assert_answer(rig, join_request(3, BROADCAST, JOIN_FULL), 0);
}

static void add_partition(Rig *rig, uint16_t pkey, unsigned groups)
{
    Partition *partition = partition_new("new", pkey);
    GroupParameters group = g_array_index(((Partition *)rig->partitions->pdata[0])->groups, GroupParameters, 0);

    group.pkey = pkey | PKEY_FULL;
    for (unsigned i = 0; i < groups; i++) {
        group.mgid = PLAIN_GROUP((uint64_t)pkey << 32 | i);
        g_array_append_val(partition->groups, group);
    }
    g_ptr_array_insert(rig->partitions, (int)rig->partitions->len - 1, partition);
}

static void test_a_greedy_tenant_leaves_each_partition_its_groups_and_16_more(void **state)
{
    enum { MLIDS = 1024, NEW = 0x20 };
    Rig *rig = *state;

    rig_set_mlids(rig, SWITCH_B, MLIDS);
    publish(rig);
    assert_in_range(join_many(rig, join_in(2, TENANT, PLAIN_GROUP(1)), MLIDS), MLIDS * 9 / 10, MLIDS - 2 - SURE_GROUPS);
    assert_answer(rig, join_in(1, TENANT, PLAIN_GROUP(5000)), NO_RESOURCES);
    assert_fault(rig, "*\"h1\" port 1*\"tenant\"*kept for other partitions*\"h2\" port 1 has joined the most");
    assert_answer(rig, join_in(1, TENANT, PLAIN_GROUP(1)), 0);

    add_partition(rig, NEW, 3);
    port_set_pkeys(rig_port(rig, 4), (uint16_t[]){0xffff, NEW | PKEY_FULL}, 2);
    publish(rig);
    assert_int_not_equal(rig_mlid(rig, PLAIN_GROUP((uint64_t)NEW << 32 | 2)), 0);
    assert_int_equal(join_many(rig, join_in(4, NEW, PLAIN_GROUP(6000)), MLIDS), SURE_GROUPS);
    assert_int_equal(join_many(rig, join_in(3, PKEY_DEFAULT, PLAIN_GROUP(8000)), MLIDS), SURE_GROUPS);
}

static void test_a_table_too_small_for_every_reserve_is_half_open(void **state)
{
    enum { MLIDS = 256 };
    Rig *rig = *state;

    rig_set_mlids(rig, SWITCH_B, MLIDS);
    for (uint16_t pkey = 0x20; pkey < 0x40; pkey++)
        add_partition(rig, pkey, 0);
    publish(rig);
    assert_int_equal(join_many(rig, join_in(2, TENANT, PLAIN_GROUP(1)), MLIDS), (MLIDS - 2) / 2);
    assert_int_equal(join_many(rig, join_in(3, PKEY_DEFAULT, PLAIN_GROUP(8000)), MLIDS), SURE_GROUPS);
}

static void test_a_solicited_node_group_shares_an_mlid_rather_than_be_refused(void **state)
{
    Rig *rig = *state;

    rig_set_mlids(rig, SWITCH_B, 60); /* Less than half is in use when only the reserve is left. */
    add_partition(rig, 0x20, 0);
    publish(rig);
    assert_int_equal(join_many(rig, join_for(3, GUID(3), SOLICITED(0)), 100), 100);
}

static void test_a_freed_mlid_goes_to_the_configured_group_that_waits(void **state)
{
    Rig *rig = *state;
    Request leave = leave_request(3, PLAIN_GROUP(1), JOIN_FULL), join = join_request(3, PLAIN_GROUP(2), JOIN_FULL);

    rig_set_mlids(rig, SWITCH_B, 3);
    publish(rig);
    assert_answer(rig, join_request(3, PLAIN_GROUP(1), JOIN_FULL), 0);
    add_partition(rig, 0x20, 1);
    publish(rig);
    rig_send(rig, &leave);
    assert_answer(rig, join, NO_RESOURCES);
    assert_int_not_equal(rig_mlid(rig, PLAIN_GROUP(UINT64_C(0x20) << 32)), 0);
}

static void test_many_greedy_hosts_leave_each_port_some_services(void **state)
{
    enum { GREEDY = SERVICES / PORT_SERVICES };
    Rig *rig = *state;
    unsigned granted = 0;

    rig_add_hosts(rig, GREEDY);
    publish(rig);
    assert_int_equal(register_many(rig, 1, 0, PORT_SERVICES + 1), PORT_SERVICES);
    assert_fault(rig, "*\"h1\" port 1: refused a service*only 4096*");
    for (unsigned host = FIRST_EXTRA; host < FIRST_EXTRA + GREEDY; host++)
        granted += register_many(rig, host, 0, PORT_SERVICES);
    assert_in_range(granted + PORT_SERVICES, SERVICES * 9 / 10, SERVICES - 1);
    for (unsigned host = 2; host <= HOSTS; host++)
        assert_int_equal(register_many(rig, host, 0, 100), SURE_SERVICES);
    assert_fault(rig, "*\"h2\" port 1*refused a service*\"h1\" port 1 has registered the most");
    assert_answer(rig, service_request(1, SET, 0, 5), 0);
}

static void test_a_port_at_its_limit_of_subscriptions_is_named(void **state)
{
    Rig *rig = *state;

    for (uint16_t trap = 0; trap <= 64; trap++)
        assert_answer(rig, inform_request(5, trap, true), trap < 64 ? 0 : NO_RESOURCES);
    assert_fault(rig, "*\"h5\" port 1: refused a subscription*");
}

/* For host 1's service. A `key` of 0 is left out of the mask. */
static Request keyed(unsigned host, uint8_t method, uint8_t key)
{
    Request request = service_request(1, method, 7, SERVICE_ENDLESS);

    request.host = host;
    request.mask |= key ? SERVICE_KEY : 0;
    request.data[SERVICE_KEY_AT + 15] = key;
    request.data[SERVICE_NAME_AT] = (uint8_t)host;
    return request;
}

static void test_a_service_with_a_key_changes_only_for_its_owner_or_with_that_key(void **state)
{
    Rig *rig = *state;
    Request by_name = keyed(3, DELETE, 0);

    assert_answer(rig, keyed(1, SET, 9), 0);
    rig_take_over(rig, rig_standby(rig));
    for (uint8_t key = 0; key <= 8; key += 8) {
        assert_answer(rig, keyed(3, SET, key), DENIED);
        assert_answer(rig, keyed(3, DELETE, key), DENIED);
    }
    by_name.mask = 1 << 6;
    assert_answer(rig, by_name, DENIED);
    assert_answer(rig, service_request(1, GET, 7, 0), 0);
    assert_int_equal(rig_field(rig, 0, SERVICE_NAME_AT, 1), 1);

    assert_answer(rig, keyed(1, SET, 8), 0);
    assert_answer(rig, keyed(2, SET, 8), 0);
    assert_answer(rig, keyed(1, DELETE, 0), DENIED); /* It has passed to host 2. */
    assert_answer(rig, keyed(3, DELETE, 8), 0);
    assert_answer(rig, keyed(1, SET, 0), 0);
    assert_answer(rig, keyed(3, DELETE, 0), 0);
}

/* Commits until there is nothing to do, while host 1 asks for one more group with each batch. */
static void settle_in_slices(Rig *rig)
{
    enum { MOST_IN_A_BATCH = 4100 };

    for (unsigned number = 1; sa_run(rig->sa, rig->now_ms) <= rig->now_ms || rig->batch; number++) {
        if (!rig->batch)
            continue;
        assert_in_range(count_changes(rig->batch->base, rig->batch->view, DB_GROUP_MEMBER), 0, MOST_IN_A_BATCH);
        rig_commit(rig);
        if (number > 2)
            continue;
        Request request = join_request(1, PLAIN_GROUP(number), JOIN_FULL);

        rig_send(rig, &request);
        sa_run(rig->sa, rig->now_ms);
        rig_commit(rig);
        assert_int_equal(rig_join_state(rig, PLAIN_GROUP(number), 1), JOIN_FULL);
        assert_true(count_changes(NULL, rig->view, DB_GROUP_MEMBER) > number);
        if (number == 2) /* A successor finishes what is left. */
            rig_take_over(rig, rig_standby(rig));
    }
}

static void join_with_aliases(Rig *rig, unsigned host)
{
    for (unsigned alias = 1; alias <= 3; alias++) {
        assert_answer(rig, alias_request(host, SET, alias, ALIAS(alias)), 0);
        assert_int_equal(join_many(rig, join_for(host, ALIAS(alias), SOLICITED(0)), 4000), 4000);
    }
    assert_int_equal(join_many(rig, join_for(host, GUID(host), SOLICITED(0)), 4000), 4000);
}

static void test_a_port_that_leaves_is_cleaned_up_between_the_joins_of_others(void **state)
{
    Rig *rig = *state;

    join_with_aliases(rig, 3);
    fabric_remove_node(rig->fabric, rig_port(rig, 3)->node);
    rig_publish(rig);
    settle_in_slices(rig);
    assert_int_equal(count_changes(NULL, rig->view, DB_GROUP_MEMBER), 2);
    assert_int_equal(count_changes(NULL, rig->view, DB_ALIAS), 0);
    assert_int_equal(rig_mlid(rig, SOLICITED(0)), 0);
}

static void test_a_port_that_loses_its_key_is_cleaned_up_between_the_joins_of_others(void **state)
{
    Rig *rig = *state;

    join_with_aliases(rig, 3);
    port_set_pkeys(rig_port(rig, 3), (uint16_t[]){TENANT}, 1);
    rig_publish(rig);
    settle_in_slices(rig);
    assert_int_equal(count_changes(NULL, rig->view, DB_GROUP_MEMBER), 2);
    assert_int_equal(count_changes(NULL, rig->view, DB_ALIAS), 3);
}

/* A random story, judged by its own record of what was granted. Each of three partitions has two hosts. */
enum { PARTITIONS = 3, STORY_MLIDS = 200, STORY_GROUPS = 150, STORY_ROUNDS = 400, TARGETS = 3 };

typedef struct {
    Rig *rig;
    GRand *random;
    bool holds[PARTITIONS][STORY_GROUPS][2 * TARGETS]; /* For each of the two hosts: itself and its two aliases. */
} Story;

static unsigned below(Story *story, unsigned limit)
{
    return (unsigned)g_rand_int_range(story->random, 0, (int)limit);
}

static bool story_has_group(const Story *story, unsigned partition, unsigned group)
{
    return memchr(story->holds[partition][group], true, sizeof story->holds[0][0]) != NULL;
}

static unsigned story_groups(const Story *story, unsigned partition)
{
    unsigned count = 0;

    for (unsigned group = 0; group < STORY_GROUPS; group++)
        count += story_has_group(story, partition, group);
    return count;
}

static uint64_t target_guid(unsigned partition, unsigned target)
{
    unsigned host = 1 + 2 * partition + target / TARGETS;

    return target % TARGETS ? ALIAS(host * TARGETS + target % TARGETS) : GUID(host);
}

static Gid story_mgid(unsigned partition, unsigned group)
{
    return PLAIN_GROUP(1 + partition * STORY_GROUPS + group);
}

static void story_join(Story *story, unsigned partition, unsigned group, unsigned target)
{
    enum { MOST_KEPT = (PARTITIONS + 1) * SURE_GROUPS + STORY_MLIDS / 16 + 2 };
    bool *holds = &story->holds[partition][group][target];
    unsigned host = 1 + 2 * partition + (*holds ? target / TARGETS : below(story, 2)), used = 0;
    Request request = join_in(host, (uint16_t)(TENANT + partition), story_mgid(partition, group));

    for (unsigned i = 0; i < PARTITIONS; i++)
        used += story_groups(story, i);
    bool is_owed = story_has_group(story, partition, group) || story_groups(story, partition) < SURE_GROUPS ||
                   used + MOST_KEPT < STORY_MLIDS;

    put_gid(request.data + PORT_GID, (Gid){PREFIX, target_guid(partition, target)});
    int status = rig_ask(story->rig, &request);

    assert_true(status == 0 || (status == NO_RESOURCES && !is_owed));
    *holds = status == 0;
}

static void story_leave(Story *story, unsigned partition, unsigned group, unsigned target)
{
    bool *holds = &story->holds[partition][group][target];
    Request request = leave_request(1 + 2 * partition + target / TARGETS, story_mgid(partition, group), JOIN_FULL);

    put_gid(request.data + PORT_GID, (Gid){PREFIX, target_guid(partition, target)});
    assert_int_equal(rig_ask(story->rig, &request), *holds ? 0 : INVALID);
    *holds = false;
}

static void story_set_key(Story *story, unsigned partition, unsigned host, bool has_key)
{
    port_set_pkeys(rig_port(story->rig, 1 + 2 * partition + host),
                   (uint16_t[]){PKEY_DEFAULT, (uint16_t)(PKEY_FULL | (TENANT + partition))}, 1 + has_key);
    publish(story->rig);
    for (unsigned group = 0; group < STORY_GROUPS; group++)
        memset(&story->holds[partition][group][(size_t)host * TARGETS], false, TARGETS);
}

static void assert_all_is_held(const Story *story)
{
    unsigned held = 0;
    Group group;

    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        for (unsigned number = 0; number < STORY_GROUPS; number++)
            for (unsigned target = 0; target < 2 * TARGETS; target++) {
                if (!story->holds[partition][number][target])
                    continue;
                assert_true(db_group_get(story->rig->view, story_mgid(partition, number), &group));
                assert_in_range(group.mlid, MLID_FIRST, MLID_FIRST + STORY_MLIDS - 1);
                assert_true(db_member_get(story->rig->view, &group, target_guid(partition, target)).join_state);
                held++;
            }
    assert_int_equal(count_changes(NULL, story->rig->view, DB_GROUP_MEMBER), held);
}

static void test_random_greedy_hosts_never_cost_a_partition_its_share_or_a_host_what_it_holds(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    Story story = {.rig = *state, .random = random};

    rig_set_mlids(story.rig, SWITCH_A, STORY_MLIDS);
    for (unsigned partition = 1; partition < PARTITIONS; partition++)
        add_partition(story.rig, (uint16_t)(TENANT + partition), 0);
    for (unsigned host = 1; host <= HOSTS; host++) {
        story_set_key(&story, (host - 1) / 2, (host - 1) % 2, true);
        for (unsigned alias = 1; alias < TARGETS; alias++)
            assert_answer(story.rig, alias_request(host, SET, alias, ALIAS(host * TARGETS + alias)), 0);
    }
    for (unsigned round = 0; round < STORY_ROUNDS; round++) {
        unsigned partition = below(&story, PARTITIONS), choice = below(&story, 10), first = below(&story, STORY_GROUPS);
        unsigned count = below(&story, 3) ? 1 + below(&story, 10) : STORY_GROUPS, target = below(&story, 2 * TARGETS);

        for (unsigned i = 0; choice < 7 && i < count; i++)
            (choice < 4 ? story_join : story_leave)(&story, partition, (first + i) % STORY_GROUPS, target);
        if (choice == 7)
            rig_take_over(story.rig, rig_standby(story.rig));
        if (choice > 7) {
            story_set_key(&story, partition, target / TARGETS, false);
            story_set_key(&story, partition, target / TARGETS, true);
        }
        assert_all_is_held(&story);
    }
}

#define QUOTA_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, rig_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUOTA_TEST(test_joins_for_aliases_and_other_ports_are_charged_to_the_sender),
        QUOTA_TEST(test_records_of_an_older_version_count_and_are_kept),
        QUOTA_TEST(test_a_greedy_tenant_leaves_each_partition_its_groups_and_16_more),
        QUOTA_TEST(test_a_table_too_small_for_every_reserve_is_half_open),
        QUOTA_TEST(test_a_solicited_node_group_shares_an_mlid_rather_than_be_refused),
        QUOTA_TEST(test_a_freed_mlid_goes_to_the_configured_group_that_waits),
        QUOTA_TEST(test_many_greedy_hosts_leave_each_port_some_services),
        QUOTA_TEST(test_a_port_at_its_limit_of_subscriptions_is_named),
        QUOTA_TEST(test_a_service_with_a_key_changes_only_for_its_owner_or_with_that_key),
        QUOTA_TEST(test_a_port_that_leaves_is_cleaned_up_between_the_joins_of_others),
        QUOTA_TEST(test_a_port_that_loses_its_key_is_cleaned_up_between_the_joins_of_others),
        QUOTA_TEST(test_random_greedy_hosts_never_cost_a_partition_its_share_or_a_host_what_it_holds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
