#include "model/pkey_grants.h"

typedef struct {
    const Partition *partition;
    Membership membership;
} Mention;

struct PkeyGrants {
    bool allows_both;
    const GArray *member_guids;
    GArray *by_class[PORT_CLASSES]; /* Of Mention, in the order of the partitions. */
    GHashTable *by_guid;
};

int pkey_grant_compare(const void *a, const void *b)
{
    int left = ((const PkeyGrant *)a)->pkey, right = ((const PkeyGrant *)b)->pkey;

    return (left ^ right) & PKEY_BASE ? (left & PKEY_BASE) - (right & PKEY_BASE) : right - left;
}

/* Also for a PartitionMember, which starts with its GUID. */
static int by_guid(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static void *find_guid(const GArray *sorted, size_t element_size, uint64_t guid)
{
    return sorted->len ? bsearch(&guid, sorted->data, sorted->len, element_size, by_guid) : NULL;
}

void guids_sort(GArray *guids)
{
    unsigned kept = 0;

    g_array_sort(guids, by_guid);
    for (unsigned i = 0; i < guids->len; i++)
        if (!kept || g_array_index(guids, uint64_t, kept - 1) != g_array_index(guids, uint64_t, i))
            g_array_index(guids, uint64_t, kept++) = g_array_index(guids, uint64_t, i);
    g_array_set_size(guids, kept);
}

static void mention_port(PkeyGrants *grants, const Partition *partition, PartitionMember *member)
{
    if (!member || member->membership == MEMBERSHIP_NONE)
        return;
    GArray *list = g_hash_table_lookup(grants->by_guid, &member->guid);

    if (!list)
        g_hash_table_insert(grants->by_guid, &member->guid, list = g_array_new(FALSE, FALSE, sizeof(Mention)));
    g_array_append_val(list, ((Mention){partition, member->membership}));
}

static void mention_ports(PkeyGrants *grants, const Partition *partition, const GArray *only)
{
    const GArray *members = partition->members;

    if (only && only->len < members->len) {
        for (unsigned i = 0; i < only->len; i++)
            mention_port(grants, partition,
                         find_guid(members, sizeof(PartitionMember), g_array_index(only, uint64_t, i)));
        return;
    }
    for (unsigned i = 0; i < members->len; i++) {
        PartitionMember *member = &g_array_index(members, PartitionMember, i);

        if (!only || find_guid(only, sizeof(uint64_t), member->guid))
            mention_port(grants, partition, member);
    }
}

PkeyGrants *pkey_grants_new(const Policy *policy, const GArray *member_guids, const GArray *only)
{
    PkeyGrants *grants = g_new(PkeyGrants, 1);

    grants->allows_both = policy->options.allow_both_pkeys;
    grants->member_guids = member_guids;
    grants->by_guid = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)g_array_unref);
    for (unsigned each = 0; each < PORT_CLASSES; each++)
        grants->by_class[each] = g_array_new(FALSE, FALSE, sizeof(Mention));
    for (unsigned i = 0; i < policy->partitions->len; i++) {
        const Partition *partition = g_ptr_array_index(policy->partitions, i);

        for (unsigned each = 0; each < PORT_CLASSES; each++)
            if (partition->classes[each] != MEMBERSHIP_NONE)
                g_array_append_val(grants->by_class[each], ((Mention){partition, partition->classes[each]}));
        mention_ports(grants, partition, only);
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

static void grant(const PkeyGrants *grants, uint16_t pkey, bool wants_index0, Membership membership, GArray *wanted)
{
    if (membership != MEMBERSHIP_LIMITED)
        g_array_append_val(wanted, ((PkeyGrant){pkey | PKEY_FULL, wants_index0}));
    if (membership == MEMBERSHIP_LIMITED || (membership == MEMBERSHIP_BOTH && grants->allows_both))
        g_array_append_val(wanted, ((PkeyGrant){pkey, wants_index0}));
}

/* The mentions of one port, from the most particular list to the least. */
typedef struct {
    const GArray *lists[3];
    unsigned next[3];
} Mentions;

/* The first mention of the lowest partition that is left. Its `partition` is NULL after the last. */
static Mention next_mention(Mentions *mentions)
{
    Mention first = {0};
    const Mention *heads[G_N_ELEMENTS(mentions->lists)] = {0};

    for (unsigned i = 0; i < G_N_ELEMENTS(heads); i++) {
        if (!mentions->lists[i] || mentions->next[i] == mentions->lists[i]->len)
            continue;
        heads[i] = &g_array_index(mentions->lists[i], Mention, mentions->next[i]);
        if (!first.partition || heads[i]->partition->pkey < first.partition->pkey)
            first = *heads[i];
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(heads); i++)
        mentions->next[i] += heads[i] && heads[i]->partition == first.partition;
    return first;
}

void pkey_grants_for(const PkeyGrants *grants, uint64_t guid, NodeType type, GArray *wanted)
{
    PortClass port_class = type == NODE_SWITCH ? PORTS_SWITCHES : type == NODE_ROUTER ? PORTS_ROUTERS : PORTS_CAS;
    bool is_member = false, has_default = false;

    for (unsigned i = 0; i < grants->member_guids->len; i++)
        is_member |= g_array_index(grants->member_guids, uint64_t, i) == guid;
    Mentions mentions = {.lists = {g_hash_table_lookup(grants->by_guid, &guid),
                                   is_member ? grants->by_class[PORTS_SELF] : NULL, grants->by_class[port_class]}};

    g_array_set_size(wanted, 0);
    for (Mention mention; (mention = next_mention(&mentions)).partition;) {
        has_default = mention.partition->pkey == PKEY_DEFAULT;
        /* Hosts reach the SA through the default partition, whichever member is master. */
        if (has_default && is_member && mention.membership == MEMBERSHIP_LIMITED)
            mention.membership = MEMBERSHIP_FULL;
        grant(grants, mention.partition->pkey, mention.partition->wants_index0, mention.membership, wanted);
    }
    if (is_member && !has_default)
        grant(grants, PKEY_DEFAULT, false, MEMBERSHIP_FULL, wanted);
}

unsigned pkey_capacity(const FabricOptions *options, const Port *port)
{
    if (port->guid)
        return MAX(port->node->info.pkey_capacity, 1);
    if (!port->node->sw || !port->peer || !port->peer->guid || fabric_options_enforcement(options) == ENFORCE_OFF)
        return 0;
    return port->node->sw->info.pkey_capacity;
}

static bool is_limited_twin(const GArray *wanted, unsigned i)
{
    return i && (g_array_index(wanted, PkeyGrant, i - 1).pkey ^ g_array_index(wanted, PkeyGrant, i).pkey) == PKEY_FULL;
}

unsigned pkey_room(const FabricOptions *options, const Port *port, const GArray *wanted)
{
    unsigned own = pkey_capacity(options, port);
    unsigned facing = port->peer && port->peer->node->sw ? pkey_capacity(options, port->peer) : 0, twins = 0;

    for (unsigned i = 0; i < wanted->len; i++)
        twins += is_limited_twin(wanted, i);
    if (!facing)
        return own;
    return MIN(own, wanted->len - twins <= facing ? facing + twins : facing);
}

void pkey_grants_for_switch(GArray *wanted)
{
    for (unsigned i = wanted->len; i-- > 0;) {
        g_array_index(wanted, PkeyGrant, i).wants_index0 = false;
        if (is_limited_twin(wanted, i))
            g_array_remove_index(wanted, i);
    }
}

static void list_unmatched(const Partition *partition, const Partition *other, GArray *guids)
{
    bool is_comparable = partition && other && partition->wants_index0 == other->wants_index0;

    for (unsigned i = 0; partition && i < partition->members->len; i++) {
        const PartitionMember *member = &g_array_index(partition->members, PartitionMember, i);
        const PartitionMember *match = is_comparable ? find_guid(other->members, sizeof *match, member->guid) : NULL;

        if (!match || match->membership != member->membership)
            g_array_append_val(guids, member->guid);
    }
}

bool partition_list_changes(const Partition *before, const Partition *after, GArray *guids)
{
    for (unsigned each = 0; each < PORT_CLASSES; each++) {
        Membership old = before ? before->classes[each] : MEMBERSHIP_NONE;
        Membership new = after ? after->classes[each] : MEMBERSHIP_NONE;

        if (old != new || (old != MEMBERSHIP_NONE && before->wants_index0 != after->wants_index0))
            return false;
    }
    list_unmatched(before, after, guids);
    list_unmatched(after, before, guids);
    return true;
}
