/* Runs the real qsmctl against a mock daemon on a socket in a temporary folder. */
#include <arpa/inet.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command/request.h"
#include "unit/testing.h"

enum { PATIENCE_MS = 30000 };

typedef struct {
    char *folder;
    int listener, connection;
    Pb__Request *request;
    GPid child;
    char *out, *err;
} Bench;

static int set_up(void **state)
{
    Bench *bench = *state = g_new(Bench, 1);

    *bench = (Bench){.folder = g_dir_make_tmp("qsmctl-XXXXXX", NULL), .listener = -1, .connection = -1};
    g_setenv("QSM_SOCKET", "mock.sock", TRUE);
    return g_chdir(bench->folder);
}

static void hang_up(Bench *bench)
{
    if (bench->connection >= 0)
        close(bench->connection);
    bench->connection = -1;
}

static void forget_run(Bench *bench)
{
    hang_up(bench);
    message_clear(&bench->request);
    bench->request = NULL;
    g_clear_pointer(&bench->out, g_free);
    g_clear_pointer(&bench->err, g_free);
}

static int tear_down(void **state)
{
    Bench *bench = *state;
    g_autoptr(GDir) listing = g_dir_open(bench->folder, 0, NULL);

    if (bench->child) {
        kill(bench->child, SIGKILL);
        waitpid(bench->child, NULL, 0);
    }
    forget_run(bench);
    if (bench->listener >= 0)
        close(bench->listener);
    for (const char *name = g_dir_read_name(listing); name; name = g_dir_read_name(listing))
        g_unlink(name);

    int failure = g_chdir("/") || g_rmdir(bench->folder);

    g_free(bench->folder);
    g_free(bench);
    return failure;
}

static void listen_as_daemon(Bench *bench)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "mock.sock"};

    bench->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(bench->listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(bench->listener, 4), 0);
}

static void start(Bench *bench, const char *arguments)
{
    g_autofree char *script = g_strdup_printf("exec \"$0\" %s >out 2>err", arguments);
    char *command[] = {"/bin/sh", "-c", script, QSMCTL, NULL};

    forget_run(bench);
    assert_true(g_spawn_async(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &bench->child, NULL));
}

static const Pb__Request *take_request(Bench *bench)
{
    uint8_t data[1024];
    uint32_t length = 0;

    forget_run(bench);
    assert_int_equal(poll(&(struct pollfd){.fd = bench->listener, .events = POLLIN}, 1, PATIENCE_MS), 1);
    bench->connection = accept(bench->listener, NULL, NULL);
    assert_int_equal(recv(bench->connection, &length, sizeof length, MSG_WAITALL), sizeof length);
    assert_true(ntohl(length) <= sizeof data);
    assert_int_equal(recv(bench->connection, data, ntohl(length), MSG_WAITALL), ntohl(length));
    bench->request = pb__request__unpack(NULL, ntohl(length), data);
    assert_non_null(bench->request);
    return bench->request;
}

static void reply(Bench *bench, uint32_t exit_status, char *message, char *json)
{
    Pb__Reply answer = {PROTOBUF_C_MESSAGE_INIT(&pb__reply__descriptor), exit_status, message, json};
    g_autoptr(GBytes) packed = message_pack(&answer.base);
    size_t size = g_bytes_get_size(packed);
    uint32_t length = htonl((uint32_t)size);

    assert_int_equal(write(bench->connection, &length, sizeof length), sizeof length);
    assert_int_equal(write(bench->connection, g_bytes_get_data(packed, NULL), size), size);
}

/* `out` and `err` are patterns. */
static void assert_ends(Bench *bench, int exit_status, const char *out, const char *err)
{
    int status = 0;

    assert_int_equal(waitpid(bench->child, &status, 0), bench->child);
    bench->child = 0;
    assert_true(g_file_get_contents("out", &bench->out, NULL, NULL));
    assert_true(g_file_get_contents("err", &bench->err, NULL, NULL));
    if (status != W_EXITCODE(exit_status, 0) || !g_pattern_match_simple(out, bench->out) ||
        !g_pattern_match_simple(err, bench->err))
        fail_msg("status %#x\nstdout: %s\nstderr: %s", status, bench->out, bench->err);
}

