/* libraft ignores most disk errors and crashes on the rest, so it is told of none: the shim fails, and from then on
 * makes no request and reports no success. */
#include "ha/log/shim.h"

#include "ha/log/wire.h"

typedef struct {
    Shim *shim;
    /* libraft's request: one of these. */
    struct raft_io_append *append;
    struct raft_io_snapshot_put *put;
    struct raft_io_snapshot_get *get;
    union {
        struct raft_io_append append;
        struct raft_io_snapshot_put put;
        struct raft_io_snapshot_get get;
    } forwarded;

    const struct raft_snapshot *snapshot;
    unsigned trailing;
    void *captured;
    GBytes *(*encode)(void *captured);
} Request;

static Request *request_new(struct raft_io *io)
{
    Request *request = g_new0(Request, 1);

    request->shim = SHIM_OF(io, io);
    return request;
}

static struct raft_snapshot *empty_snapshot(void)
{
    struct raft_snapshot *snapshot = wire_allocate(sizeof *snapshot);

    *snapshot = (struct raft_snapshot){.bufs = wire_allocate(sizeof *snapshot->bufs), .n_bufs = 1};
    snapshot->bufs[0] = (struct raft_buffer){0};
    return snapshot;
}

/* Returns what to tell libraft. */
static int check(Shim *shim, int result, const char *action)
{
    if (result == 0 || !log_store_defends(shim->store, DEFENCE_STOP_ON_DISK_ERROR))
        return result;
    if (shim_is_running(shim))
        shim_fail(shim, FAULT_DISK, "cannot %s in %s: %.60s; check the disk", action, shim->store->name,
                  *shim->disk.errmsg ? shim->disk.errmsg : raft_strerror(result));
    return 0;
}

static int check_outcome(Shim *shim, int status, const char *action)
{
    status = check(shim, status, action);
    return shim_is_running(shim) ? status : RAFT_CANCELED;
}

static void finish(Request *request)
{
    Shim *shim = request->shim;

    g_free(request);
    if (shim->stage == SHIM_RUNNING)
        shim->hooks.wake(shim->hooks.user);
}

/* A request that the disk did not take is cancelled when libraft closes. */
static int conclude_call(Request *request, int result, const char *action)
{
    if (result == 0)
        return 0;
    result = request->shim->stage == SHIM_RUNNING ? check(request->shim, result, action) : 0;
    if (result == 0)
        g_queue_push_tail(&request->shim->refused, request);
    else
        g_free(request);
    return result;
}

static void note_terms(Shim *shim, raft_index first, const struct raft_entry entries[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        shim->last_term = entries[i].term;
        terms_note(shim->terms, first + i, entries[i].term);
    }
}

static void note_snapshot(Shim *shim, const struct raft_snapshot *snapshot)
{
    shim->restore_index = snapshot->index;
    g_array_set_size(shim->terms, 0);
    note_terms(shim, snapshot->index, &(struct raft_entry){.term = snapshot->term}, 1);
}

static int io_set_term(struct raft_io *io, raft_term term)
{
    Shim *shim = SHIM_OF(io, io);

    return shim_is_running(shim) ? check(shim, shim->disk.set_term(&shim->disk, term), "store the term") : 0;
}

static bool votes_alone(const Shim *shim, const struct raft_configuration *configuration)
{
    for (unsigned i = 0; i < configuration->n; i++)
        if ((configuration->servers[i].role == RAFT_VOTER) != (configuration->servers[i].id == shim->raft.id))
            return false;
    return configuration->n > 0;
}

static bool will_lead_at_once(const Shim *shim, const struct raft_snapshot *snapshot, const struct raft_entry entries[],
                              size_t count)
{
    struct raft_configuration configuration;

    while (count > 0 && entries[count - 1].type != RAFT_CHANGE)
        count--;
    if (count == 0)
        return snapshot && votes_alone(shim, &snapshot->configuration);
    if (raft_configuration_decode(&entries[count - 1].buf, &configuration) != 0)
        return false;
    bool is_alone = votes_alone(shim, &configuration);
    raft_configuration_close(&configuration);
    return is_alone;
}

