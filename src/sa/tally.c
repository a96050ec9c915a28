#include "sa/tally.h"

typedef struct {
    Gid item; /* First, so that an entry is its own key. */
    int count;
} Entry;

static unsigned hash_gid(const void *key)
{
    const Gid *gid = key;

    return g_int64_hash(&gid->prefix) * 31 + g_int64_hash(&gid->id);
}

static gboolean is_same_gid(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Gid)) == 0;
}

Tally *tally_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_hash_table_unref);
}

void tally_add(Tally *tally, uint64_t owner, Gid item, int change)
{
    if (!change)
        return;
    GHashTable *entries = g_hash_table_lookup(tally, &owner);

    if (!entries) {
        entries = g_hash_table_new_full(hash_gid, is_same_gid, g_free, NULL);
        g_hash_table_insert(tally, g_memdup2(&owner, sizeof owner), entries);
    }
    Entry *entry = g_hash_table_lookup(entries, &item);

    if (!entry) {
        entry = g_memdup2(&(Entry){.item = item}, sizeof *entry);
        g_hash_table_add(entries, entry);
    }
    entry->count += change;
    if (!entry->count)
        g_hash_table_remove(entries, &item);
    if (!g_hash_table_size(entries))
        g_hash_table_remove(tally, &owner);
}

unsigned tally_count(Tally *tally, uint64_t owner, Gid item)
{
    GHashTable *entries = g_hash_table_lookup(tally, &owner);
    const Entry *entry = entries ? g_hash_table_lookup(entries, &item) : NULL;

    return entry ? (unsigned)entry->count : 0;
}

unsigned tally_size(Tally *tally, uint64_t owner)
{
    GHashTable *entries = g_hash_table_lookup(tally, &owner);

    return entries ? g_hash_table_size(entries) : 0;
}

static void append_key(void *key, void *value G_GNUC_UNUSED, void *keys)
{
    g_array_append_vals(keys, key, 1);
}

static GArray *copy_keys(GHashTable *table, unsigned key_size)
{
    GArray *keys = g_array_new(FALSE, FALSE, key_size);

    if (table)
        g_hash_table_foreach(table, append_key, keys);
    return keys;
}

GArray *tally_owners(Tally *tally)
{
    return copy_keys(tally, sizeof(uint64_t));
}

GArray *tally_items(Tally *tally, uint64_t owner)
{
    return copy_keys(g_hash_table_lookup(tally, &owner), sizeof(Gid));
}
