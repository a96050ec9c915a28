#include "db/history.h"

#include "base/message.h"
#include "db/kinds.h"

typedef struct {
    DbBatch *batch;
    uint64_t revision;
} Keeper;

static void keep_replaced(const DbKey *key, GBytes *before, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Keeper *keeper = user;
    Pb__Replaced record = PB__REPLACED__INIT;

    record.was_absent = !before;
    if (before)
        record.value = message_field(before);
    db_put_message(keeper->batch, DB_KEY(DB_REPLACED, keeper->revision, key->kind, key->id[0]), &record.base);
}

void db_history_add(DbBatch *batch, const Pb__Revision *note)
{
    Keeper keeper = {batch, db_policy_revision(batch->view)};
    g_autoptr(DbView) steady = db_view_new(batch->view);

    /* The record of isolation shares the kind of the options, and is no part of a revision. */
    FOR_EACH_KIND (info)
        if (info->is_policy && keeper.revision > 1)
            db_compare(batch->base, steady, DB_KEY(info->kind, 0), info->kind == DB_POLICY, keep_replaced, &keeper);
    db_put_message(batch, DB_KEY(DB_REVISION, keeper.revision), &note->base);
    if (keeper.revision > HISTORY_REVISIONS) {
        db_delete(batch, DB_KEY(DB_REVISION, keeper.revision - HISTORY_REVISIONS));
        db_delete_all(batch, DB_KEY(DB_REPLACED, keeper.revision - HISTORY_REVISIONS + 1), 1);
    }
}

Pb__Revision *db_history_note(const DbView *view, uint64_t revision)
{
    return db_get_message(view, DB_KEY(DB_REVISION, revision), &pb__revision__descriptor);
}

static void put_back(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *past)
{
    scoped_message Pb__Replaced *record = message_unpack(&pb__replaced__descriptor, after);
    g_autoptr(GBytes) value = record && !record->was_absent ? g_bytes_new(record->value.data, record->value.len) : NULL;

    db_view_set(past, DB_KEY((uint32_t)key->id[1], key->id[2]), value);
}

DbView *db_history_view(const DbView *view, uint64_t revision)
{
    if (!db_get(view, DB_KEY(DB_REVISION, revision)))
        return NULL;
    DbView *past = db_view_new(view);

    for (uint64_t undone = db_policy_revision(view); undone > revision; undone--)
        db_scan(view, DB_KEY(DB_REPLACED, undone), 1, put_back, past);
    return past;
}
