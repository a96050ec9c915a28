/* raft/crashes.h: notices that the process died twice on one entry or snapshot, so that it need not die a third time.
 * The shim owns it. */
#pragma once
#include "raft/store.h"

typedef struct {
    LogStore *store;
    LogMark mark;
    raft_index fatal_index; /* 0 if there is none. It holds for this run only, since the next may be a new build. */
} Crashes;

void crashes_load(Crashes *crashes, LogStore *store);
bool crashes_enter(Crashes *crashes, raft_index index); /* Before the state machine sees it. False if it must not. */
void crashes_leave(Crashes *crashes, bool is_applied);  /* Not applied: it was only read. */
