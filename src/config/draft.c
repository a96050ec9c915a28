#include "config/draft.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_GROUPS = 0xfffe - 0xc000 + 1 }; /* One for each multicast LID. */

typedef struct {
    uint64_t guid;
    const char *at;
    Membership membership;
} Mention;

struct DraftPartition {
    Partition *partition;
    GArray *mentions;                   /* Mention */
    const char *class_at[PORT_CLASSES]; /* The last mention of each, or NULL. */
    bool was_numbered_here;             /* Its first rule gave no P_Key. */
    bool shares_name;
};

struct Draft {
    const Scanner *scanner;
    DraftPartition *by_pkey[PKEY_BASE + 1];
    GHashTable *by_name; /* In lower case, to the first partition of that name. */
    GTree *groups;       /* GroupParameters, by MGID. */
    uint16_t last_generated;
};

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_groups(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const Gid *a = &((const GroupParameters *)left)->mgid, *b = &((const GroupParameters *)right)->mgid;

    return a->prefix != b->prefix ? COMPARE(a->prefix, b->prefix) : COMPARE(a->id, b->id);
}

static int compare_mentions(const void *left, const void *right)
{
    const Mention *a = left, *b = right;

    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(a->at, b->at);
}

static DraftPartition *find_by_name(const Draft *draft, const char *name)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);

    return g_hash_table_lookup(draft->by_name, folded);
}

static DraftPartition *add_partition(Draft *draft, const char *name, uint16_t pkey)
{
    g_autofree char *shown = *name ? g_strdup(name) : g_strdup_printf("%04x", pkey);
    DraftPartition *entry = draft->by_pkey[pkey] = g_new0(DraftPartition, 1);
    DraftPartition *namesake = find_by_name(draft, shown);

    entry->partition = partition_new(shown, pkey);
    entry->mentions = g_array_new(FALSE, FALSE, sizeof(Mention));
    if (namesake)
        namesake->shares_name = true;
    else
        g_hash_table_insert(draft->by_name, g_ascii_strdown(shown, -1), entry);
    return entry;
}

Draft *draft_new(const Scanner *scanner)
{
    Draft *draft = g_new0(Draft, 1);

    draft->scanner = scanner;
    draft->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    draft->groups = g_tree_new_full(compare_groups, NULL, g_free, NULL);

    Partition *everyone = add_partition(draft, "Default", PKEY_DEFAULT)->partition;

    for (PortClass ports = 0; ports < PORTS_SELF; ports++)
        everyone->classes[ports] = MEMBERSHIP_LIMITED;
    return draft;
}

void draft_free(Draft *draft)
{
    for (size_t pkey = 0; pkey <= PKEY_BASE; pkey++) {
        DraftPartition *entry = draft->by_pkey[pkey];

        if (!entry)
            continue;
        g_clear_pointer(&entry->partition, partition_free);
        g_array_unref(entry->mentions);
        g_free(entry);
    }
    g_hash_table_unref(draft->by_name);
    g_tree_unref(draft->groups);
    g_free(draft);
}

/* As in OpenSM, the rule continues a partition of its name, or else gets the lowest P_Key not used so far. */
static DraftPartition *open_unnumbered(Draft *draft, const char *name, const char *at)
{
    DraftPartition *entry = find_by_name(draft, name);

    if (entry && !entry->shares_name && strcmp(entry->partition->name, name) == 0)
        return entry;
    if (entry) {
        scanner_fail(draft->scanner, at,
                     "\"%s\" has no P_Key, and may or may not mean %s=0x%04x; give the P_Key that you mean", name,
                     entry->partition->name, entry->partition->pkey);
        return NULL;
    }
    while (draft->last_generated < PKEY_BASE && draft->by_pkey[++draft->last_generated])
        continue;
    if (draft->last_generated == PKEY_BASE) {
        scanner_fail(draft->scanner, at, "no P_Key is left for \"%s\"; remove a partition", name);
        return NULL;
    }
    entry = add_partition(draft, name, draft->last_generated);
    entry->was_numbered_here = true;
    return entry;
}

