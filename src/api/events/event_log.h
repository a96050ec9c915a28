/* api/events/event_log.h: the recent events, as one member saw them. A core: it is told the calendar's time, and
 * callers take turns. Changes of master and of the policy are not kept here, since the database has them. */
#pragma once
#include "command/reply.h"
#include "db/view.h"

/* A request that gives the status once it has changed. Its operand is the message of the last reply, or "0". */
#define VERB_NEWS "news"

enum { EVENTS_KEPT = 1000 };

typedef struct EventLog EventLog;

/* `stored` has lines from the two functions at the end, or is NULL. Damaged ones are left out. */
EventLog *event_log_new(const char *own_name, const char *stored);
void event_log_free(EventLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventLog, event_log_free)

/* Takes an object with "event" and "text". One that repeats a recent event replaces it, and is counted. */
void event_log_add(EventLog *log, int64_t unix_ms, json_t *event);
json_t *event_new(const char *kind, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds what differs from the last `status`, which is the object of qsmctl status --json. */
void event_log_follow_status(EventLog *log, int64_t unix_ms, json_t *status);
bool event_log_is_current(const EventLog *log); /* By that status, this member's database shows the fabric. */

/* The reply to `qsmctl events`, oldest first. `filter` may be NULL. */
GBytes *event_log_reply(const EventLog *log, const DbView *view, const char *filter);

char *event_log_take_news(EventLog *log);  /* A line for each event since the last call. NULL if there is none. */
char *event_log_text(const EventLog *log); /* A line for each that is kept. */
