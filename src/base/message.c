#include "base/message.h"

GBytes *message_pack(const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *data = g_malloc(size + 1); /* An empty message still needs an address. */

    protobuf_c_message_pack(message, data);
    return g_bytes_new_take(data, size);
}

void *message_unpack(const ProtobufCMessageDescriptor *type, GBytes *bytes)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);

    return protobuf_c_message_unpack(type, NULL, size, data);
}

ProtobufCBinaryData message_field(GBytes *bytes)
{
    return (ProtobufCBinaryData){.len = g_bytes_get_size(bytes), .data = (uint8_t *)g_bytes_get_data(bytes, NULL)};
}

void message_clear(void *variable)
{
    protobuf_c_message_free_unpacked(*(ProtobufCMessage **)variable, NULL);
}
