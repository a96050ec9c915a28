#include "qsmd/event_keeper.h"

#include <stdio.h>

#include "api/events/movements.h"
#include "base/clock.h"
#include "command/request.h"
#include "config/text_file.h"

enum { LOOK_INTERVAL_US = 100000, IDLE_US = 60 * G_USEC_PER_SEC };
enum { MIN_STALE_BYTES = 64 << 10, MAX_FILE_BYTES = 8 << 20 };

/* One with neither ends the thread. */
typedef struct {
    json_t *event;
    GBytes *news;
} Note;

struct EventKeeper {
    const Options *options;
    Member *member;
    Supervisor *supervisor;
    GThread *thread;
    GAsyncQueue *notes; /* Of Note. */

    GMutex lock;
    EventLog *log;

    /* The thread's. */
    char *path;
    char *fingerprint; /* Of `status`. */
    json_t *status;
    DbView *view; /* As of the last look at the fabric, or NULL. */
    size_t room;  /* What may be appended to the file before it is written anew. */
};

static int64_t unix_now_ms(void)
{
    return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}

static void add(EventKeeper *keeper, json_t *event)
{
    g_mutex_lock(&keeper->lock);
    event_log_add(keeper->log, unix_now_ms(), event);
    g_mutex_unlock(&keeper->lock);
}

static void ask_for_news(EventKeeper *keeper)
{
    scoped_message Pb__Request *request = request_new(VERB_NEWS);

    request_add_operand(request, keeper->fingerprint);
    g_autoptr(GBytes) packed = message_pack(&request->base);

    member_request(keeper->member, EVENT_KEEPER_CLIENT, packed);
}

static void read_news(EventKeeper *keeper, GBytes *news)
{
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, news);

    g_free(keeper->fingerprint);
    json_decref(keeper->status);
    keeper->fingerprint = g_strdup(reply->message);
    keeper->status = json_loads(reply->json, 0, NULL);
    supervisor_describe(keeper->supervisor, cluster_own_name(&keeper->options->cluster), keeper->status);
}

static void look(EventKeeper *keeper)
{
    g_autoptr(DbView) view = member_view(keeper->member); /* No older than the status. */

    g_mutex_lock(&keeper->lock);
    event_log_follow_status(keeper->log, unix_now_ms(), keeper->status);
    g_mutex_unlock(&keeper->lock);
    /* The log may have been discarded since the status. */
    if (!event_log_is_current(keeper->log) || !db_get(view, DB_KEY(DB_POLICY, 0)))
        return;
    g_autoptr(DbView) before = keeper->view;

    keeper->view = g_steal_pointer(&view);
    json_auto_t *events = before ? movements_between(before, keeper->view, keeper->options->node_name_map) : NULL;

    for (size_t i = 0; i < json_array_size(events); i++)
        add(keeper, json_deep_copy(json_array_get(events, i)));
}

/* The file is only a convenience, so it is not synced, and the log is left to tell of a bad disk. */
static void store(EventKeeper *keeper)
{
    g_autofree char *news = event_log_take_news(keeper->log);

    if (!news)
        return;
    FILE *file = strlen(news) <= keeper->room ? fopen(keeper->path, "ae") : NULL;
    bool is_appended = file && fputs(news, file) >= 0;

    if (file && fclose(file) == 0 && is_appended) {
        keeper->room -= strlen(news);
        return;
    }
    g_autofree char *text = event_log_text(keeper->log);

    keeper->room = text_file_write(keeper->path, text, NULL) ? MAX(strlen(text), MIN_STALE_BYTES) : 0;
}

static void note_free(Note *note)
{
    json_decref(note->event);
    g_bytes_unref(note->news);
    g_free(note);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Note, note_free)

/* It pauses before it asks again, so that a storm of commits costs the control thread few answers. */
static void *run(void *data)
{
    EventKeeper *keeper = data;

    for (int64_t ask_at_us = 0;; store(keeper)) {
        if (g_get_monotonic_time() >= ask_at_us) {
            ask_for_news(keeper);
            ask_at_us = NEVER;
        }
        int64_t wait_us = CLAMP(ask_at_us - g_get_monotonic_time(), 0, IDLE_US);
        g_autoptr(Note) note = g_async_queue_timeout_pop(keeper->notes, (guint64)wait_us);

        if (note && !note->event && !note->news)
            return NULL;
        if (note && note->event)
            add(keeper, g_steal_pointer(&note->event));
        if (note && note->news) {
            read_news(keeper, note->news);
            ask_at_us = g_get_monotonic_time() + LOOK_INTERVAL_US;
        }
        if (note ? note->news != NULL : ask_at_us == NEVER) /* With no news, a reminder may be due. */
            look(keeper);
    }
}

EventKeeper *event_keeper_start(const Options *options, Member *member, Supervisor *supervisor)
{
    EventKeeper *keeper = g_new(EventKeeper, 1);
    char *path = g_build_filename(options->data_dir, "events", NULL);
    g_autoptr(GBytes) file = text_file_read(path, MAX_FILE_BYTES, NULL);
    g_autofree char *stored = file ? g_strndup(g_bytes_get_data(file, NULL), g_bytes_get_size(file)) : NULL;

    *keeper = (EventKeeper){.options = options,
                            .member = member,
                            .supervisor = supervisor,
                            .notes = g_async_queue_new_full((GDestroyNotify)note_free),
                            .fingerprint = g_strdup("0"),
                            .log = event_log_new(options->cluster.members[options->cluster.self].name, stored),
                            .path = path};
    g_mutex_init(&keeper->lock);
    keeper->thread = g_thread_new("events", run, keeper);
    return keeper;
}

void event_keeper_stop(EventKeeper *keeper)
{
    event_keeper_note(keeper, NULL);
    g_thread_join(keeper->thread);
    g_async_queue_unref(keeper->notes);
    g_clear_pointer(&keeper->view, db_view_unref);
    event_log_free(keeper->log);
    g_mutex_clear(&keeper->lock);
    json_decref(keeper->status);
    g_free(keeper->fingerprint);
    g_free(keeper->path);
    g_free(keeper);
}

void event_keeper_note(EventKeeper *keeper, json_t *event)
{
    g_async_queue_push(keeper->notes, g_memdup2(&(Note){.event = event}, sizeof(Note)));
}

void event_keeper_take_reply(EventKeeper *keeper, GBytes *reply)
{
    g_async_queue_push(keeper->notes, g_memdup2(&(Note){.news = g_bytes_ref(reply)}, sizeof(Note)));
}

GBytes *event_keeper_reply(EventKeeper *keeper, const char *filter)
{
    g_autoptr(DbView) view = member_view(keeper->member);
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&keeper->lock);

    return event_log_reply(keeper->log, view, filter);
}
