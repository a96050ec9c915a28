#include "qsmd/reader.h"

#include "qsmd/files.h"

/* The loop and each errand hold a reference, since a read may outlast the daemon. */
struct Reader {
    char **arguments;
    void *user;
    GThreadPool *thread;
    uv_async_t bell;
    unsigned unfinished; /* The control thread's. */

    GMutex lock;
    GQueue finished;
    bool is_closed;
};

typedef struct {
    Reader *reader;
    ReaderDone done;
    uint64_t client;
    GBytes *bytes;
    bool reads;
    Reading reading;
} Errand;

static void reader_clear(void *data)
{
    Reader *reader = data;

    g_strfreev(reader->arguments);
    g_mutex_clear(&reader->lock);
}

static void errand_free(void *data)
{
    Errand *errand = data;

    g_clear_pointer(&errand->reading.options, options_free);
    g_clear_error(&errand->reading.error);
    policy_files_clear(&errand->reading.files);
    g_bytes_unref(errand->bytes);
    g_atomic_rc_box_release_full(errand->reader, reader_clear);
    g_free(errand);
}

static void run_errand(void *data, void *user G_GNUC_UNUSED)
{
    Errand *errand = data;
    Reader *reader = errand->reader;

    if (errand->reads)
        errand->reading.options = files_reread(reader->arguments, &errand->reading.files, &errand->reading.error);
    g_mutex_lock(&reader->lock);
    bool is_closed = reader->is_closed;

    if (!is_closed) {
        g_queue_push_tail(&reader->finished, errand);
        uv_async_send(&reader->bell);
    }
    g_mutex_unlock(&reader->lock);
    if (is_closed)
        errand_free(errand);
}

static Errand *take_finished(Reader *reader)
{
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&reader->lock);

    return g_queue_pop_head(&reader->finished);
}

static void on_bell(uv_async_t *bell)
{
    Reader *reader = bell->data;

    for (Errand *errand; (errand = take_finished(reader)); errand_free(errand)) {
        reader->unfinished--;
        errand->done(reader->user, errand->reads ? &errand->reading : NULL, errand->client, errand->bytes);
    }
}

Reader *reader_new(uv_loop_t *loop, const Options *running, void *user)
{
    Reader *reader = g_atomic_rc_box_new0(Reader);

    reader->arguments = g_strdupv(running->arguments);
    reader->user = user;
    reader->thread = g_thread_pool_new_full(run_errand, NULL, errand_free, 1, TRUE, NULL);
    g_mutex_init(&reader->lock);
    uv_async_init(loop, &reader->bell, on_bell);
    reader->bell.data = reader;
    return reader;
}

static void release(uv_handle_t *bell)
{
    g_atomic_rc_box_release_full(bell->data, reader_clear);
}

void reader_close(Reader *reader)
{
    g_mutex_lock(&reader->lock);
    reader->is_closed = true;
    g_mutex_unlock(&reader->lock);
    g_thread_pool_free(reader->thread, TRUE, !reader->unfinished);
    g_queue_clear_full(&reader->finished, errand_free);
    uv_close((uv_handle_t *)&reader->bell, release);
}

static void push(Reader *reader, Errand errand)
{
    errand.reader = g_atomic_rc_box_acquire(reader);
    errand.bytes = errand.bytes ? g_bytes_ref(errand.bytes) : NULL;
    reader->unfinished++;
    g_thread_pool_push(reader->thread, g_memdup2(&errand, sizeof errand), NULL);
}

void reader_read(Reader *reader, ReaderDone done, uint64_t client, GBytes *bytes)
{
    push(reader, (Errand){.done = done, .client = client, .bytes = bytes, .reads = true});
}

void reader_follow(Reader *reader, ReaderDone done, uint64_t client, GBytes *bytes)
{
    if (reader->unfinished)
        push(reader, (Errand){.done = done, .client = client, .bytes = bytes});
    else
        done(reader->user, NULL, client, bytes);
}
