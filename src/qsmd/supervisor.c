#include "qsmd/supervisor.h"

#include <systemd/sd-daemon.h>

enum { US_PER_MS = 1000, PINGS_PER_PERIOD = 4 };

/* systemd's variables stay set, since a restart in place passes them to the new program. */
enum { UNSETS_VARIABLES = FALSE };

static void notify(void *notice, void *user G_GNUC_UNUSED)
{
    sd_notify(UNSETS_VARIABLES, notice);
}

static void ping(uv_timer_t *timer)
{
    Supervisor *supervisor = timer->data;

    if (!g_thread_pool_unprocessed(supervisor->sender))
        g_thread_pool_push(supervisor->sender, "WATCHDOG=1", NULL);
}

void supervisor_start(Supervisor *supervisor, uv_loop_t *loop)
{
    uint64_t period_us = 0;

    if (!g_getenv("NOTIFY_SOCKET"))
        return;
    supervisor->sender = g_thread_pool_new(notify, NULL, 1, TRUE, NULL);
    g_thread_pool_push(supervisor->sender, "READY=1", NULL);
    uv_timer_init(loop, &supervisor->watchdog);
    supervisor->watchdog.data = supervisor;
    if (sd_watchdog_enabled(UNSETS_VARIABLES, &period_us) > 0)
        uv_timer_start(&supervisor->watchdog, ping, 0, period_us / US_PER_MS / PINGS_PER_PERIOD + 1);
}

void supervisor_stop(Supervisor *supervisor)
{
    if (!supervisor->sender)
        return;
    uv_close((uv_handle_t *)&supervisor->watchdog, NULL);
    g_thread_pool_free(g_steal_pointer(&supervisor->sender), TRUE, FALSE);
}
