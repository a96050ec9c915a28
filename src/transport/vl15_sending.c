/* What goes on the wire, and when: the turns of the targets, the pace of directed SMPs, and the bursts. */
#include "base/clock.h"
#include "mad/header.h"
#include "transport/vl15_state.h"

enum {
    FENCE_POLL_MS = 10, /* Another thread moves the fence, and tells nobody. */
    TID_SERIAL_MASK = (1 << VL15_TAG_SHIFT) - 1,
    TIDS_PER_MS = 1024,
    REST_MS = 2,
    RELAY_PATIENCE = 4, /* After this part of the timeout, an SMP is lost or past the nearest switch. */
};

static uint32_t next_tid(Vl15 *vl15)
{
    return (uint32_t)vl15->options.tag << VL15_TAG_SHIFT | (vl15->next_serial++ & TID_SERIAL_MASK);
}

/* By directed route if `lid` is 0. */
static void encode(const Smp *smp, uint16_t lid, uint32_t tid, MadBuffer *buffer)
{
    Smp routed = *smp;

    routed.route.lid = lid;
    smp_encode(&routed, tid, buffer->mad);
    umad_set_addr(buffer->header, lid ? lid : LID_PERMISSIVE, 0, 0, 0);
}

void vl15_send(Vl15 *vl15, const Smp *smp)
{
    MadBuffer *buffer = mad_buffer_new(MAD_BYTES);

    encode(smp, smp->route.lid, next_tid(vl15), buffer);
    vl15_respond(vl15, buffer);
}

void vl15_respond(Vl15 *vl15, MadBuffer *mad)
{
    mad->size = MAD_BYTES;
    g_queue_push_tail(&vl15->unanswerable, mad);
}

void vl15_send_unanswerable(Vl15 *vl15)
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

static bool takes_shortcut(const Vl15 *vl15, const Transaction *transaction, int64_t now_ms)
{
    return transaction->request.shortcut && transaction->tries == transaction->rebuffs &&
           tries_left(vl15, transaction) > 1 && !vl15->missed_shortcuts && !vl15->shortcut_has_failed &&
           now_ms >= vl15->stragglers_gone_ms;
}

/* The nearest switch has not shown that it relays more than it would have to buffer. */
static bool relays_slowly(const Vl15 *vl15)
{
    return vl15->options.max_per_target && vl15->best_rate / 2 <= vl15->window.per_target;
}

static bool may_relay(const Vl15 *vl15)
{
    return !vl15->options.max_per_target || vl15->relayed.length < MAX(vl15->window.per_target, vl15->best_rate / 2);
}

static bool has_room(const Vl15 *vl15)
{
    return vl15->wire.length < vl15->window.on_wire;
}

static int64_t relay_ends_ms(const Vl15 *vl15, const Transaction *transaction)
{
    return transaction->sent_ms + 1 + vl15->options.timeout_ms / RELAY_PATIENCE;
}

/* How long the kernel is to wait for the answer to a try. */
static int awaited_ms(const Vl15 *vl15, const Transaction *transaction)
{
    unsigned timeouts =
        transaction->request.agent ? BACKLOG_TIMEOUTS : MIN(tries_left(vl15, transaction), TRIES_AWAITED);

    return (int)(vl15->options.timeout_ms * timeouts);
}

static void put_on_wire(Vl15 *vl15, Transaction *transaction, uint32_t tid, bool is_relayed, int64_t now_ms)
{
    uint32_t *slot = &transaction->tids[transaction->tries % TRIES_AWAITED];
    Chore chore = chore_of(transaction);

    vl15->counters.sent++;
    if (transaction->tries >= TRIES_AWAITED)
        g_hash_table_remove(vl15->by_tid, slot);
    *slot = tid;
    g_hash_table_insert(vl15->by_tid, slot, transaction);
    vl15->counters.retried += transaction->tries++ > 0;
    transaction->sent_ms = now_ms;
    transaction->deadline_ms = now_ms + vl15->options.timeout_ms;
    place_move(&transaction->place, &vl15->wire);
    place_move(&transaction->relay, is_relayed ? &vl15->relayed : NULL);
    transaction->target->on_wire++;

    unsigned in_nearest_switch = is_relayed && relays_slowly(vl15) ? vl15->relayed.length : 0;

    transaction->ticket =
        window_note_send(&vl15->window, vl15->wire.length, MAX(transaction->target->on_wire, in_nearest_switch));
    backlog_note_send(vl15->backlog, &chore, tid, now_ms);
}

/* Each try has a new id: the kernel refuses one that is still in flight. */
static void target_take_turn(Vl15 *vl15, Target *target, int64_t now_ms)
{
    Transaction *transaction = g_queue_peek_head(&target->waiting);
    const Smp *smp = &transaction->request.smp;
    bool is_on_shortcut = takes_shortcut(vl15, transaction, now_ms);
    uint16_t lid = is_on_shortcut ? transaction->request.shortcut : smp->route.lid;
    bool is_relayed = vl15->options.paces_directed && !lid && smp->route.hops;

    if (target->on_wire >= vl15->window.per_target) { /* The window has narrowed since it was given this turn. */
        place_move(&target->place, NULL);
        return;
    }
    if (is_relayed && !may_relay(vl15)) {
        place_move(&target->place, &vl15->paced);
        return;
    }
    uint32_t tid = next_tid(vl15);
    MadBuffer *mad = transaction->gmp ? transaction->gmp->mad : vl15->scratch;

    if (transaction->gmp)
        mad_header_set_tid(mad->mad, tid);
    else
        encode(smp, lid, tid, mad);
    switch (mad_transmit(vl15->device, mad, awaited_ms(vl15, transaction), transaction->request.fence_token)) {
    case MAD_FENCED:
        vl15->counters.fenced++;
        place_move(&target->place, &vl15->fenced);
        return;
    case MAD_SEND_FAILED:
        vl15->counters.failed++;
        place_move(&transaction->place, &vl15->unsendable);
        break;
    case MAD_SENT:
        put_on_wire(vl15, transaction, tid, is_relayed, now_ms);
        transaction->is_on_shortcut = is_on_shortcut;
        break;
    }
    place_move(&target->place, NULL);
    target_schedule(vl15, target);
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
    if (!has_room(vl15))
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
    else if (vl15->wire.length > vl15->laggards + vl15->window.on_wire / 4)
        return true;
    vl15->laggards -= vl15->laggards > 0;
    vl15->rest_ends_ms = 0;
    return false;
}

/* The owner may have computed for longer than a timeout since its turn began. */
static void send_burst(Vl15 *vl15, int64_t turn_ms)
{
    int64_t device_ms = next_target(vl15) ? vl15->device->now_ms(vl15->device) : turn_ms;
    int64_t now_ms = MAX(turn_ms, device_ms);
    bool had_room = has_room(vl15);

    for (Target *target; (target = next_target(vl15));)
        target_take_turn(vl15, target, now_ms);
    if (had_room && vl15->options.sends_bursts && !has_room(vl15))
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
    vl15_meet_deadlines(vl15, now_ms);
    vl15_send_unanswerable(vl15);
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
    if ((oldest = g_queue_peek_head(&vl15->rebuffed)))
        due_ms = MIN(due_ms, oldest->deadline_ms);
    if (vl15->rest_ends_ms)
        due_ms = MIN(due_ms, vl15->rest_ends_ms);
    if (vl15->paced.length && (oldest = g_queue_peek_head(&vl15->relayed)))
        due_ms = MIN(due_ms, relay_ends_ms(vl15, oldest));
    return due_ms;
}
