#include "db/subscriptions.h"

#include "base/message.h"
#include "proto/sa.pb-c.h"

bool db_subscription_of(const DbKey *key, GBytes *value, Subscription *subscription)
{
    scoped_message Pb__Subscription *record = value ? message_unpack(&pb__subscription__descriptor, value) : NULL;
    SaData data = {0};

    if (!record || record->inform_info.len != inform_info_layout.wire_size)
        return false;
    *subscription = (Subscription){.port_guid = key->id[0],
                                   .number = (uint16_t)key->id[1],
                                   .is_trusted = record->is_trusted,
                                   .sl = (uint8_t)record->sl,
                                   .lid_offset = (uint8_t)record->lid_offset,
                                   .has_grh = record->has_grh};
    memcpy(data.bytes, record->inform_info.data, record->inform_info.len);
    sa_decode(&inform_info_layout, SA_ALL_COMPONENTS, &data, &subscription->info);
    return true;
}

GBytes *db_subscription_pack(const Subscription *subscription)
{
    Pb__Subscription record = PB__SUBSCRIPTION__INIT;
    SaData data;

    sa_encode(&inform_info_layout, &subscription->info, &data);
    record.inform_info = (ProtobufCBinaryData){inform_info_layout.wire_size, data.bytes};
    record.is_trusted = subscription->is_trusted;
    record.sl = subscription->sl;
    record.lid_offset = subscription->lid_offset;
    record.has_grh = subscription->has_grh;
    return message_pack(&record.base);
}
