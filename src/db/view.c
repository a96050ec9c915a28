#include "db/view.h"

#include <xxhash.h>

#include "base/message.h"

DbView *db_view_new(const DbView *like)
{
    DbView *view = g_atomic_rc_box_new0(DbView);

    if (like) {
        *view = *like;
        view->values = NULL;
        db_tree_ref(view->records);
    }
    return view;
}

DbView *db_view_ref(DbView *view)
{
    return g_atomic_rc_box_acquire(view);
}

static void clear_view(void *data)
{
    DbView *view = data;

    g_clear_pointer(&view->values, g_hash_table_unref);
    db_tree_unref(view->records);
}

void db_view_unref(DbView *view)
{
    g_atomic_rc_box_release_full(view, clear_view);
}

uint64_t db_record_hash(const DbKey *key, GBytes *value)
{
    return value ? XXH3_64bits_withSeed(g_bytes_get_data(value, NULL), g_bytes_get_size(value), db_key_hash(key)) : 0;
}

void db_view_set(DbView *view, const DbKey *key, GBytes *value)
{
    GBytes *old = db_get(view, key);

    if (old && value ? g_bytes_equal(old, value) : old == value)
        return;
    view->digest += db_record_hash(key, value) - db_record_hash(key, old);
    view->large_puts += value && g_bytes_get_size(value) > DB_SMALL_RECORD_BYTES;
    view->records = db_tree_set(view->records, key, value);
}

GBytes *db_get(const DbView *view, const DbKey *key)
{
    return db_tree_get(view->records, key);
}

void *db_get_message(const DbView *view, const DbKey *key, const ProtobufCMessageDescriptor *type)
{
    GBytes *value = db_get(view, key);

    return value ? message_unpack(type, value) : NULL;
}

void db_scan(const DbView *view, const DbKey *prefix, unsigned ids, DbChanged found, void *user)
{
    db_compare(NULL, view, prefix, ids, found, user);
}

void db_compare(const DbView *before, const DbView *after, const DbKey *prefix, unsigned ids, DbChanged changed,
                void *user)
{
    DbKey first = *prefix, last = *prefix;

    for (unsigned i = ids; i < DB_KEY_IDS; i++) {
        first.id[i] = 0;
        last.id[i] = UINT64_MAX;
    }
    db_tree_compare(before ? before->records : NULL, after->records, &first, &last, changed, user);
}

void db_compare_all(const DbView *before, const DbView *after, DbChanged changed, void *user)
{
    db_tree_compare(before ? before->records : NULL, after->records, DB_KEY(0, 0),
                    DB_KEY(UINT32_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX), changed, user);
}

DbBatch *db_batch_new(DbView *base)
{
    DbBatch *batch = g_new(DbBatch, 1);

    *batch = (DbBatch){.base = db_view_ref(base), .view = db_view_new(base)};
    return batch;
}

void db_batch_free(DbBatch *batch)
{
    db_view_unref(batch->base);
    db_view_unref(batch->view);
    g_free(batch);
}

bool db_batch_is_empty(const DbBatch *batch)
{
    return batch->view->digest == batch->base->digest;
}

void db_put(DbBatch *batch, const DbKey *key, const void *data, size_t size)
{
    g_autoptr(GBytes) value = g_bytes_new(data, size);

    db_view_set(batch->view, key, value);
}

void db_put_message(DbBatch *batch, const DbKey *key, const ProtobufCMessage *message)
{
    g_autoptr(GBytes) value = message_pack(message);

    db_view_set(batch->view, key, value);
}

void db_delete(DbBatch *batch, const DbKey *key)
{
    db_view_set(batch->view, key, NULL);
}

static void delete_found(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *batch)
{
    db_delete(batch, key);
}

void db_delete_all(DbBatch *batch, const DbKey *prefix, unsigned ids)
{
    g_autoptr(DbView) steady = db_view_new(batch->view);

    db_scan(steady, prefix, ids, delete_found, batch);
}
