#include "http/metrics.h"

#include <glib.h>
#include <stdbool.h>

#include "api/fabric/verdict.h"

/* Where a metric's field is found. Those from VL15 on have a series for each queue or member. */
typedef enum { STATUS, FABRIC, FAULTS, COUNTERS, SA, VL15, QUEUES, MEMBERS } Source;

/* A name that ends in _total is a counter. A field of text goes into `label`, and the value is 1. */
typedef struct {
    const char *name;
    Source source;
    const char *field, *help, *label;
} Metric;

#define METRIC(metric, from, its_field, its_help)                                                                      \
    {                                                                                                                  \
        .name = (metric), .source = (from), .field = (its_field), .help = (its_help)                                   \
    }

static const Metric metrics[] = {
    METRIC("healthy", STATUS, "healthy", "Whether the cluster is healthy. Faults of the fabric do not count."),
    METRIC("fabric_healthy", STATUS, "fabric_healthy", "Whether the fabric has no critical fault and no warning."),
    METRIC("fabric_critical", STATUS, "fabric_critical", "Whether it has a critical fault, acknowledged or not."),
    METRIC("is_master", STATUS, "is_master", "Whether this member is master."),
    METRIC("has_master", STATUS, "has_master", "Whether any member is master."),
    METRIC("quorum", STATUS, "quorum", "Whether changes can be committed."),
    METRIC("holdover", STATUS, "holdover", "Whether the master is working without a quorum."),
    METRIC("paused", STATUS, "paused", "Whether an operator has paused moves of the role."),
    METRIC("subnet_up", STATUS, "subnet_up", "Whether the master has finished a whole sweep."),
    METRIC("pending_restart", STATUS, "pending_restart", "Whether a new program or local option awaits a restart."),
    METRIC("epoch", STATUS, "epoch", "The number of the last claim to the role."),
    METRIC("silent_masters", STATUS, "silent_masters", "Silent masters replaced, each within a minute of the last."),
    METRIC("failovers_total", COUNTERS, "failovers", "Moves of the role between members that this process saw."),
    METRIC("member_up", MEMBERS, "up", "Whether the member is heard over Ethernet."),
    {"member_sm_state", MEMBERS, "sm_state", "The state that the member shows to the fabric.", "state"},
    {"member_raft_role", MEMBERS, "raft_role", "The member's role in Raft.", "role"},
    METRIC("member_applied_index", MEMBERS, "applied_index", "The last log entry that the member applied."),
    METRIC("member_lag_entries", MEMBERS, "lag", "Log entries by which the member is behind the furthest."),
    METRIC("fabric_switches", FABRIC, "switches", "Switches on the fabric."),
    METRIC("fabric_end_ports", FABRIC, "end_ports", "End ports on the fabric."),
    METRIC("fabric_faults", FAULTS, "all", "Faults of the fabric, acknowledged or not."),
    METRIC("fabric_faults_critical", FAULTS, "critical", "Critical faults that are not acknowledged."),
    METRIC("fabric_faults_warning", FAULTS, "warning", "Warnings that are not acknowledged."),
    METRIC("fabric_faults_info", FAULTS, "info", "Lesser faults that are not acknowledged."),
    METRIC("fabric_faults_acknowledged", FAULTS, "acknowledged", "Faults that an operator has acknowledged."),
    METRIC("sweeps_total", FABRIC, "sweeps", "The cluster's sweeps that changed something."),
    METRIC("vl15_on_wire", VL15, "on_wire", "SMPs that await an answer."),
    METRIC("vl15_outstanding", VL15, "outstanding", "SMPs that await an answer or their turn."),
    METRIC("vl15_sent_total", VL15, "sent", "SMPs sent, with retries."),
    METRIC("vl15_retried_total", VL15, "retried", "SMPs sent again."),
    METRIC("vl15_timed_out_total", VL15, "timed_out", "SMPs that got no answer."),
    METRIC("vl15_failed_total", VL15, "failed", "SMPs that failed."),
    METRIC("vl15_fenced_total", VL15, "fenced", "SMPs that the write fence stopped."),
    METRIC("vl15_late_total", VL15, "late", "Answers dropped as late or repeated."),
    METRIC("vl15_malformed_total", VL15, "malformed", "Answers dropped as malformed."),
    METRIC("pool_capacity", QUEUES, "capacity", "MAD buffers in the pool."),
    METRIC("pool_in_use", QUEUES, "in_use", "MAD buffers in use."),
    METRIC("pool_low_water", QUEUES, "low_water", "The fewest MAD buffers that were free."),
    METRIC("mads_received_total", QUEUES, "received", "MADs received."),
    METRIC("mads_dropped_total", QUEUES, "dropped", "MADs dropped for want of a buffer."),
    METRIC("mads_unclaimed_total", COUNTERS, "unclaimed_mads", "MADs of a kind that nothing here takes."),
    METRIC("sa_received_total", SA, "received", "SA requests received."),
    METRIC("sa_answered_total", SA, "answered", "SA requests answered."),
    METRIC("sa_latency_milliseconds_total", SA, "latency_ms", "The sum of the times from arrival to answer."),
    METRIC("sa_answered_slowly_total", SA, "slow", "SA requests answered after more than 100 ms."),
    METRIC("sa_dropped_total", SA, "dropped", "SA requests dropped. A standby drops all."),
    METRIC("sa_expired_total", SA, "expired", "SA requests dropped because they waited too long."),
    METRIC("sa_resent_total", SA, "resent", "SA requests dropped as repeats of one in hand."),
    METRIC("sa_over_share_total", SA, "over_share", "SA requests dropped because their sender had too many waiting."),
    METRIC("sa_commits_total", SA, "commits", "Commits made by the SA."),
    METRIC("sa_reports_total", SA, "reports", "Reports that a subscriber confirmed."),
    METRIC("sa_reports_lost_total", SA, "reports_lost", "Reports that were given up."),
};