static void test_status_gives_the_verdict_then_the_evidence(void **state)
{
    Bench *bench = *state;

    listen_as_daemon(bench);
    start(bench, "status");
    assert_string_equal(take_request(bench)->verb, "status");
    assert_int_equal(bench->request->timeout_ms, 5000);
    reply(bench, 1, "Degraded: sm1 does not answer.",
          "{\"subnet_up\":true,\"members\":["
          "{\"name\":\"sm1\",\"sm_state\":null,\"applied_index\":null,\"note\":\"silent\\nfor 42 s\"},"
          "{\"name\":\"sm2\",\"sm_state\":\"MASTER\",\"raft_role\":\"leader\",\"applied_index\":18204,"
          "\"digest\":\"9f3c51ae00112233\",\"version\":\"1.2.0\",\"note\":\"\"}],"
          "\"fabric\":{\"switches\":1,\"end_ports\":35,\"sweeps\":2,\"faults\":[\"mute \\u001b[2J\"]}}");
    assert_ends(bench, 1, "*", "");
    assert_string_equal(bench->out, "Degraded: sm1 does not answer. The fabric is degraded, with 1 warning.\n"
                                    "NAME  SM STATE  RAFT ROLE  APPLIED  DIGEST    VERSION  NOTE\n"
                                    "sm1   -         -                -  -         -        silent?for 42 s\n"
                                    "sm2   MASTER    leader       18204  9f3c51ae  1.2.0\n"
                                    "Fabric: up, 1 switch, 35 end ports, 2 sweeps, 1 fault\n"
                                    "  mute ?[2J\n");

    start(bench, "status");
    take_request(bench);
    reply(bench, 2, "No master.", "");
    assert_ends(bench, 2, "No master.\n", "");
}

/* The daemon is of 0.2.0, and gives no verdict on the fabric. */
static void test_a_critical_fault_is_in_the_first_line_and_in_the_exit_status_if_asked_for(void **state)
{
    static const char *const lines[] = {"status", "status --fabric"};
    Bench *bench = *state;

    listen_as_daemon(bench);
    for (int asks = 0; asks < 2; asks++) {
        start(bench, lines[asks]);
        take_request(bench);
        reply(bench, 0, "Healthy: sm1 is master.",
              "{\"subnet_up\":true,\"fabric\":{\"fault_counts\":{\"all\":1,\"critical\":1}}}");
        assert_ends(bench, asks, "Cluster healthy: sm1 is master. The fabric is critical, with 1 critical fault.\n*",
                    "");
    }
}

static void test_json_is_the_daemons_object_with_the_message(void **state)
{
    Bench *bench = *state;

    listen_as_daemon(bench);
    g_setenv("QSM_SOCKET", "other.sock", TRUE);
    start(bench, "--socket mock.sock failover --json --to sm2 --timeout 2.5");
    assert_string_equal(request_text(take_request(bench), "to"), "sm2");
    assert_int_equal(bench->request->timeout_ms, 2500);
    reply(bench, 256, "not \"caught up\"", "{\"master\":\"sm1\"}");
    assert_ends(bench, 255, "{\"master\": \"sm1\", \"message\": \"not \\\"caught up\\\"\"}\n", "");
}

static void test_partition_file_is_sent_as_written_and_its_changes_listed(void **state)
{
    static const char file[] = "blue=0x10: 0x1; # a tenant\n";
    Bench *bench = *state;

    listen_as_daemon(bench);
    assert_true(g_file_set_contents("p.conf", file, -1, NULL));
    start(bench, "partition apply --dry-run p.conf");

    g_autoptr(GBytes) sent = request_data(take_request(bench), "partitions");

    assert_non_null(request_text(bench->request, "dry-run"));
    assert_string_equal(request_text(bench->request, "partitions"), "p.conf");
    assert_int_equal(g_bytes_get_size(sent), strlen(file));
    assert_memory_equal(g_bytes_get_data(sent, NULL), file, strlen(file));
    reply(bench, 0, "2 changes.", "{\"changes\":[\"add blue\",\"remove red\"]}");
    assert_ends(bench, 0, "add blue\nremove red\n2 changes.\n", "");
}

static void test_bad_partition_file_is_refused_without_a_daemon(void **state)
{
    Bench *bench = *state;

    assert_true(g_file_set_contents("p.conf", "blue=0x10: everyone;\n", -1, NULL));
    start(bench, "partition apply p.conf");
    assert_ends(bench, 1, "", "p.conf:1:12: *\n");
    start(bench, "partition apply absent.conf --json");
    assert_ends(bench, 1, "{\"message\": \"cannot read absent.conf: *\"}\n", "");
}

