/* raft/wire.h: libraft's messages to and from the project's own format. No state. */
#pragma once
#include <glib.h>
#include <raft.h>

#include "consensus.pb-c.h"

enum { ENTRY_ALIGNMENT = 8 }; /* libraft stores no other sizes. */

GBytes *wire_pack(const struct raft_message *message, raft_index settled_index); /* A LogMessage. */
bool wire_is_sound(const Pb__LogRpc *rpc);                                       /* libraft can be given it. */
/* The caller has set the sender. The result owns copies of the data, as libraft's receive callback expects. */
bool wire_unpack(const Pb__LogRpc *rpc, struct raft_message *message);

/* Memory for libraft to free. Like GLib's, these end the process if there is none. */
void *wire_allocate(size_t size);
struct raft_buffer wire_buffer(const void *data, size_t size); /* A copy. */
