#include "qsmd/logging.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

enum { MAX_QUEUED_LINES = 20000, STOP_PATIENCE_US = G_USEC_PER_SEC };

static struct {
    GAsyncQueue *lines, *ended;
    GThread *thread;
    bool is_verbose;
    _Atomic unsigned dropped;
} logger;

static char *format_line(GLogLevelFlags level, const char *domain, const char *message)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%FT%T"), *text = text_printable(message);
    const char *severity = level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL) ? "error"
                           : level & G_LOG_LEVEL_WARNING                      ? "warning"
                           : level & G_LOG_LEVEL_DEBUG                        ? "debug"
                                                                              : "info";

    return g_strdup_printf("%s.%03dZ %s %s: %s\n", stamp, g_date_time_get_microsecond(now) / 1000, severity,
                           domain ? domain : "qsmd", text);
}

static void handle(const char *domain, GLogLevelFlags level, const char *message, void *user G_GNUC_UNUSED)
{
    if (level & G_LOG_LEVEL_DEBUG && !logger.is_verbose)
        return;
    g_autofree char *line = format_line(level, domain, message);

    if (level & G_LOG_FLAG_FATAL)
        fputs(line, stderr);
    else if (g_async_queue_length(logger.lines) >= MAX_QUEUED_LINES)
        logger.dropped++;
    else
        g_async_queue_push(logger.lines, g_steal_pointer(&line));
}

/* An empty line ends it. */
static void *write_lines(void *user G_GNUC_UNUSED)
{
    for (;;) {
        g_autofree char *line = g_async_queue_pop(logger.lines);

        if (!*line)
            break;
        fputs(line, stderr);
        if (logger.dropped && g_async_queue_length(logger.lines) <= 0)
            g_warning("log lines dropped count=%u reason=\"the reader was too slow\"",
                      atomic_exchange(&logger.dropped, 0));
    }
    g_async_queue_push(logger.ended, &logger);
    return NULL;
}

void logging_start(bool is_verbose)
{
    logger.is_verbose = is_verbose;
    logger.lines = g_async_queue_new();
    logger.ended = g_async_queue_new();
    logger.thread = g_thread_new("log-writer", write_lines, NULL);
    g_log_set_default_handler(handle, NULL);
}

void logging_stop(void)
{
    g_async_queue_push(logger.lines, g_strdup(""));
    if (g_async_queue_timeout_pop(logger.ended, STOP_PATIENCE_US))
        g_thread_join(logger.thread);
}
