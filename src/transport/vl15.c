/* Each target has a FIFO of requests. Targets that may send take turns, one SMP each. All tries have the same timeout,
 * so the requests on the wire are in order of deadline. Every step therefore costs the same in any size of fabric. */
#include "transport/vl15.h"

#include "base/clock.h"
#include "mad/header.h"

enum {
    FENCE_POLL_MS = 10, /* Another thread moves the fence, and tells nobody. */
    TID_SERIAL_MASK = (1 << VL15_TAG_SHIFT) - 1,
    TIDS_PER_MS = 1024,
    TRIES_AWAITED = 4, /* A slow device answers each try only when the next has been sent. */
    REST_MS = 2,
    RELAY_PATIENCE = 4, /* After this part of the timeout, an SMP is lost or past the nearest switch. */
};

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
static void place_move(Place *place, GQueue *queue)
{
    if (place->queue)
        g_queue_unlink(place->queue, &place->link);
    place->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &place->link);
}

static bool is_below(unsigned count, unsigned limit)
{
    return limit == 0 || count < limit;
}

Vl15 *vl15_new(MadDevice *device, const Vl15Options *options)
{
    Vl15 *vl15 = g_new0(Vl15, 1);

    g_assert(options->tag > 0 && options->tag < VL15_TAGS && options->timeout_ms > 0);
    vl15->device = device;
    vl15->options = *options;
    vl15->scratch = mad_buffer_new(MAD_BYTES);
    vl15->targets = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    vl15->by_tid = g_hash_table_new(g_int_hash, g_int_equal);
    return vl15;
}

/* Gives the target a turn if it can use one. It keeps the turn that it has. */
static void target_schedule(Vl15 *vl15, Target *target)
{
    if (g_queue_is_empty(&target->waiting) || !is_below(target->on_wire, vl15->options.max_per_target))
        place_move(&target->place, NULL);
    else if (target->place.queue != &vl15->ready && target->place.queue != &vl15->paced)
        place_move(&target->place, &vl15->ready);
}

void vl15_request(Vl15 *vl15, const SmpRequest *request)
{
    Target *target = g_hash_table_lookup(vl15->targets, &request->target);
    GList *spare = g_queue_pop_head_link(&vl15->spare);
    Transaction *transaction = spare ? spare->data : g_new(Transaction, 1);

    if (!target) {
        target = g_new(Target, 1);
        *target = (Target){.guid = request->target, .place.link.data = target};
        g_hash_table_insert(vl15->targets, &target->guid, target);
    }
    *transaction = (Transaction){.request = *request,
                                 .target = target,
                                 .age = vl15->next_age++,
                                 .place.link.data = transaction,
                                 .relay.link.data = transaction,
                                 .in_all.data = transaction};
    target->users++;
    g_queue_push_tail_link(&vl15->all, &transaction->in_all);
    place_move(&transaction->place, &target->waiting);
    if (!target->place.queue)
        target_schedule(vl15, target);
}

static void transaction_withdraw(Vl15 *vl15, Transaction *transaction)
{
    if (transaction->place.queue == &vl15->wire)
        transaction->target->on_wire--;
    place_move(&transaction->place, NULL);
    place_move(&transaction->relay, NULL);
}

/* The callback comes last, so it may call anything here. */
static void transaction_finish(Vl15 *vl15, Transaction *transaction, SmpOutcome outcome, const SmpData *answer)
{
    Target *target = transaction->target;

    transaction_withdraw(vl15, transaction);
    for (unsigned i = 0; i < MIN(transaction->tries, TRIES_AWAITED); i++)
        g_hash_table_remove(vl15->by_tid, &transaction->tids[i]);
    vl15->missed_shortcuts -= transaction->missed_shortcut;
    g_queue_unlink(&vl15->all, &transaction->in_all);
    target_schedule(vl15, target);
    if (--target->users == 0)
        g_hash_table_remove(vl15->targets, &target->guid);
    if (transaction->request.done)
        transaction->request.done(&transaction->request, outcome, answer);
    g_queue_push_head_link(&vl15->spare, &transaction->in_all);
}

