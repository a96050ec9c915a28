#include "db/key_hold.h"

#include "base/message.h"
#include "proto/mastership.pb-c.h"

#define DB_KEY_HOLD_KEY DB_KEY(DB_KEY_HOLD, 0)

KeyHold db_key_hold_get(const DbView *view)
{
    scoped_message Pb__KeyHold *record = db_get_message(view, DB_KEY_HOLD_KEY, &pb__key_hold__descriptor);

    if (!record)
        return KEY_HOLD_NONE;
    return record->stage <= KEY_HOLD_RESTORED ? record->stage : KEY_HOLD_ON;
}

void db_key_hold_put(DbBatch *batch, KeyHold hold)
{
    Pb__KeyHold record = PB__KEY_HOLD__INIT;

    record.stage = hold;
    if (hold == KEY_HOLD_NONE)
        db_delete(batch, DB_KEY_HOLD_KEY);
    else
        db_put_message(batch, DB_KEY_HOLD_KEY, &record.base);
}

static bool has_swept(const DbView *view)
{
    return db_get(view, DB_KEY(DB_SWEEP, 0)) != NULL;
}

void db_key_hold_merge(DbView *merged, const DbView *committed, const DbView *base, const DbView *overlay)
{
    KeyHold before = db_key_hold_get(base);
    bool is_own_change =
        before != KEY_HOLD_NONE && db_key_hold_get(overlay) != before && db_key_hold_get(committed) == before;

    if (!has_swept(committed) || is_own_change)
        db_view_set(merged, DB_KEY_HOLD_KEY, db_get(overlay, DB_KEY_HOLD_KEY));
}
