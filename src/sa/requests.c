/* The life of a request: admitted, then read in one or more slices or written in a batch, then answered. */
#include "sa/kinds.h"
#include "sa/paths.h"
#include "sa/state.h"
#include "sa/trust.h"

enum {
    TURN_WORK = 1024,
    REQUEST_WORK = 8,          /* What answering costs, against looking at one record. */
    MAX_BATCH_REQUESTS = 4096, /* Queries wait while a batch is built. */
    MAX_BUILDING = 4,          /* Bounds the memory that unfinished tables take. */
};

/* Linux waits 1 s for a path (rdma_cm's users mostly 2 s) and 3 s for a join. Tools wait longer for a table. */
enum { GET_PATIENCE_MS = 2000, WRITE_PATIENCE_MS = 3000, TABLE_PATIENCE_MS = 10000 };

void requests_admit(Sa *sa, const MadBuffer *buffer)
{
    const Port *requester = fabric_port_by_lid(sa->subnet.fabric, mad_buffer_lid(buffer));
    Pending *arrived = backlog_draft(&sa->backlog);

    if (requester)
        port_prefetch(requester);
    if (!requester || !sa_request_decode(buffer->mad, buffer->size, &arrived->request) ||
        (arrived->request.sm_key && arrived->request.sm_key != sa->subnet.policy.options.sa_key)) {
        sa->counters.dropped++;
        return;
    }
    arrived->address = ((const struct ib_user_mad *)buffer->header)->addr;
    arrived->heard_ms = buffer->received_ms;
    arrived->requester = requester->guid;
    arrived->requester_lid = requester->lid;
    BacklogResult result = backlog_add(&sa->backlog);

    sa->counters.dropped += result != BACKLOG_ADDED;
    sa->counters.resent += result == BACKLOG_HAS_IT;
    sa->counters.over_share += result == BACKLOG_FULL;
}

static void drop(Sa *sa, Pending *pending)
{
    sa->counters.dropped++;
    backlog_release(&sa->backlog, pending);
}

void requests_drop_all(Sa *sa)
{
    for (Lane lane = 0; lane < LANES; lane++)
        while (backlog_has(&sa->backlog, lane))
            drop(sa, backlog_pop(&sa->backlog, lane));
    while (sa->applied.length)
        drop(sa, g_queue_pop_head(&sa->applied));
    while (sa->building.length)
        drop(sa, g_queue_pop_head(&sa->building));
}

static int64_t patience_ms(const SaRequest *request)
{
    if (sa_request_wants_table(request))
        return TABLE_PATIENCE_MS;
    return request->method == UMAD_METHOD_GET ? GET_PATIENCE_MS : WRITE_PATIENCE_MS;
}

static const Port *find_requester(const Fabric *fabric, const Pending *pending)
{
    const Port *port = fabric_port_by_lid(fabric, pending->requester_lid);

    return port && port->guid == pending->requester ? port : fabric_port(fabric, pending->requester);
}

/* Readies its query for the subnet as it is now. False if it is dropped instead. */
static bool take_up(Sa *sa, int64_t now_ms, Pending *pending)
{
    Query *query = &pending->query;
    bool has_expired = now_ms - pending->heard_ms > patience_ms(&pending->request);

    query->requester = find_requester(sa->subnet.fabric, pending);
    if (has_expired || !query->requester) {
        sa->counters.expired += has_expired;
        drop(sa, pending);
        return false;
    }
    query->request = &pending->request;
    query->address = &pending->address;
    query->kind = record_kind(pending->request.attribute);
    query->subnet = &sa->subnet;
    query->is_trusted = pending->request.sm_key && sa_key_counts_from(&sa->subnet, pending->requester);
    query->sees_keys = query->is_trusted && (pending->request.attribute != UMAD_SA_ATTR_PORT_INFO_REC ||
                                             sa_key_unlocks_m_keys(&sa->subnet, pending->requester));
    query->now_ms = now_ms;
    query->warned = sa->warned;
    query->ageing = &sa->ageing;
    query->work = 0;
    query->is_paused = false;
    return true;
}

static void count_answer(Sa *sa, const Pending *pending)
{
    enum { SLOW_MS = 100 };
    int64_t waited_ms = MAX(pending->query.now_ms - pending->heard_ms, 0);

    sa->counters.answered++;
    sa->counters.latency_ms += (uint64_t)waited_ms;
    sa->counters.slow += waited_ms > SLOW_MS;
}

static void answer(Sa *sa, Pending *pending, SaStatus status)
{
    const Query *query = &pending->query;
    size_t record_size = query->kind ? query->kind->layout->wire_size : 0;
    bool has_table = query->table && status == SA_OK;
    MadBuffer *response = has_table ? (MadBuffer *)query->table->data : sa->response;

    response->size = sa_response_size(&pending->request, status, record_size, query->count);
    *mad_buffer_address(response) = pending->address;
    sa_response_encode(&pending->request, status, has_table ? NULL : query->record.bytes, record_size, query->count,
                       response->mad);
    if (mad_send_sa_response(sa->device, response, response, sa->fence_token) == MAD_SENT)
        count_answer(sa, pending);
    else
        sa->counters.dropped++;
    backlog_release(&sa->backlog, pending);
}

static SaRead *reader_of(const RecordKind *kind, uint8_t method)
{
    if (method == UMAD_SA_METHOD_GET_MULTI)
        return kind->get_multi;
    return method == UMAD_METHOD_GET ? kind->get : method == UMAD_SA_METHOD_GET_TABLE ? kind->get_table : NULL;
}

