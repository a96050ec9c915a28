/* db/view.h: the database at one moment, and batches of changes to it.
 * A published view never changes, and any thread may read it. A batch has one owner. */
#pragma once
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#include "db/tree.h"

/* What the readers of a view must know while its master may not be the only one. Otherwise all 0. */
typedef struct {
    /* Another master may be giving out LIDs and MLIDs too, so new ones come from this member's own stripe. */
    uint8_t stripe, stripes;
    bool is_policy_stale;     /* A newer policy may exist, so no port may gain a key. */
    bool is_policy_confirmed; /* The operator has said that it holds, whatever the ports have. Also with a quorum. */
    bool is_policy_presumed;  /* It counts as current only because this member's folder says that it never isolated. */
} Holdover;

typedef struct {
    DbTree *records;
    uint64_t digest; /* Of the records alone, whatever the order in which they came. */
    uint64_t epoch, sequence;
    uint64_t large_puts; /* Counts the values above DB_SMALL_RECORD_BYTES, so that most batches need no measuring. */
    Holdover holdover;
    GHashTable *values; /* For db/parts.h: those that it has put, to be shared. NULL in a copy. */
} DbView;

DbView *db_view_new(const DbView *like); /* A copy to change before it is shared. NULL gives an empty one. */
DbView *db_view_ref(DbView *view);
void db_view_unref(DbView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbView, db_view_unref)
void db_view_set(DbView *view, const DbKey *key, GBytes *value); /* A NULL value deletes. */
uint64_t db_record_hash(const DbKey *key, GBytes *value);        /* Its share of the digest. */

GBytes *db_get(const DbView *view, const DbKey *key); /* Borrowed from the view. NULL if there is none. */
/* NULL if there is none. Hold the result in a `scoped_message` variable. */
void *db_get_message(const DbView *view, const DbKey *key, const ProtobufCMessageDescriptor *type);

/* These report, in order, records with the kind and the first `ids` ids of `prefix`. The callback must not change the
 * view that is being read. A scan reports each record as new; `before` may be NULL for an empty view. */
void db_scan(const DbView *view, const DbKey *prefix, unsigned ids, DbChanged found, void *user);
void db_compare(const DbView *before, const DbView *after, const DbKey *prefix, unsigned ids, DbChanged changed,
                void *user);
void db_compare_all(const DbView *before, const DbView *after, DbChanged changed, void *user);

/* What is committed is the difference from `base` to `view`, so a put that changes nothing costs nothing.
 * Each kind of record has one writer, which has one batch in flight and builds the next on a view that includes it. */
typedef struct {
    DbView *base;
    DbView *view; /* Reads see the batch's own changes. */
} DbBatch;

DbBatch *db_batch_new(DbView *base);
void db_batch_free(DbBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbBatch, db_batch_free)
bool db_batch_is_empty(const DbBatch *batch);

void db_put(DbBatch *batch, const DbKey *key, const void *data, size_t size);
void db_put_message(DbBatch *batch, const DbKey *key, const ProtobufCMessage *message);
void db_delete(DbBatch *batch, const DbKey *key);
void db_delete_all(DbBatch *batch, const DbKey *prefix, unsigned ids);
