/* raft/identity_file.h: a LogIdentity as the bytes of its file. No I/O. */
#pragma once
#include "raft/store.h"

enum { MAX_IDENTITY_BYTES = 64 << 10 };

GBytes *identity_pack(LogIdentity identity);
bool identity_unpack(const void *sealed, size_t size, LogIdentity *identity, GError **error); /* A SEAL_ERROR. */
