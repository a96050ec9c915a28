#include "api/policy/merge.h"

#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/message.h"
#include "config/setting.h"

enum { CONFLICTS_NAMED = 8 };

/* The id of a partition is its P_Key. Its name and its groups are items too, which are never applied and serve only to
 * find conflicts: a file may give a tenant another P_Key, and two partitions must not get one name or one group. */
#define CLAIM_ID(data, size) (XXH3_64bits(data, size) | UINT64_C(1) << 63)

/* An item, and what it belongs to. */
typedef struct {
    MergeItem item;
    const Option *option;
    uint16_t pkey;
} Entry;

static void list_options(const DbView *view, GArray *entries)
{
    FabricOptions defaults = fabric_options_default(), options = defaults;

    db_options_get(view, &options);
    /* Defaults are left out, so that a build with one more option sees no change. */
    FOR_EACH_POLICY_OPTION (option) {
        g_autofree char *value = option_format(option, &options);
        Entry entry = {{XXH3_64bits(option->key, strlen(option->key)), XXH3_64bits(value, strlen(value))},
                       .option = option};

        if (!option_is_equal(option, &options, &defaults))
            g_array_append_val(entries, entry);
    }
}

static void list_partition(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *entries)
{
    scoped_message Pb__Partition *record = message_unpack(&pb__partition__descriptor, value);
    uint16_t pkey = (uint16_t)key->id[0];
    uint64_t digest = XXH3_64bits_withSeed(g_bytes_get_data(value, NULL), g_bytes_get_size(value), pkey);

    g_array_append_val(entries, ((Entry){{pkey, digest}, .pkey = pkey}));
    if (!record)
        return;
    g_autofree char *name = g_ascii_strdown(record->name, -1);

    g_array_append_val(entries, ((Entry){{CLAIM_ID(name, strlen(name)), digest}, .pkey = pkey}));
    for (size_t i = 0; i < record->n_groups; i++) {
        uint64_t mgid[] = {GUINT64_TO_BE(record->groups[i]->mgid_prefix), GUINT64_TO_BE(record->groups[i]->mgid_id)};

        g_array_append_val(entries, ((Entry){{CLAIM_ID(mgid, sizeof mgid), pkey}, .pkey = pkey}));
    }
}

/* Partitions that share a name are one item under it. */
static GArray *list_entries(const DbView *view, PolicyFile part)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Entry));
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));

    if (part == FILE_OPTIONS)
        list_options(view, all);
    else if (part == FILE_PARTITIONS)
        db_scan(view, DB_KEY(DB_PARTITION, 0), 0, list_partition, all);
    else
        g_array_append_val(all, ((Entry){.item = {0, db_policy_digest(view, part)}}));
    g_array_sort(all, guid_compare);
    for (unsigned i = 0; i < all->len; i++) {
        const Entry *entry = &g_array_index(all, Entry, i);

        if (i && entry[-1].item.id == entry->item.id)
            g_array_index(entries, Entry, entries->len - 1).item.digest += entry->item.digest;
        else
            g_array_append_vals(entries, entry, 1);
    }
    return entries;
}

GArray *merge_items(const DbView *view, PolicyFile part)
{
    g_autoptr(GArray) entries = list_entries(view, part);
    GArray *items = g_array_sized_new(FALSE, FALSE, sizeof(MergeItem), entries->len);

    for (unsigned i = 0; i < entries->len; i++)
        g_array_append_val(items, g_array_index(entries, Entry, i).item);
    return items;
}

/* In an array of items or of entries. 0 if it is not there. */
static uint64_t digest_in(const GArray *items, uint64_t id)
{
    const MergeItem *item =
        items->len ? bsearch(&id, items->data, items->len, g_array_get_element_size((GArray *)items), guid_compare)
                   : NULL;

    return item ? item->digest : 0;
}

static bool is_claim(PolicyFile part, uint64_t id)
{
    return part == FILE_PARTITIONS && id > UINT16_MAX;
}

