/* base/message.h: protobuf-c messages to and from GBytes. */
#pragma once
#include <glib.h>
#include <protobuf-c/protobuf-c.h>

GBytes *message_pack(const ProtobufCMessage *message);
/* NULL if the bytes are no such message. Hold the result in a `scoped_message` variable. */
void *message_unpack(const ProtobufCMessageDescriptor *type, GBytes *bytes);

ProtobufCBinaryData message_field(GBytes *bytes); /* For a `bytes` field. It borrows them. */

void message_clear(void *variable);
#define scoped_message __attribute__((cleanup(message_clear)))
