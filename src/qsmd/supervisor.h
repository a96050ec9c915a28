/* qsmd/supervisor.h: readiness, the watchdog and the status line, for systemd. Without systemd these do nothing.
 * The control thread's loop owns it, so the watchdog fires if that thread hangs; it watches the others itself. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <uv.h>

typedef struct {
    uv_timer_t watchdog;
    GAsyncQueue *notices; /* A notice blocks while systemd does not read, and the lease must not wait for that. */
    GAsyncQueue *ended;
    char *line; /* The last that was queued. */
} Supervisor;

void supervisor_init(Supervisor *supervisor);
void supervisor_clear(Supervisor *supervisor); /* Takes back the status line, which systemd would go on showing. */

/* Ready means that commands are taken. A quorum or a subnet may need hosts that are waiting for this one to boot. */
void supervisor_start(Supervisor *supervisor, uv_loop_t *loop);
void supervisor_stop(Supervisor *supervisor);

/* `status` is a status_summary(). Any one thread may call this. */
void supervisor_describe(Supervisor *supervisor, const char *own_name, const json_t *status);
