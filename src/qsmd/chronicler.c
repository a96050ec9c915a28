#include "qsmd/chronicler.h"

#include <stdio.h>

#include "api/movements.h"
#include "api/request.h"
#include "base/clock.h"
#include "config/text_file.h"

enum { LOOK_INTERVAL_US = 100000, IDLE_US = 60 * G_USEC_PER_SEC };
enum { MIN_STALE_BYTES = 64 << 10, MAX_FILE_BYTES = 8 << 20 };

/* One with neither ends the thread. */
typedef struct {
    json_t *event;
    GBytes *news;
} Note;

struct Chronicler {
    const Options *options;
    Member *member;
    Supervisor *supervisor;
    GThread *thread;
    GAsyncQueue *notes; /* Of Note. */

    GMutex lock;
    Chronicle *chronicle;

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

static void add(Chronicler *chronicler, json_t *event)
{
    g_mutex_lock(&chronicler->lock);
    chronicle_add(chronicler->chronicle, unix_now_ms(), event);
    g_mutex_unlock(&chronicler->lock);
}

static void ask_for_news(Chronicler *chronicler)
{
    scoped_message Pb__Request *request = request_new(VERB_NEWS);

    request_add_operand(request, chronicler->fingerprint);
    g_autoptr(GBytes) packed = message_pack(&request->base);

    member_request(chronicler->member, CHRONICLER_CLIENT, packed);
}

static void read_news(Chronicler *chronicler, GBytes *news)
{
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, news);

    g_free(chronicler->fingerprint);
    json_decref(chronicler->status);
    chronicler->fingerprint = g_strdup(reply->message);
    chronicler->status = json_loads(reply->json, 0, NULL);
    supervisor_describe(chronicler->supervisor, cluster_own_name(&chronicler->options->cluster), chronicler->status);
}

static void look(Chronicler *chronicler)
{
    g_autoptr(DbView) view = member_view(chronicler->member); /* No older than the status. */

    g_mutex_lock(&chronicler->lock);
    chronicle_follow_status(chronicler->chronicle, unix_now_ms(), chronicler->status);
    g_mutex_unlock(&chronicler->lock);
    /* The log may have been discarded since the status. */
    if (!chronicle_is_current(chronicler->chronicle) || !db_get(view, DB_KEY(DB_POLICY, 0)))
        return;
    g_autoptr(DbView) before = chronicler->view;

    chronicler->view = g_steal_pointer(&view);
    json_auto_t *events =
        before ? movements_between(before, chronicler->view, chronicler->options->node_name_map) : NULL;

    for (size_t i = 0; i < json_array_size(events); i++)
        add(chronicler, json_deep_copy(json_array_get(events, i)));
}

/* The file is only a convenience, so it is not synced, and the log is left to tell of a bad disk. */
static void store(Chronicler *chronicler)
{
    g_autofree char *news = chronicle_take_news(chronicler->chronicle);

    if (!news)
        return;
    FILE *file = strlen(news) <= chronicler->room ? fopen(chronicler->path, "ae") : NULL;
    bool is_appended = file && fputs(news, file) >= 0;

    if (file && fclose(file) == 0 && is_appended) {
        chronicler->room -= strlen(news);
        return;
    }
    g_autofree char *text = chronicle_text(chronicler->chronicle);

    chronicler->room = text_file_write(chronicler->path, text, NULL) ? MAX(strlen(text), MIN_STALE_BYTES) : 0;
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
    Chronicler *chronicler = data;

    for (int64_t ask_at_us = 0;; store(chronicler)) {
        if (g_get_monotonic_time() >= ask_at_us) {
            ask_for_news(chronicler);
            ask_at_us = NEVER;
        }
        int64_t wait_us = CLAMP(ask_at_us - g_get_monotonic_time(), 0, IDLE_US);
        g_autoptr(Note) note = g_async_queue_timeout_pop(chronicler->notes, (guint64)wait_us);

        if (note && !note->event && !note->news)
            return NULL;
        if (note && note->event)
            add(chronicler, g_steal_pointer(&note->event));
        if (note && note->news) {
            read_news(chronicler, note->news);
            ask_at_us = g_get_monotonic_time() + LOOK_INTERVAL_US;
        }
        if (note ? note->news != NULL : ask_at_us == NEVER) /* With no news, a reminder may be due. */
            look(chronicler);
    }
}

Chronicler *chronicler_start(const Options *options, Member *member, Supervisor *supervisor)
{
    Chronicler *chronicler = g_new(Chronicler, 1);
    char *path = g_build_filename(options->data_dir, "events", NULL);
    g_autoptr(GBytes) file = text_file_read(path, MAX_FILE_BYTES, NULL);
    g_autofree char *stored = file ? g_strndup(g_bytes_get_data(file, NULL), g_bytes_get_size(file)) : NULL;

    *chronicler = (Chronicler){.options = options,
                               .member = member,
                               .supervisor = supervisor,
                               .notes = g_async_queue_new_full((GDestroyNotify)note_free),
                               .fingerprint = g_strdup("0"),
                               .chronicle = chronicle_new(options->cluster.members[options->cluster.self].name, stored),
                               .path = path};
    g_mutex_init(&chronicler->lock);
    chronicler->thread = g_thread_new("events", run, chronicler);
    return chronicler;
}

void chronicler_stop(Chronicler *chronicler)
{
    chronicler_note(chronicler, NULL);
    g_thread_join(chronicler->thread);
    g_async_queue_unref(chronicler->notes);
    g_clear_pointer(&chronicler->view, db_view_unref);
    chronicle_free(chronicler->chronicle);
    g_mutex_clear(&chronicler->lock);
    json_decref(chronicler->status);
    g_free(chronicler->fingerprint);
    g_free(chronicler->path);
    g_free(chronicler);
}

void chronicler_note(Chronicler *chronicler, json_t *event)
{
    g_async_queue_push(chronicler->notes, g_memdup2(&(Note){.event = event}, sizeof(Note)));
}

void chronicler_take_reply(Chronicler *chronicler, GBytes *reply)
{
    g_async_queue_push(chronicler->notes, g_memdup2(&(Note){.news = g_bytes_ref(reply)}, sizeof(Note)));
}

GBytes *chronicler_reply(Chronicler *chronicler, const char *filter)
{
    g_autoptr(DbView) view = member_view(chronicler->member);
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&chronicler->lock);

    return chronicle_reply(chronicler->chronicle, view, filter);
}
