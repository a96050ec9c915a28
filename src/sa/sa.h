/* sa/sa.h: the subnet administrator. A core with one owner. It answers queries from the published view, and commits
 * joins and service records before it answers them. A standby follows the views too, so that it can answer at once. */
#pragma once
#include "db/view.h"
#include "transport/device.h"

typedef struct Sa Sa;

typedef struct {
    /* Takes the batch. Exactly one sa_committed() follows, and no other commit is made before that. */
    void (*commit)(void *user, uint64_t epoch, DbBatch *batch);
    void *user;
} SaHooks;

typedef struct {
    uint64_t received, answered, dropped, commits;
} SaCounters;

Sa *sa_new(MadDevice *device, const SaHooks *hooks);
void sa_free(Sa *sa);

void sa_follow(Sa *sa, int64_t now_ms, DbView *view); /* Borrows the view. */
/* Serves from now on, fenced by `epoch`, which the last view has reached. With 0 it drops every request. */
void sa_serve(Sa *sa, int64_t now_ms, uint64_t epoch);
/* If it is committed, the last view includes it. If not, the epoch has passed. */
void sa_committed(Sa *sa, int64_t now_ms, bool is_committed);
void sa_receive(Sa *sa, int64_t now_ms, MadBuffer *request); /* Takes the buffer. */
/* Call after any of the above, or a run of them. Returns when to call it next, at the latest. */
int64_t sa_run(Sa *sa, int64_t now_ms);

SaCounters sa_counters(const Sa *sa);
