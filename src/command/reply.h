/* command/reply.h: the outcome of an operator's command. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdint.h>

/* qsmctl exits with these. `status` has meanings of its own for 0 to 2. */
typedef enum {
    EXIT_DONE = 0,
    EXIT_REFUSED = 1, /* Nothing changed. */
    EXIT_NO_MASTER = 2,
    EXIT_UNKNOWN = 3, /* No answer came: it may or may not have been done. */
    EXIT_PENDING = 4, /* It is committed, but not all of the fabric has it. */
} ExitStatus;

/* A packed pb.Reply. Takes `json`, which may be NULL. */
GBytes *reply_new(unsigned exit_status, json_t *json, const char *format, ...) G_GNUC_PRINTF(3, 4);
json_t *json_text(const char *text);     /* Whatever bytes it has. */
json_t *json_document(const char *text); /* The same, with its lines and tabs. */
json_t *json_guid(uint64_t guid);
json_t *json_time(int64_t unix_s); /* ISO 8601 in UTC, or null for 0. */
