/* libraft's backend loses a truncation that meets another request, and crashes when it repeats a write. So it gets one
 * request at a time, on a loop of its own, and is closed before it repeats any. */
#include "raft/segment_log.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <raft/uv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "raft/seal.h"

enum { SEGMENT_BYTES = 8 << 20, PENDING = -1 };

typedef struct {
    Storage storage; /* First, so that the storage is the log. */
    char *folder;
    uv_loop_t loop;
    struct raft_uv_transport transport;
    struct raft_io io;
    bool is_open;
    raft_term term;
    raft_index end_index, snapshot_index;

    union {
        struct raft_io_append append;
        struct raft_io_snapshot_put put;
        struct raft_io_snapshot_get get;
    } request;
    int status;
    struct raft_snapshot *snapshot; /* That the request read. */
} SegmentLog;

/* The backend insists on a transport. Messages go through the shim, so this one does nothing. */
static int transport_init(struct raft_uv_transport *transport G_GNUC_UNUSED, raft_id id G_GNUC_UNUSED,
                          const char *address G_GNUC_UNUSED)
{
    return 0;
}

static int transport_listen(struct raft_uv_transport *transport G_GNUC_UNUSED, raft_uv_accept_cb accept G_GNUC_UNUSED)
{
    return 0;
}

static void transport_close(struct raft_uv_transport *transport, raft_uv_transport_close_cb done)
{
    done(transport);
}

/* A segment is a version and then batches: two checksums, a count, a record for each entry, and the entries. */
static bool ends_inside_a_batch(const char *segment, size_t size)
{
    enum { VERSION_BYTES = 8, COUNT_AT = 8, BATCH_BYTES = 16, LENGTH_AT = 12, RECORD_BYTES = 16 };
    uint64_t end = VERSION_BYTES;

    while (end + BATCH_BYTES <= size) {
        uint32_t count = 0, length = 0;
        const char *records = segment + end + BATCH_BYTES;

        memcpy(&count, segment + end + COUNT_AT, sizeof count);
        count = GUINT32_FROM_LE(count);
        if (count == 0)
            return false;
        end += BATCH_BYTES + (uint64_t)count * RECORD_BYTES;
        for (size_t i = 0; i < count && end <= size; i++) {
            memcpy(&length, records + i * RECORD_BYTES + LENGTH_AT, sizeof length);
            end += GUINT32_FROM_LE(length);
        }
    }
    return size > 0 && end != size;
}

/* libraft crashes when it loads an open segment that was cut short. One of full size is never that. */
static bool check_open_segments(const char *path, GError **error)
{
    g_autoptr(GDir) files = g_dir_open(path, 0, NULL);

    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        g_autoptr(GMappedFile) segment = g_str_has_prefix(name, "open-") ? g_mapped_file_new(file, false, NULL) : NULL;

        if (segment && g_mapped_file_get_length(segment) < SEGMENT_BYTES &&
            ends_inside_a_batch(g_mapped_file_get_contents(segment), g_mapped_file_get_length(segment))) {
            g_set_error(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, "the segment %s is cut short", name);
            return false;
        }
    }
    return true;
}

static _Thread_local bool is_probing;

static void *destroy_context(void *context)
{
    syscall(SYS_io_destroy, *(aio_context_t *)context);
    g_free(context);
    return NULL;
}

/* Where libraft is linked in, this is its io_destroy(), in which the kernel sleeps for some 30 ms. The context with
 * which libraft probes the file system has no write under way, so the start need not wait for that one. */
int destroy_aio_context(aio_context_t context) __asm__("__wrap_io_destroy");
int destroy_aio_context(aio_context_t context)
{
    if (!is_probing)
        return (int)syscall(SYS_io_destroy, context);
    g_thread_unref(g_thread_new("probe", destroy_context, g_memdup2(&context, sizeof context)));
    return 0;
}

static bool fail(const SegmentLog *log, int result, GError **error)
{
    const char *cause = *log->io.errmsg ? log->io.errmsg : raft_strerror(result);

    if (result != RAFT_CORRUPT && result != RAFT_MALFORMED)
        return error_set(error, "%s", cause);
    g_set_error_literal(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, cause);
    return false;
}

static void on_closed(struct raft_io *io G_GNUC_UNUSED)
{
}

/* It cancels a request that is waiting to be repeated, and finishes a truncation. */
static void shut(SegmentLog *log)
{
    if (!log->is_open)
        return;
    log->io.close(&log->io, on_closed);
    uv_run(&log->loop, UV_RUN_DEFAULT);
    raft_uv_close(&log->io);
    uv_loop_close(&log->loop);
    log->is_open = false;
}

