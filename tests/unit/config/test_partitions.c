#include <string.h>

#include "config/partitions.h"
#include "config/text_file.h"
#include "printing.h"
#include "unit/testing.h"

#define EVERYONE(how) "ALL_CAS=" how ",ALL_SWITCHES=" how ",ALL_ROUTERS=" how ","
#define IMPLIED "Default=0x7fff:" EVERYONE("limited") "SELF=full,;"

/* Each is a file, and a pattern for what it means or for the error. */
static void check(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *result = parse_and_print(cases[i][0], strlen(cases[i][0]));

        if (!g_pattern_match_simple(cases[i][1], result))
            fail_msg("%s\ngave %s", cases[i][0], result);
    }
}

static void test_without_a_file_everyone_is_a_full_member_with_ipoib(void **state G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) partitions = partitions_default();
    g_autofree char *text = print_partitions(partitions);
    const Partition *only = g_ptr_array_index(partitions, 0);
    const GroupParameters *broadcast = &g_array_index(only->groups, GroupParameters, 0);

    assert_string_equal(text,
                        "Default=0x7fff:" EVERYONE("full") "SELF=full,\nmgid=ff12:401b:ffff::ffff:ffff,mtu=4,"
                                                           "rate=3,sl=0,scope=2,Q_Key=0xb1b,TClass=0,FlowLabel=0\n;");
    assert_int_equal(broadcast->pkey, 0xffff);
    assert_int_equal(broadcast->lifetime, 18);
    assert_int_equal(broadcast->hop_limit, 0);
}

static void test_memberships_mean_what_they_do_in_opensm(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"a=1:;", "a=0x1:;" IMPLIED},
        {"Default: NONE, SELF=limited;", IMPLIED},
        {"other=0xffff: 7=both;", "Default=0x7fff:" EVERYONE("limited") "SELF=full,0x7=both,;"},
        {"a=0x8001, def=f: 0x3, 2=limi\n 16;", "a=0x1:0x2=limited,0x3=full,0x10=full,;" IMPLIED},
        {"a=1, defmember=full: 1; b=1: 2;", "a=0x1:0x1=full,0x2=limited,;" IMPLIED},
        {"a = 0x80 : defmember=full : 1;", "a=0x80:0x1=full,;" IMPLIED},
        {"a=1: 1=full, 2; a=1: 1, 2=full;", "a=0x1:0x1=limited,0x2=full,;" IMPLIED},
        {"a=1: 1=full, SELF=full; a=1: ALL, 2=full;", "a=0x1:" EVERYONE("limited") "0x2=full,;" IMPLIED},
        {"a=1: 1=full, ALL_SW=full, SELF;", "a=0x1:ALL_SWITCHES=full,SELF=limited,0x1=full,;" IMPLIED},
        {"a=1: 1=full, 2, ALL_SW, ALL_R=full;",
         "a=0x1:ALL_SWITCHES=limited,ALL_ROUTERS=full,0x1=full,0x2=limited,;" IMPLIED},
        {"a=1, indx0, sl=3:;", "a=0x1,indx0,sl=3:;" IMPLIED},
        {"a=1:; b:5; 0x9:; =3:; my c:; b:6;", "a=0x1:;b=0x2:0x5=limited,0x6=limited,;0003=0x3:;my c=0x4:;0009=0x9:;*"},
    };

    check(cases, G_N_ELEMENTS(cases));
}

