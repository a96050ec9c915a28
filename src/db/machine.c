#include "db/machine.h"

#include <xxhash.h>

#include "base/message.h"
#include "db/format.h"
#include "db/parts.h"
#include "proto/log.pb-c.h"

enum { FIRST_FORMAT = 1 };

static bool is_known(unsigned format)
{
    return format >= FIRST_FORMAT && format <= CLUSTER_FORMAT;
}

unsigned db_stored_format(const DbView *view)
{
    unsigned format = db_get(view, DB_KEY(DB_MASTERSHIP, 0)) ? db_format(view) : FIRST_FORMAT;

    return format >= FORMAT_WITH_HOST_CARE ? format : FIRST_FORMAT;
}

void db_machine_init(DbMachine *machine)
{
    *machine = (DbMachine){.view = db_view_new(NULL)};
}

void db_machine_clear(DbMachine *machine)
{
    g_clear_pointer(&machine->view, db_view_unref);
    g_clear_pointer(&machine->staged, db_view_unref);
}

static void publish(DbMachine *machine, DbView *view)
{
    g_clear_pointer(&view->values, g_hash_table_unref);
    db_machine_clear(machine);
    machine->view = view;
}

GBytes *db_claim_encode(uint64_t epoch, uint64_t replaces, uint64_t basis, GBytes *part)
{
    Pb__Entry entry = PB__ENTRY__INIT;

    entry.format = FIRST_FORMAT;
    entry.epoch = epoch;
    entry.replaces = replaces;
    entry.basis = basis;
    entry.part = message_field(part);
    return message_pack(&entry.base);
}

GBytes *db_entry_encode(unsigned format, uint64_t epoch, uint64_t sequence, bool has_more, GBytes *part)
{
    Pb__Entry entry = PB__ENTRY__INIT;

    entry.format = format;
    entry.epoch = epoch;
    entry.sequence = sequence;
    entry.has_more = has_more;
    entry.part = message_field(part);
    return message_pack(&entry.base);
}

uint64_t db_entry_epoch(const uint8_t *data, size_t size)
{
    scoped_message Pb__Entry *entry = pb__entry__unpack(NULL, size, data);

    return entry ? entry->epoch : 0;
}

uint64_t db_entry_basis(const uint8_t *data, size_t size)
{
    scoped_message Pb__Entry *entry = pb__entry__unpack(NULL, size, data);

    return entry ? entry->basis : 0;
}

GBytes *db_entry_with_agreed(GBytes *entry, DigestAt agreed)
{
    scoped_message Pb__Entry *given = entry ? message_unpack(&pb__entry__descriptor, entry) : NULL;
    Pb__Entry next = given ? *given : (Pb__Entry)PB__ENTRY__INIT; /* A claim to epoch 0 is always rejected. */

    next.format = MAX(next.format, FIRST_FORMAT);
    next.agreed_index = agreed.index;
    next.agreed_digest = agreed.digest;
    return message_pack(&next.base);
}

DigestAt db_entry_agreed(const uint8_t *data, size_t size)
{
    scoped_message Pb__Entry *entry = pb__entry__unpack(NULL, size, data);

    return entry ? (DigestAt){entry->agreed_index, entry->agreed_digest} : (DigestAt){0};
}

uint64_t db_claim_basis(const DbView *view)
{
    GBytes *record = db_get(view, DB_KEY(DB_MASTERSHIP, 0));

    return record ? XXH3_64bits(g_bytes_get_data(record, NULL), g_bytes_get_size(record)) : 0;
}

DbVerdict db_machine_apply(DbMachine *machine, const uint8_t *data, size_t size)
{
    scoped_message Pb__Entry *entry = pb__entry__unpack(NULL, size, data);

    if (!entry || !is_known(entry->format))
        return DB_UNREADABLE;
    bool is_claim = entry->sequence == 0;
    DbView *last = machine->staged && !is_claim ? machine->staged : machine->view;

    if (is_claim ? entry->replaces != last->epoch || entry->epoch <= last->epoch || entry->has_more
                 : entry->epoch != last->epoch || entry->sequence != last->sequence + 1)
        return DB_REJECTED;
    g_autoptr(DbPart) part = db_part_decode(entry->part.data, entry->part.len);

    if (!part)
        return DB_UNREADABLE;
    DbView *next = db_view_new(last);

    if (last == machine->staged)
        next->values = g_steal_pointer(&last->values);
    /* What is replaced goes first. Unless another holds it, as none does during a start, its records change in place.
     */
    g_clear_pointer(&machine->staged, db_view_unref);
    if (!entry->has_more)
        db_machine_clear(machine);
    db_part_put(part, next);
    next->epoch = entry->epoch;
    next->sequence = entry->sequence;
    if (entry->has_more)
        machine->staged = next;
    else
        publish(machine, next);
    return DB_APPLIED;
}

GBytes *db_snapshot_encode(const DbView *view)
{
    g_autoptr(GPtrArray) parts = db_parts_encode(NULL, view);
    g_autofree ProtobufCBinaryData *fields = g_new(ProtobufCBinaryData, parts->len);
    Pb__Snapshot snapshot = PB__SNAPSHOT__INIT;

    for (unsigned i = 0; i < parts->len; i++)
        fields[i] = message_field(g_ptr_array_index(parts, i));
    snapshot.format = db_stored_format(view);
    snapshot.epoch = view->epoch;
    snapshot.sequence = view->sequence;
    snapshot.digest = view->digest;
    snapshot.parts = fields;
    snapshot.n_parts = parts->len;
    return message_pack(&snapshot.base);
}

bool db_machine_restore(DbMachine *machine, const uint8_t *data, size_t size)
{
    scoped_message Pb__Snapshot *snapshot = pb__snapshot__unpack(NULL, size, data);
    g_autoptr(DbView) view = db_view_new(NULL);

    if (!snapshot || !is_known(snapshot->format))
        return false;
    for (size_t i = 0; i < snapshot->n_parts; i++)
        if (!db_part_apply(view, snapshot->parts[i].data, snapshot->parts[i].len))
            return false;
    if (view->digest != snapshot->digest)
        return false;
    view->epoch = snapshot->epoch;
    view->sequence = snapshot->sequence;
    publish(machine, g_steal_pointer(&view));
    return true;
}
