#include "db/services.h"

#include "base/message.h"
#include "model/policy.h"
#include "proto/sa.pb-c.h"

DbKey db_service_key(const ServiceRecord *record)
{
    return *DB_KEY(DB_SERVICE, record->id, record->gid.prefix, record->gid.id, record->pkey & PKEY_BASE);
}

bool db_service_of(const DbKey *key, GBytes *value, Service *service)
{
    scoped_message Pb__Service *stored = value ? message_unpack(&pb__service__descriptor, value) : NULL;
    ServiceRecord *record = &service->record;

    if (!stored || stored->key.len != sizeof record->key || stored->name.len != sizeof record->name ||
        stored->data.len != sizeof record->data)
        return false;
    *service = (Service){
        .record = {.id = key->id[0],
                   .gid = {key->id[1], key->id[2]},
                   .pkey = (uint16_t)stored->pkey,
                   .lease_s = stored->lease_s},
        .owner = stored->owner,
        .renewal_epoch = stored->renewal_epoch,
        .renewal = stored->renewal,
    };
    memcpy(record->key, stored->key.data, sizeof record->key);
    memcpy(record->name, stored->name.data, sizeof record->name);
    memcpy(record->data, stored->data.data, sizeof record->data);
    return true;
}

bool db_service_get(const DbView *view, const DbKey *key, Service *service)
{
    return db_service_of(key, db_get(view, key), service);
}

GBytes *db_service_pack(const Service *service)
{
    ServiceRecord record = service->record;
    Pb__Service stored = PB__SERVICE__INIT;

    stored.pkey = record.pkey;
    stored.lease_s = record.lease_s;
    stored.key = (ProtobufCBinaryData){sizeof record.key, record.key};
    stored.name = (ProtobufCBinaryData){sizeof record.name, record.name};
    stored.data = (ProtobufCBinaryData){sizeof record.data, record.data};
    stored.owner = service->owner;
    stored.renewal_epoch = service->renewal_epoch;
    stored.renewal = service->renewal;
    return message_pack(&stored.base);
}
