/* sa/sa.h: the subnet administrator. A core with one owner. It answers queries from the published view, and commits
 * writes before it answers them. A standby follows the views too, so that it can answer at once. */
#pragma once
#include "db/view.h"
#include "model/report.h"
#include "transport/device.h"

typedef struct Sa Sa;

typedef struct {
    /* Takes the batch. Exactly one sa_committed() follows, and no other commit is made before that. */
    void (*commit)(void *user, uint64_t fence_token, DbBatch *batch);
    /* Its faults and `groups_revision`, whenever they change. Borrows the report. */
    void (*report)(void *user, FabricReport *report);
    void *user;
} SaHooks;

typedef struct {
    uint64_t received, answered, dropped, commits;
    uint64_t expired, resent, over_share; /* Three of the reasons for `dropped`. */
    uint64_t reports, reports_lost;       /* Those that a subscriber confirmed, and those that were given up. */
    uint64_t latency_ms, slow;            /* Of `answered`: the sum of their waits, and how many were long. */
} SaCounters;

Sa *sa_new(MadDevice *device, const SaHooks *hooks);
void sa_free(Sa *sa);

void sa_follow(Sa *sa, int64_t now_ms, DbView *view); /* Borrows the view. */
/* Serves from now on, fenced by `fence_token`, which the last view has reached. With 0 it drops every request. */
void sa_serve(Sa *sa, int64_t now_ms, uint64_t fence_token);
/* If it is committed, the last view includes it. If not, the tenure has ended. */
void sa_committed(Sa *sa, int64_t now_ms, bool is_committed);
void sa_receive(Sa *sa, int64_t now_ms, MadBuffer *mad); /* Takes it. A request waits for sa_run(). */
/* A trap, for the subscribers. `source_lid` is 0 if it comes from this member's port. */
void sa_take_notice(Sa *sa, int64_t now_ms, const SmpData *notice, uint16_t source_lid);
/* Of SmInfo: foreign managers, then the members, of which this one is the master. Borrows the array. */
void sa_take_managers(Sa *sa, const GArray *managers);
/* Call after any of the above, or a run of them. Returns when to call it next, at the latest. */
int64_t sa_run(Sa *sa, int64_t now_ms);

SaCounters sa_counters(const Sa *sa);