DraftPartition *draft_open(Draft *draft, const char *name, uint16_t pkey, const char *at)
{
    DraftPartition *entry = draft->by_pkey[pkey];

    if (pkey == 0)
        return open_unnumbered(draft, name, at);
    if (entry && entry->was_numbered_here && strcmp(entry->partition->name, name) != 0) {
        /* OpenSM would merge the two tenants. */
        scanner_fail(draft->scanner, at,
                     "P_Key 0x%04x already went to \"%s\", which has no number of its own; give that partition one",
                     pkey, entry->partition->name);
        return NULL;
    }
    return entry ? entry : add_partition(draft, name, pkey);
}

Partition *draft_partition(DraftPartition *entry)
{
    return entry->partition;
}

void draft_name_class(DraftPartition *entry, PortClass ports, Membership membership, const char *at)
{
    entry->partition->classes[ports] = membership;
    entry->class_at[ports] = at;
    if (ports == PORTS_CAS) /* Members run on adapters, so this overrides an earlier SELF. */
        entry->partition->classes[PORTS_SELF] = MEMBERSHIP_NONE;
}

void draft_name_port(DraftPartition *entry, uint64_t guid, Membership membership, const char *at)
{
    Mention mention = {guid, at, membership};

    g_array_append_val(entry->mentions, mention);
}

bool draft_add_group(Draft *draft, const GroupParameters *group, const char *at)
{
    const GroupParameters *earlier = g_tree_lookup(draft->groups, group);

    if (earlier)
        return earlier->pkey == group->pkey ||
               scanner_fail(draft->scanner, at, "this group already belongs to partition %s; give it another mgid",
                            draft->by_pkey[earlier->pkey & PKEY_BASE]->partition->name);
    if (g_tree_nnodes(draft->groups) == MAX_GROUPS)
        return scanner_fail(draft->scanner, at,
                            "more than %d multicast groups, which is all that a subnet can have; remove some ipoib "
                            "flags or mgid lines",
                            MAX_GROUPS);

    GroupParameters *copy = g_memdup2(group, sizeof *group);

    g_tree_insert(draft->groups, copy, copy);
    return true;
}

/* In OpenSM a class that is named later overrides the port's own mention if the port is of that class, which no file
 * says. A port is taken for an adapter's, unless that would leave its mention without any effect. */
static bool settle_port(const Draft *draft, DraftPartition *entry, const Mention *mention)
{
    unsigned overriding = 0;

    for (PortClass ports = 0; ports < PORTS_SELF; ports++)
        if (entry->class_at[ports] && entry->class_at[ports] > mention->at)
            overriding |= 1U << ports;
    if (overriding == (1U << PORTS_SELF) - 1)
        return true;
    if (overriding >> PORTS_CAS & 1 && entry->partition->classes[PORTS_CAS] != mention->membership)
        return scanner_fail(draft->scanner, entry->class_at[PORTS_CAS],
                            "this changes the membership of 0x%016" PRIx64
                            ", listed earlier, only if that port is an adapter's; put it before the GUIDs of %s, or "
                            "remove that GUID",
                            mention->guid, entry->partition->name);

    PartitionMember member = {mention->guid, mention->membership};

    g_array_append_val(entry->partition->members, member);
    return true;
}

static bool settle_ports(const Draft *draft, DraftPartition *entry)
{
    g_array_sort(entry->mentions, compare_mentions);
    for (unsigned i = 0; i < entry->mentions->len; i++) {
        const Mention *mention = &g_array_index(entry->mentions, Mention, i);
        bool is_last = i + 1 == entry->mentions->len || mention[1].guid != mention->guid;

        if (is_last && !settle_port(draft, entry, mention))
            return false;
    }
    return true;
}

GPtrArray *draft_finish(Draft *draft)
{
    g_autoptr(GPtrArray) partitions = partitions_new();

    draft->by_pkey[PKEY_DEFAULT]->partition->classes[PORTS_SELF] = MEMBERSHIP_FULL;
    for (GTreeNode *node = g_tree_node_first(draft->groups); node; node = g_tree_node_next(node)) {
        const GroupParameters *group = g_tree_node_value(node);

        g_array_append_vals(draft->by_pkey[group->pkey & PKEY_BASE]->partition->groups, group, 1);
    }
    for (size_t pkey = 0; pkey <= PKEY_BASE; pkey++) {
        DraftPartition *entry = draft->by_pkey[pkey];

        if (!entry)
            continue;
        if (!settle_ports(draft, entry))
            return NULL;
        g_ptr_array_add(partitions, g_steal_pointer(&entry->partition));
    }
    return g_steal_pointer(&partitions);
}
