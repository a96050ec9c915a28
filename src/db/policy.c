#include "db/policy.h"

#include <xxhash.h>

#include "base/message.h"
#include "config/option_table.h"
#include "proto/mastership.pb-c.h"

/* Each pair of functions below copies these one way and the other. */
#define GROUP_FIELDS(COPY)                                                                                             \
    COPY(qkey);                                                                                                        \
    COPY(flow_label);                                                                                                  \
    COPY(pkey);                                                                                                        \
    COPY(mtu);                                                                                                         \
    COPY(rate);                                                                                                        \
    COPY(lifetime);                                                                                                    \
    COPY(sl);                                                                                                          \
    COPY(traffic_class);                                                                                               \
    COPY(hop_limit);                                                                                                   \
    COPY(scope)
#define COPY_FIELD(field) to->field = (__typeof__(to->field))from->field

static Pb__Policy *get_head(const DbView *view)
{
    return db_get_message(view, DB_KEY(DB_POLICY, 0), &pb__policy__descriptor);
}

static const Option *find_option(const char *name)
{
    FOR_EACH_POLICY_OPTION (option)
        if (g_str_equal(option->key, name))
            return option;
    return NULL;
}

uint64_t db_policy_revision(const DbView *view)
{
    scoped_message Pb__Policy *head = get_head(view);

    return head ? head->revision : 0;
}

uint64_t db_options_get(const DbView *view, FabricOptions *options)
{
    scoped_message Pb__Policy *head = get_head(view);

    if (!head)
        return 0;
    *options = fabric_options_default();
    for (size_t i = 0; i < head->n_options; i++) {
        const Option *option = find_option(head->options[i]->name);

        if (option)
            option_parse(option, head->options[i]->value, false, options, NULL);
    }
    return head->revision;
}

void db_options_put(DbBatch *batch, uint64_t revision, const FabricOptions *options)
{
    scoped_message Pb__Policy *old = get_head(batch->view);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new(), owned = g_ptr_array_new_with_free_func(g_free);
    Pb__Policy head = PB__POLICY__INIT;

    FOR_EACH_POLICY_OPTION (option) {
        Pb__Policy__Option *pair = g_new(Pb__Policy__Option, 1);

        pb__policy__option__init(pair);
        pair->name = (char *)option->key;
        pair->value = option_format(option, options);
        g_ptr_array_add(pairs, pair);
        g_ptr_array_add(owned, pair);
        g_ptr_array_add(owned, pair->value);
    }
    for (size_t i = 0; old && i < old->n_options; i++)
        if (!find_option(old->options[i]->name))
            g_ptr_array_add(pairs, old->options[i]);
    head.revision = revision;
    head.options = (Pb__Policy__Option **)pairs->pdata;
    head.n_options = pairs->len;
    db_put_message(batch, DB_KEY(DB_POLICY, 0), &head.base);
}

void db_qos_policy_put(DbBatch *batch, GBytes *text)
{
    db_view_set(batch->view, DB_KEY(DB_QOS_POLICY, 0), text && g_bytes_get_size(text) ? text : NULL);
}

GArray *db_member_guids(const DbView *view)
{
    scoped_message Pb__Mastership *record = db_get_message(view, DB_KEY(DB_MASTERSHIP, 0), &pb__mastership__descriptor);
    GArray *guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (size_t i = 0; record && i < record->n_members; i++)
        g_array_append_val(guids, record->members[i]->port_guid);
    return guids;
}

Pb__GroupParameters db_group_parameters_record(const GroupParameters *from)
{
    Pb__GroupParameters *to = &(Pb__GroupParameters)PB__GROUP_PARAMETERS__INIT;

    to->mgid_prefix = from->mgid.prefix;
    to->mgid_id = from->mgid.id;
    GROUP_FIELDS(COPY_FIELD);
    return *to;
}

GroupParameters db_group_parameters_of(const Pb__GroupParameters *from)
{
    GroupParameters *to = &(GroupParameters){.mgid = {from->mgid_prefix, from->mgid_id}};

    GROUP_FIELDS(COPY_FIELD);
    return *to;
}

