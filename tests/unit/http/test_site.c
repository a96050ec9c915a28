#include "unit/testing.h"

#include "command/reply.h"
#include "config/name_map.h"
#include "http/site.h"

static bool is_never(void)
{
    return false;
}

static GBytes *give_status(void *text, const Pb__Request *request G_GNUC_UNUSED)
{
    return text ? reply_new(EXIT_NO_MASTER, json_loads(text, 0, NULL), "No master.") : NULL;
}

/* A NULL status is one that never comes. */
static void expect(const char *status, const char *path, unsigned code, const char *pattern)
{
    Page page = site_get(&(Site){"sm1", give_status, (void *)status, is_never}, path, NULL, NULL);
    gboolean matches = g_pattern_match_simple(pattern, page.body);

    g_free(page.body);
    assert_int_equal(page.code, code);
    assert_true(matches);
}

static void test_stuck_control_thread_fails_every_check(void **state G_GNUC_UNUSED)
{
    static const char *const paths[] = {"/metrics", "/health", "/health/live", "/health/ready", "/api/status"};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        expect(NULL, paths[i], 503, "*does not answer*");
}

static void test_member_without_master_is_live_but_not_ready(void **state G_GNUC_UNUSED)
{
    const char *status = "{\"master\": null, \"subnet_up\": false, \"fabric\": null}";

    expect(status, "/health/live", 200, "No master.\n");
    expect(status, "/health/ready", 503, "No master.\n");
    expect(status, "/api/status", 200, "{\"message\":\"No master.\",\"master\":null,*}\n");
    expect(status, "/metrics", 200, "*\nqsm_has_master 0\n*TYPE qsm_fabric_faults gauge\n# HELP*");
}

static void test_metrics_tell_lag_and_escape_labels(void **state G_GNUC_UNUSED)
{
    const char *status = "{\"members\": [{\"name\": \"sm1\", \"applied_index\": 90, \"raft_role\": \"a\\\"\\\\\\nb\"},"
                         "{\"name\": \"sm2\", \"applied_index\": 97}, {\"name\": \"sm3\", \"applied_index\": null}]}";

    expect(status, "/metrics", 200, "*lag_entries{member=\"sm1\"} 7\nqsm_member_lag_entries{member=\"sm2\"} 0\n#*");
    expect(status, "/metrics", 200, "*\nqsm_member_up{member=\"sm2\"} 1\nqsm_member_up{member=\"sm3\"} 0\n*");
    expect(status, "/metrics", 200, "*{member=\"sm1\",role=\"a\\\"\\\\\\nb\"} 1\n*");
}

static void test_name_map_takes_comments_bare_names_and_dos_lines(void **state G_GNUC_UNUSED)
{
    const char text[] = "# Site\r\n\n 0x0a\t\"leaf #1\" # Rack 4\r\n0xb spine 2 # Old\n0xa \"again\"\n12 \"last\"";
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    g_autoptr(GHashTable) names = name_map_parse("map", bytes, NULL);

    assert_int_equal(g_hash_table_size(names), 3);
    assert_string_equal(g_hash_table_lookup(names, &(uint64_t){10}), "leaf #1");
    assert_string_equal(g_hash_table_lookup(names, &(uint64_t){11}), "spine 2");
    assert_string_equal(g_hash_table_lookup(names, &(uint64_t){12}), "last");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stuck_control_thread_fails_every_check),
        cmocka_unit_test(test_member_without_master_is_live_but_not_ready),
        cmocka_unit_test(test_metrics_tell_lag_and_escape_labels),
        cmocka_unit_test(test_name_map_takes_comments_bare_names_and_dos_lines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
