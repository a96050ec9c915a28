/* transport/vl15_state.h: what the two halves of a Vl15 share. vl15.c keeps the requests and takes their answers, and
 * vl15_sending.c decides what goes on the wire. Only the thread that owns the Vl15 uses it. */
#pragma once
#include "transport/backlog.h"
#include "transport/vl15.h"
#include "transport/window.h"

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
    GmpRequest *gmp; /* Unless NULL, this is sent, and `request` has only its target and fence token. */
    Target *target;
    uint64_t age;                 /* The order in which requests were made. */
    unsigned tries, rebuffs;      /* All that were sent, and those of them that were answered Busy. */
    uint32_t tids[TRIES_AWAITED]; /* Of the last tries, in a ring. */
    WindowTicket ticket;          /* Of the last try, like the next. */
    int64_t sent_ms;
    int64_t deadline_ms; /* In `wire` or `rebuffed`: when it leaves that queue. */
    int64_t first_rebuff_ms;
    Place place; /* In its target's `waiting`, in `wire`, in `rebuffed` or in `unsendable`. */
    Place relay; /* In `relayed`, or nowhere. */
    GList in_all;
    bool is_on_shortcut, missed_shortcut;
} Transaction;

typedef struct {
    const MadBuffer *mad;
    Smp smp; /* Only if it is one. */
} Answer;

struct Vl15 {
    MadDevice *device;
    Vl15Options options;
    Vl15Counters counters;
    Window window;
    Backlog *backlog;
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
    GQueue rebuffed;              /* Those that pause after the status Busy, in order of deadline. */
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

static inline unsigned tries_allowed(const Vl15 *vl15, const Transaction *transaction)
{
    return transaction->request.is_hasty ? 1 : vl15->options.retries + 1;
}

/* One that was answered Busy was not lost, and does not count. */
static inline unsigned tries_left(const Vl15 *vl15, const Transaction *transaction)
{
    return tries_allowed(vl15, transaction) - (transaction->tries - transaction->rebuffs);
}

static inline Chore chore_of(const Transaction *transaction)
{
    const SmpRequest *request = &transaction->request;

    return (Chore){request->agent, request->smp.attribute, request->smp.method, request->is_often_slow};
}

/* Gives the target a turn if it can use one. It keeps the turn that it has. */
void target_schedule(Vl15 *vl15, Target *target);
/* The callback comes last, so it may call anything here. `answer` may be NULL. */
void transaction_finish(Vl15 *vl15, Transaction *transaction, SmpOutcome outcome, const Answer *answer);
void vl15_meet_deadlines(Vl15 *vl15, int64_t now_ms);
void vl15_send_unanswerable(Vl15 *vl15);
