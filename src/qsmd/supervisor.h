/* qsmd/supervisor.h: readiness and the watchdog, for systemd. Without systemd these do nothing.
 * The control strand's loop owns it, so the watchdog fires if that strand hangs; it watches the others itself. */
#pragma once
#include <glib.h>
#include <uv.h>

typedef struct {
    uv_timer_t watchdog;
    GThreadPool *sender; /* A notice blocks while systemd does not read, and the lease must not wait for that. */
} Supervisor;

/* Ready means that commands are taken. A quorum or a subnet may need hosts that are waiting for this one to boot. */
void supervisor_start(Supervisor *supervisor, uv_loop_t *loop);
void supervisor_stop(Supervisor *supervisor);
