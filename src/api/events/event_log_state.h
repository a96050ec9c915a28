/* api/events/event_log_state.h: what the files of the event log share. Private to api/. */
#pragma once
#include "api/events/event_log.h"

#define EVENT_FAULT "fault"
#define EVENT_FAULT_ENDED "fault ended"

struct EventLog {
    char *own_name;
    json_t *events;
    GString *news;
    json_t *status; /* The last, or NULL. */
    json_t *runs;   /* By member: the run in which it was last heard. */
    json_t *faults; /* By id: the text of each that has been told and has not ended. */
    int64_t remind_at_ms;
    bool is_up; /* As last told. */
};

bool event_log_is_master(const EventLog *log);

static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static inline json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
