#include "qsmd/chronicler.h"

#include <stdio.h>

#include "api/movements.h"
#include "api/request.h"
#include "config/text_file.h"

enum { LOOK_INTERVAL_US = 250000, MIN_STALE_BYTES = 64 << 10, MAX_FILE_BYTES = 8 << 20 };

struct Chronicler {
    const Options *options;
    Member *member;
    StatusSource ask_status;
    void *user;
    GThread *thread;
    GAsyncQueue *notes; /* Of events. A JSON null ends the thread. */

    GMutex lock;
    Chronicle *chronicle;

    /* The thread's. */
    char *path;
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

static void look(Chronicler *chronicler)
{
    g_autoptr(GBytes) packed = chronicler->ask_status(chronicler->user);
    scoped_message Pb__Reply *reply = packed ? message_unpack(&pb__reply__descriptor, packed) : NULL;
    json_auto_t *status = reply ? json_loads(reply->json, 0, NULL) : NULL;

    if (!status)
        return;
    g_autoptr(DbView) view = member_view(chronicler->member); /* No older than the status. */

    g_mutex_lock(&chronicler->lock);
    chronicle_follow_status(chronicler->chronicle, unix_now_ms(), status);
    g_mutex_unlock(&chronicler->lock);
    if (!chronicle_is_current(chronicler->chronicle))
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

static void *run(void *data)
{
    Chronicler *chronicler = data;

    for (int64_t look_at_us = 0;; store(chronicler)) {
        int64_t wait_us = look_at_us - g_get_monotonic_time();
        json_t *note = wait_us > 0 ? g_async_queue_timeout_pop(chronicler->notes, (guint64)wait_us) : NULL;

        if (json_is_null(note))
            return NULL;
        if (note) {
            add(chronicler, note);
        } else {
            look(chronicler);
            look_at_us = g_get_monotonic_time() + LOOK_INTERVAL_US;
        }
    }
}

Chronicler *chronicler_start(const Options *options, Member *member, StatusSource ask_status, void *user)
{
    Chronicler *chronicler = g_new(Chronicler, 1);
    char *path = g_build_filename(options->data_dir, "events", NULL);
    g_autoptr(GBytes) file = text_file_read(path, MAX_FILE_BYTES, NULL);
    g_autofree char *stored = file ? g_strndup(g_bytes_get_data(file, NULL), g_bytes_get_size(file)) : NULL;

    *chronicler = (Chronicler){.options = options,
                               .member = member,
                               .ask_status = ask_status,
                               .user = user,
                               .notes = g_async_queue_new(),
                               .chronicle = chronicle_new(options->cluster.members[options->cluster.self].name, stored),
                               .path = path};
    g_mutex_init(&chronicler->lock);
    chronicler->thread = g_thread_new("events", run, chronicler);
    return chronicler;
}

void chronicler_stop(Chronicler *chronicler)
{
    chronicler_note(chronicler, json_null());
    g_thread_join(chronicler->thread);
    g_async_queue_unref(chronicler->notes);
    g_clear_pointer(&chronicler->view, db_view_unref);
    chronicle_free(chronicler->chronicle);
    g_mutex_clear(&chronicler->lock);
    g_free(chronicler->path);
    g_free(chronicler);
}

void chronicler_note(Chronicler *chronicler, json_t *event)
{
    g_async_queue_push(chronicler->notes, event);
}

GBytes *chronicler_reply(Chronicler *chronicler, const char *filter)
{
    g_autoptr(DbView) view = member_view(chronicler->member);
    g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&chronicler->lock);

    return chronicle_reply(chronicler->chronicle, view, filter);
}
