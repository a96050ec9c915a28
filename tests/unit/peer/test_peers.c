#include <arpa/inet.h>
#include <nss.h>

#include "peer/peers.h"
#include "unit/peer/loopback.h"

typedef struct {
    Peers *peers;
    bool is_up;
    unsigned changes;
    GPtrArray *messages;
} End;

typedef struct {
    uv_loop_t loop, other_loop;
    End ends[2];
    GString *log;
} Pair;

static void on_received(void *user, unsigned member G_GNUC_UNUSED, uint8_t channel G_GNUC_UNUSED, GBytes *message)
{
    g_ptr_array_add(((End *)user)->messages, g_bytes_ref(message));
}

static void on_link_changed(void *user, unsigned member G_GNUC_UNUSED, bool is_up)
{
    End *end = user;

    assert_int_not_equal(end->is_up, is_up);
    end->is_up = is_up;
    end->changes++;
}

static void on_log(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED, const char *line, void *log)
{
    g_string_append_printf(log, "%s\n", line);
}

static unsigned count_logged(const Pair *pair, const char *words)
{
    unsigned count = 0;

    for (const char *rest = pair->log->str; (rest = strstr(rest, words)); rest++)
        count++;
    return count;
}

static void start_as(Pair *pair, uv_loop_t *loop, Cluster cluster, uint8_t key)
{
    End *end = &pair->ends[cluster.self];

    end->is_up = false;
    end->peers = peers_new(loop, &cluster, &(ClusterKey){.bytes = {key}},
                           &(PeersHooks){on_received, on_link_changed, NULL, end}, NULL);
    assert_non_null(end->peers);
}

static void start(Pair *pair, unsigned self)
{
    start_as(pair, &pair->loop, loopback_cluster(2, self), 1);
}

static void start_both(Pair *pair)
{
    start(pair, 0);
    start(pair, 1);
    AWAIT(&pair->loop, pair->ends[0].is_up && pair->ends[1].is_up);
}

static void send_zeros(Pair *pair, uint8_t channel, size_t size)
{
    GBytes *message = g_bytes_new_take(g_malloc0(size), size);

    peers_send(pair->ends[0].peers, 1, channel, message);
    g_bytes_unref(message);
}

static int set_up(void **state)
{
    Pair *pair = *state = g_new0(Pair, 1);

    uv_loop_init(&pair->loop);
    uv_loop_init(&pair->other_loop);
    for (int i = 0; i < 2; i++)
        pair->ends[i].messages = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    pair->log = g_string_new("");
    g_log_set_default_handler(on_log, pair->log);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Pair *pair = *state;

    for (int i = 0; i < 2; i++) {
        g_clear_pointer(&pair->ends[i].peers, peers_close);
        g_ptr_array_unref(pair->ends[i].messages);
    }
    uv_run(&pair->loop, UV_RUN_DEFAULT);
    uv_run(&pair->other_loop, UV_RUN_DEFAULT);
    g_log_set_default_handler(g_log_default_handler, NULL);
    g_string_free(pair->log, true);
    return uv_loop_close(&pair->loop) || uv_loop_close(&pair->other_loop);
}

static void test_members_that_call_each_other_keep_one_ordered_link(void **state)
{
    Pair *pair = *state;

    start_both(pair);
    for (size_t i = 0; i < 40; i++)
        send_zeros(pair, 7, i * 1999);
    AWAIT(&pair->loop, pair->ends[1].messages->len == 40);
    for (size_t i = 0; i < 40; i++)
        assert_int_equal(g_bytes_get_size(pair->ends[1].messages->pdata[i]), i * 1999);
    assert_int_equal(pair->ends[0].changes + pair->ends[1].changes, 2);
}

static void test_large_message_does_not_delay_another_channel(void **state)
{
    Pair *pair = *state;

    start_both(pair);
    send_zeros(pair, 1, PEER_MAX_MESSAGE_BYTES);
    send_zeros(pair, 2, 5);
    AWAIT(&pair->loop, pair->ends[1].messages->len == 2);
    assert_int_equal(g_bytes_get_size(pair->ends[1].messages->pdata[0]), 5);
    assert_int_equal(g_bytes_get_size(pair->ends[1].messages->pdata[1]), PEER_MAX_MESSAGE_BYTES);
}

