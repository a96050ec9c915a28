#include "ha/log/backend.h"

#include "base/error.h"

enum { DISK_RETRY_MS = 500 }; /* While the disk is full. */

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

bool backend_open(Backend *backend, struct raft_io *disk, const char *path, raft_id id, GError **error)
{
    backend->transport = (struct raft_uv_transport){
        .version = 1, .init = transport_init, .listen = transport_listen, .close = transport_close};
    disk->data = NULL; /* The backend would take anything else for a struct raft. */
    if (raft_uv_init(disk, backend->loop, path, &backend->transport) != 0)
        return error_set(error, "cannot keep the log: %s; choose another --data-dir", disk->errmsg);
    raft_uv_set_auto_recovery(disk, false); /* It would silently drop the entries of a damaged segment. */
    raft_uv_set_disk_retry(disk, DISK_RETRY_MS);
    if (disk->init(disk, id, "") == 0)
        return true;
    error_set(error, "cannot keep the log: %.100s; give --data-dir a local file system with free space", disk->errmsg);
    raft_uv_close(disk);
    return false;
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
