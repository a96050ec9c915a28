#include "sa/key_table.h"

#include "db/tree.h"

static unsigned hash_key(const void *key)
{
    return (unsigned)db_key_hash(key);
}

static gboolean is_same_key(const void *left, const void *right)
{
    const DbKey *a = left, *b = right;

    return memcmp(a->id, b->id, sizeof a->id) == 0;
}

GHashTable *key_table_new(void)
{
    return g_hash_table_new_full(hash_key, is_same_key, g_free, NULL);
}
