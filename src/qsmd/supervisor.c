#include "qsmd/supervisor.h"

#include <stdbool.h>
#include <systemd/sd-daemon.h>

#include "api/fabric/verdict.h"

enum { US_PER_MS = 1000, PINGS_PER_PERIOD = 4, STOP_PATIENCE_US = G_USEC_PER_SEC };

/* systemd's variables stay set, since a restart in place passes them to the new program. */
enum { UNSETS_VARIABLES = FALSE };

#define LAST_NOTICE "STATUS=Stopped."

static void *send_notices(void *data)
{
    Supervisor *supervisor = data;

    for (bool is_last = false; !is_last;) {
        g_autofree char *notice = g_async_queue_pop(supervisor->notices);

        sd_notify(UNSETS_VARIABLES, notice);
        is_last = g_str_equal(notice, LAST_NOTICE);
    }
    g_async_queue_push(supervisor->ended, supervisor);
    return NULL;
}

static void notify(Supervisor *supervisor, const char *notice)
{
    g_async_queue_push(supervisor->notices, g_strdup(notice));
}

static void ping(uv_timer_t *timer)
{
    Supervisor *supervisor = timer->data;

    if (g_async_queue_length(supervisor->notices) <= 0)
        notify(supervisor, "WATCHDOG=1");
}

void supervisor_init(Supervisor *supervisor)
{
    if (!g_getenv("NOTIFY_SOCKET"))
        return;
    supervisor->notices = g_async_queue_new_full(g_free);
    supervisor->ended = g_async_queue_new();
    g_thread_unref(g_thread_new("notices", send_notices, supervisor));
}

void supervisor_start(Supervisor *supervisor, uv_loop_t *loop)
{
    uint64_t period_us = 0;

    if (!supervisor->notices)
        return;
    notify(supervisor, "READY=1");
    uv_timer_init(loop, &supervisor->watchdog);
    supervisor->watchdog.data = supervisor;
    if (sd_watchdog_enabled(UNSETS_VARIABLES, &period_us) > 0)
        uv_timer_start(&supervisor->watchdog, ping, 0, period_us / US_PER_MS / PINGS_PER_PERIOD + 1);
}

void supervisor_describe(Supervisor *supervisor, const char *own_name, const json_t *status)
{
    if (!supervisor->notices)
        return;
    const char *master = json_string_value(json_object_get(status, "master"));
    const char *who = !master ? "No member" : g_str_equal(master, own_name) ? "This member" : master;
    g_autofree char *of_fabric = verdict_sentence(status);
    g_autofree char *line = g_strdup_printf("STATUS=%s is master. There is %s quorum. %s", who,
                                            json_is_true(json_object_get(status, "quorum")) ? "a" : "no", of_fabric);

    if (g_strcmp0(line, supervisor->line) == 0)
        return;
    notify(supervisor, line);
    g_free(supervisor->line);
    supervisor->line = g_steal_pointer(&line);
}

void supervisor_stop(Supervisor *supervisor)
{
    if (supervisor->notices)
        uv_close((uv_handle_t *)&supervisor->watchdog, NULL);
}

/* The queues are left to the exit, since the sender may still be blocked. */
void supervisor_clear(Supervisor *supervisor)
{
    if (!supervisor->notices)
        return;
    notify(supervisor, LAST_NOTICE);
    g_async_queue_timeout_pop(supervisor->ended, STOP_PATIENCE_US);
    g_clear_pointer(&supervisor->line, g_free);
}
