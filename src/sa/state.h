/* sa/state.h: the parts of an Sa. Private to sa.c and requests.c. */
#pragma once
#include "sa/backlog.h"
#include "sa/reports.h"
#include "sa/sa.h"
#include "sa/upkeep.h"

struct Sa {
    MadDevice *device;
    SaHooks hooks;
    uint64_t epoch; /* 0 unless it serves. */
    bool is_committing;

    Subnet subnet;
    Ledger ledger;
    Upkeep upkeep;
    Ageing ageing;
    Reports reports;

    Backlog backlog;
    GQueue applied;  /* Of Pending: the writes in the batch. */
    GQueue building; /* Of Pending: the tables that get slices. */
    GHashTable *warned;
    MadBuffer *response; /* For every response but a table. */
    SaCounters counters;
};

/* requests.c */
void requests_admit(Sa *sa, const MadBuffer *buffer);
bool requests_serve(Sa *sa, int64_t now_ms); /* One turn's worth of queries. True if more are waiting. */
void requests_apply(Sa *sa, int64_t now_ms); /* Puts waiting writes into the open batch. */
void requests_answer_applied(Sa *sa, int64_t now_ms);
void requests_drop_all(Sa *sa);