static int io_load(struct raft_io *io, raft_term *term, raft_id *vote, struct raft_snapshot **snapshot,
                   raft_index *start_index, struct raft_entry **entries, size_t *count)
{
    Shim *shim = SHIM_OF(io, io);
    int result = shim->disk.load(&shim->disk, term, vote, snapshot, start_index, entries, count);

    if (result != 0) {
        g_strlcpy(io->errmsg, shim->disk.errmsg, sizeof io->errmsg);
        return result;
    }
    if (*snapshot)
        note_snapshot(shim, *snapshot);
    note_terms(shim, *start_index, *entries, *count);
    tail_drop_from(&shim->tail, 0);
    tail_append(&shim->tail, *start_index, *entries, *count);
    tail_drop_through(&shim->tail, shim->applied_index);

    /* A lone voter would lead in its old term again, though a joiner may hold entries of that term which it lost. */
    if (cluster_size(shim->cluster) > 1 && log_store_defends(shim->store, DEFENCE_LONE_VOTER_TERM) &&
        will_lead_at_once(shim, *snapshot, *entries, *count)) {
        *vote = 0;
        io_set_term(io, ++*term);
    }
    return 0;
}

static int io_set_vote(struct raft_io *io, raft_id vote)
{
    Shim *shim = SHIM_OF(io, io);

    return shim_is_running(shim) ? check(shim, shim->disk.set_vote(&shim->disk, vote), "store a vote") : 0;
}

static int io_truncate(struct raft_io *io, raft_index index)
{
    Shim *shim = SHIM_OF(io, io);

    if (!shim_is_running(shim))
        return 0;
    shim->append_index = index; /* libraft calls this before every append. */
    tail_drop_from(&shim->tail, index);
    return check(shim, shim->disk.truncate(&shim->disk, index), "shorten the log");
}

static void on_appended(struct raft_io_append *forwarded, int status)
{
    Request *request = forwarded->data;
    Shim *shim = request->shim;

    shim->appends--;
    shim->disk_progress_ms = shim->now_ms;
    request->append->cb(request->append, check_outcome(shim, status, "write the log"));
    finish(request);
}

static int io_append(struct raft_io *io, struct raft_io_append *append, const struct raft_entry entries[],
                     unsigned count, raft_io_append_cb done)
{
    Request *request = request_new(io);
    Shim *shim = request->shim;
    int result = RAFT_CANCELED;

    note_terms(shim, shim->append_index, entries, count);
    if (shim_leads(shim) && shim->own_term != shim->last_term) {
        shim->own_term = shim->last_term;
        shim->own_index = raft_last_index(&shim->raft) - count + 1;
    }
    append->cb = done;
    request->append = append;
    request->forwarded.append.data = request;
    if (shim_is_running(shim)) {
        tail_append(&shim->tail, shim->append_index, entries, count);
        result = shim->disk.append(&shim->disk, &request->forwarded.append, entries, count, on_appended);
    }
    if (result == 0 && shim->appends++ == 0)
        shim->disk_progress_ms = shim->now_ms;
    return conclude_call(request, result, "write the log");
}

static void on_put(struct raft_io_snapshot_put *forwarded, int status)
{
    Request *request = forwarded->data;

    request->shim->snapshot_puts--;
    request->put->cb(request->put, check_outcome(request->shim, status, "write a snapshot"));
    finish(request);
}

static int forward_put(Request *request)
{
    Shim *shim = request->shim;
    int result = RAFT_CANCELED;

    if (shim_is_running(shim))
        result =
            shim->disk.snapshot_put(&shim->disk, request->trailing, &request->forwarded.put, request->snapshot, on_put);
    return conclude_call(request, result, "write a snapshot");
}

