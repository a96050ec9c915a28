#include "raft/writer.h"

#include "raft/seal.h"

enum {
    STALL_MS = 5000,
    CHECK_STALL_MS = 60000,
    CHECK_MS = 10 * 60 * 1000,
    RETRY_MS = 10000,      /* Of a check or a conversion. */
    BATCH_BYTES = 4 << 20, /* libraft cannot load a torn batch that has outgrown its segment. */
};

typedef struct Job Job;

/* One call on a worker. */
struct Job {
    LogWriter *writer;
    const char *action; /* NULL while there is none. */
    bool (*work)(LogWriter *writer, GError **error);
    void (*done)(LogWriter *writer, const GError *error);
    GError *error;
    int64_t since_ms;
};

struct LogWriter {
    LogStore *store;
    WriterHooks hooks;
    int64_t now_ms;
    bool is_stopped;
    void (*closed)(void *user);

    GMutex lock; /* For these two: a ballot does not wait for the queue. */
    Storage *storage;
    bool is_broken;

    Ballot ballot;
    GQueue waiting, started; /* Of DiskRequest. */
    Job job;
    raft_index first; /* Of `entries`, which are those of the started requests. */
    GArray *entries;
    bool is_untidy;

    Job check;
    int64_t check_ms;
    char check_failure[80];

    LogFormat format, wanted_format;
    Storage *spare; /* In the other format: first the copy, and then the original. */
    Ballot copied_ballot;
    bool has_copied_damage; /* libraft's files have no hash of the snapshot, and the copy's would hide the damage. */
    int64_t convert_ms;
    char convert_failure[80];
};

static void start_next(LogWriter *writer);

static void work_on(void *data)
{
    Job *job = data;

    job->work(job->writer, &job->error);
}

static void finish(void *data)
{
    Job *job = data;
    LogWriter *writer = job->writer;
    g_autoptr(GError) error = g_steal_pointer(&job->error);

    job->done(writer, error);
    job->action = NULL;
    if (!writer->closed)
        writer->hooks.wake(writer->hooks.user);
    start_next(writer);
}

static void start(LogWriter *writer, Job *slot, Job job)
{
    job.writer = writer;
    job.since_ms = writer->now_ms;
    *slot = job;
    writer->store->run_job(writer->store, work_on, finish, slot);
}

/* False once a call has failed. Either way, release() follows. */
static bool acquire(LogWriter *writer, GError **error)
{
    g_mutex_lock(&writer->lock);
    if (writer->is_broken)
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_IO, "an earlier write failed");
    return !writer->is_broken;
}

static bool release(LogWriter *writer, bool is_done)
{
    writer->is_broken = !is_done;
    g_mutex_unlock(&writer->lock);
    return is_done;
}

static void note_outcome(LogWriter *writer, const char *action, const GError *error)
{
    if (error && !writer->is_stopped) {
        writer->is_stopped = true;
        writer->hooks.failed(writer->hooks.user, action, error);
    }
}

static void conclude(LogWriter *writer, const GError *error)
{
    note_outcome(writer, writer->job.action, error);
}

static bool read_snapshot(Storage *storage, StoredSnapshot *snapshot, GError **error)
{
    if (storage->read_snapshot(storage, snapshot, error))
        return true;
    stored_snapshot_clear(snapshot);
    if (!g_error_matches(*error, SEAL_ERROR, SEAL_ERROR_DAMAGED))
        return false;
    g_clear_error(error);
    return true;
}

static bool serve(LogWriter *writer, GError **error)
{
    DiskRequest *request = g_queue_peek_head(&writer->started);
    Storage *storage = writer->storage;
    bool is_done = acquire(writer, error);

    if (is_done && request->kind == DISK_APPEND)
        is_done = storage->append(storage, writer->first, (void *)writer->entries->data, writer->entries->len, error);
    else if (is_done && request->kind == DISK_WRITE_SNAPSHOT)
        is_done = storage->write_snapshot(storage, &request->write, error);
    else if (is_done)
        is_done = read_snapshot(storage, &request->write.snapshot, error);
    writer->is_untidy = storage->is_untidy;
    return release(writer, is_done);
}

static void served(LogWriter *writer, const GError *error)
{
    conclude(writer, error);
    for (DiskRequest *request; !writer->is_stopped && (request = g_queue_pop_head(&writer->started));) {
        if (request->kind != DISK_WRITE_SNAPSHOT || snapshot_is_written(&request->write))
            request->done(request, true);
        else if (request->write.trailing > 0) /* Entries go in between, unless it replaces the log. */
            g_queue_push_tail(&writer->waiting, request);
        else
            g_queue_push_head(&writer->waiting, request);
    }
}

