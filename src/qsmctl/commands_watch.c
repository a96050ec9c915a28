/* The commands that tell what has happened. */
#include <stdlib.h>

#include "config/text_file.h"
#include "qsmctl/client.h"
#include "qsmctl/commands.h"

enum { FOLLOW_INTERVAL_US = G_USEC_PER_SEC / 2 };

static Style event_style(const char *kind)
{
    if (g_regex_match_simple("^(fault|switch left|member lost|quorum lost|holdover began)$", kind, 0, 0))
        return STYLE_RED;
    return g_regex_match_simple("^(master changed|link down)$", kind, 0, 0) ? STYLE_YELLOW : STYLE_PLAIN;
}

static void print_event(json_t *event)
{
    const char *time = json_string_value(json_object_get(event, "time"));
    const char *kind = "", *text = NULL, *master = "", *reason = "";
    json_int_t count = 1;
    g_autoptr(GString) line = g_string_new(NULL);

    json_unpack(event, "{ss s?s s?I s?s s?s}", "event", &kind, "text", &text, "count", &count, "master", &master,
                "reason", &reason);
    g_string_printf(line, "%s  %-16s  ", time ? time : "-", kind);
    if (text)
        g_string_append(line, text);
    else /* Version 0.1.0 has only changes of master, and no text. */
        g_string_append_printf(line, "%s became master because %s", master, reason);
    if (count > 1)
        g_string_append_printf(line, " (%" JSON_INTEGER_FORMAT " times)", count);
    print_styled_line(event_style(kind), line->str);
}

static void print_events(const Result *result)
{
    const json_t *events = json_object_get(result->details, "events");

    for (size_t i = 0; i < json_array_size(events); i++)
        print_event(json_array_get(events, i));
    if (!json_array_size(events))
        result_print_text(result);
}

static GHashTable *text_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
}

/* A member that has just started lacks the database's events for a while, so those are never forgotten. */
static bool is_from_database(const json_t *event)
{
    return json_object_get(event, "epoch") || json_object_get(event, "revision");
}

/* Clocks differ, so a new event need not be the last. `listed` has the last answer's events, and is replaced. */
static void print_new_events(const json_t *events, GHashTable **listed, GHashTable *lasting, bool as_json)
{
    g_autoptr(GHashTable) earlier = *listed;

    *listed = text_set_new();
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        char *object = json_dumps(event, JSON_ENSURE_ASCII);
        bool is_new = !g_hash_table_contains(earlier, object) && !g_hash_table_contains(lasting, object);

        if (is_new && as_json)
            puts(object);
        else if (is_new)
            print_event(event);
        g_hash_table_add(is_from_database(event) ? lasting : *listed, object);
    }
}

/* Following outlasts a restart of the daemon, if that takes less than the timeout. */
static Result run_events(const Invocation *invocation)
{
    if (!request_text(invocation->request, "follow"))
        return command_ask(invocation);
    g_autoptr(GHashTable) listed = text_set_new(), lasting = text_set_new();

    for (; fflush(stdout) == 0; g_usleep(FOLLOW_INTERVAL_US)) {
        Result result = client_keep_asking(invocation->socket, invocation->request, invocation->timeout_ms);

        if (result.exit_status != EXIT_SUCCESS)
            return result;
        print_new_events(json_object_get(result.details, "events"), &listed, lasting, invocation->wants_json);
        result_clear(&result);
    }
    return result_new(EXIT_FAILURE, "Nothing reads the events any more.");
}

/* A report is wanted most when something is wrong, so a part that is refused is kept, with its message. */
static Result run_report(const Invocation *invocation)
{
    static const char *const parts[] = {"status", "events", "member list", "policy history", "partitions",
                                        "nodes",  "links",  "groups",      "services"};
    const char *path = invocation->request->operands[0];
    json_auto_t *report = json_pack("{ss}", "qsmctl_version", QSM_VERSION);
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        scoped_message Pb__Request *request = request_new(parts[i]);
        Result result = client_ask(invocation->socket, request, invocation->timeout_ms);

        if (!result.details)
            return result;
        json_object_set_new(result.details, "message", json_string(result.message));
        g_autofree char *key = g_strdelimit(g_strdup(parts[i]), " ", '_');

        json_object_set(report, key, result.details);
        result_clear(&result);
    }
    g_autofree char *text = json_dumps(report, JSON_INDENT(1) | JSON_ENSURE_ASCII);

    if (!text_file_write(path, text, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return result_new(EXIT_SUCCESS, "Wrote %s. It names hosts and partitions, and holds no key.", path);
}

const Command watch_commands[] = {
    {"events", "[--follow] [FILTER]", 5, run_events, print_events,
     "List what happened to members, switches, links, hosts and the policy", "events --follow\nevents leaf3"},
    {"report", "FILE", 60, run_report, NULL, "Write the status, events and topology to one file, without keys",
     "report report.json"},
    {0},
};
