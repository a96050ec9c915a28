#include <string.h>

#include "config/options.h"
#include "unit/testing.h"

static Options *parse(const char *flags, GError **error)
{
    g_autofree char *line = g_strconcat("qsmd ", flags, NULL);
    g_auto(GStrv) arguments = NULL;

    assert_true(g_shell_parse_argv(line, NULL, &arguments, NULL));
    return options_parse(arguments, error);
}

static void test_no_flags_give_a_lone_member_with_opensm_defaults(void **state G_GNUC_UNUSED)
{
    g_autoptr(Options) options = parse("", NULL);
    FabricOptions fabric = fabric_options_default();
    FabricOptions opensm = {.subnet_prefix = 0xfe80000000000000, 0, 1, 1, 0, 0, 18, 18, 18, 16, 10, 10000, 4};
    size_t without_padding = offsetof(FabricOptions, polling_retry_number) + sizeof(uint32_t);

    assert_non_null(options);
    assert_memory_equal(&fabric, &opensm, without_padding);
    assert_memory_equal(&options->fabric, &opensm, without_padding);
    assert_int_equal(options->max_wire_smps, 128);
    assert_int_equal(options->max_switch_smps, 4);
    assert_int_equal(options->transaction_timeout, 200);
    assert_int_equal(options->cluster.count, 1);
    assert_string_equal(options->cluster.members[0].name, "local");
    assert_string_equal(options->cluster.members[0].host, "");
    assert_string_equal(options->socket, DEFAULT_SOCKET);
    assert_false(options->is_verbose);
}

static void test_opensm_flags_keep_their_meaning(void **state G_GNUC_UNUSED)
{
    g_autoptr(Options) options = parse("-p 3 -p 14 -g 0002c90300000010 -P p.conf -l 2 -s 0 -t 0x64 --retries=5 -n 0 "
                                       "--smkey 10 --subnet_prefix 0xFEC0000000000001 --sm_sl 1 -v -v --port 2",
                                       NULL);

    assert_non_null(options);
    assert_int_equal(options->sm_priority, 14);
    assert_int_equal(options->guid, 0x0002c90300000010);
    assert_string_equal(options->partition_file, "p.conf");
    assert_int_equal(options->fabric.lmc, 2);
    assert_int_equal(options->fabric.sweep_interval, 0);
    assert_int_equal(options->transaction_timeout, 100);
    assert_int_equal(options->transaction_retries, 5);
    assert_int_equal(options->max_wire_smps, 0);
    assert_int_equal(options->fabric.sm_key, 16);
    assert_int_equal(options->fabric.subnet_prefix, 0xfec0000000000001);
    assert_int_equal(options->ca_port, 2);
    assert_true(options->is_verbose);
}

static void test_members_are_sorted_by_name(void **state G_GNUC_UNUSED)
{
    g_autoptr(Options) options = parse("--key-file k --name c --cluster 'c=[fd00::3]:3, a=one.example:1,b=b:2'", NULL);

    assert_non_null(options);
    assert_int_equal(options->cluster.count, 3);
    assert_int_equal(options->cluster.self, 2);
    assert_string_equal(options->cluster.members[0].host, "one.example");
    assert_string_equal(options->cluster.members[2].host, "fd00::3");
    assert_int_equal(options->cluster.members[2].port, 3);
}

static void test_member_is_named_after_its_host_by_default(void **state G_GNUC_UNUSED)
{
    g_auto(GStrv) labels = g_strsplit(g_get_host_name(), ".", 2);
    g_autofree char *flags = g_strdup_printf("--key-file k --cluster -=a:1,%s=b:1", labels[0]);
    g_autoptr(Options) options = parse(flags, NULL);

    assert_non_null(options);
    assert_int_equal(options->cluster.self, 1);
}

static void test_bad_flags_name_cause_and_remedy(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"-p 16", "--priority: \"16\" *; use a number from 0 to 15"},
        {"-p -1", "--priority: \"-1\" *"},
        {"-p 010", "*without a leading 0*"},
        {"-t '5\n'", "--timeout: \"5?\" *"},
        {"-k secret", "--smkey: \"...\" *"},
        {"-g 0x10002c90300000010", "--guid: *16 hex digits*"},
        {"--data-dir ''", "--data-dir: the value is empty; *"},
        {"--socket s --nonsense", "*--nonsense; qsmd --help*"},
        {"start", "unexpected argument \"start\"; *"},
        {"--name 'a b'", "--name: *no member name; *"},
        {"--name a --cluster a=h:1", "--cluster needs --key-file; *"},
        {"--name z --cluster a=h:1", "--cluster does not list \"z\"*"},
        {"--cluster a=h", "*not NAME=HOST:PORT; *"},
        {"--cluster a=:1", "*not NAME=HOST:PORT; *"},
        {"--cluster a=[:1", "*not NAME=HOST:PORT; *"},
        {"--cluster a=h:65536", "*not NAME=HOST:PORT; *"},
        {"--cluster a=fd00::1:7", "*IPv6*"},
        {"--cluster a=h:1,a=h:2", "*listed twice; *"},
        {"--cluster a=h:1,b=H:1", "*same address; *"},
        {"--cluster a=h.example:1,b=H.Example.:1", "*same address; *"},
        {"--cluster a=[::1]:1,b=[0:0::1]:1", "*same address; *"},
        {"--cluster a=10.0.0.1:1,b=[::ffff:a00:1]:1", "*same address; *"},
        {"--cluster a=10.0.0.1:1,b=10.1:1", "*same address; *"},
        {"--cluster a=127.0.0.1:1,b=LocalHost:1", "*same address; *"},
        {"--name z --cluster a=[::1]:1,b=[::2]:1,c=127.0.0.1:1,d=[0::1]:2", "--cluster does not list *"},
        {"--cluster a=h:1,b=h:2,c=h:3,d=h:4,e=h:5,f=h:6,g=h:7,h=h:8,i=h:9,j=h:10", "*more than 9 members; *"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(parse(cases[i][0], &error));
        assert_non_null(error);
        if (!g_pattern_match_simple(cases[i][1], error->message) || strchr(error->message, '\n'))
            fail_msg("%s: %s", cases[i][0], error->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_flags_give_a_lone_member_with_opensm_defaults),
        cmocka_unit_test(test_opensm_flags_keep_their_meaning),
        cmocka_unit_test(test_members_are_sorted_by_name),
        cmocka_unit_test(test_member_is_named_after_its_host_by_default),
        cmocka_unit_test(test_bad_flags_name_cause_and_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
