#include "qsmd/watch.h"

#include "api/events/command_log.h"
#include "api/fabric/lister.h"
#include "http/server.h"
#include "qsmd/event_keeper.h"
#include "qsmd/files.h"
#include "qsmd/restart.h"

#define STATUS_CLIENT (UINT64_MAX - 100) /* The control socket counts up from 1. */

enum { PATIENCE_US = 2 * G_USEC_PER_SEC };

typedef struct {
    uint64_t client;
    GBytes *request; /* Afterwards NULL, or what the member is to carry out. */
    GBytes *reply;
} Errand;

struct Watch {
    const Options *options;
    bool is_restart;
    ControlSocket *control;
    Member *member;
    Lister *lister;
    EventKeeper *event_keeper;
    HttpServer *server; /* NULL without --http. */

    GThreadPool *worker;
    GAsyncQueue *finished;
    uv_async_t bell;
    _Atomic bool is_closing;

    /* However many want the status, the control thread is asked once at a time, and they share the reply. */
    GMutex lock;
    GCond answered;
    bool is_asked;
    uint64_t replies;
    GBytes *status;
};

static void errand_free(void *errand)
{
    g_bytes_unref(((Errand *)errand)->request);
    g_bytes_unref(((Errand *)errand)->reply);
    g_free(errand);
}

static bool is_listing(const Pb__Request *request)
{
    return lister_knows(request->verb) || g_str_equal(request->verb, "events");
}

static GBytes *list(Watch *watch, const Pb__Request *request)
{
    if (!lister_knows(request->verb))
        return event_keeper_reply(watch->event_keeper, request->n_operands ? request->operands[0] : NULL);
    g_autoptr(DbView) view = member_view(watch->member);

    return lister_answer(watch->lister, view, request);
}

static void translate(Watch *watch, Errand *errand, Pb__Request *request)
{
    g_autoptr(DbView) view = member_view(watch->member);

    errand->reply = lister_translate(watch->lister, view, request);
    if (!errand->reply)
        errand->request = message_pack(&request->base);
}

static void run_errand(void *data, void *user)
{
    Errand *errand = data;
    Watch *watch = user;
    g_autoptr(GBytes) packed = g_steal_pointer(&errand->request);
    scoped_message Pb__Request *request = message_unpack(&pb__request__descriptor, packed);

    if (!watch->is_closing && is_listing(request))
        errand->reply = list(watch, request);
    else if (!watch->is_closing)
        translate(watch, errand, request);
    g_async_queue_push(watch->finished, errand);
    uv_async_send(&watch->bell);
}

static void on_bell(uv_async_t *bell)
{
    Watch *watch = bell->data;

    for (Errand *errand; (errand = g_async_queue_try_pop(watch->finished)); errand_free(errand))
        if (errand->reply)
            control_socket_reply(watch->control, errand->client, errand->reply);
        else if (errand->request && control_socket_is_waiting(watch->control, errand->client))
            member_request(watch->member, errand->client, errand->request);
}

bool watch_take_request(Watch *watch, uint64_t client, const Pb__Request *request, GBytes *packed)
{
    json_t *event = command_log_note(request, control_socket_user(watch->control, client));

    if (event)
        event_keeper_note(watch->event_keeper, event);
    if (!is_listing(request) && !lister_translates(request))
        return false;
    g_thread_pool_push(watch->worker, g_memdup2(&(Errand){client, g_bytes_ref(packed), NULL}, sizeof(Errand)), NULL);
    return true;
}

bool watch_take_reply(Watch *watch, uint64_t client, GBytes *reply)
{
    if (client == EVENT_KEEPER_CLIENT)
        event_keeper_take_reply(watch->event_keeper, reply);
    if (client != STATUS_CLIENT)
        return client == EVENT_KEEPER_CLIENT;
    g_mutex_lock(&watch->lock);
    g_bytes_unref(watch->status);
    watch->status = g_bytes_ref(reply);
    watch->is_asked = false;
    watch->replies++;
    g_cond_broadcast(&watch->answered);
    g_mutex_unlock(&watch->lock);
    return true;
}

static GBytes *ask_status(Watch *watch)
{
    scoped_message Pb__Request *request = request_new("status");
    g_autoptr(GBytes) packed = message_pack(&request->base);
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&watch->lock);
    int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;
    uint64_t replies = watch->replies;

    if (!watch->is_asked)
        member_request(watch->member, STATUS_CLIENT, packed);
    watch->is_asked = true;
    while (watch->replies == replies)
        if (watch->is_closing || !g_cond_wait_until(&watch->answered, &watch->lock, deadline_us))
            return NULL;
    return g_bytes_ref(watch->status);
}

/* On a connection's own thread. */
static GBytes *ask(void *user, const Pb__Request *request)
{
    Watch *watch = user;

    if (!is_listing(request))
        return ask_status(watch);
    return watch->is_closing ? NULL : list(watch, request);
}

static bool is_restart_pending(void)
{
    return restart_has_new_program() || files_have_local_changes();
}

static const char *own_name(const Watch *watch)
{
    return cluster_own_name(&watch->options->cluster);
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

    watch->options = options;
    watch->is_restart = is_restart;
    watch->control = control;
    watch->server = server;
    watch->lister = lister_new(options->node_name_map);
    watch->finished = g_async_queue_new_full(errand_free);
    g_mutex_init(&watch->lock);
    g_cond_init(&watch->answered);
    uv_async_init(loop, &watch->bell, on_bell);
    watch->bell.data = watch;
    return watch;
}

bool watch_start(Watch *watch, Member *member, Supervisor *supervisor, GError **error)
{
    watch->member = member;
    watch->event_keeper = event_keeper_start(watch->options, member, supervisor);
    event_keeper_note(watch->event_keeper,
                      event_new(watch->is_restart ? "member restarted" : "member started", "%s %s, on version %s",
                                own_name(watch), watch->is_restart ? "restarted in place" : "started", QSM_VERSION));
    watch->worker = g_thread_pool_new(run_errand, watch, 1, TRUE, error);
    return watch->worker &&
           (!watch->server ||
            http_server_start(watch->server, &(Site){own_name(watch), ask, watch, is_restart_pending}, error));
}

static void watch_free(uv_handle_t *bell)
{
    Watch *watch = bell->data;

    g_bytes_unref(watch->status);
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
    event_keeper_note(watch->event_keeper, event_new("member stopped", "%s stopped", own_name(watch)));
    event_keeper_stop(watch->event_keeper);
    uv_close((uv_handle_t *)&watch->bell, watch_free);
}
