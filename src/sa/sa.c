#include "sa/sa.h"

#include "base/clock.h"
#include "sa/backlog.h"
#include "sa/kinds.h"
#include "sa/upkeep.h"

enum { MAX_BATCH_REQUESTS = 8192 }; /* Queries wait while a batch is built. */

struct Sa {
    MadDevice *device;
    SaHooks hooks;
    uint64_t epoch; /* 0 unless it serves. */
    bool is_committing;

    Subnet subnet;
    Ledger ledger;
    Upkeep upkeep;
    Backlog backlog;
    GHashTable *warned;
    MadBuffer *response; /* For every response that fits one MAD. */
    SaCounters counters;
};

Sa *sa_new(MadDevice *device, const SaHooks *hooks)
{
    Sa *sa = g_new0(Sa, 1);

    sa->device = device;
    sa->hooks = *hooks;
    subnet_init(&sa->subnet);
    ledger_init(&sa->ledger);
    upkeep_init(&sa->upkeep);
    backlog_init(&sa->backlog);
    sa->warned = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    sa->response = mad_buffer_new(MAD_BYTES);
    return sa;
}

void sa_free(Sa *sa)
{
    subnet_clear(&sa->subnet);
    ledger_clear(&sa->ledger);
    upkeep_clear(&sa->upkeep);
    backlog_clear(&sa->backlog);
    g_hash_table_unref(sa->warned);
    mad_buffer_release(sa->response);
    g_free(sa);
}

SaCounters sa_counters(const Sa *sa)
{
    return sa->counters;
}

/* Without a policy there is no key to check and no partition to judge by. */
static bool is_serving(const Sa *sa)
{
    return sa->epoch && sa->subnet.policy.revision;
}

void sa_follow(Sa *sa, int64_t now_ms, DbView *view)
{
    if (sa->epoch)
        upkeep_note(&sa->upkeep, &sa->subnet, view);
    subnet_follow(&sa->subnet, now_ms, view);
    if (!sa->is_committing)
        ledger_follow(&sa->ledger, view);
}

void sa_serve(Sa *sa, int64_t now_ms G_GNUC_UNUSED, uint64_t epoch)
{
    if (epoch == sa->epoch)
        return;
    sa->epoch = epoch;
    sa->counters.dropped += backlog_drop_all(&sa->backlog);
    upkeep_note_everything(&sa->upkeep);
}

static void respond(Sa *sa, const MadBuffer *origin, const SaRequest *request, SaStatus status, const void *records,
                    size_t record_size, size_t count)
{
    size_t size = sa_response_size(request, status, record_size, count);
    MadBuffer *response = size > MAD_BYTES ? mad_buffer_new(size) : sa->response;

    response->size = size;
    sa_response_encode(request, status, records, record_size, count, response->mad);
    if (mad_send_sa_response(sa->device, origin, response, sa->epoch) == MAD_SENT)
        sa->counters.answered++;
    else
        sa->counters.dropped++;
    if (response != sa->response)
        mad_buffer_release(response);
}

static void answer(Sa *sa, const MadBuffer *origin, const Query *query, SaStatus status)
{
    respond(sa, origin, query->request, status, query->table ? query->table->data : query->record.bytes,
            query->kind ? query->kind->layout->wire_size : 0, query->count);
}

static void answer_applied(Sa *sa)
{
    for (Pending *pending; (pending = g_queue_pop_head(&sa->backlog.applied));) {
        respond(sa, pending->origin, &pending->request, pending->status, pending->reply.bytes,
                pending->kind->layout->wire_size, 1);
        backlog_release(&sa->backlog, pending);
    }
}

void sa_committed(Sa *sa, int64_t now_ms, bool is_committed)
{
    sa->is_committing = false;
    if (is_committed)
        answer_applied(sa);
    else if (sa->ledger.epoch == sa->epoch)
        sa_serve(sa, now_ms, 0);
    ledger_follow(&sa->ledger, sa->subnet.view);
}

static SaRead *reader_of(const RecordKind *kind, uint8_t method)
{
    return method == UMAD_METHOD_GET ? kind->get : method == UMAD_SA_METHOD_GET_TABLE ? kind->get_table : NULL;
}

static SaWrite *writer_of(const RecordKind *kind, uint8_t method)
{
    return method == UMAD_METHOD_SET ? kind->set : method == UMAD_SA_METHOD_DELETE ? kind->delete : NULL;
}

static SaStatus check_form(const SaRequest *request, const RecordKind *kind)
{
    uint8_t method = request->method;

    if (!request->has_known_version)
        return SA_BAD_VERSION;
    if (method != UMAD_METHOD_GET && method != UMAD_METHOD_SET &&
        (method < UMAD_SA_METHOD_GET_TABLE || method > UMAD_SA_METHOD_DELETE))
        return SA_BAD_METHOD;
    if (!kind || (!reader_of(kind, method) && !writer_of(kind, method)))
        return SA_UNSUPPORTED;
    if (request->data_size < kind->layout->wire_size && request->data_size < sa_extent(kind->layout, request->mask))
        return SA_INVALID;
    return SA_OK;
}

