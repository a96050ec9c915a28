#include "db/acknowledgements.h"

#include "base/message.h"
#include "db/format.h"
#include "proto/faults.pb-c.h"
#include "proto/mastership.pb-c.h"

#define MASTERSHIP DB_KEY(DB_MASTERSHIP, 0)
#define ALL DB_KEY(DB_ACKNOWLEDGEMENT, 0)

typedef struct {
    int64_t now_unix_ms;
    GHashTable *found;
    DbBatch *batch;
} Scan;

static int64_t until_of(GBytes *value)
{
    scoped_message Pb__Acknowledgement *record = message_unpack(&pb__acknowledgement__descriptor, value);

    return record ? record->until_unix_ms : 0;
}

static void note(const Scan *scan, uint32_t id, int64_t until_unix_ms)
{
    if (until_unix_ms > scan->now_unix_ms)
        g_hash_table_insert(scan->found, GUINT_TO_POINTER(id), g_memdup2(&until_unix_ms, sizeof until_unix_ms));
}

static void note_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *scan)
{
    note(scan, (uint32_t)key->id[0], until_of(value));
}

GHashTable *db_acknowledgements_get(const DbView *view, int64_t now_unix_ms)
{
    scoped_message Pb__Mastership *record = db_get_message(view, MASTERSHIP, &pb__mastership__descriptor);
    Scan scan = {now_unix_ms, .found = g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    for (size_t i = 0; record && i < record->n_acknowledgements; i++)
        note(&scan, record->acknowledgements[i]->fault, record->acknowledgements[i]->until_unix_ms);
    db_scan(view, ALL, 0, note_record, &scan);
    return scan.found;
}

int64_t acknowledged_until(GHashTable *acknowledgements, uint32_t id, uint32_t former_id)
{
    const int64_t *until = g_hash_table_lookup(acknowledgements, GUINT_TO_POINTER(id));

    if (!until)
        until = g_hash_table_lookup(acknowledgements, GUINT_TO_POINTER(former_id));
    return until ? *until : 0;
}

static void note_difference(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                            void *differs)
{
    *(bool *)differs = true;
}

bool db_acknowledgements_may_differ(const DbView *before, const DbView *after)
{
    bool differs = false;

    db_compare(before, after, MASTERSHIP, 0, note_difference, &differs);
    db_compare(before, after, ALL, 0, note_difference, &differs);
    return differs;
}

static void drop_if_over(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    const Scan *scan = user;

    if (until_of(value) <= scan->now_unix_ms)
        db_delete(scan->batch, key);
}

static void amend_mastership(DbBatch *batch, Acknowledgement order, bool stores_it, int64_t now_unix_ms)
{
    scoped_message Pb__Mastership *record = db_get_message(batch->view, MASTERSHIP, &pb__mastership__descriptor);
    Pb__Mastership amended = *record;
    Pb__Mastership__Acknowledgement added = PB__MASTERSHIP__ACKNOWLEDGEMENT__INIT;
    g_autoptr(GPtrArray) kept = g_ptr_array_new();

    for (size_t i = 0; i < record->n_acknowledgements; i++) {
        Pb__Mastership__Acknowledgement *entry = record->acknowledgements[i];

        if (entry->fault != order.id && entry->fault != order.former_id && entry->until_unix_ms > now_unix_ms)
            g_ptr_array_add(kept, entry);
    }
    added.fault = order.former_id ? order.former_id : order.id;
    added.until_unix_ms = order.until_unix_ms;
    if (stores_it)
        g_ptr_array_add(kept, &added);
    amended.acknowledgements = (Pb__Mastership__Acknowledgement **)kept->pdata;
    amended.n_acknowledgements = kept->len;
    db_put_message(batch, MASTERSHIP, &amended.base);
}

void db_acknowledge(DbBatch *batch, Acknowledgement acknowledgement, int64_t now_unix_ms)
{
    bool has_own_record = db_format(batch->view) >= FORMAT_WITH_HOST_CARE;
    Pb__Acknowledgement record = PB__ACKNOWLEDGEMENT__INIT;

    amend_mastership(batch, acknowledgement, acknowledgement.until_unix_ms && !has_own_record, now_unix_ms);
    db_scan(batch->base, ALL, 0, drop_if_over, &(Scan){now_unix_ms, .batch = batch});
    db_delete(batch, DB_KEY(DB_ACKNOWLEDGEMENT, acknowledgement.id));
    record.until_unix_ms = acknowledgement.until_unix_ms;
    if (record.until_unix_ms && has_own_record)
        db_put_message(batch, DB_KEY(DB_ACKNOWLEDGEMENT, acknowledgement.id), &record.base);
}
