/* Faults in libraft's files and wire format. The cases call raft_uv's raft_io on a real folder.
 * docs/libraft-faults.md describes them. */
#include <glob.h>
#include <raft/uv.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cases.h"

enum { PENDING = -1, RETRY_MS = 10, PATIENCE_MS = 3000, SEGMENT_BYTES = 1 << 16, FIRST_BATCH_BYTES = 48 };

typedef struct {
    struct raft_io io;
    struct raft_uv_transport transport;
    int load_result;
    struct raft_snapshot *snapshot;
    struct raft_entry *entries;
    size_t count;
} Store;

static raft_uv_accept_cb accept_stream;

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int transport_init(struct raft_uv_transport *transport, raft_id id, const char *address)
{
    return 0;
}

static int transport_listen(struct raft_uv_transport *transport, raft_uv_accept_cb accept)
{
    accept_stream = accept;
    return 0;
}

static Store *make_store(const char *folder)
{
    Store *store = calloc(1, sizeof *store);

    mkdir(folder, S_IRWXU);
    store->transport = (struct raft_uv_transport){.version = 1, .init = transport_init, .listen = transport_listen};
    REQUIRE(raft_uv_init(&store->io, uv_default_loop(), folder, &store->transport) == 0);
    raft_uv_set_segment_size(&store->io, SEGMENT_BYTES);
    raft_uv_set_disk_retry(&store->io, RETRY_MS);
    raft_uv_set_auto_recovery(&store->io, false);
    return store;
}

/* Opening "log" again, and using the first Store no more, is as a restart after a kill. */
static Store *open_store(const char *folder)
{
    Store *store = make_store(folder);
    raft_term term = 0;
    raft_id vote = 0;
    raft_index first = 0;

    store->load_result = store->io.init(&store->io, 1, "1");
    if (store->load_result == 0)
        store->load_result =
            store->io.load(&store->io, &term, &vote, &store->snapshot, &first, &store->entries, &store->count);
    return store;
}

static void run_for(int ms)
{
    for (int waited_ms = 0; waited_ms < ms; waited_ms++) {
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
        uv_sleep(1);
    }
}

static int await(const int *status)
{
    for (int waited_ms = 0; *status == PENDING && waited_ms < PATIENCE_MS; waited_ms++)
        run_for(1);
    return *status;
}

static bool succeed(const int *status)
{
    while (await(status) == PENDING) /* The case's alarm ends this. */
        continue;
    return *status == 0;
}

static int *new_status(void)
{
    int *status = malloc(sizeof *status);

    *status = PENDING;
    return status;
}

static void appended(struct raft_io_append *request, int status)
{
    *(int *)request->data = status;
}

static int *append(Store *store, raft_term term)
{
    struct raft_io_append *request = calloc(1, sizeof *request);
    struct raft_entry *entry = malloc(sizeof *entry);

    *entry = command(term);
    request->data = new_status();
    REQUIRE(store->io.append(&store->io, request, entry, 1, appended) == 0);
    return request->data;
}

static void was_put(struct raft_io_snapshot_put *request, int status)
{
    *(int *)request->data = status;
}

static int *put(Store *store, raft_index index)
{
    struct raft_io_snapshot_put *request = calloc(1, sizeof *request);
    struct raft_snapshot *snapshot = malloc(sizeof *snapshot);

    *snapshot = (struct raft_snapshot){index, 1, servers("vvv"), 1, malloc(sizeof *snapshot->bufs), 1};
    *snapshot->bufs = bytes(8);
    request->data = new_status();
    REQUIRE(store->io.snapshot_put(&store->io, 100, request, snapshot, was_put) == 0);
    return request->data;
}

static struct raft_snapshot *gotten;

static void was_got(struct raft_io_snapshot_get *request, struct raft_snapshot *snapshot, int status)
{
    *(int *)request->data = status;
    gotten = snapshot;
}

static int get(Store *store)
{
    struct raft_io_snapshot_get request = {.data = new_status()};

    REQUIRE(store->io.snapshot_get(&store->io, &request, was_got) == 0);
    succeed(request.data);
    return *(int *)request.data;
}

/* With entries 1 to 3, of term 1. */
static Store *begin(void)
{
    Store *store = open_store("log");

    REQUIRE(store->load_result == 0 && store->io.set_term(&store->io, 2) == 0);
    for (int i = 0; i < 3; i++)
        REQUIRE(succeed(append(store, 1)));
    return store;
}