/* True if the write changes nothing in `view`. The query then holds its reply. */
static bool is_idle_in(const DbView *view, Query *query, SaStatus *status)
{
    Write trial = {.view = view};

    *status = writer_of(query->kind, query->request->method)(query, &trial);
    return !trial.would_change;
}

/* True if the write changes nothing, and would get the same answer after everything that is under way. */
static bool can_answer_now(Sa *sa, Query *query, SaStatus *status)
{
    Query later = *query;
    SaStatus later_status;

    if (sa->upkeep.has_partitions || backlog_has_subject(&sa->backlog, query) ||
        !is_idle_in(sa->subnet.view, query, status))
        return false;
    return !sa->is_committing ||
           (is_idle_in(sa->ledger.view, &later, &later_status) && later_status == *status &&
            (*status != SA_OK || !memcmp(later.record.bytes, query->record.bytes, query->kind->layout->wire_size)));
}

/* False if it is dropped. */
static bool take_request(Sa *sa, int64_t now_ms, const MadBuffer *buffer)
{
    SaRequest request;

    if (!is_serving(sa) || mad_buffer_status(buffer) || !sa_request_decode(buffer->mad, buffer->size, &request))
        return false;
    Query query = {.request = &request,
                   .kind = record_kind(request.attribute),
                   .subnet = &sa->subnet,
                   .requester = fabric_port_by_lid(sa->subnet.fabric, mad_buffer_lid(buffer)),
                   .is_trusted = request.sm_key != 0,
                   .now_ms = now_ms,
                   .warned = sa->warned};

    if (!query.requester || (query.is_trusted && request.sm_key != sa->subnet.policy.options.sa_key))
        return false;
    SaStatus status = check_form(&request, query.kind);
    SaRead *read = status == SA_OK ? reader_of(query.kind, request.method) : NULL;
    g_autoptr(GByteArray) table = read && request.method == UMAD_SA_METHOD_GET_TABLE ? g_byte_array_new() : NULL;

    query.table = table;
    if (read)
        status = read(&query);
    else if (status == SA_OK && !can_answer_now(sa, &query, &status))
        return backlog_add(&sa->backlog, &query, buffer);
    answer(sa, buffer, &query, status);
    return true;
}

void sa_receive(Sa *sa, int64_t now_ms, MadBuffer *request)
{
    sa->counters.received++;
    if (!take_request(sa, now_ms, request))
        sa->counters.dropped++;
    mad_buffer_release(request);
}

static void apply(Sa *sa, int64_t now_ms, Pending *pending)
{
    Query query = {.request = &pending->request,
                   .kind = pending->kind,
                   .subnet = &sa->subnet,
                   .requester = fabric_port(sa->subnet.fabric, pending->requester),
                   .is_trusted = pending->is_trusted,
                   .now_ms = now_ms,
                   .warned = sa->warned};
    Write write = {.view = sa->ledger.view, .ledger = &sa->ledger};

    if (!query.requester) {
        sa->counters.dropped++;
        backlog_release(&sa->backlog, pending);
        return;
    }
    pending->status = writer_of(pending->kind, pending->request.method)(&query, &write);
    pending->reply = query.record;
    g_queue_push_tail(&sa->backlog.applied, pending);
}

static void run_batch(Sa *sa, int64_t now_ms)
{
    ledger_open(&sa->ledger, sa->subnet.view, sa->epoch);
    upkeep_run(&sa->upkeep, &sa->subnet, now_ms, &sa->ledger);
    for (unsigned i = 0; i < MAX_BATCH_REQUESTS && sa->backlog.waiting.length; i++)
        apply(sa, now_ms, g_queue_pop_head(&sa->backlog.waiting));
    DbBatch *batch = ledger_close(&sa->ledger);

    if (db_batch_is_empty(batch)) {
        db_batch_free(batch);
        answer_applied(sa);
        return;
    }
    sa->is_committing = true;
    sa->counters.commits++;
    sa->hooks.commit(sa->hooks.user, sa->epoch, batch);
}

static int64_t next_batch_ms(const Sa *sa)
{
    if (!is_serving(sa) || sa->is_committing)
        return NEVER;
    return sa->backlog.waiting.length ? INT64_MIN : upkeep_due_ms(&sa->upkeep, &sa->subnet);
}

int64_t sa_run(Sa *sa, int64_t now_ms)
{
    if (next_batch_ms(sa) <= now_ms)
        run_batch(sa, now_ms);
    return MAX(next_batch_ms(sa), now_ms);
}

void sa_take_notice(Sa *sa G_GNUC_UNUSED, int64_t now_ms G_GNUC_UNUSED, const SmpData *notice G_GNUC_UNUSED,
                    uint16_t source_lid G_GNUC_UNUSED)
{
    /* Nobody can subscribe yet. */
}

void sa_take_managers(Sa *sa G_GNUC_UNUSED, const GArray *managers G_GNUC_UNUSED)
{
    /* No record shows them yet. */
}
