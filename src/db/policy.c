#include "db/policy.h"

#include "base/message.h"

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

uint64_t db_options_get(const DbView *view, FabricOptions *to)
{
    scoped_message Pb__Policy *from = db_get_message(view, DB_KEY(DB_POLICY, 0), &pb__policy__descriptor);

    if (!from)
        return 0;
    memcpy(to, from->options.data, MIN(from->options.len, sizeof *to));
    return from->revision;
}

void db_options_put(DbBatch *batch, uint64_t revision, const FabricOptions *from)
{
    Pb__Policy *to = &(Pb__Policy)PB__POLICY__INIT;

    to->revision = revision;
    to->options = (ProtobufCBinaryData){sizeof *from, (uint8_t *)from};
    db_put_message(batch, DB_KEY(DB_POLICY, 0), &to->base);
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

static Partition *partition_of(uint16_t pkey, const Pb__Partition *record)
{
    Partition *partition = partition_new(record->name, pkey);

    partition->sl = (uint8_t)record->sl;
    partition->wants_index0 = record->wants_index0;
    for (size_t i = 0; i < MIN(record->n_classes, PORT_CLASSES); i++)
        partition->classes[i] = (Membership)record->classes[i];
    for (size_t i = 0; i < MIN(record->n_guids, record->n_memberships); i++)
        g_array_append_val(partition->members, ((PartitionMember){record->guids[i], record->memberships[i]}));
    for (size_t i = 0; i < record->n_groups; i++) {
        GroupParameters group = db_group_parameters_of(record->groups[i]);

        g_array_append_val(partition->groups, group);
    }
    return partition;
}

static void put_partition(DbBatch *batch, const Partition *partition)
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

void db_partitions_put(DbBatch *batch, const GPtrArray *partitions)
{
    db_delete_all(batch, DB_KEY(DB_PARTITION, 0), 0);
    for (unsigned i = 0; i < partitions->len; i++)
        put_partition(batch, g_ptr_array_index(partitions, i));
}

static void copy_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *view)
{
    db_view_set(view, key, after);
}

uint64_t db_partitions_digest(const DbView *view)
{
    g_autoptr(DbView) partitions = db_view_new(NULL);

    db_scan(view, DB_KEY(DB_PARTITION, 0), 0, copy_record, partitions);
    return partitions->digest;
}

typedef struct {
    GPtrArray *partitions;
    unsigned at; /* Changes come in the order of the array. */
} Follower;

static void follow_partition(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Follower *follower = user;
    GPtrArray *partitions = follower->partitions;
    scoped_message Pb__Partition *record = after ? message_unpack(&pb__partition__descriptor, after) : NULL;

    while (follower->at < partitions->len && ((Partition *)partitions->pdata[follower->at])->pkey < key->id[0])
        follower->at++;
    if (follower->at < partitions->len && ((Partition *)partitions->pdata[follower->at])->pkey == key->id[0])
        g_ptr_array_remove_index(partitions, follower->at);
    if (record)
        g_ptr_array_insert(partitions, (int)follower->at, partition_of((uint16_t)key->id[0], record));
}

bool db_policy_follow(Policy *policy, const DbView *before, const DbView *after)
{
    uint64_t revision = db_options_get(after, &policy->options);

    if (revision == policy->revision)
        return false;
    policy->revision = revision;
    g_clear_pointer(&policy->qos_policy, g_bytes_unref);
    if (db_get(after, DB_KEY(DB_QOS_POLICY, 0)))
        policy->qos_policy = g_bytes_ref(db_get(after, DB_KEY(DB_QOS_POLICY, 0)));
    db_compare(before, after, DB_KEY(DB_PARTITION, 0), 0, follow_partition, &(Follower){policy->partitions, 0});
    return true;
}
