/* raft/tail.h: a copy of the entries that are in the log but not yet applied. libraft shows its own to nobody, and
 * frees them when it stops. No I/O; the shim owns it. */
#pragma once
#include <glib.h>
#include <raft.h>

typedef struct {
    raft_index index;
    GBytes *entry;
} TailEntry;

typedef struct {
    GQueue entries; /* Of TailEntry, oldest first. Only those that go to the state machine. */
} Tail;

void tail_append(Tail *tail, raft_index first, const struct raft_entry entries[], size_t count);
void tail_drop_from(Tail *tail, raft_index index);
void tail_drop_through(Tail *tail, raft_index index);