static unsigned tries_left(const Vl15 *vl15, const Transaction *transaction)
{
    return (transaction->request.is_hasty ? 1 : vl15->options.retries + 1) - transaction->tries;
}

static void transaction_time_out(Vl15 *vl15, Transaction *transaction)
{
    GQueue *waiting = &transaction->target->waiting;
    GList *younger = waiting->head;

    if (transaction->is_on_shortcut) {
        transaction->missed_shortcut = true;
        vl15->missed_shortcuts++;
    } else {
        vl15->best_rate = 0;
    }
    if (!tries_left(vl15, transaction)) {
        vl15->counters.timed_out++;
        transaction_finish(vl15, transaction, SMP_TIMED_OUT, NULL);
        return;
    }
    /* Back to its old place. Only other retries can be ahead of it. */
    while (younger && ((Transaction *)younger->data)->age < transaction->age)
        younger = younger->next;
    transaction_withdraw(vl15, transaction);
    g_queue_insert_before_link(waiting, younger, &transaction->place.link);
    transaction->place.queue = waiting;
    target_schedule(vl15, transaction->target);
}

/* By directed route if `lid` is 0. */
static uint32_t encode(Vl15 *vl15, const Smp *smp, uint16_t lid, MadBuffer *buffer)
{
    uint32_t tid = (uint32_t)vl15->options.tag << VL15_TAG_SHIFT | (vl15->next_serial++ & TID_SERIAL_MASK);
    Smp routed = *smp;

    routed.route.lid = lid;
    smp_encode(&routed, tid, buffer->mad);
    umad_set_addr(buffer->header, lid ? lid : LID_PERMISSIVE, 0, 0, 0);
    return tid;
}

void vl15_send(Vl15 *vl15, const Smp *smp)
{
    MadBuffer *buffer = mad_buffer_new(MAD_BYTES);

    encode(vl15, smp, smp->route.lid, buffer);
    vl15_respond(vl15, buffer);
}

void vl15_respond(Vl15 *vl15, MadBuffer *mad)
{
    mad->size = MAD_BYTES;
    g_queue_push_tail(&vl15->unanswerable, mad);
}

static void send_unanswerable(Vl15 *vl15)
{
    while (!g_queue_is_empty(&vl15->unanswerable)) {
        g_autoptr(MadBuffer) buffer = g_queue_pop_head(&vl15->unanswerable);

        if (mad_transmit(vl15->device, buffer, 0, MAD_UNFENCED) == MAD_SENT) {
            vl15->counters.sent++;
            vl15->counters.sent_unanswerable++;
        } else {
            vl15->counters.failed++;
        }
    }
}

static bool takes_shortcut(const Vl15 *vl15, const Transaction *transaction)
{
    return transaction->request.shortcut && !transaction->tries && tries_left(vl15, transaction) > 1 &&
           !vl15->missed_shortcuts && !vl15->shortcut_has_failed;
}

static bool may_relay(const Vl15 *vl15)
{
    unsigned least = vl15->options.max_per_target;

    return !least || vl15->relayed.length < MAX(least, vl15->best_rate / 2);
}

static int64_t relay_ends_ms(const Vl15 *vl15, const Transaction *transaction)
{
    return transaction->deadline_ms - vl15->options.timeout_ms + 1 + vl15->options.timeout_ms / RELAY_PATIENCE;
}