static void test_groups_take_pkey_scope_and_flags_from_their_rule(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"a=2,ipoib,mtu=5,rate=7,sl=1,TClass=9,scope=5:;",
         "a=0x2,sl=1:\nmgid=ff12:401b:8002::ffff:ffff,mtu=5,rate=7,sl=1,scope=2,Q_Key=0xb1b,TClass=9,FlowLabel=0\n;D*"},
        {"a=2,mtu=5,TClass=9:\n mgid=ff15:601b::16,sl=2 # MLD\n 1;",
         "a=0x2:0x1=limited,\nmgid=ff12:601b:8002::16,mtu=5,rate=3,sl=2,scope=2,Q_Key=0xb1b,TClass=0,FlowLabel=0\n;D*"},
        {"a=2,scope=5: mgid=ff12::1,scope=2,mtu=2;", "a=0x2:\nmgid=ff12::1,mtu=2,*,Q_Key=0,*\nmgid=ff15::1,*"},
        {"a=2,ipoib,Q_Key=7: mgid=ff12:401b:ffff::ffff:ffff,Q_Key=8;",
         "a=0x2:\nmgid=ff12:401b:8002::ffff:ffff,mtu=4,rate=3,sl=0,scope=2,Q_Key=0x7,TClass=0,FlowLabel=0\n;D*"},
    };

    check(cases, G_N_ELEMENTS(cases));
}

static void test_how_a_file_was_saved_makes_no_difference(void **state G_GNUC_UNUSED)
{
    static const char *const spellings[] = {
        "\xef\xbb\xbf# note\r\nblue=0xa, ipoib :\r\n mgid=ff12::a\r\n SELF=full,\r\n 0xb ;\r\n",
        "# note\rblue=0xa, ipoib : # note\r mgid=ff12::a\r SELF=full\r 0xb ;\r",
        "\tblue\t=\t0XA\t,IPoIB:MGID=FF12::A\nself=FULL,\t0xB;# caf\xe9",
        "blue\u00a0=0xa,\u00a0ipoib:mgid=ff12::a\n\u00a0 \u00a0SELF=full,0xb\u00a0;",
        "blue=10,\n  ipoib\n  :\n mgid=ff12::a,\n\n SELF=full,,11,\n;;",
    };
    static const char clean[] = "blue=0xa,ipoib:mgid=ff12::a\nSELF=full,0xb;\n";
    g_autofree char *expected = parse_and_print(clean, strlen(clean));

    assert_true(g_str_has_prefix(expected, "blue=0xa:SELF=full,0xb=limited,"));
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *result = parse_and_print(spellings[i], strlen(spellings[i]));

        assert_string_equal(result, expected);
    }
}

static void test_what_is_wrong_or_ambiguous_is_refused_with_its_place(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"", "f:1:1: the file has no rule; *"},
        {"# only\n", "f:1:1: the file has no rule; *"},
        {"a=1:;\r\nb=2: ALL", "f:2:1: this rule has no end; *"},
        {"a=1: 1\nb=2: ALL;", "f:2:1: \"b\" is no port; *end the one before with ';'"},
        {"a=1: 1\n0x2: ALL;", "f:2:4: ':' stands among the ports; *"},
        {"Tenants\na=1:;", "f:1:8: ',' or ':' is missing; *"},
        {"\xc3\xa9=1: 1=;", "f:1:8: \"\" is no membership; *"},
        {"a=1: 1=fulll;", "f:1:8: \"fulll\" is no membership; *"},
        {"a=1: A;", "f:1:6: \"A\" is no port; *"},
        {"a=1: 0x1 0x2;", "f:1:6: *with commas between them"},
        {"a=1: 0002000300040005;", "f:1:6: *is no port; *"},
        {"a=1: 0x0;", "f:1:6: *is no port; *"},
        {"a=1: 0x0x1;", "f:1:6: *is no port; *"},
        {"a=1: 0x10000000000000000;", "f:1:6: *is no port; *"},
        {"a=0x17fff:;", "f:1:3: *no valid P_Key; *0xffff"},
        {"a=0x8000:;", "f:1:3: *no valid P_Key; *"},
        {"a=010:;", "f:1:3: *without a leading 0*"},
        {"a\x1b=1:;", "f:1:1: the name \"a?\" *"},
        {"a=1,s=1:;", "f:1:5: \"s\" is no partition flag; *"},
        {"a=1,ipoib=0:;", "f:1:11: ipoib takes no value; *"},
        {"a=1,mtu=2048:;", "f:1:9: *no valid mtu; use a number from 1 to 5"},
        {"a:1; b=1:2;", "f:1:6: P_Key 0x0001 already went to \"a\"*"},
        {"a=1:; a=2:; a:3;", "f:1:13: \"a\" has no P_Key*"},
        {"default: ALL=full;", "f:1:1: \"default\" has no P_Key*"},
        {"a=1: 5=full, ALL_CAS;", "f:1:14: this changes the membership of 0x0000000000000005*"},
        {"a=1: mgid=fe80::1;", "f:1:11: *no multicast GID; *"},
        {"a=1: mgid=ff12::1, ALL;", "f:1:20: \"ALL\" is no group flag; *"},
        {"a=1: mgid=ff12:401b:8002::1;", "f:1:11: this IP group names P_Key 8002*"},
        {"a=1: mgid=ff12:401b::1,mtu=5;", "f:1:11: an IP group must have*"},
        {"a=1: mgid=ff12::1; b=2: mgid=ff12::1;", "f:1:30: this group already belongs to partition a; *"},
    };
    g_autofree char *utf16 = parse_and_print("\xff\xfe#\0\n\0", 6);

    check(cases, G_N_ELEMENTS(cases));
    assert_non_null(strstr(utf16, "UTF-16"));
}

