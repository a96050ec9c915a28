#include "qsmd/watch.h"

#include "api/lister.h"
#include "http/server.h"

#define FIRST_CLIENT (UINT64_MAX - 100) /* The control socket counts up from 1. */

enum { PATIENCE_US = 2 * G_USEC_PER_SEC };

/* What HTTP may ask of the control thread. */
static const char *const control_verbs[] = {"status", "events"};

/* However many clients want it, it is asked once at a time, and they share the reply. */
typedef struct {
    bool is_asked;
    uint64_t replies;
    GBytes *reply;
} Question;

typedef struct {
    uint64_t client;
    GBytes *bytes; /* The request, and then the reply. */
} Errand;

struct Watch {
    const char *own_name;
    ControlSocket *control;
    Member *member;
    Lister *lister;
    HttpServer *server; /* NULL without --http. */

    GThreadPool *worker;
    GAsyncQueue *finished;
    uv_async_t bell;
    _Atomic bool is_closing;

    GMutex lock;
    GCond answered;
    Question questions[G_N_ELEMENTS(control_verbs)];
};

static void errand_free(void *errand)
{
    g_bytes_unref(((Errand *)errand)->bytes);
    g_free(errand);
}

static GBytes *list(Watch *watch, const Pb__Request *request)
{
    g_autoptr(DbView) view = member_view(watch->member);

    return lister_answer(watch->lister, view, request);
}

static void run_errand(void *data, void *user)
{
    Errand *errand = data;
    Watch *watch = user;
    g_autoptr(GBytes) packed = g_steal_pointer(&errand->bytes);
    scoped_message Pb__Request *request = message_unpack(&pb__request__descriptor, packed);

    errand->bytes = watch->is_closing ? NULL : list(watch, request);
    g_async_queue_push(watch->finished, errand);
    uv_async_send(&watch->bell);
}

static void on_bell(uv_async_t *bell)
{
    Watch *watch = bell->data;

    for (Errand *errand; (errand = g_async_queue_try_pop(watch->finished)); errand_free(errand))
        control_socket_reply(watch->control, errand->client, errand->bytes);
}

bool watch_take_request(Watch *watch, uint64_t client, const Pb__Request *request, GBytes *packed)
{
    if (!lister_knows(request->verb))
        return false;
    g_thread_pool_push(watch->worker, g_memdup2(&(Errand){client, g_bytes_ref(packed)}, sizeof(Errand)), NULL);
    return true;
}

bool watch_take_reply(Watch *watch, uint64_t client, GBytes *reply)
{
    if (client - FIRST_CLIENT >= G_N_ELEMENTS(control_verbs))
        return false;
    Question *question = &watch->questions[client - FIRST_CLIENT];

    g_mutex_lock(&watch->lock);
    g_bytes_unref(question->reply);
    *question = (Question){.replies = question->replies + 1, .reply = g_bytes_ref(reply)};
    g_cond_broadcast(&watch->answered);
    g_mutex_unlock(&watch->lock);
    return true;
}

static GBytes *ask_control(Watch *watch, unsigned number, const Pb__Request *request)
{
    g_autoptr(GBytes) packed = message_pack(&request->base);
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&watch->lock);
    Question *question = &watch->questions[number];
    int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;
    uint64_t replies = question->replies;

    if (!question->is_asked)
        member_request(watch->member, FIRST_CLIENT + number, packed);
    question->is_asked = true;
    while (question->replies == replies)
        if (watch->is_closing || !g_cond_wait_until(&watch->answered, &watch->lock, deadline_us))
            return NULL;
    return g_bytes_ref(question->reply);
}

/* On a connection's own thread. */
static GBytes *ask(void *user, const Pb__Request *request)
{
    Watch *watch = user;

    for (unsigned number = 0; number < G_N_ELEMENTS(control_verbs); number++)
        if (g_str_equal(request->verb, control_verbs[number]))
            return ask_control(watch, number, request);
    return watch->is_closing ? NULL : list(watch, request);
}

Watch *watch_new(uv_loop_t *loop, const Options *options, ControlSocket *control, bool is_restart, GError **error)
{
    g_autoptr(GError) cause = NULL;
    HttpServer *server = options->http ? http_server_new(options->http, &cause) : NULL;

    if (cause && !is_restart) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    if (cause)
        g_warning("HTTP not served reason=\"%s\"", cause->message);
    Watch *watch = g_new0(Watch, 1);

    watch->own_name = options->cluster.members[options->cluster.self].name;
    watch->control = control;
    watch->server = server;
    watch->lister = lister_new();
    watch->finished = g_async_queue_new_full(errand_free);
    g_mutex_init(&watch->lock);
    g_cond_init(&watch->answered);
    uv_async_init(loop, &watch->bell, on_bell);
    watch->bell.data = watch;
    return watch;
}

bool watch_start(Watch *watch, Member *member, GError **error)
{
    watch->member = member;
    watch->worker = g_thread_pool_new(run_errand, watch, 1, TRUE, error);
    return watch->worker &&
           (!watch->server || http_server_start(watch->server, &(Site){watch->own_name, ask, watch}, error));
}

static void watch_free(uv_handle_t *bell)
{
    Watch *watch = bell->data;

    for (unsigned number = 0; number < G_N_ELEMENTS(control_verbs); number++)
        g_bytes_unref(watch->questions[number].reply);
    g_async_queue_unref(watch->finished);
    lister_free(watch->lister);
    g_cond_clear(&watch->answered);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}

void watch_close(Watch *watch)
{
    g_mutex_lock(&watch->lock);
    watch->is_closing = true;
    g_cond_broadcast(&watch->answered);
    g_mutex_unlock(&watch->lock);
    g_clear_pointer(&watch->server, http_server_free);
    g_thread_pool_free(watch->worker, FALSE, TRUE);
    uv_close((uv_handle_t *)&watch->bell, watch_free);
}
