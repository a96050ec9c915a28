#include <inttypes.h>

#include "api/events/event_log_state.h"
#include "api/fabric/listing.h"
#include "db/history.h"
#include "proto/mastership.pb-c.h"

enum { REPEAT_MS = 600000, MAX_TEXT_BYTES = 1000 };

json_t *event_new(const char *kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_vprintf(text, format, arguments);
    va_end(arguments);
    if (text->len > MAX_TEXT_BYTES)
        g_string_append(g_string_truncate(text, MAX_TEXT_BYTES), "...");
    return json_pack("{ss so}", "event", kind, "text", json_text(text->str));
}

static json_t *dated(json_t *event, int64_t unix_ms)
{
    json_object_set_new(event, "time", json_time(unix_ms / 1000));
    json_object_set_new(event, "unix_ms", json_integer(unix_ms));
    return event;
}

/* Takes the event. Returns the count of the one that it replaces, or 0. */
static json_int_t keep(EventLog *log, json_t *event)
{
    json_int_t earlier = 0;

    for (size_t i = json_array_size(log->events); !earlier && i-- > 0;) {
        const json_t *older = json_array_get(log->events, i);

        if (number_at(older, "unix_ms") < number_at(event, "unix_ms") - REPEAT_MS)
            break;
        if (g_str_equal(text_at(older, "text"), text_at(event, "text"))) {
            earlier = number_at(older, "count");
            json_array_remove(log->events, i);
        }
    }
    if (json_array_size(log->events) == EVENTS_KEPT)
        json_array_remove(log->events, 0);
    json_array_append_new(log->events, event);
    if (g_str_equal(text_at(event, "event"), EVENT_FAULT))
        json_object_set(log->faults, text_at(event, "id"), json_object_get(event, "text"));
    if (g_str_equal(text_at(event, "event"), EVENT_FAULT_ENDED))
        json_object_del(log->faults, text_at(event, "id"));
    return earlier;
}

EventLog *event_log_new(const char *own_name, const char *stored)
{
    EventLog *log = g_new(EventLog, 1);
    g_auto(GStrv) lines = g_strsplit(stored ? stored : "", "\n", -1);

    *log = (EventLog){.own_name = g_strdup(own_name),
                      .events = json_array(),
                      .news = g_string_new(NULL),
                      .runs = json_object(),
                      .faults = json_object()};
    for (char **line = lines; *line; line++) {
        json_auto_t *event = json_loads(*line, 0, NULL);

        if (number_at(event, "unix_ms") > 0 && number_at(event, "count") > 0 && number_at(event, "count") < INT32_MAX)
            keep(log, json_incref(event));
    }
    return log;
}

void event_log_free(EventLog *log)
{
    json_decref(log->events);
    json_decref(log->status);
    json_decref(log->runs);
    json_decref(log->faults);
    g_string_free(log->news, TRUE);
    g_free(log->own_name);
    g_free(log);
}

static void append_line(GString *text, const json_t *event)
{
    g_autofree char *line = json_dumps(event, JSON_COMPACT);

    g_string_append_printf(text, "%s\n", line);
}

/* The others have a line of their own, from the part that they concern. */
static bool is_about_fabric(const char *kind)
{
    return g_regex_match_simple("^(switch|host|link|fault)", kind, 0, 0);
}

void event_log_add(EventLog *log, int64_t unix_ms, json_t *event)
{
    json_int_t count = keep(log, dated(event, unix_ms)) + 1;
    bool is_power_of_two = !(count & (count - 1));

    json_object_set_new(event, "count", json_integer(count));
    append_line(log->news, event);
    if (is_power_of_two && event_log_is_master(log) && is_about_fabric(text_at(event, "event"))) {
        g_autofree char *text = g_strdelimit(g_strdup(text_at(event, "text")), "\"", '\'');

        g_log(G_LOG_DOMAIN,
              g_str_equal(text_at(event, "event"), EVENT_FAULT) ? G_LOG_LEVEL_WARNING : G_LOG_LEVEL_MESSAGE,
              "%s count=%" JSON_INTEGER_FORMAT " what=\"%s\"", text_at(event, "event"), count, text);
    }
}

char *event_log_take_news(EventLog *log)
{
    char *news = log->news->len ? g_strdup(log->news->str) : NULL;

    g_string_truncate(log->news, 0);
    return news;
}

char *event_log_text(const EventLog *log)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(log->events); i++)
        append_line(text, json_array_get(log->events, i));
    return g_string_free(text, FALSE);
}

/* Takes both. */
static void add_replicated(GPtrArray *events, int64_t unix_ms, json_t *event, json_t *details)
{
    json_object_update_new(event, details);
    json_object_set_new(event, "count", json_integer(1));
    g_ptr_array_add(events, dated(event, unix_ms));
}

static void add_masters(GPtrArray *events, const DbView *view)
{
    scoped_message Pb__Mastership *record = db_get_message(view, DB_KEY(DB_MASTERSHIP, 0), &pb__mastership__descriptor);

    for (size_t i = 0; record && i < record->n_changes; i++) {
        const Pb__Mastership__Change *change = record->changes[i];

        add_replicated(events, change->unix_ms,
                       event_new("master changed", "epoch %" PRIu64 ": %s became master because %s", change->epoch,
                                 change->master, change->reason),
                       json_pack("{sI so so}", "epoch", (json_int_t)change->epoch, "master", json_text(change->master),
                                 "reason", json_text(change->reason)));
    }
}

static void add_revisions(GPtrArray *events, const DbView *view)
{
    uint64_t last = db_policy_revision(view);

    for (uint64_t revision = last - MIN(last, HISTORY_REVISIONS) + 1; revision <= last; revision++) {
        scoped_message Pb__Revision *note = db_history_note(view, revision);

        if (note)
            add_replicated(events, CLAMP(note->time_s, 0, INT64_MAX / 1000) * 1000,
                           event_new("policy changed", "revision %" PRIu64 " by %s (%s): %s", revision, note->author,
                                     note->command, note->summary),
                           json_pack("{sI so}", "revision", (json_int_t)revision, "author", json_text(note->author)));
    }
}

static int by_time(const void *a, const void *b)
{
    json_int_t left = number_at(*(json_t *const *)a, "unix_ms"), right = number_at(*(json_t *const *)b, "unix_ms");

    return (left > right) - (left < right);
}

GBytes *event_log_reply(const EventLog *log, const DbView *view, const char *filter)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autofree char *folded = filter ? listing_fold(filter) : NULL;
    Listing listing = {.filter = folded, .rows = json_array()};

    add_masters(events, view);
    add_revisions(events, view);
    for (size_t i = 0; i < json_array_size(log->events); i++)
        g_ptr_array_add(events, json_incref(json_array_get(log->events, i)));
    g_ptr_array_sort(events, by_time);
    for (unsigned i = 0; i < events->len; i++)
        listing_add(&listing, events->pdata[i]);
    return reply_new(EXIT_DONE, json_pack("{so}", "events", listing.rows), "%zu events, as %s saw them.",
                     json_array_size(listing.rows), log->own_name);
}
