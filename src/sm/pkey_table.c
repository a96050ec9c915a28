#include "sm/pkey_table.h"

struct PkeyGrants {
    GArray *by_class[PORT_CLASSES];
    GHashTable *by_guid;
};

static GArray *grant_list_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
}

static void grant(GArray *list, const Partition *partition, Membership membership)
{
    PkeyGrant entry = {(uint16_t)(partition->pkey | (membership == MEMBERSHIP_FULL ? PKEY_FULL : 0)),
                       partition->wants_index0};

    if (membership != MEMBERSHIP_NONE)
        g_array_append_val(list, entry);
}

PkeyGrants *pkey_grants_new(const GPtrArray *partitions)
{
    PkeyGrants *grants = g_new(PkeyGrants, 1);

    grants->by_guid = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_array_unref);
    for (unsigned each = 0; each < PORT_CLASSES; each++)
        grants->by_class[each] = grant_list_new();
    for (unsigned i = 0; i < partitions->len; i++) {
        const Partition *partition = g_ptr_array_index(partitions, i);

        for (unsigned each = 0; each < PORT_CLASSES; each++)
            grant(grants->by_class[each], partition, partition->classes[each]);
        for (unsigned j = 0; j < partition->members->len; j++) {
            PartitionMember *member = &g_array_index(partition->members, PartitionMember, j);
            GArray *list = g_hash_table_lookup(grants->by_guid, &member->guid);

            if (!list)
                g_hash_table_insert(grants->by_guid, &member->guid, list = grant_list_new());
            grant(list, partition, member->membership);
        }
    }
    return grants;
}

void pkey_grants_free(PkeyGrants *grants)
{
    for (unsigned each = 0; each < PORT_CLASSES; each++)
        g_array_unref(grants->by_class[each]);
    g_hash_table_unref(grants->by_guid);
    g_free(grants);
}

static int by_base(const void *a, const void *b)
{
    return (((const PkeyGrant *)a)->pkey & PKEY_BASE) - (((const PkeyGrant *)b)->pkey & PKEY_BASE);
}

void pkey_grants_for(const PkeyGrants *grants, uint64_t guid, PortClass port_class, bool is_member, GArray *wanted)
{
    const GArray *lists[] = {g_hash_table_lookup(grants->by_guid, &guid),
                             is_member ? grants->by_class[PORTS_SELF] : NULL, grants->by_class[port_class]};
    unsigned kept = 0;

    g_array_set_size(wanted, 0);
    if (is_member) /* Hosts reach the SA through the default partition, whichever member is master. */
        g_array_append_val(wanted, ((PkeyGrant){PKEY_DEFAULT | PKEY_FULL, false}));
    for (unsigned i = 0; i < G_N_ELEMENTS(lists); i++)
        if (lists[i])
            g_array_append_vals(wanted, lists[i]->data, lists[i]->len);
    g_array_sort(wanted, by_base); /* It is stable, so the first mention of a key is the most particular. */

    PkeyGrant *all = (PkeyGrant *)wanted->data;

    for (unsigned i = 0; i < wanted->len; i++)
        if (!kept || by_base(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    g_array_set_size(wanted, kept);
}

typedef struct {
    uint16_t *table;
    bool *is_freed;
    unsigned size, room;
} Slots;

static bool place(Slots *slots, uint16_t pkey)
{
    unsigned best = slots->size;

    for (unsigned i = 0; i < slots->size; i++) {
        if (slots->table[i] || (slots->is_freed[i] && best < slots->size))
            continue;
        best = i;
        if (!slots->is_freed[i])
            break;
    }
    if (best == slots->size || !slots->room)
        return false;
    slots->table[best] = pkey;
    slots->room--;
    return true;
}

static void move_to_index0(Slots *slots, uint16_t pkey)
{
    for (unsigned i = 1; i < slots->size; i++) {
        if (slots->table[i] == pkey) {
            slots->table[i] = slots->table[0];
            slots->table[0] = pkey;
        }
    }
}

bool pkey_table_arrange(uint16_t *table, unsigned size, unsigned room, const GArray *wanted)
{
    const PkeyGrant *grants = (const PkeyGrant *)wanted->data, *first = NULL;
    g_autofree bool *flags = g_new0(bool, size + wanted->len + 1);
    bool *is_placed = flags + size, fits = true;
    Slots slots = {table, flags, size, MIN(room, size)};
    bool has_default = wanted->len && (grants[wanted->len - 1].pkey & PKEY_BASE) == PKEY_DEFAULT;
    unsigned reserved = has_default && slots.room;

    slots.room -= reserved;
    for (unsigned i = 0; i < size; i++) {
        if (!table[i])
            continue;
        const PkeyGrant *match =
            wanted->len ? bsearch(&(PkeyGrant){table[i], false}, grants, wanted->len, sizeof *grants, by_base) : NULL;
        unsigned *allowance = (table[i] & PKEY_BASE) == PKEY_DEFAULT ? &reserved : &slots.room;
        bool stays = match && !is_placed[match - grants] && *allowance;

        table[i] = stays ? match->pkey : 0;
        slots.is_freed[i] = !stays;
        if (stays) {
            is_placed[match - grants] = true;
            --*allowance;
        }
    }
    slots.room += reserved;
    if (reserved)
        is_placed[wanted->len - 1] = place(&slots, grants[wanted->len - 1].pkey);
    for (unsigned i = 0; i < wanted->len; i++) {
        if (!is_placed[i] && !(fits && place(&slots, grants[i].pkey)))
            fits = false;
        else if (grants[i].wants_index0 && !first)
            first = &grants[i];
    }
    if (first)
        move_to_index0(&slots, first->pkey);
    return fits;
}
