/* sa/state.h: the parts of an Sa. Private to sa.c, requests.c and health.c. */
#pragma once
#include "sa/backlog.h"
#include "sa/refusals.h"
#include "sa/relapses.h"
#include "sa/reports.h"
#include "sa/sa.h"
#include "sa/upkeep.h"

/* What this tenure knows of its faults. */
typedef struct {
    Refusals refusals;
    Relapses relapses;
    FabricReport *told;
    int64_t review_at_ms; /* NEVER while there is nothing to watch. */
    uint64_t last_lapsed_port;
} Health;

struct Sa {
    MadDevice *device;
    SaHooks hooks;
    uint64_t fence_token; /* 0 unless it serves. */
    bool is_committing;
    /* Of the policy that the last batch of this tenure was built for, and the last that is committed. */
    uint64_t batch_revision, committed_revision;

    Subnet subnet;
    Ledger ledger;
    Upkeep upkeep;
    Ageing ageing;
    Reports reports;
    Health health;

    Backlog backlog;
    GQueue applied;  /* Of Pending: the writes in the batch. */
    GQueue building; /* Of Pending: the tables that get slices. */
    GHashTable *warned;
    MadBuffer *response; /* For every response but a table. */
    SaCounters counters;
};

/* health.c */
void health_init(Health *health);
void health_clear(Health *health);
void health_follow(Health *health, const DbView *before, const DbView *after);
int64_t health_run(Sa *sa, int64_t now_ms); /* Returns when to call it next, at the latest. */

/* requests.c */
void requests_admit(Sa *sa, const MadBuffer *buffer);
bool requests_serve(Sa *sa, int64_t now_ms); /* One turn's worth of queries. True if more are waiting. */
void requests_apply(Sa *sa, int64_t now_ms); /* Puts waiting writes into the open batch. */
void requests_answer_applied(Sa *sa, int64_t now_ms);
void requests_drop_all(Sa *sa);
