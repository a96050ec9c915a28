#include "db/tree.h"

#include <xxhash.h>

struct DbTree {
    gatomicrefcount references;
    uint32_t priority;
    DbKey key;
    GBytes *value;
    DbTree *child[2];
};

static int key_compare(const DbKey *a, const DbKey *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    for (unsigned i = 0; i < DB_KEY_IDS; i++)
        if (a->id[i] != b->id[i])
            return a->id[i] < b->id[i] ? -1 : 1;
    return 0;
}

uint64_t db_key_hash(const DbKey *key)
{
    uint64_t ids[DB_KEY_IDS];

    for (unsigned i = 0; i < DB_KEY_IDS; i++)
        ids[i] = GUINT64_TO_LE(key->id[i]);
    return XXH3_64bits_withSeed(ids, sizeof ids, key->kind);
}

static bool is_above(const DbTree *a, const DbTree *b)
{
    return a->priority != b->priority ? a->priority > b->priority : key_compare(&a->key, &b->key) < 0;
}

DbTree *db_tree_ref(DbTree *tree)
{
    if (tree)
        g_atomic_ref_count_inc(&tree->references);
    return tree;
}

void db_tree_unref(DbTree *tree)
{
    if (!tree || !g_atomic_ref_count_dec(&tree->references))
        return;
    db_tree_unref(tree->child[0]);
    db_tree_unref(tree->child[1]);
    g_bytes_unref(tree->value);
    g_free(tree);
}

static DbTree *node_new(const DbKey *key, uint32_t priority, GBytes *value)
{
    DbTree *node = g_new(DbTree, 1);

    *node = (DbTree){.priority = priority, .key = *key, .value = g_bytes_ref(value)};
    g_atomic_ref_count_init(&node->references);
    return node;
}

/* The same node, as one that may be changed. */
static DbTree *for_change(DbTree *node)
{
    if (g_atomic_ref_count_compare(&node->references, 1))
        return node;
    DbTree *copy = node_new(&node->key, node->priority, node->value);

    copy->child[0] = db_tree_ref(node->child[0]);
    copy->child[1] = db_tree_ref(node->child[1]);
    db_tree_unref(node);
    return copy;
}

GBytes *db_tree_get(const DbTree *tree, const DbKey *key)
{
    while (tree) {
        int order = key_compare(key, &tree->key);

        if (order == 0)
            return tree->value;
        tree = tree->child[order > 0];
    }
    return NULL;
}

static DbTree *join(DbTree *low, DbTree *high)
{
    if (!low || !high)
        return low ? low : high;
    if (is_above(low, high)) {
        low = for_change(low);
        low->child[1] = join(low->child[1], high);
        return low;
    }
    high = for_change(high);
    high->child[0] = join(low, high->child[0]);
    return high;
}

DbTree *db_tree_set(DbTree *tree, const DbKey *key, GBytes *value)
{
    if (!tree)
        return value ? node_new(key, (uint32_t)db_key_hash(key), value) : NULL;
    int order = key_compare(key, &tree->key);

    tree = for_change(tree);
    if (order == 0 && value) {
        g_bytes_ref(value);
        g_bytes_unref(tree->value);
        tree->value = value;
        return tree;
    }
    if (order == 0) {
        DbTree *rest = join(g_steal_pointer(&tree->child[0]), g_steal_pointer(&tree->child[1]));

        db_tree_unref(tree);
        return rest;
    }
    bool side = order > 0;
    DbTree *child = db_tree_set(tree->child[side], key, value);

    tree->child[side] = child;
    if (!child || !is_above(child, tree))
        return tree;
    tree->child[side] = child->child[!side]; /* Only a new node rises, and that is not shared. */
    child->child[!side] = tree;
    return child;
}

bool db_tree_walk(const DbTree *tree, const DbKey *first, bool (*visit)(const DbKey *key, GBytes *value, void *user),
                  void *user)
{
    for (; tree; tree = tree->child[1])
        if (key_compare(&tree->key, first) >= 0 &&
            !(db_tree_walk(tree->child[0], first, visit, user) && visit(&tree->key, tree->value, user)))
            return false;
    return true;
}

/* A bound of a range of keys. */
typedef struct {
    const DbKey *key;
    bool is_included;
} Bound;

static const DbTree *top_within(const DbTree *tree, Bound low, Bound high)
{
    while (tree) {
        if (key_compare(&tree->key, low.key) < !low.is_included)
            tree = tree->child[1];
        else if (key_compare(high.key, &tree->key) < !high.is_included)
            tree = tree->child[0];
        else
            break;
    }
    return tree;
}

static void compare(const DbTree *before, const DbTree *after, Bound low, Bound high, DbChanged changed, void *user)
{
    before = top_within(before, low, high);
    after = top_within(after, low, high);
    if (before == after)
        return;
    /* If the other version had the higher of the two keys, it would be on top there too. */
    const DbTree *top = !after || (before && is_above(before, after)) ? before : after;
    GBytes *was = before && key_compare(&before->key, &top->key) == 0 ? before->value : NULL;
    GBytes *is = after && key_compare(&after->key, &top->key) == 0 ? after->value : NULL;
    Bound middle = {&top->key, false};

    compare(before, after, low, middle, changed, user);
    if (was != is && !(was && is && g_bytes_equal(was, is)))
        changed(&top->key, was, is, user);
    compare(before, after, middle, high, changed, user);
}

void db_tree_compare(const DbTree *before, const DbTree *after, const DbKey *first, const DbKey *last,
                     DbChanged changed, void *user)
{
    compare(before, after, (Bound){first, true}, (Bound){last, true}, changed, user);
}