GArray *merge_changes(PolicyFile part, const GArray *base, const GArray *items)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(MergeItem));

    for (unsigned i = 0; i < items->len; i++) {
        const MergeItem *item = &g_array_index(items, MergeItem, i);

        if (!is_claim(part, item->id) && item->digest != digest_in(base, item->id))
            g_array_append_vals(changes, item, 1);
    }
    for (unsigned i = 0; i < base->len; i++) {
        MergeItem gone = {g_array_index(base, MergeItem, i).id, 0};

        if (!is_claim(part, gone.id) && !g_array_binary_search((GArray *)items, &gone, guid_compare, NULL))
            g_array_append_val(changes, gone);
    }
    g_array_sort(changes, guid_compare);
    return changes;
}

static char *entry_name(const Entry *entry, const DbView *view)
{
    g_autoptr(Partition) partition = entry->pkey ? db_partition_get(view, entry->pkey) : NULL;

    if (partition)
        return g_strdup_printf("%.100s (0x%04x)", partition->name, partition->pkey);
    return g_strdup(entry->option ? entry->option->key : "the QoS policy");
}

typedef struct {
    const GArray *base, *ignored, *file, *policy;
    GArray *changed;      /* Entry */
    GPtrArray *conflicts; /* The first few, by name. */
    bool has_more_conflicts;
} Comparison;

static void compare(Comparison *comparison, const Entry *entry, const DbView *source)
{
    uint64_t id = entry->item.id, was = digest_in(comparison->base, id);
    uint64_t in_file = digest_in(comparison->file, id), in_policy = digest_in(comparison->policy, id);

    if (in_file == was || in_file == in_policy || comparison->has_more_conflicts)
        return;
    uint64_t owner = entry->pkey ? entry->pkey : id;

    if (comparison->ignored && g_array_binary_search((GArray *)comparison->ignored, &owner, guid_compare, NULL))
        return;
    if (in_policy == was) {
        g_array_append_vals(comparison->changed, entry, 1);
        return;
    }
    g_autofree char *name = entry_name(entry, source);

    if (g_ptr_array_find_with_equal_func(comparison->conflicts, name, g_str_equal, NULL))
        return;
    comparison->has_more_conflicts = comparison->conflicts->len == CONFLICTS_NAMED;
    g_ptr_array_add(comparison->conflicts, comparison->has_more_conflicts ? g_strdup("more") : g_steal_pointer(&name));
}

static bool take_options(DbBatch *batch, const GArray *changed, const DbView *file, GError **error)
{
    FabricOptions merged = fabric_options_default(), wanted = merged;
    uint64_t revision = db_options_get(batch->view, &merged);

    db_options_get(file, &wanted);
    for (unsigned i = 0; i < changed->len; i++) {
        const Option *option = g_array_index(changed, Entry, i).option;
        g_autofree char *value = option_format(option, &wanted);

        if (!option_parse(option, value, false, &merged, error))
            return false;
    }
    if (!settings_settle(&merged, error))
        return false;
    db_options_put(batch, revision, &merged);
    return true;
}

static void take_records(DbBatch *batch, const GArray *changed, const DbView *file)
{
    for (unsigned i = 0; i < changed->len; i++) {
        const Entry *entry = &g_array_index(changed, Entry, i);
        const DbKey *key = DB_KEY(entry->pkey ? DB_PARTITION : DB_QOS_POLICY, entry->pkey);

        if (entry->item.id == entry->pkey)
            db_view_set(batch->view, key, db_get(file, key));
    }
}

bool merge_part(DbBatch *batch, PolicyFile part, const GArray *base, const GArray *ignored, const DbView *file,
                GError **error)
{
    g_autoptr(GArray) in_file = list_entries(file, part), in_policy = list_entries(batch->view, part);
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GPtrArray) conflicts = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    Comparison comparison = {base, ignored, in_file, in_policy, changed, conflicts, false};

    /* An item that only the base has is gone from both, so they agree. */
    for (unsigned i = 0; i < in_policy->len; i++)
        compare(&comparison, &g_array_index(in_policy, Entry, i), batch->view);
    for (unsigned i = 0; i < in_file->len; i++)
        if (!digest_in(in_policy, g_array_index(in_file, Entry, i).item.id))
            compare(&comparison, &g_array_index(in_file, Entry, i), file);
    if (conflicts->len) {
        g_autofree char *names = g_strjoinv(", ", (char **)conflicts->pdata);

        return error_set(error, "%s", names);
    }
    if (part != FILE_OPTIONS)
        take_records(batch, changed, file);
    return part != FILE_OPTIONS || !changed->len || take_options(batch, changed, file, error);
}