static bool reopen(SegmentLog *log, GError **error)
{
    shut(log);
    if (!check_open_segments(log->folder, error))
        return false;
    int result = uv_loop_init(&log->loop);

    if (result != 0)
        return error_set(error, "%s", uv_strerror(result));
    log->io = (struct raft_io){0};
    result = raft_uv_init(&log->io, &log->loop, log->folder, &log->transport);
    if (result == 0) {
        raft_uv_set_auto_recovery(&log->io, false); /* It would silently drop the entries of a damaged segment. */
        raft_uv_set_segment_size(&log->io, SEGMENT_BYTES);
        raft_uv_set_disk_retry(&log->io, UINT_MAX);
        is_probing = true;
        result = log->io.init(&log->io, 1, "");
        is_probing = false;
        if (result != 0)
            raft_uv_close(&log->io);
    }
    log->is_open = result == 0;
    if (!log->is_open)
        uv_loop_close(&log->loop);
    return log->is_open || fail(log, result, error);
}

static void take_snapshot(StoredSnapshot *stored, struct raft_snapshot *snapshot)
{
    const struct raft_buffer *data = snapshot->bufs;

    *stored = stored_snapshot_of(snapshot);
    g_bytes_unref(stored->data);
    stored->data = g_bytes_new_with_free_func(data->base, data->len, raft_free, data->base);
    raft_configuration_close(&snapshot->configuration);
    raft_free(snapshot->bufs);
    raft_free(snapshot);
}

/* A kill can leave segments that a snapshot has replaced. libraft skips them, but at the next load it would number
 * the entries of an open segment on from theirs. */