static void test_refusal_goes_to_stderr(void **state)
{
    Bench *bench = *state;

    listen_as_daemon(bench);
    start(bench, "trace on");
    assert_string_equal(take_request(bench)->operands[0], "on");
    reply(bench, 1, "no port", "");
    assert_ends(bench, 1, "", "no port\n");
}

static void test_wait_up_outlasts_a_daemon_that_is_absent_or_restarts(void **state)
{
    Bench *bench = *state;
    gint64 started = g_get_monotonic_time();

    start(bench, "wait-up --timeout 0.2");
    assert_ends(bench, 3, "", "no qsmd listens on mock.sock; *");
    assert_true(g_get_monotonic_time() - started >= 190 * G_TIME_SPAN_MILLISECOND);

    start(bench, "wait-up");
    listen_as_daemon(bench);
    take_request(bench);
    hang_up(bench);
    assert_in_range(take_request(bench)->timeout_ms, 300000 - PATIENCE_MS, 300000 - 1);
    reply(bench, 0, "The subnet is up.", "");
    assert_ends(bench, 0, "The subnet is up.\n", "");
}

static void test_no_answer_exits_3_with_the_cause(void **state)
{
    Bench *bench = *state;

    start(bench, "status");
    assert_ends(bench, 3, "", "no qsmd listens on mock.sock; start it*");

    listen_as_daemon(bench);
    start(bench, "status --timeout 0.01");
    take_request(bench);
    assert_ends(bench, 3, "", "*did not answer within 0.01 s; *");

    start(bench, "failover");
    take_request(bench);
    hang_up(bench);
    assert_ends(bench, 3, "", "*hung up*");

    start(bench, "status");
    take_request(bench);
    assert_int_equal(write(bench->connection, "HTTP", 4), 4);
    assert_ends(bench, 3, "", "*makes no sense; *");

    start(bench, "status");
    take_request(bench);
    reply(bench, 0, "Healthy.", "[");
    assert_ends(bench, 3, "", "*makes no sense; *");
}

static void test_wrong_usage_exits_64(void **state)
{
    static const char *const cases[] = {
        "",
        "partition",
        "stats",
        "status now",
        "keygen",
        "trace loud",
        "status --to sm2",
        "--nonsense",
        "failover --dry-run",
        "failover --to ''",
        "--socket '' status",
        "status --timeout 0",
        "status --timeout 5s",
        "status --timeout nan",
    };
    Bench *bench = *state;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        start(bench, cases[i]);
        assert_ends(bench, 64, "", "*; *\n");
    }
    g_setenv("QSM_TIMEOUT", "5s", TRUE);
    start(bench, "status");
    g_unsetenv("QSM_TIMEOUT");
    assert_ends(bench, 64, "", "$QSM_TIMEOUT: *");
    start(bench, "partition");
    assert_ends(bench, 64, "", "*; qsmctl partition --help *");
    start(bench, "--socket s --nonsense --json");
    assert_ends(bench, 64, "{\"message\": \"*--nonsense*\"}\n", "");
    start(bench, "--help");
    assert_ends(bench, 0, "*partition apply [--dry-run] [--without MEMBER]... FILE*Examples:*", "");
}

static void test_help_describes_one_command_or_one_family(void **state)
{
    Bench *bench = *state;

    start(bench, "partition grant --help");
    assert_ends(bench, 0,
                "Usage:*partition grant [--dry-run] [--without MEMBER]... NAME PORT...*Examples:*  qsmctl partition "
                "grant blue*",
                "");
    assert_null(strstr(bench->out, "revoke"));
    start(bench, "help partition");
    assert_ends(bench, 0, "*partition grant*partition revoke*", "");
    assert_null(strstr(bench->out, "failover"));
}

static void test_keygen_never_replaces_a_key(void **state)
{
    Bench *bench = *state;

    start(bench, "keygen cluster.key");
    assert_ends(bench, 0, "*cluster.key*", "");
    start(bench, "keygen cluster.key");
    assert_ends(bench, 1, "", "*cluster.key*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_status_gives_the_verdict_then_the_evidence, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_critical_fault_is_in_the_first_line_and_in_the_exit_status_if_asked_for,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_json_is_the_daemons_object_with_the_message, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_partition_file_is_sent_as_written_and_its_changes_listed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_bad_partition_file_is_refused_without_a_daemon, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_refusal_goes_to_stderr, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_wait_up_outlasts_a_daemon_that_is_absent_or_restarts, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_no_answer_exits_3_with_the_cause, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_wrong_usage_exits_64, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_help_describes_one_command_or_one_family, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_keygen_never_replaces_a_key, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
