#include "api/partition_changes.h"

#include "base/message.h"
#include "proto/records.pb-c.h"

static char *describe_change(uint64_t pkey, const Pb__Partition *old, const Pb__Partition *now)
{
    size_t kept = 0, altered = 0;

    for (size_t i = 0, j = 0; i < old->n_guids && j < now->n_guids;) {
        uint64_t was = old->guids[i], is = now->guids[j];

        kept += was == is;
        altered += was == is && old->memberships[i] != now->memberships[j];
        i += was <= is;
        j += is <= was;
    }
    return g_strdup_printf("change %s (0x%04x): %zu GUIDs added, %zu removed, %zu with another membership", now->name,
                           (unsigned)pkey, now->n_guids - kept, old->n_guids - kept, altered);
}

static void describe(const DbKey *key, GBytes *before, GBytes *after, void *sentences)
{
    scoped_message Pb__Partition *old = before ? message_unpack(&pb__partition__descriptor, before) : NULL;
    scoped_message Pb__Partition *now = after ? message_unpack(&pb__partition__descriptor, after) : NULL;

    if (old && now)
        g_ptr_array_add(sentences, describe_change(key->id[0], old, now));
    else if (now)
        g_ptr_array_add(sentences, g_strdup_printf("add %s (0x%04x) with %zu GUIDs", now->name, (unsigned)key->id[0],
                                                   now->n_guids));
    else if (old)
        g_ptr_array_add(sentences, g_strdup_printf("remove %s (0x%04x)", old->name, (unsigned)key->id[0]));
}

void partition_changes_describe(const DbView *before, const DbView *after, GPtrArray *sentences)
{
    db_compare(before, after, DB_KEY(DB_PARTITION, 0), 0, describe, sentences);
}
