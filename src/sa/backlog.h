/* sa/backlog.h: the requests that write, from their arrival to their answer. The Sa owns it. */
#pragma once
#include "sa/query.h"
#include "transport/buffer.h"

enum { SA_MAX_BACKLOG = 1 << 16 };

typedef struct {
    SaRequest request;
    const RecordKind *kind;
    uint64_t requester, subject;
    bool is_trusted;
    MadBuffer *origin; /* A copy of the address. Holding the pool's buffers would starve the queries. */

    SaStatus status; /* These are set when it is applied to a batch. */
    SaData reply;
} Pending;

typedef struct {
    GQueue waiting, applied; /* Of Pending. The applied ones are in the batch. */
    GHashTable *transactions;
    Tally *subjects;
} Backlog;

void backlog_init(Backlog *backlog);
void backlog_clear(Backlog *backlog);

bool backlog_has_subject(Backlog *backlog, const Query *query);
/* False if the backlog is full, or has this transaction already. */
bool backlog_add(Backlog *backlog, const Query *query, const MadBuffer *origin);
void backlog_release(Backlog *backlog, Pending *pending); /* One that is in neither queue any more. */
unsigned backlog_drop_all(Backlog *backlog);              /* Returns how many there were. */