static Membership membership_of(uint32_t number)
{
    return number <= MEMBERSHIP_BOTH ? number : MEMBERSHIP_NONE;
}

static Partition *partition_of(uint16_t pkey, const Pb__Partition *record)
{
    Partition *partition = partition_new(record->name, pkey);

    partition->sl = (uint8_t)record->sl;
    partition->wants_index0 = record->wants_index0;
    for (size_t i = 0; i < MIN(record->n_classes, PORT_CLASSES); i++)
        partition->classes[i] = membership_of(record->classes[i]);
    for (size_t i = 0; i < MIN(record->n_guids, record->n_memberships); i++)
        g_array_append_val(partition->members,
                           ((PartitionMember){record->guids[i], membership_of(record->memberships[i])}));
    for (size_t i = 0; i < record->n_groups; i++) {
        GroupParameters group = db_group_parameters_of(record->groups[i]);

        g_array_append_val(partition->groups, group);
    }
    return partition;
}

Partition *db_partition_get(const DbView *view, uint16_t pkey)
{
    scoped_message Pb__Partition *record = db_get_message(view, DB_KEY(DB_PARTITION, pkey), &pb__partition__descriptor);

    return record ? partition_of(pkey, record) : NULL;
}

void db_partition_put(DbBatch *batch, const Partition *partition)
{
    Pb__Partition record = PB__PARTITION__INIT;
    uint32_t classes[PORT_CLASSES];
    g_autofree uint64_t *guids = g_new(uint64_t, partition->members->len);
    g_autofree uint32_t *memberships = g_new(uint32_t, partition->members->len);
    g_autofree Pb__GroupParameters *groups = g_new(Pb__GroupParameters, partition->groups->len);
    g_autofree Pb__GroupParameters **group_pointers = g_new(Pb__GroupParameters *, partition->groups->len);

    for (unsigned i = 0; i < PORT_CLASSES; i++)
        classes[i] = partition->classes[i];
    for (unsigned i = 0; i < partition->members->len; i++) {
        guids[i] = g_array_index(partition->members, PartitionMember, i).guid;
        memberships[i] = g_array_index(partition->members, PartitionMember, i).membership;
    }
    for (unsigned i = 0; i < partition->groups->len; i++) {
        groups[i] = db_group_parameters_record(&g_array_index(partition->groups, GroupParameters, i));
        group_pointers[i] = &groups[i];
    }
    record.name = partition->name;
    record.sl = partition->sl;
    record.wants_index0 = partition->wants_index0;
    record.classes = classes;
    record.n_classes = PORT_CLASSES;
    record.guids = guids;
    record.memberships = memberships;
    record.n_guids = record.n_memberships = partition->members->len;
    record.groups = group_pointers;
    record.n_groups = partition->groups->len;
    db_put_message(batch, DB_KEY(DB_PARTITION, partition->pkey), &record.base);
}

static void copy_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *view)
{
    db_view_set(view, key, after);
}

/* Only what differs, so that the views go on sharing the rest. */
static void copy_partitions(DbBatch *batch, const DbView *source)
{
    g_autoptr(DbView) steady = db_view_new(batch->view);

    db_compare(steady, source, DB_KEY(DB_PARTITION, 0), 0, copy_record, batch->view);
}

void db_partitions_put(DbBatch *batch, const GPtrArray *partitions)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) wanted = db_batch_new(empty);

    for (unsigned i = 0; i < partitions->len; i++)
        db_partition_put(wanted, g_ptr_array_index(partitions, i));
    copy_partitions(batch, wanted->view);
}

void db_policy_copy(DbBatch *batch, const DbView *source)
{
    FabricOptions options = fabric_options_default();

    db_options_get(source, &options);
    db_options_put(batch, db_policy_revision(batch->view), &options);
    db_qos_policy_put(batch, db_get(source, DB_KEY(DB_QOS_POLICY, 0)));
    copy_partitions(batch, source);
}

