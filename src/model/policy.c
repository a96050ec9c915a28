#include "model/policy.h"

int guid_compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool guid_list_has(const GuidList *list, uint64_t guid)
{
    for (unsigned i = 0; i < GUID_LIST_MAX && list->guids[i]; i++)
        if (list->guids[i] == guid)
            return true;
    return false;
}

Partition *partition_new(const char *name, uint16_t pkey)
{
    Partition *partition = g_new0(Partition, 1);

    partition->name = g_strdup(name);
    partition->pkey = pkey;
    partition->members = g_array_new(FALSE, TRUE, sizeof(PartitionMember));
    partition->groups = g_array_new(FALSE, TRUE, sizeof(GroupParameters));
    return partition;
}

void partition_free(Partition *partition)
{
    g_free(partition->name);
    g_array_unref(partition->members);
    g_array_unref(partition->groups);
    g_free(partition);
}

const GroupParameters *partition_broadcast_group(const Partition *partition)
{
    Gid mgid = {0xff12401b00000000 | (uint64_t)(partition->pkey | PKEY_FULL) << 16, 0xffffffff};

    for (unsigned i = 0; i < partition->groups->len; i++)
        if (memcmp(&g_array_index(partition->groups, GroupParameters, i).mgid, &mgid, sizeof mgid) == 0)
            return &g_array_index(partition->groups, GroupParameters, i);
    return NULL;
}

bool partition_has_same_flags(const Partition *a, const Partition *b)
{
    bool is_same = a->sl == b->sl && a->wants_index0 == b->wants_index0 && a->groups->len == b->groups->len;

    for (unsigned i = 0; is_same && i < a->groups->len; i++)
        is_same = memcmp(&g_array_index(a->groups, GroupParameters, i), &g_array_index(b->groups, GroupParameters, i),
                         offsetof(GroupParameters, scope) + 1) == 0;
    return is_same;
}

GPtrArray *partitions_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)partition_free);
}

unsigned fabric_options_enforcement(const FabricOptions *options)
{
    return options->no_partition_enforcement ? ENFORCE_OFF : options->part_enforce;
}

static void override_qos(QosOptions *qos, const QosOptions *given)
{
    if (given->max_vls)
        qos->max_vls = given->max_vls;
    if (given->high_limit >= 0)
        qos->high_limit = given->high_limit;
    if (given->vlarb_high.count)
        qos->vlarb_high = given->vlarb_high;
    if (given->vlarb_low.count)
        qos->vlarb_low = given->vlarb_low;
    if (given->sl2vl.count)
        qos->sl2vl = given->sl2vl;
}

QosOptions fabric_options_qos(const FabricOptions *options, QosPortKind kind)
{
    enum { DATA_VLS = 15, WEIGHT = 4 };
    QosOptions qos = {.max_vls = DATA_VLS,
                      .vlarb_high.count = DATA_VLS,
                      .vlarb_low.count = DATA_VLS,
                      .sl2vl = {SERVICE_LEVELS, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7}}};

    for (unsigned vl = 0; vl < DATA_VLS; vl++) {
        qos.vlarb_high.entries[vl].vl = qos.vlarb_low.entries[vl].vl = (uint8_t)vl;
        (vl ? &qos.vlarb_low : &qos.vlarb_high)->entries[vl].weight = WEIGHT;
    }
    override_qos(&qos, &options->qos_options[QOS_ANY]);
    override_qos(&qos, &options->qos_options[kind]);
    return qos;
}

void policy_clear(Policy *policy)
{
    g_clear_pointer(&policy->partitions, g_ptr_array_unref);
    g_clear_pointer(&policy->qos_policy, g_bytes_unref);
}

static bool has_every_host_in_full(const Partition *partition)
{
    /* The members' own ports are always full members of the default partition. */
    bool limits_self = partition->classes[PORTS_SELF] == MEMBERSHIP_LIMITED && partition->pkey != PKEY_DEFAULT;

    for (unsigned i = 0; i < partition->members->len; i++)
        if (g_array_index(partition->members, PartitionMember, i).membership == MEMBERSHIP_LIMITED)
            return false;
    return partition->classes[PORTS_CAS] >= MEMBERSHIP_FULL && !limits_self;
}

bool partitions_isolate(const GPtrArray *partitions)
{
    for (unsigned i = 0; i < partitions->len; i++)
        if (!has_every_host_in_full(partitions->pdata[i]))
            return true;
    return false;
}

bool policy_needs_enforcement(const Policy *policy)
{
    return fabric_options_enforcement(&policy->options) && partitions_isolate(policy->partitions);
}

bool policy_limits_only_by_guid(const Policy *policy)
{
    const Partition *only = policy->partitions->len == 1 ? policy->partitions->pdata[0] : NULL;

    return only && only->classes[PORTS_CAS] >= MEMBERSHIP_FULL && policy_needs_enforcement(policy);
}
