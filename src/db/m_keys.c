#include "db/m_keys.h"

#include "base/message.h"
#include "proto/fabric.pb-c.h"

PortKeys db_m_keys_of(GBytes *value)
{
    scoped_message Pb__MKey *record = value ? message_unpack(&pb__mkey__descriptor, value) : NULL;

    return record ? (PortKeys){record->key, record->previous} : (PortKeys){0};
}

PortKeys db_m_keys_get(const DbView *view, uint64_t port_guid)
{
    return db_m_keys_of(db_get(view, DB_KEY(DB_M_KEY, port_guid)));
}

void db_m_keys_put(DbBatch *batch, uint64_t port_guid, PortKeys keys)
{
    Pb__MKey record = PB__MKEY__INIT;

    record.key = keys.key;
    record.previous = keys.previous;
    if (keys.key || keys.previous)
        db_put_message(batch, DB_KEY(DB_M_KEY, port_guid), &record.base);
    else
        db_delete(batch, DB_KEY(DB_M_KEY, port_guid));
}