/* Each try has a new id: the kernel refuses one that is still in flight. */
static void target_take_turn(Vl15 *vl15, Target *target, int64_t now_ms)
{
    Transaction *transaction = g_queue_peek_head(&target->waiting);
    const Smp *smp = &transaction->request.smp;
    bool is_on_shortcut = takes_shortcut(vl15, transaction);
    uint16_t lid = is_on_shortcut ? transaction->request.shortcut : smp->route.lid;
    bool is_relayed = vl15->options.paces_directed && !lid && smp->route.hops;

    if (is_relayed && !may_relay(vl15)) {
        place_move(&target->place, &vl15->paced);
        return;
    }
    uint32_t tid = encode(vl15, smp, lid, vl15->scratch);
    uint32_t *slot = &transaction->tids[transaction->tries % TRIES_AWAITED];
    unsigned awaited_ms = vl15->options.timeout_ms * MIN(tries_left(vl15, transaction), TRIES_AWAITED);

    switch (mad_transmit(vl15->device, vl15->scratch, (int)awaited_ms, transaction->request.epoch)) {
    case MAD_FENCED:
        vl15->counters.fenced++;
        place_move(&target->place, &vl15->fenced);
        return;
    case MAD_SEND_FAILED:
        vl15->counters.failed++;
        place_move(&transaction->place, &vl15->unsendable);
        break;
    case MAD_SENT:
        vl15->counters.sent++;
        if (transaction->tries >= TRIES_AWAITED)
            g_hash_table_remove(vl15->by_tid, slot);
        *slot = tid;
        g_hash_table_insert(vl15->by_tid, slot, transaction);
        vl15->counters.retried += transaction->tries++ > 0;
        transaction->deadline_ms = now_ms + vl15->options.timeout_ms;
        place_move(&transaction->place, &vl15->wire);
        place_move(&transaction->relay, is_relayed ? &vl15->relayed : NULL);
        transaction->is_on_shortcut = is_on_shortcut;
        target->on_wire++;
        break;
    }
    place_move(&target->place, NULL);
    target_schedule(vl15, target);
}

static bool answers(const Smp *answer, const Transaction *transaction)
{
    const Smp *request = &transaction->request.smp;

    return answer->method == UMAD_METHOD_GET_RESP && answer->attribute == request->attribute &&
           answer->modifier == request->modifier &&
           (transaction->request.shortcut || (answer->route.lid == 0) == (request->route.lid == 0));
}

static void count_relay(Vl15 *vl15, int64_t now_ms)
{
    vl15->rate = now_ms == vl15->rate_ms ? vl15->rate + 1 : 1;
    vl15->rate_ms = now_ms;
    vl15->best_rate = MAX(vl15->best_rate, vl15->rate);
}

void vl15_receive(Vl15 *vl15, int64_t now_ms, MadBuffer *mad)
{
    g_autoptr(MadBuffer) buffer = mad;
    MadHeader header;
    uint16_t status = 0;
    Smp answer;

    if (!mad_header_decode(buffer->mad, buffer->size, &header)) {
        vl15->counters.malformed++;
        return;
    }

    Transaction *transaction = g_hash_table_lookup(vl15->by_tid, &header.tid);

    if (mad_buffer_status(buffer) != 0) {
        /* Our own timer often comes first. That is no late answer. */
        if (transaction && transaction->place.queue == &vl15->wire &&
            transaction->tids[(transaction->tries - 1) % TRIES_AWAITED] == header.tid)
            transaction_time_out(vl15, transaction);
    } else if (!transaction) {
        vl15->counters.late++;
    } else if (!smp_decode(buffer->mad, buffer->size, &answer, &status) || !answers(&answer, transaction)) {
        vl15->counters.malformed++;
    } else {
        if (transaction->relay.queue)
            count_relay(vl15, now_ms);
        vl15->shortcut_has_failed |= transaction->missed_shortcut && !answer.route.lid;
        transaction_finish(vl15, transaction, status ? SMP_REFUSED : SMP_OK, &answer.data);
    }
}

static void release_fenced(Vl15 *vl15)
{
    uint64_t moves = vl15->device->fence.moves;

    while (moves != vl15->fence_moves && !g_queue_is_empty(&vl15->fenced))
        target_schedule(vl15, g_queue_peek_head(&vl15->fenced));
    vl15->fence_moves = moves;
}

/* NULL if none may send. */
static Target *next_target(Vl15 *vl15)
{
    if (!is_below(vl15->wire.length, vl15->options.max_on_wire))
        return NULL;
    return g_queue_peek_head(vl15->paced.length && may_relay(vl15) ? &vl15->paced : &vl15->ready);
}

/* A full wire is left to drain to a quarter, since each burst wakes the threads on its way only once. SMPs that are
 * slow to be answered do not count, for a while. */
