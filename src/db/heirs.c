#include "db/heirs.h"

#include <xxhash.h>

#include "base/message.h"
#include "proto/records.pb-c.h"

typedef struct {
    const DbView *view;
    GArray *heirs;
} Listing;

static void list_heir(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Listing *listing = user;
    scoped_message Pb__Lid *record = message_unpack(&pb__lid__descriptor, after);
    GBytes *held = db_get(listing->view, DB_KEY(DB_LID, key->id[0]));
    Heir heir = {key->id[0], key->id[1], record ? (uint16_t)record->lid : 0, (uint16_t)key->id[2],
                 held && g_bytes_equal(held, after)};

    g_array_append_val(listing->heirs, heir);
}

GArray *db_heirs(const DbView *view)
{
    Listing listing = {view, g_array_new(FALSE, FALSE, sizeof(Heir))};

    db_scan(view, DB_KEY(DB_HEIR, 0), 0, list_heir, &listing);
    return listing.heirs;
}

void db_heir_put(DbBatch *batch, uint64_t old_guid, uint64_t new_guid, uint16_t interim_lid)
{
    g_autoptr(GArray) heirs = db_heirs(batch->base);
    uint64_t holder = old_guid;
    Pb__Lid none = PB__LID__INIT;

    for (unsigned i = 0; i < heirs->len; i++) {
        const Heir *heir = &g_array_index(heirs, Heir, i);

        if (heir->is_due && heir->new_guid == old_guid)
            holder = heir->old_guid;
        if (!heir->is_due || heir->old_guid == old_guid || heir->new_guid == old_guid || heir->new_guid == new_guid)
            db_delete_all(batch, DB_KEY(DB_HEIR, heir->old_guid, heir->new_guid), 2);
    }
    none.absent_since = 1;
    db_put_message(batch, DB_KEY(DB_HEIR, old_guid, new_guid, interim_lid), &none.base);

    GBytes *held = db_get(batch->base, DB_KEY(DB_LID, holder));

    if (held)
        db_view_set(batch->view, DB_KEY(DB_HEIR, holder, new_guid, interim_lid), held);
}

static void add_to_digest(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *digest)
{
    *(uint64_t *)digest += XXH3_64bits_withSeed(key->id, sizeof key->id, g_bytes_hash(after));
}

uint64_t db_heirs_digest(const DbView *view)
{
    uint64_t digest = 0;

    if (view)
        db_scan(view, DB_KEY(DB_HEIR, 0), 0, add_to_digest, &digest);
    return digest;
}
