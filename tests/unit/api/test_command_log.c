#include "api/events/command_log.h"
#include "unit/testing.h"

static void count_line(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
                       const char *line G_GNUC_UNUSED, void *count)
{
    ++*(unsigned *)count;
}

static bool is_logged(const char *verb, bool is_dry_run)
{
    scoped_message Pb__Request *request = request_new(verb);
    unsigned lines = 0;

    request_add_operand(request, "blue");
    if (is_dry_run)
        request_add(request, "dry-run", "", NULL);
    g_log_set_default_handler(count_line, &lines);
    json_decref(command_log_note(request, 1000));
    g_log_set_default_handler(g_log_default_handler, NULL);
    return lines;
}

static void test_dry_run_hides_only_a_command_that_has_one(void **state G_GNUC_UNUSED)
{
    for (const char **verb = (const char *[]){"partition remove", "reroute", "lids import", NULL}; *verb; verb++) {
        assert_true(is_logged(*verb, false));
        assert_false(is_logged(*verb, true));
    }
    for (const char **verb = (const char *[]){"drain", "port isolate", "backup", "export", NULL}; *verb; verb++)
        assert_true(is_logged(*verb, true));
}

static void test_wait_that_follows_a_command_is_not_another(void **state G_GNUC_UNUSED)
{
    assert_false(is_logged("restarted", false));
    assert_false(is_logged("member removed", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dry_run_hides_only_a_command_that_has_one),
        cmocka_unit_test(test_wait_that_follows_a_command_is_not_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