static void gather_entries(LogWriter *writer)
{
    size_t bytes = 0;

    g_array_set_size(writer->entries, 0);
    for (DiskRequest *next; (next = g_queue_peek_head(&writer->waiting)) && next->kind == DISK_APPEND;) {
        for (unsigned i = 0; i < next->count; i++)
            bytes += next->entries[i].buf.len;
        if (bytes > BATCH_BYTES && writer->started.length > 0)
            return;
        if (writer->entries->len == 0 || next->first < writer->first)
            writer->first = next->first;
        g_array_set_size(writer->entries, (unsigned)(next->first - writer->first));
        g_array_append_vals(writer->entries, next->entries, next->count);
        g_queue_push_tail(&writer->started, g_queue_pop_head(&writer->waiting));
    }
}

static void start_requests(LogWriter *writer)
{
    static const char *const actions[] = {[DISK_APPEND] = "write the log",
                                          [DISK_WRITE_SNAPSHOT] = "write a snapshot",
                                          [DISK_READ_SNAPSHOT] = "read a snapshot"};
    const DiskRequest *request = g_queue_peek_head(&writer->waiting);

    if (request->kind == DISK_APPEND)
        gather_entries(writer);
    else
        g_queue_push_tail(&writer->started, g_queue_pop_head(&writer->waiting));
    start(writer, &writer->job, (Job){.action = actions[request->kind], serve, served});
}

static bool tidy(LogWriter *writer, GError **error)
{
    writer->is_untidy = false;
    return release(writer, acquire(writer, error) && writer->storage->tidy(writer->storage, error));
}

static bool check(LogWriter *writer, GError **error)
{
    return writer->storage->check(writer->storage, error);
}

static void checked(LogWriter *writer, const GError *error)
{
    bool is_unread = error && !g_error_matches(error, SEAL_ERROR, SEAL_ERROR_DAMAGED);

    g_strlcpy(writer->check_failure, is_unread ? error->message : "", sizeof writer->check_failure);
    if (is_unread)
        writer->check_ms = MIN(writer->check_ms, writer->now_ms + RETRY_MS);
    else if (!writer->is_stopped)
        writer->hooks.checked(writer->hooks.user, error);
}

static LogFormat other_format(LogFormat format)
{
    return format == LOG_IN_SQLITE ? LOG_IN_SEGMENTS : LOG_IN_SQLITE;
}

static void drop_spare(LogWriter *writer)
{
    writer->spare->close(writer->spare);
    writer->spare = NULL;
}

static bool erase_spare(LogWriter *writer, GError **error G_GNUC_UNUSED)
{
    drop_spare(writer);
    writer->store->erase_log(writer->store, other_format(writer->format));
    return true;
}

/* A copy that cannot be made leaves the original in use. */
static bool copy(LogWriter *writer, GError **error)
{
    LogStore *store = writer->store;
    LogFormat format = other_format(writer->format);
    g_auto(LogContents) contents = {0};

    if (!release(writer, acquire(writer, error) && writer->storage->load(writer->storage, &contents, error)))
        return false;
    writer->copied_ballot = contents.ballot;
    writer->has_copied_damage = contents.snapshot.data && !writer->hooks.is_sound_snapshot(contents.snapshot.data);
    writer->spare = store->open_log(store, format, OPEN_BESIDE, error);
    if (writer->spare && storage_fill(writer->spare, &contents, error))
        return true;
    if (writer->spare)
        drop_spare(writer);
    store->erase_log(store, format);
    return false;
}

static void copied(LogWriter *writer, const GError *error)
{
    g_autoptr(GError) late_error = NULL;
    Storage *original = writer->storage;

    if (writer->is_broken || writer->is_stopped) {
        conclude(writer, error);
        return;
    }
    if (!error && memcmp(&writer->ballot, &writer->copied_ballot, sizeof writer->ballot) != 0 &&
        !writer->spare->set_ballot(writer->spare, writer->ballot, &late_error))
        error = late_error;
    g_strlcpy(writer->convert_failure, error ? error->message : "", sizeof writer->convert_failure);
    if (error) {
        writer->convert_ms = writer->now_ms + RETRY_MS;
    } else if (writer->hooks.converted(writer->hooks.user, other_format(writer->format))) {
        writer->format = other_format(writer->format);
        writer->storage = writer->spare;
        writer->spare = original;
        if (writer->has_copied_damage)
            writer->hooks.checked(writer->hooks.user,
                                  &(GError){SEAL_ERROR, SEAL_ERROR_DAMAGED, "its snapshot is damaged"});
    } else {
        writer->is_stopped = true; /* Either may count, so both must stay as they are. */
    }
}

static void close_storage(void *data)
{
    LogWriter *writer = data;

    if (writer->spare)
        drop_spare(writer);
    writer->storage->close(writer->storage);
}

