#include "api/events/event_log.h"
#include "command/request.h"
#include "unit/testing.h"

#define START_MS INT64_C(1800000000000)
enum { HOUR_MS = 3600000, LOOK_MS = 250 };

typedef struct {
    EventLog *log;
    json_t *events;
    GString *lines;
} Desk;

static void note_line(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED, const char *line, void *log)
{
    g_string_append_printf(log, "%.*s;", (int)strcspn(line, "="), line);
}

static int set_up(void **state)
{
    Desk *desk = *state = g_new(Desk, 1);

    *desk = (Desk){event_log_new("sm1", NULL), NULL, g_string_new(NULL)};
    g_log_set_default_handler(note_line, desk->lines);
    return 0;
}

static int tear_down(void **state)
{
    Desk *desk = *state;

    g_log_set_default_handler(g_log_default_handler, NULL);
    event_log_free(desk->log);
    json_decref(desk->events);
    g_string_free(desk->lines, TRUE);
    g_free(desk);
    return 0;
}

static size_t read_events(Desk *desk, const char *filter)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(GBytes) packed = event_log_reply(desk->log, empty, filter);
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, packed);
    json_auto_t *object = json_loads(reply->json, 0, NULL);

    json_decref(desk->events);
    desk->events = json_incref(json_object_get(object, "events"));
    return json_array_size(desk->events);
}

static const json_t *field(const Desk *desk, size_t index, const char *key)
{
    return json_object_get(json_array_get(desk->events, index), key);
}

/* As the master, with `listed` as the one fault in view, or NULL, among `all`. */
static void look(Desk *desk, int64_t at_ms, const char *listed, int all)
{
    json_auto_t *status = json_pack("{ss sb s{s[s*] s[{ss* ss}] s{si si}}}", "master", "sm1", "subnet_up", true,
                                    "fabric", "faults", listed, "fault_marks", "id", listed, "severity", "warning",
                                    "fault_counts", "all", all, "warning", all);

    event_log_follow_status(desk->log, START_MS + at_ms, status);
}

static void restart(Desk *desk, const char *damage)
{
    g_autofree char *text = event_log_text(desk->log), *stored = g_strconcat(text, damage, NULL);

    event_log_free(desk->log);
    desk->log = event_log_new("sm1", stored);
}

static void test_an_hour_of_one_fault_logs_its_start_reminders_and_its_end(void **state)
{
    Desk *desk = *state;

    for (int64_t at_ms = 0; at_ms < HOUR_MS; at_ms += LOOK_MS)
        look(desk, at_ms, "mute", 1);
    look(desk, HOUR_MS, NULL, 0);
    assert_string_equal(desk->lines->str, "fault count;faults remain critical;faults remain critical;"
                                          "faults remain critical;fault ended count;");
    assert_int_equal(read_events(desk, "fault"), 2);
}

static void test_an_hour_of_flapping_is_two_events_and_few_lines(void **state)
{
    Desk *desk = *state;

    event_log_add(desk->log, START_MS, event_new("command", "worth keeping"));
    for (int64_t at_ms = 0; at_ms < HOUR_MS; at_ms += 2 * (int64_t)LOOK_MS) {
        look(desk, at_ms, "link", 1);
        look(desk, at_ms + LOOK_MS, NULL, 0);
    }
    g_auto(GStrv) lines = g_strsplit(desk->lines->str, ";", -1);

    assert_in_range(g_strv_length(lines), 10, 30);
    assert_int_equal(read_events(desk, "worth"), 1);
    assert_int_equal(read_events(desk, "fault"), 2);
    assert_int_equal(json_integer_value(field(desk, 1, "count")), HOUR_MS / LOOK_MS / 2);
}

static void test_fault_that_only_left_the_list_has_not_ended(void **state)
{
    Desk *desk = *state;

    look(desk, 0, "first", 1);
    look(desk, 1, "second", 2);
    look(desk, 2, "first", 2);
    assert_int_equal(read_events(desk, "fault"), 2);
    look(desk, 3, "first", 1);
    assert_int_equal(read_events(desk, "fault"), 3);
    assert_string_equal(json_string_value(field(desk, 2, "id")), "second");
}

static void test_restart_keeps_the_events_and_tells_no_fault_again(void **state)
{
    Desk *desk = *state;

    look(desk, 0, "mute", 1);
    restart(desk, "[]\n{\"unix_ms\":5,\"count\":9223372036854775807}\n{\"event\":\"cut sh");
    look(desk, HOUR_MS, "mute", 1);
    assert_int_equal(read_events(desk, "fault"), 1);
}

static void test_nothing_is_stored_while_nothing_changes(void **state)
{
    Desk *desk = *state;

    look(desk, 0, "mute", 1);
    g_free(event_log_take_news(desk->log));
    look(desk, HOUR_MS, "mute", 1);
    assert_null(event_log_take_news(desk->log));
}

static void test_only_the_newest_events_are_kept(void **state)
{
    Desk *desk = *state;

    for (int i = 0; i < 3 * EVENTS_KEPT; i++)
        event_log_add(desk->log, START_MS + i * (int64_t)10000, event_new("command", "%d", i));
    assert_int_equal(read_events(desk, NULL), EVENTS_KEPT);
    assert_string_equal(json_string_value(field(desk, 0, "text")), "2000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_an_hour_of_one_fault_logs_its_start_reminders_and_its_end, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_an_hour_of_flapping_is_two_events_and_few_lines, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_fault_that_only_left_the_list_has_not_ended, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_restart_keeps_the_events_and_tells_no_fault_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_nothing_is_stored_while_nothing_changes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_only_the_newest_events_are_kept, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
