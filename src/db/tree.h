/* db/tree.h: a sorted map whose versions share what they have in common, so a copy costs nothing and a comparison
 * costs what differs. It is a treap with priorities from the keys: equal contents give an equal shape.
 * A version that has one reference is changed in place; any other is never changed, and any thread may read it. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "db/key.h"

typedef struct DbTree DbTree; /* NULL is the empty map. */

/* A record that differs. `before` or `after` is NULL where it does not exist. */
typedef void (*DbChanged)(const DbKey *key, GBytes *before, GBytes *after, void *user);

DbTree *db_tree_ref(DbTree *tree);
void db_tree_unref(DbTree *tree);

GBytes *db_tree_get(const DbTree *tree, const DbKey *key);
/* Takes the caller's reference and returns the new version. A NULL value deletes. */
DbTree *db_tree_set(DbTree *tree, const DbKey *key, GBytes *value);

/* Reports, in order, the records from `first` to `last` that differ. */
void db_tree_compare(const DbTree *before, const DbTree *after, const DbKey *first, const DbKey *last,
                     DbChanged changed, void *user);

/* Reports the records from `first` on, in order, until `visit` returns false. True if it never did. */
bool db_tree_walk(const DbTree *tree, const DbKey *first, bool (*visit)(const DbKey *key, GBytes *value, void *user),
                  void *user);

uint64_t db_key_hash(const DbKey *key); /* The same on every machine. */