static void digest_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *digest)
{
    *(uint64_t *)digest += XXH3_64bits_withSeed(g_bytes_get_data(after, NULL), g_bytes_get_size(after), key->id[0]);
}

/* Defaults are left out, so that a build with one more option gets the same digest. */
static uint64_t digest_options(const DbView *view)
{
    FabricOptions defaults = fabric_options_default(), options = defaults;
    uint64_t digest = 0;

    db_options_get(view, &options);
    FOR_EACH_POLICY_OPTION (option) {
        g_autofree char *value = option_format(option, &options);

        if (!option_is_equal(option, &options, &defaults))
            digest += XXH3_64bits_withSeed(value, strlen(value), XXH3_64bits(option->key, strlen(option->key)));
    }
    return digest;
}

uint64_t db_policy_digest(const DbView *view, PolicyFile part)
{
    uint64_t digest = 0;

    if (part == FILE_OPTIONS)
        return digest_options(view);
    db_scan(view, DB_KEY(part == FILE_QOS ? DB_QOS_POLICY : DB_PARTITION, 0), 0, digest_record, &digest);
    return digest;
}

typedef struct {
    GPtrArray *partitions;
    unsigned at; /* Changes come in the order of the array. */
    bool drops_sl;
} Follower;

static Partition *without_sl(Partition *partition)
{
    const GroupParameters *broadcast = partition_broadcast_group(partition);

    for (unsigned i = 0; i < partition->groups->len; i++) {
        GroupParameters *group = &g_array_index(partition->groups, GroupParameters, i);

        if (group == broadcast || group->sl == partition->sl)
            group->sl = 0;
    }
    partition->sl = 0;
    return partition;
}

static void follow_partition(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Follower *follower = user;
    GPtrArray *partitions = follower->partitions;
    scoped_message Pb__Partition *record = after ? message_unpack(&pb__partition__descriptor, after) : NULL;

    while (follower->at < partitions->len && ((Partition *)partitions->pdata[follower->at])->pkey < key->id[0])
        follower->at++;
    if (follower->at < partitions->len && ((Partition *)partitions->pdata[follower->at])->pkey == key->id[0])
        g_ptr_array_remove_index(partitions, follower->at);
    if (!record)
        return;
    Partition *partition = partition_of((uint16_t)key->id[0], record);

    g_ptr_array_insert(partitions, (int)follower->at, follower->drops_sl ? without_sl(partition) : partition);
}

static void follow(Policy *policy, const DbView *before, const DbView *after, bool drops_sl)
{
    GBytes *qos_policy = db_get(after, DB_KEY(DB_QOS_POLICY, 0));

    g_clear_pointer(&policy->qos_policy, g_bytes_unref);
    policy->qos_policy = qos_policy ? g_bytes_ref(qos_policy) : NULL;
    db_compare(before, after, DB_KEY(DB_PARTITION, 0), 0, follow_partition,
               &(Follower){.partitions = policy->partitions, .drops_sl = drops_sl});
}

bool db_policy_follow(Policy *policy, const DbView *before, const DbView *after)
{
    const DbKey *key = DB_KEY(DB_POLICY, 0);
    uint64_t revision = policy->revision;
    bool had_qos = policy->options.qos;

    if (before && db_get(before, key) == db_get(after, key))
        return false;
    policy->revision = db_options_get(after, &policy->options);
    /* An equal revision proves nothing: two founders may each have made a first one. */
    if (!policy->revision && !revision)
        return false;
    if (policy->options.qos != had_qos)
        g_ptr_array_set_size(policy->partitions, 0);
    follow(policy, policy->options.qos == had_qos ? before : NULL, after, !policy->options.qos);
    return true;
}

void db_policy_follow_as_written(Policy *policy, const DbView *before, const DbView *after)
{
    if (!before || db_get(before, DB_KEY(DB_POLICY, 0)) != db_get(after, DB_KEY(DB_POLICY, 0)))
        policy->revision = db_options_get(after, &policy->options);
    follow(policy, before, after, false);
}
