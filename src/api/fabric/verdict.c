#include "api/fabric/verdict.h"

#include "model/report.h"

typedef struct {
    json_int_t faults[SEVERITIES]; /* Acknowledged or not. */
    json_int_t acknowledged;       /* Of those that are critical or warnings. */
} Counts;

static json_int_t count_at(const json_t *counts, const char *key)
{
    return json_integer_value(json_object_get(counts, key));
}

static json_int_t count_listed_acknowledged(const json_t *marks, Severity severity)
{
    json_int_t count = 0;

    for (size_t i = 0; i < json_array_size(marks); i++) {
        const json_t *mark = json_array_get(marks, i);

        count += json_is_string(json_object_get(mark, "acknowledged_until")) &&
                 g_strcmp0(json_string_value(json_object_get(mark, "severity")), severity_name(severity)) == 0;
    }
    return count;
}

/* An older master gives the severity of an acknowledged fault only if it lists that fault. The rest count as warnings.
 */
static Counts count_faults(const json_t *fabric)
{
    const json_t *told = json_object_get(fabric, "fault_counts");
    const json_t *by_severity = json_object_get(told, "acknowledged_by_severity");
    json_int_t unexplained = MAX(count_at(told, "all"), (json_int_t)json_array_size(json_object_get(fabric, "faults")));
    Counts counts = {0};

    for (Severity severity = 0; severity < SEVERITIES; severity++) {
        json_int_t acknowledged = by_severity
                                      ? count_at(by_severity, severity_name(severity))
                                      : count_listed_acknowledged(json_object_get(fabric, "fault_marks"), severity);

        counts.faults[severity] = count_at(told, severity_name(severity)) + acknowledged;
        counts.acknowledged += severity == SEVERITY_INFO ? 0 : acknowledged;
        unexplained -= counts.faults[severity];
    }
    counts.faults[SEVERITY_WARNING] += MAX(unexplained, 0);
    return counts;
}

Verdict verdict_of(const json_t *status)
{
    Counts counts = count_faults(json_object_get(status, "fabric"));

    if (counts.faults[SEVERITY_CRITICAL])
        return VERDICT_CRITICAL;
    if (!json_is_true(json_object_get(status, "subnet_up")))
        return VERDICT_UNKNOWN;
    return counts.faults[SEVERITY_WARNING] ? VERDICT_DEGRADED : VERDICT_HEALTHY;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {"healthy", "degraded", "critical", "unknown"};

    return names[verdict];
}

static void append_count(GString *text, const char *lead, json_int_t count, const char *what)
{
    if (count)
        g_string_append_printf(text, "%s%" JSON_INTEGER_FORMAT " %s%s", lead, count, what, count == 1 ? "" : "s");
}

char *verdict_sentence(const json_t *status)
{
    Verdict verdict = verdict_of(status);

    if (verdict == VERDICT_UNKNOWN)
        return g_strdup("The fabric's health is unknown.");
    Counts counts = count_faults(json_object_get(status, "fabric"));
    GString *text = g_string_new(NULL);

    g_string_printf(text, "The fabric is %s", verdict_name(verdict));
    append_count(text, ", with ", counts.faults[SEVERITY_CRITICAL], "critical fault");
    append_count(text, verdict == VERDICT_CRITICAL ? " and " : ", with ", counts.faults[SEVERITY_WARNING], "warning");
    if (counts.acknowledged)
        g_string_append_printf(text, " (%" JSON_INTEGER_FORMAT " acknowledged)", counts.acknowledged);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}