static void on_closed(void *data)
{
    g_autofree LogWriter *writer = data;

    for (DiskRequest *request;
         (request = g_queue_pop_head(&writer->started)) || (request = g_queue_pop_head(&writer->waiting));)
        request->done(request, false);
    g_array_unref(writer->entries);
    g_mutex_clear(&writer->lock);
    writer->closed(writer->hooks.user);
}

static void plan_check(LogWriter *writer)
{
    writer->check_ms = writer->now_ms + (writer->store->check_ms ? writer->store->check_ms : CHECK_MS);
}

static void start_check(LogWriter *writer)
{
    plan_check(writer);
    start(writer, &writer->check, (Job){.action = "check the log", check, checked});
}

static void start_next(LogWriter *writer)
{
    bool is_checking = writer->check.action;

    if (writer->job.action || (writer->is_stopped && (is_checking || !writer->closed)))
        return;
    if (writer->is_stopped) {
        writer->job.action = "close the log";
        writer->store->run_job(writer->store, close_storage, on_closed, writer);
    } else if (writer->spare) {
        start(writer, &writer->job, (Job){.action = "erase the old log", erase_spare, conclude});
    } else if (writer->is_untidy && !is_checking) {
        start(writer, &writer->job, (Job){.action = "tidy the log", tidy, conclude});
    } else if (writer->wanted_format != writer->format && !is_checking && writer->now_ms >= writer->convert_ms) {
        start(writer, &writer->job, (Job){.action = "convert the log", copy, copied});
    } else {
        if (writer->storage->check && !is_checking && writer->now_ms >= writer->check_ms)
            start_check(writer);
        if (writer->waiting.length > 0)
            start_requests(writer);
    }
}

LogWriter *writer_new(LogStore *store, Storage *storage, LogFormat format, Ballot ballot, const WriterHooks *hooks)
{
    LogWriter *writer = g_new(LogWriter, 1);

    *writer = (LogWriter){.store = store,
                          .hooks = *hooks,
                          .storage = storage,
                          .ballot = ballot,
                          .entries = g_array_new(false, false, sizeof(struct raft_entry)),
                          .check_ms = INT64_MAX,
                          .format = format,
                          .wanted_format = format};
    g_mutex_init(&writer->lock);
    return writer;
}

void writer_stop(LogWriter *writer)
{
    writer->is_stopped = true;
}

void writer_close(LogWriter *writer, void (*closed)(void *user))
{
    writer->closed = closed;
    writer_stop(writer);
    start_next(writer);
}

void writer_submit(LogWriter *writer, DiskRequest *request)
{
    g_queue_push_tail(&writer->waiting, request);
    start_next(writer);
}

void writer_set_ballot(LogWriter *writer, Ballot ballot)
{
    g_autoptr(GError) error = NULL;

    if (memcmp(&ballot, &writer->ballot, sizeof ballot) == 0)
        return;
    writer->ballot = ballot;
    release(writer, acquire(writer, &error) && writer->storage->set_ballot(writer->storage, ballot, &error));
    note_outcome(writer, "store the term", error);
}

void writer_append_now(LogWriter *writer, raft_index index, const struct raft_entry *entry)
{
    g_autoptr(GError) error = NULL;

    release(writer, acquire(writer, &error) && writer->storage->append(writer->storage, index, entry, 1, &error));
    note_outcome(writer, "write the log", error);
}

void writer_run(LogWriter *writer, int64_t now_ms)
{
    writer->now_ms = now_ms;
    if (writer->check_ms == INT64_MAX) /* Loading was the first check. */
        plan_check(writer);
    start_next(writer);
}

void writer_tidy_and_check(LogWriter *writer)
{
    writer->is_untidy = writer->storage->tidy != NULL;
    writer->check_ms = 0;
}

void writer_convert(LogWriter *writer, LogFormat format)
{
    writer->wanted_format = format;
}

bool writer_is_idle(const LogWriter *writer)
{
    return writer->waiting.length == 0 && writer->started.length == 0;
}

void writer_describe(const LogWriter *writer, char *problem, size_t size)
{
    const char *folder = writer->store->name;

    if (writer->job.action && writer->now_ms - writer->job.since_ms >= STALL_MS)
        g_snprintf(problem, size, "writes to %s do not finish; check the disk", folder);
    else if (writer->check.action && writer->now_ms - writer->check.since_ms >= CHECK_STALL_MS)
        g_snprintf(problem, size, "reads from %s do not finish; check the disk", folder);
    else if (*writer->check_failure)
        g_snprintf(problem, size, "cannot read the log in %s: %s; check the disk", folder, writer->check_failure);
    else if (writer->wanted_format != writer->format && *writer->convert_failure)
        g_snprintf(problem, size, "cannot convert the log in %s: %s; check the disk and its free space", folder,
                   writer->convert_failure);
}
