/* Each target has a FIFO of requests. Targets that may send take turns, one SMP each. Every wait on the wire lasts one
 * timeout, so the requests there are in order of deadline. Every step therefore costs the same in any size of fabric.
 */
#include "transport/vl15.h"

#include "mad/header.h"
#include "transport/vl15_state.h"

enum { FIRST_PAUSE_MS = 2, MAX_PAUSE_DOUBLINGS = 16 };

Vl15 *vl15_new(MadDevice *device, const Vl15Options *options)
{
    Vl15 *vl15 = g_new0(Vl15, 1);

    g_assert(options->tag > 0 && options->tag < VL15_TAGS && options->timeout_ms > 0);
    vl15->device = device;
    vl15->options = *options;
    vl15->window = window_new(options->max_on_wire, options->max_per_target);
    vl15->backlog = backlog_new(options->timeout_ms);
    vl15->scratch = mad_buffer_new(MAD_BYTES);
    vl15->targets = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    vl15->by_tid = g_hash_table_new(g_int_hash, g_int_equal);
    return vl15;
}

void target_schedule(Vl15 *vl15, Target *target)
{
    if (g_queue_is_empty(&target->waiting) || target->on_wire >= vl15->window.per_target)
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

void vl15_request_gmp(Vl15 *vl15, const GmpRequest *request)
{
    vl15_request(vl15, &(SmpRequest){.target = request->target, .fence_token = request->fence_token});
    ((Transaction *)g_queue_peek_tail(&vl15->all))->gmp = g_memdup2(request, sizeof *request);
}

static void transaction_withdraw(Vl15 *vl15, Transaction *transaction)
{
    if (transaction->place.queue == &vl15->wire)
        transaction->target->on_wire--;
    place_move(&transaction->place, NULL);
    place_move(&transaction->relay, NULL);
}

void transaction_finish(Vl15 *vl15, Transaction *transaction, SmpOutcome outcome, const Answer *answer)
{
    Target *target = transaction->target;

    window_note_withdrawal(&vl15->window, transaction->ticket);
    transaction_withdraw(vl15, transaction);
    for (unsigned i = 0; i < MIN(transaction->tries, TRIES_AWAITED); i++)
        g_hash_table_remove(vl15->by_tid, &transaction->tids[i]);
    vl15->missed_shortcuts -= transaction->missed_shortcut;
    g_queue_unlink(&vl15->all, &transaction->in_all);
    target_schedule(vl15, target);
    if (--target->users == 0)
        g_hash_table_remove(vl15->targets, &target->guid);
    if (transaction->gmp) {
        transaction->gmp->done(transaction->gmp, outcome, answer ? answer->mad : NULL);
        mad_buffer_release(transaction->gmp->mad);
        g_free(transaction->gmp);
    } else if (transaction->request.done) {
        transaction->request.done(&transaction->request, outcome, answer ? &answer->smp.data : NULL);
    }
    g_queue_push_head_link(&vl15->spare, &transaction->in_all);
}

/* Back to its old place. Only other retries can be ahead of it. */
static void transaction_requeue(Vl15 *vl15, Transaction *transaction)
{
    GQueue *waiting = &transaction->target->waiting;
    GList *younger = waiting->head;

    while (younger && ((Transaction *)younger->data)->age < transaction->age)
        younger = younger->next;
    transaction_withdraw(vl15, transaction);
    g_queue_insert_before_link(waiting, younger, &transaction->place.link);
    transaction->place.queue = waiting;
    target_schedule(vl15, transaction->target);
}

static void transaction_time_out(Vl15 *vl15, Transaction *transaction)
{
    window_note_loss(&vl15->window, transaction->ticket);
    if (transaction->is_on_shortcut) {
        transaction->missed_shortcut = true;
        vl15->missed_shortcuts++;
    } else {
        vl15->best_rate = 0;
    }
    if (tries_left(vl15, transaction)) {
        transaction_requeue(vl15, transaction);
    } else {
        vl15->counters.timed_out++;
        transaction_finish(vl15, transaction, SMP_TIMED_OUT, NULL);
    }
}

static uint32_t last_tid(const Transaction *transaction)
{
    return transaction->tids[(transaction->tries - 1) % TRIES_AWAITED];
}

void vl15_meet_deadlines(Vl15 *vl15, int64_t now_ms)
{
    Transaction *oldest = NULL;

    while ((oldest = g_queue_peek_head(&vl15->wire)) && oldest->deadline_ms <= now_ms) {
        Chore chore = chore_of(oldest);

        backlog_note_overdue(vl15->backlog, &chore, last_tid(oldest), oldest->sent_ms);
        if (!oldest->request.is_hasty && backlog_excuses(vl15->backlog, chore.agent, now_ms)) {
            oldest->deadline_ms = now_ms + vl15->options.timeout_ms;
            place_move(&oldest->place, &vl15->wire);
        } else {
            transaction_time_out(vl15, oldest);
        }
    }
    while ((oldest = g_queue_peek_head(&vl15->rebuffed)) && oldest->deadline_ms <= now_ms)
        transaction_requeue(vl15, oldest);
}

/* The device has discarded the SMP. It is sent again after a pause that doubles, and holds up no other meanwhile. */
static void transaction_rebuff(Vl15 *vl15, Transaction *transaction, int64_t now_ms)
{
    int64_t timeout_ms = vl15->options.timeout_ms;
    int64_t pause_ms = MIN(FIRST_PAUSE_MS << MIN(transaction->rebuffs, MAX_PAUSE_DOUBLINGS), timeout_ms / 2 + 1);
    GList *sooner = vl15->rebuffed.tail;

    window_note_loss(&vl15->window, transaction->ticket);
    vl15->best_rate = 0;
    if (transaction->rebuffs++ == 0)
        transaction->first_rebuff_ms = now_ms;
    transaction->deadline_ms = now_ms + pause_ms;
    if (transaction->deadline_ms - transaction->first_rebuff_ms > tries_allowed(vl15, transaction) * timeout_ms) {
        transaction_finish(vl15, transaction, SMP_BUSY, NULL);
        return;
    }
    while (sooner && ((Transaction *)sooner->data)->deadline_ms > transaction->deadline_ms)
        sooner = sooner->prev;
    transaction_withdraw(vl15, transaction);
    g_queue_insert_after_link(&vl15->rebuffed, sooner, &transaction->place.link);
    transaction->place.queue = &vl15->rebuffed;
    target_schedule(vl15, transaction->target);
}

static bool answers_smp(const Smp *answer, const SmpRequest *request)
{
    const Smp *asked = &request->smp;

    return answer->method == UMAD_METHOD_GET_RESP && answer->attribute == asked->attribute &&
           answer->modifier == asked->modifier &&
           (request->shortcut || (answer->route.lid == 0) == (asked->route.lid == 0));
}

/* False if it does not fit the request. The answer to a GMP may have another attribute, as a redirection has. */
static bool decode_answer(const Transaction *transaction, const MadHeader *header, Answer *answer)
{
    const MadBuffer *mad = answer->mad;
    uint16_t status = 0;
    MadHeader asked;

    if (!transaction->gmp)
        return smp_decode(mad->mad, mad->size, &answer->smp, &status) &&
               answers_smp(&answer->smp, &transaction->request);
    return mad_header_is_response(header) && mad_header_decode(transaction->gmp->mad->mad, MAD_BYTES, &asked) &&
           asked.mgmt_class == header->mgmt_class;
}

static void count_relay(Vl15 *vl15, int64_t now_ms)
{
    vl15->rate = now_ms == vl15->rate_ms ? vl15->rate + 1 : 1;
    vl15->rate_ms = now_ms;
    vl15->best_rate = MAX(vl15->best_rate, vl15->rate);
}

static bool is_awaited(const Vl15 *vl15, const Transaction *transaction, uint32_t tid)
{
    return transaction && transaction->place.queue == &vl15->wire && last_tid(transaction) == tid;
}

/* An earlier try was answered, so the last may still wait in some switch's firmware. A shortcut would overtake it, and
 * newer data would then be overwritten. What takes the same directed route stays behind it. */
static void allow_for_straggler(Vl15 *vl15, const Transaction *transaction)
{
    int64_t gone_ms = transaction->deadline_ms + (TRIES_AWAITED - 1) * (int64_t)vl15->options.timeout_ms;

    vl15->stragglers_gone_ms = MAX(vl15->stragglers_gone_ms, gone_ms);
}

static void take_answer(Vl15 *vl15, Transaction *transaction, uint32_t tid, const Smp *answer, int64_t now_ms)
{
    backlog_note_answer(vl15->backlog, transaction->request.agent, tid, now_ms);
    window_note_answer(&vl15->window, transaction->ticket);
    transaction->ticket = (WindowTicket){0};
    if (transaction->relay.queue)
        count_relay(vl15, now_ms);
    if (transaction->request.smp.method == UMAD_METHOD_SET && last_tid(transaction) != tid)
        allow_for_straggler(vl15, transaction);
    vl15->shortcut_has_failed |= transaction->missed_shortcut && !answer->route.lid;
}

void vl15_receive(Vl15 *vl15, int64_t now_ms, MadBuffer *mad)
{
    g_autoptr(MadBuffer) buffer = mad;
    MadHeader header;
    Answer answer = {.mad = buffer};

    if (!mad_header_decode(buffer->mad, buffer->size, &header)) {
        vl15->counters.malformed++;
        return;
    }

    Transaction *transaction = g_hash_table_lookup(vl15->by_tid, &header.tid);

    if (mad_buffer_status(buffer) != 0) {
        backlog_forget(vl15->backlog, header.tid);
        /* Our own timer often comes first. That is no late answer. */
        if (is_awaited(vl15, transaction, header.tid))
            transaction_time_out(vl15, transaction);
    } else if (!transaction) {
        backlog_note_answer(vl15->backlog, 0, header.tid, now_ms);
        vl15->counters.late++;
    } else if (!decode_answer(transaction, &header, &answer)) {
        vl15->counters.malformed++;
    } else if (header.status & UMAD_STATUS_BUSY) {
        backlog_forget(vl15->backlog, header.tid);
        vl15->counters.busy++;
        if (is_awaited(vl15, transaction, header.tid))
            transaction_rebuff(vl15, transaction, now_ms);
    } else {
        take_answer(vl15, transaction, header.tid, &answer.smp, now_ms);
        transaction_finish(vl15, transaction, header.status ? SMP_REFUSED : SMP_OK, &answer);
    }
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
    vl15_send_unanswerable(vl15);
    while (vl15->spare.length)
        g_free(g_queue_pop_head_link(&vl15->spare)->data);
    g_hash_table_unref(vl15->by_tid);
    g_hash_table_unref(vl15->targets);
    backlog_free(vl15->backlog);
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
    return vl15->wire.length + vl15->ready.length + vl15->paced.length >= vl15->window.on_wire;
}
