#include "db/pkey_homes.h"

#include "base/message.h"
#include "model/policy.h"
#include "proto/fabric.pb-c.h"

bool db_pkey_homes_get(const DbView *view, uint64_t port_guid, uint16_t *homes, unsigned size)
{
    scoped_message Pb__PkeyHomes *record =
        db_get_message(view, DB_KEY(DB_PKEY_HOMES, port_guid), &pb__pkey_homes__descriptor);

    for (unsigned i = 0; record && i < size; i++)
        homes[i] = i < record->n_keys ? (uint16_t)record->keys[i] : 0;
    return record != NULL;
}

void db_pkey_homes_put(DbBatch *batch, uint64_t port_guid, const uint16_t *homes, unsigned size)
{
    Pb__PkeyHomes record = PB__PKEY_HOMES__INIT;

    while (size && !homes[size - 1])
        size--;
    if (!size || (size == 1 && (homes[0] & PKEY_BASE) == PKEY_DEFAULT)) {
        db_delete(batch, DB_KEY(DB_PKEY_HOMES, port_guid));
        return;
    }
    g_autofree uint32_t *keys = g_new(uint32_t, size);

    for (unsigned i = 0; i < size; i++)
        keys[i] = homes[i];
    record.keys = keys;
    record.n_keys = size;
    db_put_message(batch, DB_KEY(DB_PKEY_HOMES, port_guid), &record.base);
}

static void list_if_deleted(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *guids)
{
    if (!after)
        g_array_append_val(guids, key->id[0]);
}

void db_pkey_homes_prune(DbBatch *batch)
{
    g_autoptr(GArray) guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    db_compare(batch->base, batch->view, DB_KEY(DB_LID, 0), 0, list_if_deleted, guids);
    for (unsigned i = 0; i < guids->len; i++)
        db_delete(batch, DB_KEY(DB_PKEY_HOMES, g_array_index(guids, uint64_t, i)));
}