static const char *find(const char *pattern) /* The first, or NULL. */
{
    glob_t found;

    return glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathv[0] : NULL;
}

/* Writes fail with EFBIG, which needs no privilege and no special file system. */
static void fail_writes(bool do_fail)
{
    REQUIRE(signal(SIGXFSZ, SIG_IGN) != SIG_ERR &&
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){do_fail ? 0 : RLIM_INFINITY, RLIM_INFINITY}) == 0);
}

static void expect_third_of_term_2(void)
{
    const Store *store = open_store("log");

    REQUIRE(store->load_result == 0 && store->count >= 3);
    if (store->count != 3 || store->entries[2].term != 2)
        got("%zu entries, the third of term %llu", store->count, store->entries[2].term);
}

static uv_sem_t worker_is_free;

static void occupy_worker(uv_work_t *work)
{
    uv_sem_wait(&worker_is_free);
}

/* The pool has one thread, so the case can hold the snapshot's last step back, as a slow disk would. */
static void truncate_lost(bool is_triggered)
{
    static uv_work_t blocker;

    REQUIRE(setenv("UV_THREADPOOL_SIZE", "1", true) == 0 && uv_sem_init(&worker_is_free, 0) == 0);
    Store *store = begin();
    const int *snapshot = put(store, 1);

    while (!find("log/0*1-0*3")) /* The snapshot's barrier closes the segment. */
        run_for(1);
    REQUIRE(uv_queue_work(uv_default_loop(), &blocker, occupy_worker, NULL) == 0);
    if (!is_triggered) {
        uv_sem_post(&worker_is_free);
        REQUIRE(succeed(snapshot));
    }
    REQUIRE(succeed(append(store, 1)) && *snapshot == (is_triggered ? PENDING : 0));
    REQUIRE(store->io.truncate(&store->io, 3) == 0);
    const int *replacement = append(store, 2);

    uv_sem_post(&worker_is_free);
    REQUIRE(succeed(snapshot) && succeed(replacement));
    expect_third_of_term_2();
}

static void truncate_error(bool is_triggered)
{
    Store *store = begin();

    /* The shortened segment cannot be given its name. */
    REQUIRE(!is_triggered || mkdir("log/0000000000000001-0000000000000002", S_IRWXU) == 0);
    REQUIRE(store->io.truncate(&store->io, 3) == 0);
    if (!succeed(append(store, 2)))
        return;
    REQUIRE(!is_triggered || rmdir("log/0000000000000001-0000000000000002") == 0);
    expect_third_of_term_2();
}

static void write_error(bool is_triggered)
{
    Store *store = begin();

    while (!find("log/open-3")) /* Only the write is to fail, and not the making of spare segments. */
        run_for(1);
    run_for(10 * RETRY_MS);
    fail_writes(is_triggered);
    const int *status = append(store, 1);

    reach_fault();
    run_for(10 * RETRY_MS);
    fail_writes(false);
    succeed(status);
}

static void *allocate_filled(void *data, size_t size)
{
    return memset(malloc(size), 0x55, size);
}

static void snapshot_gone(bool is_triggered)
{
    Store *store = begin();
    struct raft_heap heap = *raft_heap_get();

    REQUIRE(succeed(put(store, 2)));
    REQUIRE(!is_triggered || truncate(find("log/snapshot-1-2-*[0-9]"), 0) == 0);
    heap.malloc = allocate_filled;
    raft_heap_set(&heap);
    if (get(store) == 0 && gotten->index != 2)
        got("status 0, with index %#llx and bufs %p", gotten->index, (void *)gotten->bufs);
}

static void snapshot_older(bool is_triggered)
{
    Store *store = begin();

    REQUIRE(succeed(put(store, 2)) && succeed(put(store, 3)));
    REQUIRE(!is_triggered || truncate(find("log/snapshot-1-3-*[0-9]"), 0) == 0);
    if (get(store) == 0 && gotten->index != 3)
        got("status 0, with the one at index %llu", gotten->index);
}

static void snapshot_no_room(bool is_triggered)
{
    Store *store = begin();

    fail_writes(is_triggered);
    const int *status = put(store, 2);

    REQUIRE(is_triggered || succeed(status));
    if (await(status) == PENDING && !*store->io.errmsg)
        got("neither in %d ms, with a retry every %d ms", PATIENCE_MS, RETRY_MS);
}

