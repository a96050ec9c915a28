/* The commands that tell what has happened. */
#include <stdlib.h>

#include "config/text_file.h"
#include "qsmctl/client.h"
#include "qsmctl/commands.h"

enum { FOLLOW_INTERVAL_US = G_USEC_PER_SEC / 2 };

static void print_event(json_t *event)
{
    const char *time = "-", *master = "", *reason = "";
    json_int_t epoch = 0;

    json_unpack(event, "{sI ss ss ss}", "epoch", &epoch, "master", &master, "reason", &reason, "time", &time);
    g_autofree char *line =
        g_strdup_printf("%s  epoch %" JSON_INTEGER_FORMAT "  %s became master because %s", time, epoch, master, reason);

    print_line(stdout, line);
}

static void print_events(const Result *result)
{
    const json_t *events = json_object_get(result->details, "events");

    for (size_t i = 0; i < json_array_size(events); i++)
        print_event(json_array_get(events, i));
    if (!json_array_size(events))
        result_print_text(result);
}

/* Returns the last epoch that has been printed. */
static json_int_t print_later_events(const json_t *events, json_int_t last, bool as_json)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        json_int_t epoch = json_integer_value(json_object_get(event, "epoch"));

        if (epoch <= last)
            continue;
        g_autofree char *object = json_dumps(event, JSON_ENSURE_ASCII);

        if (as_json)
            puts(object);
        else
            print_event(event);
        last = epoch;
    }
    return last;
}

/* Following outlasts a restart of the daemon, if that takes less than the timeout. */
static Result run_events(const Invocation *invocation)
{
    if (!request_text(invocation->request, "follow"))
        return command_ask(invocation);
    for (json_int_t last = 0; fflush(stdout) == 0; g_usleep(FOLLOW_INTERVAL_US)) {
        Result result = client_keep_asking(invocation->socket, invocation->request, invocation->timeout_ms);

        if (result.exit_status != EXIT_SUCCESS)
            return result;
        last = print_later_events(json_object_get(result.details, "events"), last, invocation->wants_json);
        result_clear(&result);
    }
    return result_new(EXIT_FAILURE, "Nothing reads the events any more.");
}

/* A report is wanted most when something is wrong, so a part that is refused is kept, with its message. */
static Result run_report(const Invocation *invocation)
{
    static const char *const parts[] = {"status", "events", "partitions", "nodes", "links", "groups", "services"};
    const char *path = invocation->request->operands[0];
    json_auto_t *report = json_pack("{ss}", "qsmctl_version", QSM_VERSION);
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        scoped_message Pb__Request *request = request_new(parts[i]);
        Result result = client_ask(invocation->socket, request, invocation->timeout_ms);

        if (!result.details)
            return result;
        json_object_set_new(result.details, "message", json_string(result.message));
        json_object_set(report, parts[i], result.details);
        result_clear(&result);
    }
    g_autofree char *text = json_dumps(report, JSON_INDENT(1) | JSON_ENSURE_ASCII);

    if (!text_file_write(path, text, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return result_new(EXIT_SUCCESS, "Wrote %s. It names hosts and partitions, and holds no key.", path);
}

const Command watch_commands[] = {
    {"events", "[--follow]", 5, run_events, print_events, "List the last changes of master, with their reasons",
     "events --follow"},
    {"report", "FILE", 60, run_report, NULL, "Write the status, events and topology to one file, without keys",
     "report report.json"},
    {0},
};
