#include "db/imports.h"

#include "base/message.h"
#include "db/m_keys.h"
#include "model/fabric.h"
#include "proto/records.pb-c.h"

enum { MAX_LMC = 7 };

static GuidLids lids_of(uint64_t guid, GBytes *value)
{
    scoped_message Pb__Lid *record = value ? message_unpack(&pb__lid__descriptor, value) : NULL;

    if (!record)
        return (GuidLids){0};
    return (GuidLids){guid, (uint16_t)record->lid,
                      (uint16_t)MIN(record->lid + (1U << (record->lmc & MAX_LMC)) - 1, LID_UNICAST_LAST)};
}

static void export_lids(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *all)
{
    GuidLids lids = lids_of(key->id[0], after);

    if (lids.first)
        g_array_append_val(all, lids);
}

GArray *db_export_lids(const DbView *view)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(GuidLids));

    db_scan(view, DB_KEY(DB_LID, 0), 0, export_lids, all);
    return all;
}

static void mark_taken(uint8_t *taken, const GuidLids *lids)
{
    for (unsigned lid = lids->first; lid <= lids->last; lid++)
        bit_set(taken, lid, true);
}

static bool is_free_range(const uint8_t *taken, const GuidLids *lids)
{
    unsigned count = lids->last - lids->first + 1U;

    if (!lids->guid || !lids->first || lids->last < lids->first || lids->last > LID_UNICAST_LAST ||
        count > 1U << MAX_LMC || count & (count - 1) || lids->first % count)
        return false;
    for (unsigned lid = lids->first; lid <= lids->last; lid++)
        if (bit_is_set(taken, lid))
            return false;
    return true;
}

unsigned db_import_lids(DbBatch *batch, const GArray *lids, GArray *conflicts)
{
    g_autoptr(GArray) recorded = db_export_lids(batch->view);
    uint8_t taken[MLID_FIRST / 8] = {0};
    unsigned count = 0;

    for (unsigned i = 0; i < recorded->len; i++)
        mark_taken(taken, &g_array_index(recorded, GuidLids, i));
    for (unsigned i = 0; i < lids->len; i++) {
        const GuidLids *line = &g_array_index(lids, GuidLids, i);
        GuidLids known = lids_of(line->guid, db_get(batch->view, DB_KEY(DB_LID, line->guid)));
        Pb__Lid record = PB__LID__INIT;

        if (known.first || !is_free_range(taken, line)) {
            if (conflicts && !(known.first && known.first == line->first && known.last == line->last))
                g_array_append_val(conflicts, *line);
            continue;
        }
        record.lid = line->first;
        record.lmc = g_bit_storage(line->last - line->first + 1U) - 1;
        record.absent_since = 1;
        db_put_message(batch, DB_KEY(DB_LID, line->guid), &record.base);
        mark_taken(taken, line);
        count++;
    }
    return count;
}

unsigned db_import_m_keys(DbBatch *batch, const GArray *keys)
{
    unsigned count = 0;

    for (unsigned i = 0; i < keys->len; i++) {
        const GuidKey *line = &g_array_index(keys, GuidKey, i);

        if (line->guid && line->m_key && !db_get(batch->view, DB_KEY(DB_M_KEY, line->guid))) {
            db_m_keys_put(batch, line->guid, (PortKeys){.key = line->m_key});
            count++;
        }
    }
    return count;
}

static void export_key(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *all)
{
    PortKeys keys = db_m_keys_of(after);

    /* Any key opens a port that has none, so while a key is being removed the old one serves either way. */
    g_array_append_val(all, ((GuidKey){key->id[0], keys.key ? keys.key : keys.previous}));
}

GArray *db_export_m_keys(const DbView *view)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(GuidKey));

    db_scan(view, DB_KEY(DB_M_KEY, 0), 0, export_key, all);
    return all;
}
