/* The events that show in the difference between two answers to `status`. */
#include "api/events/event_log_state.h"

enum { REMINDER_MS = 15 * 60000 };

static bool is_set(const json_t *status, const char *key)
{
    return json_is_true(json_object_get(status, key));
}

static const json_t *member_in(const json_t *status, const char *name)
{
    const json_t *members = json_object_get(status, "members");

    for (size_t i = 0; i < json_array_size(members); i++)
        if (g_str_equal(text_at(json_array_get(members, i), "name"), name))
            return json_array_get(members, i);
    return NULL;
}

bool event_log_is_master(const EventLog *log)
{
    return g_str_equal(text_at(log->status, "master"), log->own_name);
}

/* A member that is replaying or copying the log goes through states that the fabric left long ago. */
bool event_log_is_current(const EventLog *log)
{
    const json_t *status = log->status;

    return is_set(status, "subnet_up") && number_at(member_in(status, log->own_name), "applied_index") >=
                                              number_at(member_in(status, text_at(status, "master")), "applied_index");
}

static bool stands_by_for_another(const json_t *member)
{
    return g_str_has_prefix(text_at(member, "note"), "stands by for another subnet manager");
}

static void follow_member(EventLog *log, int64_t unix_ms, const json_t *before, const json_t *member)
{
    const char *name = text_at(member, "name"), *run = text_at(member, "run");
    const char *known = text_at(log->runs, name);
    bool was_heard = *text_at(member_in(before, name), "run");

    if (!*run && was_heard)
        event_log_add(log, unix_ms, event_new("member lost", "%s does not answer over Ethernet", name));
    else if (*run && *known && !g_str_equal(run, known))
        event_log_add(log, unix_ms,
                      event_new("member restarted", "%s is back, on version %s", name, text_at(member, "version")));
    else if (*run && *known && !was_heard)
        event_log_add(log, unix_ms, event_new("member back", "%s answers again", name));
    if (stands_by_for_another(member) && !stands_by_for_another(member_in(before, name)))
        event_log_add(log, unix_ms, event_new("another master", "%s %s", name, text_at(member, "note")));
    if (*run)
        json_object_set_new(log->runs, name, json_string(run));
}

static void follow_states(EventLog *log, int64_t unix_ms, const json_t *before, const json_t *status)
{
    static const struct {
        const char *key, *kind;
        bool value;
        const char *text;
    } turns[] = {
        {"quorum", "quorum lost", false, "the policy cannot change"},
        {"quorum", "quorum formed", true, "changes can be committed"},
        {"holdover", "holdover began", true, "the master goes on without a quorum"},
        {"holdover", "holdover ended", false, "no master holds over any more"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(turns); i++)
        if (is_set(status, turns[i].key) == turns[i].value && is_set(before, turns[i].key) != turns[i].value)
            event_log_add(log, unix_ms, event_new(turns[i].kind, "%s", turns[i].text));
}

static void add_fault(EventLog *log, int64_t unix_ms, const char *id, json_t *event)
{
    json_object_set_new(event, "id", json_string(id));
    event_log_add(log, unix_ms, event);
}

static void follow_faults(EventLog *log, int64_t unix_ms, const json_t *fabric)
{
    const json_t *faults = json_object_get(fabric, "faults"), *marks = json_object_get(fabric, "fault_marks");
    json_auto_t *unlisted = json_copy(log->faults);

    for (size_t i = 0; i < MIN(json_array_size(marks), json_array_size(faults)); i++) {
        const json_t *mark = json_array_get(marks, i);
        const char *id = text_at(mark, "id");

        if (json_object_del(unlisted, id) != 0 && json_object_size(log->faults) < EVENTS_KEPT)
            add_fault(log, unix_ms, id,
                      event_new(EVENT_FAULT, "%s %s: %s", id, text_at(mark, "severity"),
                                json_string_value(json_array_get(faults, i))));
    }
    /* While there are more than the list holds, one that is missing from it may only have made room. */
    if (number_at(json_object_get(fabric, "fault_counts"), "all") > (json_int_t)json_array_size(faults))
        return;
    for (void *at = json_object_iter(unlisted); at; at = json_object_iter_next(unlisted, at))
        add_fault(log, unix_ms, json_object_iter_key(at),
                  event_new(EVENT_FAULT_ENDED, "no longer %s", text_at(unlisted, json_object_iter_key(at))));
}

static void remind_of_faults(EventLog *log, int64_t unix_ms, const json_t *counts)
{
    json_int_t critical = number_at(counts, "critical"), warning = number_at(counts, "warning");
    bool is_open = (critical || warning) && event_log_is_master(log);

    if (is_open && unix_ms < log->remind_at_ms)
        return;
    if (is_open && log->remind_at_ms)
        g_warning("faults remain critical=%" JSON_INTEGER_FORMAT " warning=%" JSON_INTEGER_FORMAT
                  " reason=\"not mended or acknowledged; see qsmctl status\"",
                  critical, warning);
    log->remind_at_ms = is_open ? unix_ms + REMINDER_MS : 0;
}

void event_log_follow_status(EventLog *log, int64_t unix_ms, json_t *status)
{
    json_auto_t *before = log->status;
    const json_t *members = json_object_get(status, "members"), *fabric = json_object_get(status, "fabric");

    log->status = json_incref(status);
    for (size_t i = 0; i < json_array_size(members); i++)
        follow_member(log, unix_ms, before, json_array_get(members, i));
    if (before)
        follow_states(log, unix_ms, before, status);
    if (!is_set(status, "subnet_up")) {
        log->is_up = false;
        return;
    }
    if (!log->is_up && event_log_is_current(log)) {
        log->is_up = true;
        event_log_add(
            log, unix_ms,
            event_new("subnet up", "%s serves %" JSON_INTEGER_FORMAT " switches and %" JSON_INTEGER_FORMAT " end ports",
                      text_at(status, "master"), number_at(fabric, "switches"), number_at(fabric, "end_ports")));
    }
    follow_faults(log, unix_ms, fabric);
    remind_of_faults(log, unix_ms, json_object_get(fabric, "fault_counts"));
}