static void test_file_that_is_missing_or_endless_is_refused(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"/no/such/file", "cannot read /no/such/file: *"}, {"/", "cannot read /: *"}, {"/dev/zero", "*16 MiB; *"}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        assert_null(text_file_read(cases[i][0], PARTITIONS_MAX_BYTES, &error));
        assert_true(g_pattern_match_simple(cases[i][1], error->message));
    }
}

static void test_thousands_of_tenants_are_read_in_full(void **state G_GNUC_UNUSED)
{
    enum { TENANTS = 2000, PORTS_EACH = 25 };
    GString *text = g_string_new(NULL);

    for (unsigned port = TENANTS * PORTS_EACH; port > 0; port--)
        g_string_append_printf(text, "tenant%u, ipoib: 0x%x=full;\n", port % TENANTS, port);

    g_autoptr(GBytes) bytes = g_string_free_to_bytes(text);
    g_autoptr(GPtrArray) partitions = partitions_parse("f", bytes, NULL);

    assert_non_null(partitions);
    assert_int_equal(partitions->len, TENANTS + 1);
    for (unsigned i = 0; i < TENANTS; i++) {
        const Partition *tenant = g_ptr_array_index(partitions, i);

        assert_int_equal(tenant->members->len, PORTS_EACH);
        assert_int_equal(tenant->groups->len, 1);
    }
}

static void test_files_from_real_sites_are_accepted(void **state G_GNUC_UNUSED)
{
    g_autofree char *folder = g_build_filename(g_getenv("QSM_SOURCE"), "../shared/samples/partitions", NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    if (!listing) {
        g_clear_pointer(&folder, g_free);
        skip();
    }
    for (const char *name = g_dir_read_name(listing); name; name = g_dir_read_name(listing)) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) text = text_file_read(path, PARTITIONS_MAX_BYTES, &error);
        g_autoptr(GPtrArray) partitions = text ? partitions_parse(name, text, &error) : NULL;

        if (!partitions)
            fail_msg("%s", error->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_without_a_file_everyone_is_a_full_member_with_ipoib),
        cmocka_unit_test(test_memberships_mean_what_they_do_in_opensm),
        cmocka_unit_test(test_groups_take_pkey_scope_and_flags_from_their_rule),
        cmocka_unit_test(test_how_a_file_was_saved_makes_no_difference),
        cmocka_unit_test(test_what_is_wrong_or_ambiguous_is_refused_with_its_place),
        cmocka_unit_test(test_file_that_is_missing_or_endless_is_refused),
        cmocka_unit_test(test_thousands_of_tenants_are_read_in_full),
        cmocka_unit_test(test_files_from_real_sites_are_accepted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
