#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>

#include "config/option_table.h"
#include "config/option_text.h"
#include "config/text_file.h"
#include "unit/testing.h"

static Options *parse(const char *text, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));

    return options_parse_text("f", bytes, error);
}

static char *meaning_of(const char *text)
{
    g_autoptr(Options) options = parse(text, NULL);

    assert_non_null(options);
    assert_int_equal(options->warnings->len, 0);
    return options_format(options);
}

static void test_how_a_file_was_saved_makes_no_difference(void **state G_GNUC_UNUSED)
{
    static const char *const variants[] = {
        "\xef\xbb\xbfm_key 0x10\r\nqos TRUE\r\nqos_ca_vlarb_low 0:8,1:16\r\npart_enforce in\r\n",
        "# keys\n\n\tM_KEY\t16 # decimal\nQoS true\rqos_ca_vlarb_low  0:8, 1:0x10,\npart_enforce \"IN\"",
        "m_key 1\nlmc 9\nlmc 0\nm_key 0X10\nqos\xc2\xa0TRUE\nqos_ca_vlarb_low 0:8,1:16\npart_enforce in\n",
    };
    g_autofree char *plain = meaning_of("m_key 0x10\nqos TRUE\nqos_ca_vlarb_low 0:8,1:16\npart_enforce in\n");
    g_autofree char *again = meaning_of(plain);

    assert_non_null(strstr(plain, "\nqos_ca_vlarb_low 0:8,1:16\n"));
    assert_string_equal(again, plain);
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        g_autofree char *meaning = meaning_of(variants[i]);

        assert_string_equal(meaning, plain);
    }
}

static void test_each_line_is_silent_or_warned_of_or_refused(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"perfmgr FALSE\nuse_ucast_cache TRUE\nmaster_sm_lid 0x0\nroot_guid_file (null)", ""},
        {"routing_engine ftree,updn,no_fallback\nprefix_routes_file /no/such/prefix-routes.conf", ""},
        {"\nperfmgr TRUE\nperfmgr TRUE", "warning: f:3:1: perfmgr is not supported, and is ignored: *"},
        {"routing_engine ar_updn,updn", "warning: f:1:1: routing_engine ar_updn is not supported*"},
        {"service_name2key_map_file /no/such", "warning: *does not exist"},
        {"m_kye 0x5ec7e7", "warning: f:1:1: \"m_kye\" is no option, and is ignored; check its spelling"},
        {"m_key_protection_level 2\nm_key_lease_period 5", "warning: *m_key_lease_period is 11"},
        {"service_name2key_map_file /", "f:1:1: service_name2key_map_file is not supported: *; remove it*"},
        {"m_key_per_port TRUE", "f:1:1: m_key_per_port is not supported: *"},
        {"m_key AUTO\nsm_key auto\nallowed_sm_guids 0x2c903a1, 0x2c903b1,", ""},
        {"allowed_sm_guids 0", ""},
        {"allowed_sm_guids 0x1,h2", "f:1:1: allowed_sm_guids: \"h2\" is not allowed; *"},
        {"sa_key auto", "f:1:1: sa_key: \"...\" is not allowed; *"},
        {"m_key auto\nm_key_lease_period 5", "warning: *m_key_lease_period is 11"},
        {"master_sm_lid 7", "f:1:1: master_sm_lid is not supported: *"},
        {"m_key=0x5ec7e7", "f:1:1: OpenSM would skip this line; write \"m_key VALUE\", with a blank"},
        {"m_key 5ec7e7", "f:1:1: m_key: \"...\" is not allowed; *"},
        {" lmc", "f:1:2: lmc: the value is empty; *"},
        {"qos yes", "*; use TRUE or FALSE"},
        {"part_enforce all", "*; use both, in, out or off"},
        {"qos_vlarb_high 0:1,15:1", "*\"15:1\" is not allowed; *"},
        {"qos_sl2vl 0,,1", "*\"\" is not allowed; *"},
        {"qos_sl2vl 0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", "*at most 16 lanes"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Options) options = parse(cases[i][0], &error);
        g_autofree char *said = !options                 ? g_strdup(error->message)
                                : options->warnings->len ? g_strconcat("warning: ", options->warnings->pdata[0], NULL)
                                                         : g_strdup("");

        if (!g_pattern_match_simple(cases[i][1], said) || (options && options->warnings->len > 1) ||
            g_str_has_prefix(said, "warning") != g_str_has_prefix(cases[i][1], "warning"))
            fail_msg("%s: %s", cases[i][0], said);
    }
}

