/* transport/vl15_state.h: what the two halves of a Vl15 share. vl15.c keeps the requests and takes their answers, and
 * vl15_sending.c decides what goes on the wire. Only the thread that owns the Vl15 uses it. */
#pragma once
#include "transport/vl15.h"

enum { TRIES_AWAITED = 4 }; /* A slow device answers each try only when the next has been sent. */

/* A place in at most one queue at a time. */
typedef struct {
    GList link;
    GQueue *queue;
} Place;

typedef struct {
    uint64_t guid;
    GQueue waiting;   /* Transaction, oldest first. */
    unsigned on_wire; /* Its share of Vl15.wire. */
    unsigned users;   /* Transactions that point here. */
    Place place;      /* In `ready`, `paced` or `fenced`, or nowhere. */
} Target;

typedef struct {
    SmpRequest request;
    Target *target;
    uint64_t age; /* The order in which requests were made. */
    unsigned tries;
    uint32_t tids[TRIES_AWAITED]; /* Of the last tries, in a ring. */
    int64_t deadline_ms;
    Place place; /* In its target's `waiting`, in `wire` or in `unsendable`. */
    Place relay; /* In `relayed`, or nowhere. */
    GList in_all;
    bool is_on_shortcut, missed_shortcut;
} Transaction;

struct Vl15 {
    MadDevice *device;
    Vl15Options options;
    Vl15Counters counters;
    MadBuffer *scratch;
    uint64_t next_age, fence_moves;
    uint32_t next_serial;
    bool has_run;

    int64_t rest_ends_ms; /* For is_resting(). */
    unsigned laggards;    /* On the wire when a rest last ran out. */

    unsigned missed_shortcuts; /* Transactions that have yet to show whether the way or the device is at fault. */
    bool shortcut_has_failed;
    int64_t stragglers_gone_ms; /* Until then a directed copy of a finished Set may be on its way. */
    int64_t rate_ms;
    unsigned rate, best_rate; /* Directed SMPs answered in that millisecond, and the most in any since a loss. */

    GQueue unanswerable;          /* MadBuffer: the FIFO that goes first. */
    GQueue all, wire, unsendable; /* Transaction */
    GQueue relayed;               /* Those on the wire that may be in the nearest switch's buffer. */
    GQueue spare;                 /* Finished ones, to be used again. */
    GQueue ready, paced, fenced;  /* Target */
    GHashTable *targets;          /* By GUID. */
    GHashTable *by_tid;           /* By each of their `tids`. */
};

/* To the tail of `queue`, or with NULL to nowhere. */
static inline void place_move(Place *place, GQueue *queue)
{
    if (place->queue)
        g_queue_unlink(place->queue, &place->link);
    place->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &place->link);
}

static inline bool is_below(unsigned count, unsigned limit)
{
    return limit == 0 || count < limit;
}

static inline unsigned tries_left(const Vl15 *vl15, const Transaction *transaction)
{
    return (transaction->request.is_hasty ? 1 : vl15->options.retries + 1) - transaction->tries;
}

/* Gives the target a turn if it can use one. It keeps the turn that it has. */
void target_schedule(Vl15 *vl15, Target *target);
/* The callback comes last, so it may call anything here. */
void transaction_finish(Vl15 *vl15, Transaction *transaction, SmpOutcome outcome, const SmpData *answer);
void transaction_time_out(Vl15 *vl15, Transaction *transaction);
void vl15_send_unanswerable(Vl15 *vl15);
