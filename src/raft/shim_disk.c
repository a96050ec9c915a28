/* libraft ignores most disk errors and crashes on the rest, so it is told of none: the shim fails, and from then on
 * makes no request and reports no success. */
#include "raft/shim.h"

#include "raft/wire.h"

typedef struct {
    DiskRequest disk; /* First, so that the writer's request is ours. */
    Shim *shim;
    union {
        struct raft_io_append *append;
        struct raft_io_snapshot_put *put;
        struct raft_io_snapshot_get *get;
    };
    const struct raft_snapshot *snapshot;
    void *captured;
    GBytes *(*encode)(void *captured);
} Request;

static Request *request_new(struct raft_io *io, DiskRequest disk)
{
    Request *request = g_new(Request, 1);

    *request = (Request){.disk = disk, .shim = SHIM_OF(io, io)};
    return request;
}

static void submit(Request *request)
{
    Shim *shim = request->shim;

    if (!shim_is_running(shim))
        writer_stop(shim->writer);
    writer_run(shim->writer, shim->now_ms);
    writer_submit(shim->writer, &request->disk);
}

static int outcome(const Shim *shim, bool is_done)
{
    return is_done && shim_is_running(shim) ? 0 : RAFT_CANCELED;
}

static void fail(void *user, const char *action, const GError *error)
{
    Shim *shim = user;

    if (g_error_matches(error, SEAL_ERROR, SEAL_ERROR_DAMAGED))
        shim_fail(shim, FAULT_DAMAGE, "cannot %s (%.70s)", action, error->message);
    else
        shim_fail(shim, FAULT_DISK, "cannot %s in %s: %.70s; check the disk and its free space", action,
                  shim->store->name, error->message);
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

/* libraft has both by the time it stores either, so one sync will do. */
static int store_ballot(struct raft_io *io, unsigned long long term_or_vote G_GNUC_UNUSED)
{
    Shim *shim = SHIM_OF(io, io);

    if (shim_is_running(shim))
        writer_set_ballot(shim->writer, (Ballot){raft_current_term(&shim->raft), raft_voted_for(&shim->raft)});
    return 0;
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
    LogContents *loaded = &shim->loaded;

    *term = loaded->ballot.term;
    *vote = loaded->ballot.vote;
    *snapshot = loaded->snapshot.data ? stored_snapshot_for_raft(&loaded->snapshot) : NULL;
    *start_index = loaded->first_index;
    *count = log_contents_count(loaded);
    *entries = *count ? wire_buffer(loaded->entries->data, *count * sizeof **entries).base : NULL;
    g_clear_pointer(&loaded->entries, g_array_unref); /* Their buffers are libraft's now. */
    log_contents_clear(loaded);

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
        writer_set_ballot(shim->writer, (Ballot){++*term, 0});
    }
    return 0;
}

/* libraft calls this before every append, and the two are stored as one. */
static int io_truncate(struct raft_io *io, raft_index index)
{
    SHIM_OF(io, io)->append_index = index;
    return 0;
}

static void on_appended(DiskRequest *disk, bool is_done)
{
    g_autofree Request *request = (Request *)disk;

    request->append->cb(request->append, outcome(request->shim, is_done));
}

static int io_append(struct raft_io *io, struct raft_io_append *append, const struct raft_entry entries[],
                     unsigned count, raft_io_append_cb done)
{
    Shim *shim = SHIM_OF(io, io);
    Request *request =
        request_new(io, (DiskRequest){DISK_APPEND, shim->append_index, entries, count, .done = on_appended});

    note_terms(shim, shim->append_index, entries, count);
    if (shim_leads(shim) && shim->own_term != shim->last_term) {
        shim->own_term = shim->last_term;
        shim->own_index = raft_last_index(&shim->raft) - count + 1;
    }
    if (shim_is_running(shim)) {
        tail_drop_from(&shim->tail, shim->append_index);
        tail_append(&shim->tail, shim->append_index, entries, count);
    }
    append->cb = done;
    request->append = append;
    submit(request);
    return 0;
}

static void on_put(DiskRequest *disk, bool is_done)
{
    g_autofree Request *request = (Request *)disk;
    Shim *shim = request->shim;

    stored_snapshot_clear(&disk->write.snapshot);
    shim->snapshot_puts--;
    if (is_done && shim->soundness == STORED_REWRITING) {
        shim->soundness = STORED_REWRITTEN;
        writer_tidy_and_check(shim->writer);
    }
    request->put->cb(request->put, outcome(shim, is_done));
}

static void submit_put(Request *request)
{
    request->disk.write.snapshot = stored_snapshot_of(request->snapshot);
    submit(request);
}

/* On the worker. libraft does not look at the buffer until the request completes. */
static void encode_snapshot(void *data)
{
    const Request *request = data;
    g_autoptr(GBytes) state = request->encode(request->captured);
    g_autoptr(GBytes) sealed = seal(&snapshot_format, state);

    request->snapshot->bufs[0] = wire_buffer(g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed));
}