static void snapshot_unchecked(bool is_triggered)
{
    Store *store = begin();

    REQUIRE(succeed(put(store, 2)));
    FILE *file = fopen(find("log/snapshot-1-2-*[0-9]"), "r+");

    REQUIRE(file && fputc(is_triggered ? 'y' : 'x', file) != EOF && fclose(file) == 0);
    if (get(store) == 0 && memcmp(gotten->bufs->base, "xxxxxxxx", 8) != 0)
        got("status 0, with \"%.8s\"", (char *)gotten->bufs->base);
}

static void second_opener(bool is_triggered)
{
    begin();
    if (open_store(is_triggered ? "log" : "other")->load_result == 0 && !find("log/open-1"))
        got("success, and the first one's open segment is renamed");
}

static void segment_cut_short(bool is_triggered)
{
    begin();
    REQUIRE(truncate("log/open-1", FIRST_BATCH_BYTES + (is_triggered ? 20 : 0)) == 0);
    reach_fault();
    open_store("log");
}

static struct raft *start_lone_voter(Store *store)
{
    static struct raft raft;
    struct raft_configuration configuration = servers("v");

    REQUIRE(raft_init(&raft, &store->io, idle_fsm(), 1, "1") == 0 && raft_bootstrap(&raft, &configuration) == 0);
    raft_set_capacity_threshold(&raft, 0);
    REQUIRE(raft_start(&raft) == 0 && raft_state(&raft) == RAFT_LEADER);
    return &raft;
}

static void applied(struct raft_apply *request, int status, void *result)
{
    *(int *)request->data = status;
}

static void odd_entry(bool is_triggered)
{
    struct raft *raft = start_lone_voter(make_store("log"));
    struct raft_buffer first = bytes(is_triggered ? 5 : 8), second = bytes(8);
    struct raft_apply requests[] = {{.data = new_status()}, {.data = new_status()}};

    REQUIRE(raft_apply(raft, &requests[0], &first, 1, applied) == (is_triggered ? RAFT_INVALID : 0));
    reach_fault();
    if (raft_apply(raft, &requests[1], &second, 1, applied) != 0 || await(requests[1].data) != 0)
        got("no commit");
}

static void malformed_message(bool is_triggered)
{
    Store *store = make_store("log");
    uv_pipe_t *stream = raft_malloc(sizeof *stream);
    int ends[2];
    /* The preamble, and AppendEntries of term 0 with one entry, whose type is 9 or 1. */
    const uint64_t words[] = {RAFT_APPEND_ENTRIES, 56, 0, 0, 0, 0, 1, 1, (is_triggered ? 9 : 1) | 8ULL << 32};
    uint64_t wire[COUNT(words)];

    for (size_t i = 0; i < COUNT(words); i++)
        wire[i] = htole64(words[i]);
    start_lone_voter(store);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 &&
            uv_pipe_init(uv_default_loop(), stream, 0) == 0 && uv_pipe_open(stream, ends[0]) == 0);
    accept_stream(&store->transport, 2, "2", (uv_stream_t *)stream);
    REQUIRE(write(ends[1], wire, sizeof wire) > 0); /* The entry's bytes need not follow. */
    reach_fault();
    run_for(10 * RETRY_MS);
}

int main(int count, char **arguments)
{
    static const Case cases[] = {
        {"truncate-lost", "3 entries, the third of term 2", truncate_lost},
        {"truncate-error", "a failed append, or 3 entries, the third of term 2", truncate_error},
        {"write-error", "a retry or an error", write_error},
        {"snapshot-gone", "an error", snapshot_gone},
        {"snapshot-older", "an error, or the snapshot at index 3", snapshot_older},
        {"snapshot-no-room", "a callback or a message", snapshot_no_room},
        {"snapshot-unchecked", "an error", snapshot_unchecked},
        {"second-opener", "an error", second_opener},
        {"segment-cut-short", "the first entry, or an error", segment_cut_short},
        {"odd-entry", "the next entry to commit", odd_entry},
        {"malformed-message", "the connection to be closed", malformed_message},
    };

    return cases_main(cases, COUNT(cases), count, arguments);
}
