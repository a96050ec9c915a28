/* What happened, for a person to read and for runs to be compared. */
#include <stdio.h>
#include <xxhash.h>

#include "cluster/state.h"

enum { LINES_SHOWN = 150 };

void trace_mix(Sim *sim, const void *data, size_t size)
{
    sim->fingerprint = XXH3_64bits_withSeed(data, size, sim->fingerprint + (uint64_t)agenda_now(sim->agenda));
}

static void add_line(Sim *sim, const char *speaker, const char *text)
{
    char *line = g_strdup_printf("%10.3f %-4s %s", (double)agenda_now(sim->agenda) / G_USEC_PER_SEC, speaker, text);

    trace_mix(sim, line, strlen(line));
    g_ptr_array_add(sim->trace, line);
}

static void on_log(const char *domain, GLogLevelFlags level, const char *message, void *user)
{
    Sim *sim = user;

    if (level & (G_LOG_FLAG_FATAL | G_LOG_LEVEL_CRITICAL)) {
        sim_fail(sim, "%s: %s", domain, message);
        sim_print_trace(sim);
    } else if (sim->speaker && !(level & G_LOG_LEVEL_DEBUG)) {
        add_line(sim, sim->speaker, message);
    }
}

void trace_begin(Sim *sim)
{
    sim->speaker = "";
    sim->trace = g_ptr_array_new_with_free_func(g_free);
    g_log_set_default_handler(on_log, sim);
}

void trace_end(Sim *sim)
{
    g_log_set_default_handler(g_log_default_handler, NULL);
    g_ptr_array_unref(sim->trace);
    g_free(sim->failure);
}

void sim_note(Sim *sim, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!sim->failure)
        add_line(sim, "***", text);
}

void sim_fail(Sim *sim, const char *format, ...)
{
    va_list arguments;

    if (sim->failure)
        return;
    va_start(arguments, format);
    sim->failure = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_line(sim, "!!!", sim->failure);
}

const char *sim_failure(const Sim *sim)
{
    return sim->failure;
}

void sim_print_trace(const Sim *sim)
{
    unsigned first = g_getenv("QSM_WHOLE_TRACE") || sim->trace->len < LINES_SHOWN ? 0 : sim->trace->len - LINES_SHOWN;

    for (unsigned i = first; i < sim->trace->len; i++)
        fprintf(stderr, "%s\n", (const char *)sim->trace->pdata[i]);
    fprintf(stderr, "seed %u: %s\n", sim->setup.seed, sim->failure ? sim->failure : "no promise was broken");
}

unsigned sim_count_logged(const Sim *sim, const char *text)
{
    unsigned count = 0;

    for (unsigned i = 0; i < sim->trace->len; i++)
        count += strstr(sim->trace->pdata[i], text) != NULL;
    return count;
}

uint64_t sim_fingerprint(const Sim *sim)
{
    return sim->fingerprint;
}