static void on_writer_closed(void *user)
{
    Shim *shim = user;

    shim->writer = NULL;
    log_contents_clear(&shim->loaded);
    shim_complete_sends(shim);
    shim->io_closed(&shim->io);
}

static void on_encoded(void *data)
{
    Shim *shim = ((Request *)data)->shim;

    shim->is_encoding = false;
    submit_put(data);
    if (shim->stage == SHIM_CLOSING)
        writer_close(shim->writer, on_writer_closed);
}

static int io_snapshot_put(struct raft_io *io, unsigned trailing, struct raft_io_snapshot_put *put,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    Request *request = request_new(io, (DiskRequest){DISK_WRITE_SNAPSHOT, .write.trailing = trailing, .done = on_put});
    Shim *shim = request->shim;

    put->cb = done;
    request->put = put;
    request->snapshot = snapshot;
    shim->snapshot_puts++;
    if (trailing == 0) { /* It is the leader's, and replaces the log. */
        note_snapshot(shim, snapshot);
        tail_drop_from(&shim->tail, 0);
        submit_put(request);
        return 0;
    }
    request->captured = g_steal_pointer(&shim->captured);
    request->encode = shim->hooks.encode;
    shim->is_encoding = true;
    shim->store->run_job(shim->store, encode_snapshot, on_encoded, request);
    return 0;
}

/* After a failure libraft would free pointers that it never set. It gets an empty snapshot, which is not sent. */
static void on_got(DiskRequest *disk, bool is_done)
{
    g_autofree Request *request = (Request *)disk;
    Shim *shim = request->shim;
    struct raft_snapshot *snapshot = stored_snapshot_for_raft(&disk->write.snapshot);

    stored_snapshot_clear(&disk->write.snapshot);
    shim->loaded_term = snapshot->term;
    if (is_done && !seal_check(&snapshot_format, snapshot->bufs[0].base, snapshot->bufs[0].len, NULL)) {
        snapshot->bufs[0].len = 0;
        shim_note_damage(shim, "its snapshot is damaged");
    }
    request->get->cb(request->get, snapshot, 0);
}

static int io_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *get, raft_io_snapshot_get_cb done)
{
    Request *request = request_new(io, (DiskRequest){DISK_READ_SNAPSHOT, .done = on_got});

    get->cb = done;
    request->get = get;
    submit(request);
    return 0;
}

static void io_close(struct raft_io *io, raft_io_close_cb done)
{
    Shim *shim = SHIM_OF(io, io);

    shim->io_closed = done;
    writer_stop(shim->writer);
    if (!shim->is_encoding)
        writer_close(shim->writer, on_writer_closed);
}

void shim_append_configuration(Shim *shim, const struct raft_configuration *configuration)
{
    LogContents *loaded = &shim->loaded;
    g_autoptr(GBytes) encoded = configuration_encode(configuration);
    unsigned count = log_contents_count(loaded);

    if (loaded->ballot.term == 0) {
        loaded->ballot.term = 1;
        writer_set_ballot(shim->writer, loaded->ballot);
    }
    log_contents_add(loaded, count ? log_contents_entry(loaded, count - 1)->term : MAX(loaded->snapshot.term, 1),
                     RAFT_CHANGE, g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded));
    writer_append_now(shim->writer, loaded->first_index + count, log_contents_entry(loaded, count));
}

static void on_checked(void *user, const GError *damage)
{
    Shim *shim = user;

    shim->store->mend_identity(shim->store);
    if (damage)
        shim_note_damage(shim, damage->message);
    else if (shim->soundness != STORED_REWRITING)
        shim->soundness = STORED_SOUND;
}

static bool is_sound_snapshot(GBytes *sealed)
{
    return seal_check(&snapshot_format, g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed), NULL);
}

static bool on_converted(void *user, LogFormat format)
{
    Shim *shim = user;

    return shim_is_running(shim) && shim->converted(shim->owner, format);
}

static void wake(void *shim)
{
    const ConsensusHooks *hooks = &((Shim *)shim)->hooks;

    hooks->wake(hooks->user);
}

bool shim_disk_open(Shim *shim, LogFormat format, bool erase)
{
    LogStore *store = shim->store;
    g_autoptr(GError) error = NULL;
    Storage *storage = store->open_log(store, format, erase ? OPEN_AFRESH : OPEN_EXISTING, &error);

    if (!storage || !storage->load(storage, &shim->loaded, &error)) {
        if (storage)
            storage->close(storage);
        log_contents_clear(&shim->loaded);
        fail(shim, "load the log", error);
        return false;
    }
    shim->writer = writer_new(store, storage, format, shim->loaded.ballot,
                              &(WriterHooks){fail, on_checked, is_sound_snapshot, on_converted, wake, shim});
    shim->io.load = io_load;
    shim->io.set_term = store_ballot;
    shim->io.set_vote = store_ballot;
    shim->io.truncate = io_truncate;
    shim->io.append = io_append;
    shim->io.snapshot_put = io_snapshot_put;
    shim->io.snapshot_get = io_snapshot_get;
    shim->io.close = io_close;
    return true;
}
