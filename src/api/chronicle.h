/* api/chronicle.h: the recent events, as one member saw them. A core: it is told the calendar's time, and callers take
 * turns. Changes of master and of the policy are not kept here, since the database has them. */
#pragma once
#include "api/reply.h"
#include "db/view.h"

/* A request that gives the status once it has changed. Its operand is the message of the last reply, or "0". */
#define VERB_NEWS "news"

enum { CHRONICLE_EVENTS = 1000 };

typedef struct Chronicle Chronicle;

/* `stored` has lines from the two functions at the end, or is NULL. Damaged ones are left out. */
Chronicle *chronicle_new(const char *own_name, const char *stored);
void chronicle_free(Chronicle *chronicle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chronicle, chronicle_free)

/* Takes an object with "event" and "text". One that repeats a recent event replaces it, and is counted. */
void chronicle_add(Chronicle *chronicle, int64_t unix_ms, json_t *event);
json_t *event_new(const char *kind, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds what differs from the last `status`, which is the object of qsmctl status --json. */
void chronicle_follow_status(Chronicle *chronicle, int64_t unix_ms, json_t *status);
bool chronicle_is_current(const Chronicle *chronicle); /* By that status, this member's database shows the fabric. */

/* The reply to `qsmctl events`, oldest first. `filter` may be NULL. */
GBytes *chronicle_reply(const Chronicle *chronicle, const DbView *view, const char *filter);

char *chronicle_take_news(Chronicle *chronicle); /* A line for each event since the last call. NULL if there is none. */
char *chronicle_text(const Chronicle *chronicle); /* A line for each that is kept. */