static void test_flags_outrank_the_file_in_any_form(void **state G_GNUC_UNUSED)
{
    g_autofree char *folder = g_dir_make_tmp("options-XXXXXX", NULL), *path = g_build_filename(folder, "conf", NULL);
    struct stat status;

    assert_true(g_file_set_contents(path, "", 0, NULL));
    assert_true(text_file_write(
        path, "sm_priority 3\nlmc 1\nsm_sl 2\npartition_config_file /no/etc/rdma/partitions.conf", NULL));
    g_autoptr(Options) options =
        options_parse((char *[]){"qsmd", "-p14", "-F", path, "-lmc=2", "-QW", "-e", "-D0x07", "-A", NULL}, NULL);

    assert_int_equal(stat(path, &status), 0);
    g_unlink(path);
    g_rmdir(folder);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_non_null(options);
    assert_int_equal(options->sm_priority, 14);
    assert_int_equal(options->fabric.lmc, 2);
    assert_int_equal(options->fabric.sm_sl, 2);
    assert_true(options->fabric.qos && options->fabric.allow_both_pkeys && options->is_verbose && !options->keeps_log);
    assert_null(options->partition_file);
}

static void test_opensms_own_defaults_are_all_known_and_the_same(void **state G_GNUC_UNUSED)
{
    char *dump = NULL;

    if (!g_file_test("/usr/sbin/opensm", G_FILE_TEST_IS_EXECUTABLE))
        skip();
    assert_true(g_spawn_command_line_sync("/usr/sbin/opensm -F /dev/null -c /dev/stderr", NULL, &dump, NULL, NULL));
    g_autoptr(Options) options = parse(dump, NULL);
    FabricOptions defaults = fabric_options_default();

    assert_non_null(strstr(dump, "\nqos_rtr_sl2vl "));
    g_free(dump);
    assert_non_null(options);
    assert_int_equal(options->warnings->len, 0);
    FOR_EACH_POLICY_OPTION (option)
        if (!option_is_equal(option, &options->fabric, &defaults))
            fail_msg("%s has another default", option->key);
}

/* With QSM_REWRITE set, this brings the page up to date. */
static void test_reference_page_is_current(void **state G_GNUC_UNUSED)
{
    g_autofree char *path = g_build_filename(g_getenv("QSM_SOURCE"), "docs/options.md", NULL), *page = NULL;
    g_autofree char *tables = options_reference();

    assert_true(g_file_get_contents(path, &page, NULL, NULL));
    if (g_str_has_suffix(page, tables))
        return;
    if (!g_getenv("QSM_REWRITE"))
        fail_msg("docs/options.md is out of date; run this test with QSM_REWRITE=1");
    const char *start = strstr(page, "\n## Local to a member");
    g_autofree char *rewritten = g_strdup_printf("%.*s%s", start ? (int)(start - page) : -1, page, tables);

    assert_true(g_file_set_contents(path, rewritten, -1, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_how_a_file_was_saved_makes_no_difference),
        cmocka_unit_test(test_each_line_is_silent_or_warned_of_or_refused),
        cmocka_unit_test(test_flags_outrank_the_file_in_any_form),
        cmocka_unit_test(test_opensms_own_defaults_are_all_known_and_the_same),
        cmocka_unit_test(test_reference_page_is_current),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