static void test_link_follows_a_member_that_stops_and_returns(void **state)
{
    Pair *pair = *state;

    start_both(pair);
    for (unsigned i = 0; i < 2; i++) {
        g_clear_pointer(&pair->ends[i].peers, peers_close);
        AWAIT(&pair->loop, !pair->ends[1 - i].is_up);
        start(pair, i);
        AWAIT(&pair->loop, pair->ends[0].is_up && pair->ends[1].is_up);
    }
    assert_int_equal(count_logged(pair, "silent"), 0);
}

static void start_on_hosts(Pair *pair, unsigned self, const char *first, const char *second)
{
    Cluster cluster = loopback_cluster(2, self);

    for (unsigned i = 0; i < 2; i++) {
        g_strlcpy(cluster.members[i].host, i ? second : first, MEMBER_HOST_BYTES);
        cluster.members[i].port = (uint16_t)(20000 + (unsigned)getpid() % 5000 * 2 + i);
    }
    start_as(pair, &pair->loop, cluster, 1);
}

static void link_on_host(Pair *pair, const char *host)
{
    for (unsigned i = 0; i < 2; i++)
        start_on_hosts(pair, i, host, host);
    AWAIT(&pair->loop, pair->ends[0].is_up && pair->ends[1].is_up);
    send_zeros(pair, 0, 1);
    AWAIT(&pair->loop, pair->ends[1].messages->len == 1);
}

static void test_members_may_be_listed_by_name(void **state)
{
    link_on_host(*state, "localhost");
}

static void test_members_may_be_listed_by_ipv6_address(void **state)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    bool has_ipv6 = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;

    if (fd >= 0)
        close(fd);
    if (!has_ipv6)
        skip();
    link_on_host(*state, "::1");
}

static void test_name_that_does_not_resolve_is_logged_once_and_its_member_may_call(void **state)
{
    Pair *pair = *state;

    start_on_hosts(pair, 0, "127.0.0.1", "sm1.invalid");
    AWAIT(&pair->loop, count_logged(pair, "peer=sm1 reason=\"its host name does not resolve"));
    for (int i = 0; i < 9; i++) /* A lookup takes up to three turns of the loop. */
        uv_run(&pair->loop, UV_RUN_ONCE);
    assert_int_equal(count_logged(pair, "does not resolve"), 1);
    start_on_hosts(pair, 1, "127.0.0.1", "127.0.0.1");
    AWAIT(&pair->loop, pair->ends[0].is_up && pair->ends[1].is_up);
}

static void test_wrong_key_gets_no_link(void **state)
{
    Pair *pair = *state;

    start(pair, 0);
    start_as(pair, &pair->loop, loopback_cluster(2, 1), 2);
    AWAIT(&pair->loop,
          count_logged(pair, "peer=sm0 reason=\"the TLS") && count_logged(pair, "peer=sm1 reason=\"the TLS"));
    assert_int_equal(pair->ends[0].changes + pair->ends[1].changes, 0);
}

static void test_other_member_list_gets_no_link(void **state)
{
    Pair *pair = *state;

    start(pair, 0);
    start_as(pair, &pair->loop, loopback_cluster(3, 1), 1);
    AWAIT(&pair->loop, count_logged(pair, "sm0 lists other members") && count_logged(pair, "sm1 lists other members"));
    assert_int_equal(pair->ends[0].changes + pair->ends[1].changes, 0);
}

static void test_rubbish_is_logged_once_and_harms_no_link(void **state)
{
    Pair *pair = *state;
    ClusterMember target = loopback_cluster(2, 0).members[1];
    struct sockaddr_in address = {AF_INET, htons(target.port), {inet_addr(target.host)}, {0}};
    char answer[64];

    start_both(pair);
    for (int i = 0; i < 3; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);

        assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
        assert_int_equal(write(fd, "GET / HTTP/1.0\r\n\r\n", 18), 18);
        AWAIT(&pair->loop, recv(fd, answer, sizeof answer, MSG_DONTWAIT) >= 0 || errno != EAGAIN);
        close(fd);
    }
    send_zeros(pair, 0, 1);
    AWAIT(&pair->loop, pair->ends[1].messages->len == 1);
    assert_int_equal(count_logged(pair, "handshake failed"), 1);
    assert_int_equal(pair->ends[1].changes, 1);
}

