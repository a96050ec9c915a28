#include "qsmd/logging.h"

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>
#include <systemd/sd-journal.h>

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
    bool has_journal; /* In the terminal's place. */
    uint64_t max_bytes;
} logger;

typedef struct {
    int priority;
    char *text; /* With its time, severity and part. NULL ends the writer. */
    char *part, *message;
} Line;

static void line_free(Line *line)
{
    g_free(line->text);
    g_free(line->part);
    g_free(line->message);
    g_free(line);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Line, line_free)

static Line *line_new(GLogLevelFlags level, const char *domain, const char *message)
{
    static const char *const severities[] = {
        [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format(now, "%FT%T");
    Line *line = g_new(Line, 1);

    line->priority = level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL) ? LOG_ERR
                     : level & G_LOG_LEVEL_WARNING                      ? LOG_WARNING
                     : level & G_LOG_LEVEL_DEBUG                        ? LOG_DEBUG
                                                                        : LOG_INFO;
    line->part = g_strdup(domain ? domain : "qsmd");
    line->message = text_printable(message);
    line->text = g_strdup_printf("%s.%03dZ %s %s: %s\n", stamp, g_date_time_get_microsecond(now) / 1000,
                                 severities[line->priority], line->part, line->message);
    return line;
}

static void handle(const char *domain, GLogLevelFlags level, const char *message, void *user G_GNUC_UNUSED)
{
    if (level & G_LOG_LEVEL_DEBUG && !logger.is_verbose)
        return;
    g_autoptr(Line) line = line_new(level, domain, message);

    if (level & G_LOG_FLAG_FATAL)
        fputs(line->text, stderr);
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

static void write_line(const Line *line)
{
    g_autofree char *old = NULL;
    struct stat status;

    if (logger.path && atomic_exchange(&logger.wants_reopening, false))
        open_file(false);
    if (logger.file) {
        fputs(line->text, logger.file);
        fflush(logger.file);
    }
    if (logger.file && logger.max_bytes && fstat(fileno(logger.file), &status) == 0 && S_ISREG(status.st_mode) &&
        (uint64_t)status.st_size >= logger.max_bytes) {
        old = g_strconcat(logger.path, ".old", NULL);
        if (g_rename(logger.path, old) == 0 || ftruncate(fileno(logger.file), 0) != 0)
            logger.wants_reopening = true;
    }
    if (logger.has_journal &&
        sd_journal_send("MESSAGE=%s: %s", line->part, line->message, "PRIORITY=%d", line->priority,
                        "SYSLOG_IDENTIFIER=qsmd", "QSM_PART=%s", line->part, NULL) == 0)
        return;
    fputs(line->text, logger.terminal);
    fflush(logger.terminal);
}

static void *write_lines(void *user G_GNUC_UNUSED)
{
    for (;;) {
        g_autoptr(Line) line = g_async_queue_pop(logger.lines);

        if (!line->text)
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
    logger.has_journal = g_log_writer_is_journald(fileno(logger.terminal));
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
    g_async_queue_push(logger.lines, g_new0(Line, 1));
    if (g_async_queue_timeout_pop(logger.ended, STOP_PATIENCE_US))
        g_thread_join(logger.thread);
}
