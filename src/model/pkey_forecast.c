#include "model/pkey_forecast.h"

static void clear_change(void *data)
{
    PkeyChange *change = data;

    g_array_unref(change->added);
    g_array_unref(change->removed);
}

static bool is_same_partition(const Partition *a, const Partition *b)
{
    if (a->wants_index0 != b->wants_index0 || a->members->len != b->members->len ||
        memcmp(a->classes, b->classes, sizeof a->classes) != 0)
        return false;
    for (unsigned i = 0; i < a->members->len; i++) {
        const PartitionMember *left = &g_array_index(a->members, PartitionMember, i);
        const PartitionMember *right = &g_array_index(b->members, PartitionMember, i);

        if (left->guid != right->guid || left->membership != right->membership)
            return false;
    }
    return true;
}

/* False if any port may be touched. */
static bool list_named_ports(const GPtrArray *before, const GPtrArray *after, GArray *guids)
{
    bool is_complete = true;

    for (unsigned i = 0, j = 0; i < before->len || j < after->len;) {
        const Partition *old = i < before->len ? before->pdata[i] : NULL,
                        *new = j < after->len ? after->pdata[j] : NULL;

        if (old && new && old->pkey != new->pkey)
            *(old->pkey < new->pkey ? &new : &old) = NULL;
        if (!old || !new || !is_same_partition(old, new))
            is_complete &= partition_list_changes(old, new, guids);
        i += old != NULL;
        j += new != NULL;
    }
    return is_complete;
}

static GArray *list_ports(const Fabric *fabric, const Policy *before, const Policy *after)
{
    GArray *guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    if (!list_named_ports(before->partitions, after->partitions, guids) ||
        before->options.allow_both_pkeys != after->options.allow_both_pkeys ||
        fabric_options_enforcement(&before->options) != fabric_options_enforcement(&after->options)) {
        FOR_EACH_NODE (node, fabric)
            FOR_EACH_PORT (port, node)
                if (port->guid)
                    g_array_append_val(guids, port->guid);
    }
    guids_sort(guids);
    return guids;
}

static GArray *keys_not_in(const GArray *grants, const GArray *others)
{
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));

    for (unsigned i = 0; i < grants->len; i++) {
        const PkeyGrant *grant = &g_array_index(grants, PkeyGrant, i);

        if (!others->len || !bsearch(grant, others->data, others->len, sizeof *grant, pkey_grant_compare))
            g_array_append_val(keys, grant->pkey);
    }
    return keys;
}

static uint16_t key_for_index0(const GArray *grants)
{
    for (unsigned i = 0; i < grants->len; i++)
        if (g_array_index(grants, PkeyGrant, i).wants_index0)
            return g_array_index(grants, PkeyGrant, i).pkey;
    return 0;
}

static uint16_t default_key(const GArray *grants)
{
    for (unsigned i = 0; i < grants->len; i++)
        if ((g_array_index(grants, PkeyGrant, i).pkey & PKEY_BASE) == PKEY_DEFAULT)
            return g_array_index(grants, PkeyGrant, i).pkey;
    return 0;
}

GArray *pkey_forecast(const Fabric *fabric, const Policy *before, const Policy *after, const GArray *member_guids)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(PkeyChange));
    g_autoptr(GArray) guids = list_ports(fabric, before, after);
    g_autoptr(PkeyGrants) old_grants = pkey_grants_new(before, member_guids, guids);
    g_autoptr(PkeyGrants) new_grants = pkey_grants_new(after, member_guids, guids);
    g_autoptr(GArray) old = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
    g_autoptr(GArray) new = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));

    g_array_set_clear_func(changes, clear_change);
    for (unsigned i = 0; i < guids->len; i++) {
        uint64_t guid = g_array_index(guids, uint64_t, i);
        const Port *port = fabric_port(fabric, guid);
        NodeType type = port ? port->node->info.type : NODE_CA;

        pkey_grants_for(old_grants, guid, type, old);
        pkey_grants_for(new_grants, guid, type, new);

        PkeyChange change = {guid, port, keys_not_in(new, old), keys_not_in(old, new), .wanted = new->len};

        if (key_for_index0(new) != key_for_index0(old))
            change.new_index0 = key_for_index0(new) ? key_for_index0(new) : default_key(new);
        if (port) {
            change.room = pkey_room(&after->options, port, new);
            change.overflows =
                new->len > change.room &&new->len + pkey_room(&before->options, port, old) > old->len + change.room;
        }
        if (change.added->len || change.removed->len || change.new_index0 || change.overflows)
            g_array_append_val(changes, change);
        else
            clear_change(&change);
    }
    return changes;
}
