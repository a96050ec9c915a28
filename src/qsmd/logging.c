#include "qsmd/logging.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

enum { MAX_QUEUED_LINES = 20000, STOP_PATIENCE_US = G_USEC_PER_SEC };

static struct {
    GAsyncQueue *lines, *ended;
    GThread *thread;
    bool is_verbose;
    _Atomic unsigned dropped;
    _Atomic bool wants_reopening;
    /* The writer's. */
    char *path;
    FILE *file, *terminal;
    uint64_t max_bytes;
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

static void open_file(bool empties)
{
    int fd = open(logger.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (empties ? O_TRUNC : 0), 0640);

    if (fd < 0) {
        g_warning("log file not opened path=\"%s\" reason=\"%s\"", logger.path, g_strerror(errno));
        return;
    }
    if (logger.file)
        fclose(logger.file);
    logger.file = fdopen(fd, "a");
}

static void write_line(const char *line)
{
    g_autofree char *old = NULL;
    struct stat status;

    if (logger.path && atomic_exchange(&logger.wants_reopening, false))
        open_file(false);
    if (logger.file) {
        fputs(line, logger.file);
        fflush(logger.file);
    }
    if (logger.file && logger.max_bytes && fstat(fileno(logger.file), &status) == 0 && S_ISREG(status.st_mode) &&
        (uint64_t)status.st_size >= logger.max_bytes) {
        old = g_strconcat(logger.path, ".old", NULL);
        if (g_rename(logger.path, old) == 0 || ftruncate(fileno(logger.file), 0) != 0)
            logger.wants_reopening = true;
    }
    fputs(line, logger.terminal);
    fflush(logger.terminal);
}

/* An empty line ends it. */
static void *write_lines(void *user G_GNUC_UNUSED)
{
    for (;;) {
        g_autofree char *line = g_async_queue_pop(logger.lines);

        if (!*line)
            break;
        write_line(line);
        if (logger.dropped && g_async_queue_length(logger.lines) <= 0)
            g_warning("log lines dropped count=%u reason=\"the reader was too slow\"",
                      atomic_exchange(&logger.dropped, 0));
    }
    g_async_queue_push(logger.ended, &logger);
    return NULL;
}

void logging_start(const Options *options)
{
    const char *path = options->log_file ? options->log_file : options->is_daemon ? BACKGROUND_LOG : "stderr";
    /* An observer reads the options of a manager that is running, and must leave its log alone. */
    bool has_file = !options->is_observer && !g_strv_contains((const char *[]){"stdout", "stderr", "-", NULL}, path);

    logger.is_verbose = options->is_verbose;
    logger.lines = g_async_queue_new();
    logger.ended = g_async_queue_new();
    logger.path = has_file ? g_strdup(path) : NULL;
    logger.terminal = g_str_equal(path, "stdout") || g_str_equal(path, "-") ? stdout : stderr;
    logger.max_bytes = (uint64_t)options->log_max_mib << 20;
    g_log_set_default_handler(handle, NULL);
    if (has_file)
        open_file(!options->keeps_log);
    logger.thread = g_thread_new("log-writer", write_lines, NULL);
}

void logging_reopen(void)
{
    logger.wants_reopening = true;
    if (logger.path)
        g_message("log file opened again");
}

void logging_stop(void)
{
    g_async_queue_push(logger.lines, g_strdup(""));
    if (g_async_queue_timeout_pop(logger.ended, STOP_PATIENCE_US))
        g_thread_join(logger.thread);
}