/* The second member is on a loop that then stands still. */
static void link_and_freeze(Pair *pair)
{
    start(pair, 0);
    start_as(pair, &pair->other_loop, loopback_cluster(2, 1), 1);
    while (!pair->ends[0].is_up || !pair->ends[1].is_up) {
        uv_run(&pair->loop, UV_RUN_NOWAIT);
        uv_run(&pair->other_loop, UV_RUN_NOWAIT);
    }
}

static void test_member_that_does_not_read_loses_its_link(void **state)
{
    Pair *pair = *state;

    link_and_freeze(pair);
    for (int i = 0; i < 4; i++)
        send_zeros(pair, 0, PEER_MAX_MESSAGE_BYTES);
    AWAIT(&pair->loop, !pair->ends[0].is_up);
    assert_int_equal(count_logged(pair, "does not read"), 1);
}

static void give_reader_a_turn(uv_timer_t *timer)
{
    uv_run(timer->data, UV_RUN_NOWAIT);
}

/* A turn reads at most 256 KiB, so the large message takes longer than a silent link lasts. */
static void test_member_that_reads_slowly_keeps_its_link_and_gets_small_messages_first(void **state)
{
    enum { LARGE_BYTES = 10 << 20, TURN_MS = 100 };
    static uv_timer_t turns;
    Pair *pair = *state;
    GPtrArray *messages = pair->ends[1].messages;

    link_and_freeze(pair);
    uv_timer_init(&pair->loop, &turns);
    uv_unref((uv_handle_t *)&turns);
    turns.data = &pair->other_loop;
    uv_timer_start(&turns, give_reader_a_turn, TURN_MS, TURN_MS);
    send_zeros(pair, 1, LARGE_BYTES);
    for (unsigned small = 1; small <= 2; small++) {
        send_zeros(pair, 2, small);
        AWAIT(&pair->loop, messages->len == small);
        assert_int_equal(g_bytes_get_size(messages->pdata[small - 1]), small);
    }
    AWAIT(&pair->loop, messages->len == 3);
    uv_close((uv_handle_t *)&turns, NULL);
    assert_int_equal(g_bytes_get_size(messages->pdata[2]), LARGE_BYTES);
    assert_int_equal(pair->ends[0].changes + pair->ends[1].changes, 2);
}

static void test_silent_member_loses_its_link(void **state)
{
    Pair *pair = *state;

    link_and_freeze(pair);
    AWAIT(&pair->loop, !pair->ends[0].is_up);
    assert_int_equal(count_logged(pair, "link down peer=sm1 reason=\"silent"), 1);
}

static void test_port_in_use_is_refused_with_a_remedy(void **state)
{
    Pair *pair = *state;
    Cluster cluster = loopback_cluster(2, 0);
    GError *error = NULL;

    start(pair, 0);
    assert_null(peers_new(&pair->loop, &cluster, &(ClusterKey){.bytes = {1}}, &(PeersHooks){0}, &error));
    assert_error_says(&error, "stop the program that uses the port");
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(test_members_that_call_each_other_keep_one_ordered_link),
        PAIR_TEST(test_large_message_does_not_delay_another_channel),
        PAIR_TEST(test_link_follows_a_member_that_stops_and_returns),
        PAIR_TEST(test_members_may_be_listed_by_name),
        PAIR_TEST(test_members_may_be_listed_by_ipv6_address),
        PAIR_TEST(test_name_that_does_not_resolve_is_logged_once_and_its_member_may_call),
        PAIR_TEST(test_wrong_key_gets_no_link),
        PAIR_TEST(test_other_member_list_gets_no_link),
        PAIR_TEST(test_rubbish_is_logged_once_and_harms_no_link),
        PAIR_TEST(test_member_that_does_not_read_loses_its_link),
        PAIR_TEST(test_member_that_reads_slowly_keeps_its_link_and_gets_small_messages_first),
        PAIR_TEST(test_silent_member_loses_its_link),
        PAIR_TEST(test_port_in_use_is_refused_with_a_remedy),
    };

    /* Names come from /etc/hosts alone, so no query leaves this host. */
    if (__nss_configure_lookup("hosts", "files") != 0)
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
