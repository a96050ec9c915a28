#include "ha/log/backend.h"

#include <linux/aio_abi.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "ha/log/seal.h"

enum {
    DISK_RETRY_MS = 500, /* While the disk is full. */
    SEGMENT_BYTES = 8 << 20,
};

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

bool backend_open(Backend *backend, struct raft_io *disk, const char *path, raft_id id, GError **error)
{
    if (!check_open_segments(path, error))
        return false;
    backend->transport = (struct raft_uv_transport){
        .version = 1, .init = transport_init, .listen = transport_listen, .close = transport_close};
    disk->data = NULL; /* The backend would take anything else for a struct raft. */
    if (raft_uv_init(disk, backend->loop, path, &backend->transport) != 0)
        return error_set(error, "cannot keep the log: %s; choose another --data-dir", disk->errmsg);
    raft_uv_set_auto_recovery(disk, false); /* It would silently drop the entries of a damaged segment. */
    raft_uv_set_segment_size(disk, SEGMENT_BYTES);
    raft_uv_set_disk_retry(disk, DISK_RETRY_MS);
    is_probing = true;
    int result = disk->init(disk, id, "");
    is_probing = false;
    if (result == 0)
        return true;
    if (result == RAFT_CORRUPT || result == RAFT_MALFORMED)
        g_set_error(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, "cannot load the term (%.70s)", disk->errmsg);
    else
        error_set(error, "cannot keep the log: %.100s; give --data-dir a local file system with free space",
                  disk->errmsg);
    raft_uv_close(disk);
    return false;
}

static void take_snapshot(LogContents *contents, struct raft_snapshot *snapshot)
{
    contents->snapshot =
        g_bytes_new_with_free_func(snapshot->bufs[0].base, snapshot->bufs[0].len, raft_free, snapshot->bufs[0].base);
    contents->snapshot_index = snapshot->index;
    raft_configuration_close(&snapshot->configuration);
    raft_free(snapshot->bufs);
    raft_free(snapshot);
}

/* Neighbours share the memory of their batch. */
static void free_entries(struct raft_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || entries[i + 1].batch != entries[i].batch)
            raft_free(entries[i].batch);
    raft_free(entries);
}

static bool load(struct raft_io *disk, LogContents *contents, GError **error)
{
    struct raft_snapshot *snapshot = NULL;
    struct raft_entry *entries = NULL;
    raft_index start_index = 0;
    raft_term term = 0;
    raft_id vote = 0;
    size_t count = 0;

    if (disk->load(disk, &term, &vote, &snapshot, &start_index, &entries, &count) != 0)
        return error_set(error, "cannot load the log: %.100s", disk->errmsg);
    if (snapshot)
        take_snapshot(contents, snapshot);
    tail_append(&contents->tail, start_index, entries, count);
    free_entries(entries, count);
    return true;
}

static void on_read_closed(struct raft_io *disk G_GNUC_UNUSED)
{
}

bool backend_read(const char *path, raft_id id, LogContents *contents, GError **error)
{
    uv_loop_t loop;
    Backend backend = {.loop = &loop};
    struct raft_io disk = {0};

    if (uv_loop_init(&loop) != 0)
        return error_set(error, "cannot make an event loop");
    bool is_open = backend_open(&backend, &disk, path, id, error), is_loaded = is_open && load(&disk, contents, error);

    if (is_open) {
        disk.close(&disk, on_read_closed);
        uv_run(&loop, UV_RUN_DEFAULT);
        raft_uv_close(&disk);
    }
    uv_loop_close(&loop);
    return is_loaded;
}

typedef struct {
    uv_work_t request;
    void (*work)(void *data), (*done)(void *data);
    void *data;
} Job;

static void on_worker(uv_work_t *request)
{
    const Job *job = request->data;

    if (job->work)
        job->work(job->data);
}

static void on_job_done(uv_work_t *request, int status G_GNUC_UNUSED)
{
    g_autofree Job *job = request->data;

    job->done(job->data);
}

void backend_run_job(Backend *backend, void (*work)(void *data), void (*done)(void *data), void *data)
{
    Job *job = g_new(Job, 1);

    *job = (Job){.request.data = job, .work = work, .done = done, .data = data};
    uv_queue_work(backend->loop, &job->request, on_worker, on_job_done);
}