static SaWrite *writer_of(const RecordKind *kind, uint8_t method)
{
    return method == UMAD_METHOD_SET ? kind->set : method == UMAD_SA_METHOD_DELETE ? kind->delete : NULL;
}

static SaStatus check_form(const Query *query)
{
    const SaRequest *request = query->request;
    const RecordKind *kind = query->kind;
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
    return kind->needs_trust && !query->is_trusted ? SA_INVALID : SA_OK;
}

/* True if the write changes nothing in the trial's view. The query then holds its reply. */
static bool is_idle_in(Write *trial, Query *query, SaStatus *status)
{
    *status = writer_of(query->kind, query->request->method)(query, trial);
    return !trial->would_change;
}

/* True if the write changes nothing, and would get the same answer after everything that is under way. */
static bool can_answer_now(Sa *sa, Pending *pending, SaStatus *status)
{
    Query *query = &pending->query;
    Query later = *query;
    SaStatus later_status;
    Write trial = {.view = sa->subnet.view};

    if (sa->upkeep.has_partitions || pending_follows_a_write(pending) || !is_idle_in(&trial, query, status))
        return false;
    bool is_final =
        !sa->is_committing ||
        (is_idle_in(&(Write){.view = sa->ledger.view}, &later, &later_status) && later_status == *status &&
         (*status != SA_OK || !memcmp(later.record.bytes, query->record.bytes, query->kind->layout->wire_size)));

    if (is_final)
        refusals_note(&sa->health.refusals, query->now_ms, &trial.join);
    return is_final;
}

static SaStatus read_slice(Query *query)
{
    if (!query->table && sa_request_wants_table(query->request))
        query_start_table(query);
    return reader_of(query->kind, query->request->method)(query);
}

/* Returns the work that it took. */
static unsigned serve_arrived(Sa *sa, Pending *pending)
{
    Query *query = &pending->query;
    SaStatus status = check_form(query);

    if (status == SA_OK && reader_of(query->kind, query->request->method)) {
        status = read_slice(query);
    } else if (status == SA_OK && !can_answer_now(sa, pending, &status)) {
        backlog_push(&sa->backlog, LANE_WRITES, pending);
        return 0;
    }
    unsigned work = query->work;

    if (query->is_paused) {
        query_clear(query); /* It may wait long among many, so it keeps nothing and starts again. */
        backlog_push(&sa->backlog, LANE_TABLES, pending);
    } else {
        answer(sa, pending, status);
    }
    return work;
}

static void build_a_slice(Sa *sa, int64_t now_ms)
{
    if (sa->building.length < MAX_BUILDING && backlog_has(&sa->backlog, LANE_TABLES))
        g_queue_push_tail(&sa->building, backlog_pop(&sa->backlog, LANE_TABLES));
    Pending *pending = g_queue_pop_head(&sa->building);

    if (!pending || !take_up(sa, now_ms, pending))
        return;
    SaStatus status = read_slice(&pending->query);

    if (pending->query.is_paused)
        g_queue_push_tail(&sa->building, pending);
    else
        answer(sa, pending, status);
}

/* A few at a time, so that their paths can be looked up together. Returns the work that it took. */
static unsigned serve_some(Sa *sa, int64_t now_ms)
{
    Pending *pendings[TRACER_MAX_AHEAD];
    const Query *queries[TRACER_MAX_AHEAD];
    unsigned count = 0, work = 0;

    for (; count < TRACER_MAX_AHEAD && work < TURN_WORK && backlog_has(&sa->backlog, LANE_ARRIVED); work++) {
        pendings[count] = backlog_pop(&sa->backlog, LANE_ARRIVED);
        queries[count] = &pendings[count]->query;
        count += take_up(sa, now_ms, pendings[count]);
    }
    paths_look_ahead(queries, count);
    for (unsigned i = 0; i < count; i++)
        work += REQUEST_WORK + serve_arrived(sa, pendings[i]);
    return work;
}

bool requests_serve(Sa *sa, int64_t now_ms)
{
    for (unsigned work = 0; work < TURN_WORK && backlog_has(&sa->backlog, LANE_ARRIVED);)
        work += serve_some(sa, now_ms);
    build_a_slice(sa, now_ms);
    return backlog_has(&sa->backlog, LANE_ARRIVED) || backlog_has(&sa->backlog, LANE_TABLES) || sa->building.length;
}

void requests_apply(Sa *sa, int64_t now_ms)
{
    while (sa->applied.length < MAX_BATCH_REQUESTS && backlog_has(&sa->backlog, LANE_WRITES)) {
        Pending *pending = backlog_pop(&sa->backlog, LANE_WRITES);
        Write write = {.view = sa->ledger.view, .ledger = &sa->ledger};

        if (!take_up(sa, now_ms, pending))
            continue;
        pending->status = writer_of(pending->query.kind, pending->request.method)(&pending->query, &write);
        refusals_note(&sa->health.refusals, now_ms, &write.join);
        g_queue_push_tail(&sa->applied, pending);
    }
}

void requests_answer_applied(Sa *sa, int64_t now_ms)
{
    for (Pending *pending; (pending = g_queue_pop_head(&sa->applied));) {
        pending->query.now_ms = now_ms;
        answer(sa, pending, pending->status);
    }
}
