#include "db/lapses.h"

#include "base/message.h"
#include "proto/sa.pb-c.h"

uint64_t db_lapses_get(const DbView *view, uint64_t port_guid)
{
    scoped_message Pb__Lapses *record = db_get_message(view, DB_KEY(DB_LAPSES, port_guid), &pb__lapses__descriptor);

    return record ? record->count : 0;
}

void db_lapses_add(DbBatch *batch, uint64_t port_guid)
{
    Pb__Lapses record = PB__LAPSES__INIT;

    record.count = db_lapses_get(batch->base, port_guid) + 1;
    db_put_message(batch, DB_KEY(DB_LAPSES, port_guid), &record.base);
}