static void append_label(GString *labels, const char *name, const char *value)
{
    g_autoptr(GString) escaped = g_string_new(value);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "\n", "\\n", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, escaped->str);
}

static void append_heading(GString *text, const char *name, const char *help)
{
    g_string_append_printf(text, "# HELP qsm_%s %s\n# TYPE qsm_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

/* What is not known has no series. A list counts as its length. */
static void append_series(GString *text, const Metric *metric, const json_t *object, const char *instance)
{
    const json_t *value = json_object_get(object, metric->field);
    g_autoptr(GString) labels = g_string_new(NULL);

    if (!value || json_is_null(value))
        return;
    json_int_t number = json_is_array(value)     ? (json_int_t)json_array_size(value)
                        : json_is_integer(value) ? json_integer_value(value)
                                                 : !json_is_false(value);

    if (instance)
        append_label(labels, metric->source == MEMBERS ? "member" : "queue", instance);
    if (metric->label)
        append_label(labels, metric->label, json_string_value(value));
    g_string_append_printf(text, "qsm_%s%s%s%s %" JSON_INTEGER_FORMAT "\n", metric->name, labels->len ? "{" : "",
                           labels->str, labels->len ? "}" : "", number);
}

/* By name, each with whether it is up and its lag. */
static json_t *members_of(const json_t *status)
{
    const json_t *list = json_object_get(status, "members");
    json_t *members = json_object();
    json_int_t furthest = 0;

    for (size_t i = 0; i < json_array_size(list); i++)
        furthest = MAX(furthest, json_integer_value(json_object_get(json_array_get(list, i), "applied_index")));
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *member = json_deep_copy(json_array_get(list, i)), *applied = json_object_get(member, "applied_index");

        json_object_set_new(member, "up", json_boolean(json_is_integer(applied)));
        if (json_is_integer(applied))
            json_object_set_new(member, "lag", json_integer(furthest - json_integer_value(applied)));
        json_object_set_new(members, json_string_value(json_object_get(member, "name")), member);
    }
    return members;
}

static json_t *with_verdicts(const json_t *status, const char *own_name)
{
    const char *master = json_string_value(json_object_get(status, "master"));
    const char *health = json_string_value(json_object_get(status, "health"));
    json_t *copy = json_deep_copy(status);
    Verdict verdict = verdict_of(status);

    if (verdict != VERDICT_UNKNOWN) {
        json_object_set_new(copy, "fabric_healthy", json_boolean(verdict == VERDICT_HEALTHY));
        json_object_set_new(copy, "fabric_critical", json_boolean(verdict == VERDICT_CRITICAL));
    }
    json_object_set_new(copy, "healthy", json_boolean(g_strcmp0(health, "healthy") == 0));
    json_object_set_new(copy, "is_master", json_boolean(g_strcmp0(master, own_name) == 0));
    json_object_set_new(copy, "has_master", json_boolean(master));
    return copy;
}

char *metrics_text(const json_t *status, const char *own_name)
{
    json_t *counters = json_object_get(status, "counters");
    json_auto_t *whole = with_verdicts(status, own_name), *members = members_of(status);
    json_auto_t *vl15 = json_pack("{sO* sO*}", "sweep", json_object_get(counters, "sweep_smps"), "role",
                                  json_object_get(counters, "role_smps"));
    json_t *sources[] = {
        [STATUS] = whole,      [FABRIC] = json_object_get(status, "fabric"),
        [COUNTERS] = counters, [SA] = json_object_get(counters, "sa"),
        [VL15] = vl15,         [QUEUES] = json_object_get(counters, "queues"),
        [MEMBERS] = members,   [FAULTS] = json_object_get(json_object_get(status, "fabric"), "fault_counts")};
    g_autoptr(GString) build = g_string_new(NULL);
    GString *text = g_string_new(NULL);

    append_label(build, "version", QSM_VERSION);
    append_label(build, "member", own_name);
    append_heading(text, "build_info", "This member's name and version.");
    g_string_append_printf(text, "qsm_build_info{%s} 1\n", build->str);
    for (const Metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics); metric++) {
        json_t *source = sources[metric->source];

        append_heading(text, metric->name, metric->help);
        if (metric->source < VL15)
            append_series(text, metric, source, NULL);
        else
            for (void *at = json_object_iter(source); at; at = json_object_iter_next(source, at))
                append_series(text, metric, json_object_iter_value(at), json_object_iter_key(at));
    }
    return g_string_free(text, FALSE);
}
