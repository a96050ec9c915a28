#include "model/policy.h"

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

GPtrArray *partitions_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)partition_free);
}
