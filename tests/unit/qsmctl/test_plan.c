/* Runs the real `qsmctl plan`, which also shows how ports are named. */
#include <glib/gstdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit/testing.h"

/* Three leaves with two hosts each, under two spines. */
static const char tree[] = "Switch 4 \"top0\"\n[1] \"a\"[3]\n[2] \"b\"[3]\n[3] \"c\"[3]\n"
                           "Switch 4 \"top1\"\n[1] \"a\"[4]\n[2] \"b\"[4]\n[3] \"c\"[4]\n"
                           "switchguid=0xabcd0000\n"
                           "Switch 4 \"a\" # \"MF0;leaf:X/U1\" base port 0 lid 7 lmc 0\n"
                           "Switch 4 \"b\"\nSwitch 4 \"c\"\n"
                           "Ca 1 \"a1\" # \"node HCA-1\"\n[1](a1a1a1) \"a\"[1] # lid 9 lmc 0\n"
                           "Ca 1 \"a2\" # \"node HCA-2 \033[2J\"\n[1] \"a\"[2]\n"
                           "Ca 1 \"b1\"\n[1] \"b\"[1]\nCa 1 \"b2\"\n[1] \"b\"[2]\n"
                           "Ca 1 \"c1\"\n[1] \"c\"[1]\nCa 1 \"c2\"\n[1] \"c\"[2]\n";

typedef struct {
    char *path, *out, *err;
} Bench;

static int set_up(void **state)
{
    Bench *bench = *state = g_new0(Bench, 1);

    return close(g_file_open_tmp("plan-XXXXXX", &bench->path, NULL)) ||
           !g_file_set_contents(bench->path, tree, -1, NULL);
}

static int tear_down(void **state)
{
    Bench *bench = *state;
    int failure = g_unlink(bench->path);

    g_free(bench->path);
    g_free(bench->out);
    g_free(bench->err);
    g_free(bench);
    return failure;
}

/* `pattern` is for the standard output, or after a failure for the standard error. */
static void assert_plans_file(Bench *bench, char *path, const char *options, int exit_status, const char *pattern)
{
    g_autofree char *script = g_strdup_printf("exec \"$0\" plan \"$1\" %s", options);
    char *command[] = {"/bin/sh", "-c", script, QSMCTL, path, NULL};
    int status = 0;

    g_clear_pointer(&bench->out, g_free);
    g_clear_pointer(&bench->err, g_free);
    assert_true(g_spawn_sync(NULL, command, NULL, 0, NULL, NULL, &bench->out, &bench->err, &status, NULL));
    if (status != W_EXITCODE(exit_status, 0) || !g_pattern_match_simple(pattern, exit_status ? bench->err : bench->out))
        fail_msg("%s: status %#x\nstdout: %s\nstderr: %s", options, status, bench->out, bench->err);
}

static void assert_plans(Bench *bench, const char *options, int exit_status, const char *pattern)
{
    assert_plans_file(bench, bench->path, options, exit_status, pattern);
}

static void test_a_perfect_tree_is_balanced(void **state)
{
    assert_plans(*state, "", 0,
                 "*switches 5, links between them 6, host ports 6\n*4 routes*1.00 times the mean of 4.0\n*"
                 "All routes exist, with no credit loop.\n");
}

static void test_a_lost_uplink_doubles_the_load_of_the_other(void **state)
{
    assert_plans(*state, "--without b/3", 0, "*After the loss:*8 routes*cut off 0 host ports.\n");
    assert_plans(*state, "--without top0 --json", 0, "*\"after\": {\"switches\": 4*\"blocks\": 4, \"cut_off\": []*");
}

static void test_losses_add_up_and_name_the_hosts_cut_off(void **state)
{
    assert_plans(*state, "--without top0 --without b/4", 0, "*Cut off:\n*\"b1\"\n*\"b2\"\n*cut off 2 host ports.\n");
    assert_plans(*state, "--without a --without b", 1, "nothing on the fabric is called \"a\"; use*");
    assert_plans(*state, "--without leaf --without b --without c --without top0 --without top1", 0,
                 "*\"node HCA-2 ?[2J\"\n*cut off 6 host ports.\n");
    assert_null(strchr(((Bench *)*state)->out, '\033'));
}

static void test_a_port_has_many_names(void **state)
{
    static const char *const names[] = {
        "0xabcd0000/1", "S-00000000abcd0000/1", "7/1", "'MF0;leaf:X/U1/1'", "leaf/1", "0xa1a1a1", "9",
        "'node HCA-1'", "'node HCA-1/1'"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *options = g_strconcat("--without ", names[i], NULL);

        assert_plans(*state, options, 0, "*\"node HCA-1\"\n*cut off 1 host port.\n");
    }
    assert_plans(*state, "--without 'MF0;leaf:X/U1'", 0, "*cut off 2 host ports.\n");
    assert_plans(*state, "--without node", 1, "\"node\" fits 2 nodes; use a GUID, such as 0x*");
    assert_plans(*state, "--without leaf/5", 1, "*has no port \"5\"; use 1 to 4\n");
    assert_plans(*state, "--without top0/4", 1, "\"top0/4\" has no cable; name*");
}

static void test_a_part_that_is_not_connected_is_named(void **state)
{
    Bench *bench = *state;
    g_autofree char *text = g_strconcat("Switch 2 \"far\"\nCa 1 \"lonely\"\n[1] \"far\"[1]\n", tree, NULL);

    assert_true(g_file_set_contents(bench->path, text, -1, NULL));
    assert_plans(bench, "", 0, "*host ports 6\n*Not connected*\"lonely\"\nIn the largest part*");
}

static void test_a_file_without_end_is_refused(void **state)
{
    assert_plans_file(*state, "/dev/zero", "", 1, "/dev/zero is larger than 64 MiB; check*");
}

static void test_real_sites_get_sound_routes(void **state)
{
    g_autofree char *folder = g_build_filename(g_getenv("QSM_SOURCE"), "../shared/samples/topologies", NULL);
    g_autoptr(GDir) listing = g_getenv("QSM_SOURCE") ? g_dir_open(folder, 0, NULL) : NULL;

    if (!listing) {
        g_clear_pointer(&folder, g_free);
        skip();
    }
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        assert_plans_file(*state, path, "", 0, "*\nAll routes exist, with no credit loop.\n");
    }
}

#define PLAN_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PLAN_TEST(test_a_perfect_tree_is_balanced),
        PLAN_TEST(test_a_lost_uplink_doubles_the_load_of_the_other),
        PLAN_TEST(test_losses_add_up_and_name_the_hosts_cut_off),
        PLAN_TEST(test_a_port_has_many_names),
        PLAN_TEST(test_a_part_that_is_not_connected_is_named),
        PLAN_TEST(test_a_file_without_end_is_refused),
        PLAN_TEST(test_real_sites_get_sound_routes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