static bool is_resting(Vl15 *vl15, int64_t now_ms)
{
    if (!vl15->rest_ends_ms)
        return false;
    if (now_ms >= vl15->rest_ends_ms)
        vl15->laggards = vl15->wire.length;
    else if (vl15->wire.length > vl15->laggards + vl15->options.max_on_wire / 4)
        return true;
    vl15->laggards -= vl15->laggards > 0;
    vl15->rest_ends_ms = 0;
    return false;
}

static void send_burst(Vl15 *vl15, int64_t now_ms)
{
    bool has_room = is_below(vl15->wire.length, vl15->options.max_on_wire);

    for (Target *target; (target = next_target(vl15));)
        target_take_turn(vl15, target, now_ms);
    if (has_room && vl15->options.sends_bursts && !is_below(vl15->wire.length, vl15->options.max_on_wire))
        vl15->rest_ends_ms = now_ms + REST_MS;
}

int64_t vl15_run(Vl15 *vl15, int64_t now_ms)
{
    Transaction *oldest = NULL;

    if (!vl15->has_run) {
        /* Answers to the process before this one may still come, and must not match. */
        vl15->next_serial += (uint32_t)now_ms * TIDS_PER_MS;
        vl15->has_run = true;
    }
    while ((oldest = g_queue_peek_head(&vl15->wire)) && oldest->deadline_ms <= now_ms)
        transaction_time_out(vl15, oldest);
    send_unanswerable(vl15);
    release_fenced(vl15);
    while ((oldest = g_queue_peek_head(&vl15->relayed)) && relay_ends_ms(vl15, oldest) <= now_ms)
        place_move(&oldest->relay, NULL);
    if (!is_resting(vl15, now_ms))
        send_burst(vl15, now_ms);

    /* What these callbacks queue waits a moment: with the port gone, asking again at once would never end. */
    while (!g_queue_is_empty(&vl15->unsendable))
        transaction_finish(vl15, g_queue_peek_head(&vl15->unsendable), SMP_FAILED, NULL);
    if ((next_target(vl15) && !vl15->rest_ends_ms) || !g_queue_is_empty(&vl15->unanswerable))
        return now_ms + 1;

    int64_t due_ms = g_queue_is_empty(&vl15->fenced) ? NEVER : now_ms + FENCE_POLL_MS;

    if ((oldest = g_queue_peek_head(&vl15->wire)))
        due_ms = MIN(due_ms, oldest->deadline_ms);
    if (vl15->rest_ends_ms)
        due_ms = MIN(due_ms, vl15->rest_ends_ms);
    if (vl15->paced.length && (oldest = g_queue_peek_head(&vl15->relayed)))
        due_ms = MIN(due_ms, relay_ends_ms(vl15, oldest));
    return due_ms;
}

bool vl15_shortcut_has_failed(const Vl15 *vl15)
{
    return vl15->shortcut_has_failed;
}

void vl15_reopen_shortcuts(Vl15 *vl15)
{
    vl15->shortcut_has_failed = false;
}

void vl15_cancel_all(Vl15 *vl15)
{
    uint64_t first_spared = vl15->next_age; /* Requests that the callbacks make stay. */
    Transaction *oldest = NULL;

    while ((oldest = g_queue_peek_head(&vl15->all)) && oldest->age < first_spared)
        transaction_finish(vl15, oldest, SMP_CANCELLED, NULL);
}

void vl15_free(Vl15 *vl15)
{
    while (vl15_outstanding(vl15) > 0)
        vl15_cancel_all(vl15);
    send_unanswerable(vl15);
    while (vl15->spare.length)
        g_free(g_queue_pop_head_link(&vl15->spare)->data);
    g_hash_table_unref(vl15->by_tid);
    g_hash_table_unref(vl15->targets);
    mad_buffer_release(vl15->scratch);
    g_free(vl15);
}

Vl15Counters vl15_counters(const Vl15 *vl15)
{
    Vl15Counters counters = vl15->counters;

    counters.on_wire = vl15->wire.length;
    counters.outstanding = vl15_outstanding(vl15);
    return counters;
}

unsigned vl15_outstanding(const Vl15 *vl15)
{
    return vl15->all.length;
}

bool vl15_is_fed(const Vl15 *vl15)
{
    return !is_below(vl15->wire.length + vl15->ready.length + vl15->paced.length, vl15->options.max_on_wire);
}
