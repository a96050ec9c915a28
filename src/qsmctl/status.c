#include "qsmctl/status.h"

#include <libsmartcols.h>
#include <stdlib.h>

#include "api/fabric/verdict.h"
#include "base/text.h"

enum { DIGEST_DIGITS = 8, WHOLE = -1 };

static const struct {
    const char *title, *key;
    int flags;
    int width; /* Bytes of the value to show. */
    const char *absent;
} columns[] = {
    {"NAME", "name", 0, WHOLE, "-"},
    {"SM STATE", "sm_state", 0, WHOLE, "-"},
    {"RAFT ROLE", "raft_role", 0, WHOLE, "-"},
    {"APPLIED", "applied_index", SCOLS_FL_RIGHT, WHOLE, "-"},
    {"DIGEST", "digest", 0, DIGEST_DIGITS, "-"},
    {"VERSION", "version", 0, WHOLE, "-"},
    {"NOTE", "note", 0, WHOLE, ""},
};

static char *cell_text(const json_t *member, size_t column)
{
    const json_t *value = json_object_get(member, columns[column].key);

    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));

    g_autofree char *text = g_strdup_printf("%.*s", columns[column].width,
                                            json_is_string(value) ? json_string_value(value) : columns[column].absent);

    return text_printable(text);
}

static Style member_style(const json_t *member)
{
    const char *state = json_string_value(json_object_get(member, "sm_state"));

    return !state ? STYLE_RED : g_str_equal(state, "MASTER") ? STYLE_GREEN : STYLE_PLAIN;
}

static void print_members(const json_t *members)
{
    struct libscols_table *table = scols_new_table();
    char *text = NULL;

    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* A note is never cut to fit. */
    scols_table_set_column_separator(table, "  ");
    for (size_t column = 0; column < G_N_ELEMENTS(columns); column++)
        scols_table_new_column(table, columns[column].title, 0, columns[column].flags);
    for (size_t i = 0; i < json_array_size(members); i++) {
        struct libscols_line *line = scols_table_new_line(table, NULL);

        for (size_t column = 0; column < G_N_ELEMENTS(columns); column++) {
            g_autofree char *cell = cell_text(json_array_get(members, i), column);

            scols_line_set_data(line, column, cell);
        }
    }
    if (scols_print_table_to_string(table, &text) == 0 && text) {
        g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

        for (size_t i = 0; lines[i]; i++)
            print_styled_line(i ? member_style(json_array_get(members, i - 1)) : STYLE_BOLD, g_strchomp(lines[i]));
    }
    free(text);
    scols_unref_table(table);
}

static void print_count(json_int_t count, const char *one, const char *several, const char *after)
{
    printf("%" JSON_INTEGER_FORMAT " %s%s", count, count == 1 ? one : several, after);
}

static void print_fault(const char *sentence, const json_t *mark)
{
    const char *id = NULL, *severity = NULL, *until = json_string_value(json_object_get(mark, "acknowledged_until"));
    g_autoptr(GString) line = g_string_new("  ");
    Style style = STYLE_PLAIN;

    if (json_unpack((json_t *)mark, "{ss ss}", "id", &id, "severity", &severity) == 0) {
        g_string_append_printf(line, "%s %-8s ", id, severity);
        if (!g_str_equal(severity, "info"))
            style = g_str_equal(severity, "critical") ? STYLE_RED : STYLE_YELLOW;
    }
    g_string_append(line, sentence ? sentence : "");
    if (until)
        g_string_append_printf(line, " (acknowledged until %s)", until);
    print_styled_line(until ? STYLE_FAINT : style, line->str);
}

static void print_fabric(const json_t *fabric, bool is_up)
{
    const json_t *faults = json_object_get(fabric, "faults");
    json_int_t listed = (json_int_t)json_array_size(faults);
    json_int_t all = json_integer_value(json_object_get(json_object_get(fabric, "fault_counts"), "all"));

    printf("Fabric: %s, ", is_up ? "up" : "not up");
    print_count(json_integer_value(json_object_get(fabric, "switches")), "switch", "switches", ", ");
    print_count(json_integer_value(json_object_get(fabric, "end_ports")), "end port", "end ports", ", ");
    print_count(json_integer_value(json_object_get(fabric, "sweeps")), "sweep", "sweeps", ", ");
    print_count(MAX(all, listed), "fault", "faults", "\n");
    for (size_t i = 0; i < json_array_size(faults); i++)
        print_fault(json_string_value(json_array_get(faults, i)),
                    json_array_get(json_object_get(fabric, "fault_marks"), i));
    if (all > listed)
        printf("  and %" JSON_INTEGER_FORMAT " more, which are no graver or are acknowledged\n", all - listed);
}

static void print_mastership(const json_t *status)
{
    const char *reason = json_string_value(json_object_get(status, "reason"));
    const char *outlook = json_string_value(json_object_get(status, "if_master_died"));

    if (!reason || !outlook)
        return;
    g_autofree char *line =
        g_strdup_printf("It is master because %s. If it died now, %s.%s%s", reason, outlook,
                        json_is_true(json_object_get(status, "paused")) ? " Moves by priority are paused." : "",
                        json_integer_value(json_object_get(status, "silent_masters")) > 1
                            ? " Several masters in a row went silent, so the next gets longer to answer."
                            : "");

    print_line(stdout, line);
}

Result status_run(const Invocation *invocation)
{
    Result result = command_ask(invocation);

    if (request_text(invocation->request, "fabric") && result.exit_status == EXIT_SUCCESS &&
        verdict_of(result.details) == VERDICT_CRITICAL)
        result.exit_status = EXIT_FAILURE;
    return result;
}

static void print_verdicts(const Result *result)
{
    Verdict verdict = verdict_of(result->details);
    Style style = result->exit_status > EXIT_FAILURE || verdict == VERDICT_CRITICAL ? STYLE_RED
                  : result->exit_status || verdict != VERDICT_HEALTHY               ? STYLE_YELLOW
                                                                                    : STYLE_GREEN;
    /* The program on disk is upgraded before the daemon, and one of 0.2.0 speaks only of the cluster. */
    bool lacks_verdict = !json_object_get(result->details, "fabric_health") &&
                         (verdict == VERDICT_CRITICAL || verdict == VERDICT_DEGRADED);
    g_autofree char *of_fabric = lacks_verdict ? verdict_sentence(result->details) : NULL;
    g_autoptr(GString) line = g_string_new(result->message);

    if (lacks_verdict) {
        g_string_replace(line, "Healthy:", "Cluster healthy:", 1);
        g_string_append_printf(line, " %s", of_fabric);
    }
    print_styled_line(style, line->str);
}

void status_print(const Result *result)
{
    const json_t *fabric = json_object_get(result->details, "fabric");

    print_verdicts(result);
    print_members(json_object_get(result->details, "members"));
    print_mastership(result->details);
    print_strings("", json_object_get(result->details, "differing_files"));
    if (json_is_object(fabric))
        print_fabric(fabric, json_is_true(json_object_get(result->details, "subnet_up")));
}