static bool remove_replaced_segments(const SegmentLog *log, raft_index first_index, GError **error)
{
    g_autoptr(GDir) files = g_dir_open(log->folder, 0, NULL);
    int fd = open(log->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_done = fd >= 0;

    for (const char *name; is_done && files && (name = g_dir_read_name(files));)
        if (g_regex_match_simple("^[0-9]+-[0-9]+$", name, 0, 0) &&
            g_ascii_strtoull(strchr(name, '-') + 1, NULL, 10) < first_index)
            is_done = unlinkat(fd, name, 0) == 0 && fsync(fd) == 0;
    if (!is_done)
        error_set(error, "%s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return is_done;
}

static bool load(Storage *storage, LogContents *contents, GError **error)
{
    SegmentLog *log = (SegmentLog *)storage;
    struct raft_snapshot *snapshot = NULL;
    struct raft_entry *entries = NULL;
    size_t count = 0;

    if (!reopen(log, error))
        return false;
    if (log->io.load(&log->io, &contents->ballot.term, &contents->ballot.vote, &snapshot, &contents->first_index,
                     &entries, &count) != 0)
        return fail(log, RAFT_CORRUPT, error);
    if (snapshot)
        take_snapshot(&contents->snapshot, snapshot);
    for (size_t i = 0; i < count; i++) {
        log_contents_add(contents, entries[i].term, entries[i].type, entries[i].buf.base, entries[i].buf.len);
        if (i + 1 == count || entries[i + 1].batch != entries[i].batch) /* Neighbours share their memory. */
            raft_free(entries[i].batch);
    }
    raft_free(entries);
    log->term = contents->ballot.term;
    log->end_index = contents->first_index + count;
    log->snapshot_index = contents->snapshot.index;
    if (contents->first_index > log->snapshot_index + 1)
        return fail(log, RAFT_CORRUPT, error);
    return remove_replaced_segments(log, contents->first_index, error);
}

static bool set_ballot(Storage *storage, Ballot ballot, GError **error)
{
    SegmentLog *log = (SegmentLog *)storage;
    bool is_new_term = ballot.term != log->term;
    int result = is_new_term ? log->io.set_term(&log->io, ballot.term) : 0;

    log->term = ballot.term;
    if (result == 0 && (ballot.vote || !is_new_term))
        result = log->io.set_vote(&log->io, ballot.vote);
    return result == 0 || fail(log, result, error);
}

static void find_timer(uv_handle_t *handle, void *is_found)
{
    *(bool *)is_found |= handle->type == UV_TIMER && uv_is_active(handle);
}

/* The backend reports no failed write. It sets a timer to repeat it, and has no other timer. */
static bool await(SegmentLog *log, int result, GError **error)
{
    bool has_failed = false;

    for (log->status = result ? result : PENDING; log->status == PENDING; uv_run(&log->loop, UV_RUN_ONCE)) {
        uv_walk(&log->loop, find_timer, &has_failed);
        if (has_failed) {
            error_set(error, "%s", *log->io.errmsg ? log->io.errmsg : "a file cannot be made; is there free space?");
            shut(log);
            return false;
        }
    }
    return log->status == 0 || fail(log, log->status, error);
}

/* A truncation has no callback, and its failure is ignored. Only loading the log again shows what it did. */
static bool truncate_log(SegmentLog *log, raft_index index, GError **error)
{
    g_auto(LogContents) before = {0}, after = {0};

    if (!load(&log->storage, &before, error))
        return false;
    int result = log->io.truncate(&log->io, index);

    return (result == 0 || fail(log, result, error)) && load(&log->storage, &after, error) &&
           (log->end_index == index || error_set(error, "it cannot be shortened"));
}

static void on_appended(struct raft_io_append *request, int status)
{
    ((SegmentLog *)request->data)->status = status;
}

static bool append(Storage *storage, raft_index first, const struct raft_entry entries[], unsigned count,
                   GError **error)
{
    SegmentLog *log = (SegmentLog *)storage;

    if (first != log->end_index && !truncate_log(log, first, error))
        return false;
    log->end_index += count;
    log->request.append.data = log;
    return await(log, log->io.append(&log->io, &log->request.append, entries, count, on_appended), error);
}

static void on_put(struct raft_io_snapshot_put *request, int status)
{
    ((SegmentLog *)request->data)->status = status;
}

static bool write_snapshot(Storage *storage, SnapshotWrite *write, GError **error)
{
    SegmentLog *log = (SegmentLog *)storage;
    struct raft_snapshot *snapshot = stored_snapshot_for_raft(&write->snapshot);
    g_auto(StoredSnapshot) spent = {0};

    write->stored_bytes = snapshot->bufs[0].len;
    log->snapshot_index = snapshot->index;
    if (write->trailing == 0)
        log->end_index = snapshot->index + 1;
    log->request.put.data = log;
    bool is_written =
        await(log, log->io.snapshot_put(&log->io, write->trailing, &log->request.put, snapshot, on_put), error);

    take_snapshot(&spent, snapshot);
    return is_written;
}

static void on_got(struct raft_io_snapshot_get *request, struct raft_snapshot *snapshot, int status)
{
    SegmentLog *log = request->data;

    log->status = status;
    log->snapshot = snapshot;
}

static void *allocate_cleared(void *data G_GNUC_UNUSED, size_t size)
{
    return calloc(1, size);
}

/* Without a whole snapshot, the backend succeeds and fills in nothing. Only cleared memory shows that for certain,
 * since a file may be lost at any moment. */
__attribute__((constructor)) static void clear_allocations(void)
{
    static struct raft_heap heap;

    heap = *raft_heap_get();
    heap.malloc = allocate_cleared;
    raft_heap_set(&heap);
}

static bool read_snapshot(Storage *storage, StoredSnapshot *snapshot, GError **error)
{
    SegmentLog *log = (SegmentLog *)storage;
    g_auto(StoredSnapshot) found = {0};

    log->request.get.data = log;
    bool is_read = await(log, log->io.snapshot_get(&log->io, &log->request.get, on_got), error);

    if (is_read && log->snapshot->bufs)
        take_snapshot(&found, g_steal_pointer(&log->snapshot));
    else if (log->snapshot && log->status == RAFT_IOERR) /* It may have read the configuration before it failed. */
        raft_configuration_close(&log->snapshot->configuration);
    raft_free(g_steal_pointer(&log->snapshot));
    if (!is_read)
        return false;
    if (!found.data || found.index != log->snapshot_index) /* It falls back on an older one. */
        return fail(log, RAFT_CORRUPT, error);
    *snapshot = found;
    found = (StoredSnapshot){0};
    return true;
}

static void close_log(Storage *storage)
{
    SegmentLog *log = (SegmentLog *)storage;

    shut(log);
    g_free(log->folder);
    g_free(log);
}

Storage *segment_log_open(const char *folder)
{
    SegmentLog *log = g_new(SegmentLog, 1);

    *log = (SegmentLog){
        .storage = {.load = load, set_ballot, append, write_snapshot, read_snapshot, close_log},
        .folder = g_strdup(folder),
        .transport = {.version = 1, .init = transport_init, .listen = transport_listen, .close = transport_close}};
    return &log->storage;
}

bool segment_log_owns(const char *file_name)
{
    return g_regex_match_simple("^(metadata[12]$|open-|snapshot-|tmp-|[0-9]+-[0-9]+$)", file_name, 0, 0);
}