/* On the worker. libraft does not look at the buffer until the request completes. */
static void encode_snapshot(void *data)
{
    const Request *request = data;
    g_autoptr(GBytes) state = request->encode(request->captured);
    g_autoptr(GBytes) sealed = seal(&snapshot_format, state);

    request->snapshot->bufs[0] = wire_buffer(g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed));
}

static void on_disk_closed(struct raft_io *disk)
{
    Shim *shim = SHIM_OF(disk, disk);

    for (Request *request; (request = g_queue_pop_head(&shim->refused)); g_free(request)) {
        if (request->append)
            request->append->cb(request->append, RAFT_CANCELED);
        else if (request->put)
            request->put->cb(request->put, RAFT_CANCELED);
        else
            request->get->cb(request->get, empty_snapshot(), 0);
    }
    shim_complete_sends(shim);
    shim->io_closed(&shim->io);
}

static void on_encoded(void *data)
{
    Shim *shim = ((Request *)data)->shim;

    shim->is_encoding = false;
    forward_put(data);
    if (shim->stage == SHIM_CLOSING)
        shim->disk.close(&shim->disk, on_disk_closed);
    else
        shim->hooks.wake(shim->hooks.user);
}

static int io_snapshot_put(struct raft_io *io, unsigned trailing, struct raft_io_snapshot_put *put,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    Request *request = request_new(io);
    Shim *shim = request->shim;

    put->cb = done;
    request->put = put;
    request->forwarded.put.data = request;
    request->snapshot = snapshot;
    request->trailing = trailing;
    shim->snapshot_puts++;
    if (trailing == 0) { /* It is the leader's, and replaces the log. */
        note_snapshot(shim, snapshot);
        tail_drop_from(&shim->tail, 0);
        return forward_put(request);
    }
    request->captured = g_steal_pointer(&shim->captured);
    request->encode = shim->hooks.encode;
    shim->is_encoding = true;
    shim->store->run_job(shim->store, encode_snapshot, on_encoded, request);
    return 0;
}

static void on_got(struct raft_io_snapshot_get *forwarded, struct raft_snapshot *snapshot, int status)
{
    Request *request = forwarded->data;
    Shim *shim = request->shim;

    if (status != 0) {
        /* libraft would free pointers that it never set. It gets an empty snapshot, which is not sent. */
        status = check(shim, status, "read a snapshot");
        raft_free(snapshot);
        snapshot = empty_snapshot();
    }
    shim->loaded_term = snapshot->term;
    shim->is_snapshot_damaged = log_store_defends(shim->store, DEFENCE_SNAPSHOT_HASH) &&
                                !seal_check(&snapshot_format, snapshot->bufs[0].base, snapshot->bufs[0].len, NULL);
    request->get->cb(request->get, snapshot, status);
    finish(request);
}

static int io_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *get, raft_io_snapshot_get_cb done)
{
    Request *request = request_new(io);
    Shim *shim = request->shim;
    int result = RAFT_CANCELED;

    get->cb = done;
    request->get = get;
    request->forwarded.get.data = request;
    if (shim_is_running(shim))
        result = shim->disk.snapshot_get(&shim->disk, &request->forwarded.get, on_got);
    return conclude_call(request, result, "read a snapshot");
}

static void io_close(struct raft_io *io, raft_io_close_cb done)
{
    Shim *shim = SHIM_OF(io, io);

    shim->io_closed = done;
    if (!shim->is_encoding)
        shim->disk.close(&shim->disk, on_disk_closed);
}

void shim_disk_attach(Shim *shim)
{
    shim->io.load = io_load;
    shim->io.set_term = io_set_term;
    shim->io.set_vote = io_set_vote;
    shim->io.truncate = io_truncate;
    shim->io.append = io_append;
    shim->io.snapshot_put = io_snapshot_put;
    shim->io.snapshot_get = io_snapshot_get;
    shim->io.close = io_close;
}
