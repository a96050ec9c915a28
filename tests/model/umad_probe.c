/* Uses libibumad as a daemon does, and aborts where the device does not behave as the kernel's. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { MAD_BYTES = 256, BUFFER_WORDS = (64 + MAD_BYTES) / 8, PATIENCE_MS = 30000 };

static int register_for_gets(int fd, int mgmt_class, int version)
{
    long methods[16 / sizeof(long)] = {1 << UMAD_METHOD_GET};

    return umad_register(fd, mgmt_class, version, 0, methods);
}

/* Agent 0 is for directed SMPs. */
static int open_as_sm(void)
{
    char issm[256];
    int fd = umad_open_port(NULL, 0);

    g_assert_cmpint(register_for_gets(fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1), ==, 0);
    g_assert_cmpint(register_for_gets(fd, UMAD_CLASS_SUBN_ADM, 2), ==, 1);
    g_assert_cmpint(umad_get_issm_path(NULL, 0, issm, sizeof issm), ==, 0);
    g_assert_cmpint(open(issm, O_RDWR | O_NONBLOCK), >=, 0);
    g_assert_true(open(issm, O_RDWR | O_NONBLOCK) < 0 && errno == EAGAIN);
    return fd;
}

/* To the local port, or to a port of the next switch that does not exist. */
static int send_get(int fd, uint32_t tid, bool is_answered, int timeout_ms)
{
    uint64_t buffer[BUFFER_WORDS] = {0};

    *(struct umad_smp *)umad_get_mad(buffer) = (struct umad_smp){.base_version = 1,
                                                                 .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                                                 .class_version = 1,
                                                                 .method = UMAD_METHOD_GET,
                                                                 .hop_cnt = is_answered ? 0 : 2,
                                                                 .tid = htobe64(tid),
                                                                 .attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
                                                                 .dr_slid = 0xFFFF,
                                                                 .dr_dlid = 0xFFFF,
                                                                 .initial_path = {0, 1, 200}};
    umad_set_addr(buffer, 0xFFFF, 0, 0, 0);
    return umad_send(fd, 0, buffer, MAD_BYTES, timeout_ms, 0);
}

static void expect(int fd, uint32_t tid, int status)
{
    uint64_t buffer[BUFFER_WORDS] = {0};
    int length = MAD_BYTES;

    g_assert_cmpint(umad_recv(fd, buffer, &length, PATIENCE_MS), ==, 0);
    g_assert_cmpint(umad_status(buffer), ==, status);
    g_assert_cmpint(length, ==, status ? 24 : MAD_BYTES);
    g_assert_cmpuint((uint32_t)be64toh(((struct umad_smp *)umad_get_mad(buffer))->tid), ==, tid);
}

static void time_out(int fd)
{
    int64_t start_us = g_get_monotonic_time();

    g_assert_cmpint(send_get(fd, 1, false, 300), ==, 0);
    expect(fd, 1, ETIMEDOUT);
    g_assert_cmpint(g_get_monotonic_time() - start_us, >=, 300000);
    g_assert_cmpint(send_get(fd, 1, false, PATIENCE_MS), ==, 0);
    g_assert_true(send_get(fd, 1, false, PATIENCE_MS) == -EIO && errno == EINVAL);
}

/* More answers than a socket holds. */
static void read_late(int fd)
{
    enum { COUNT = 2000 };

    for (uint32_t tid = 0; tid < COUNT; tid++)
        g_assert_cmpint(send_get(fd, tid, true, PATIENCE_MS), ==, 0);
    for (uint32_t tid = 0; tid < COUNT; tid++)
        expect(fd, tid, 0);
}

/* None of these writes but the first waits for the server. */
static void write_and_die(int fd)
{
    g_assert_cmpint(send_get(fd, 0, true, PATIENCE_MS), ==, 0);
    g_assert_cmpint(umad_poll(fd, PATIENCE_MS), ==, 0);
    puts("ready");
    fflush(stdout);
    getchar();
    for (uint32_t tid = 1; tid <= 50; tid++)
        g_assert_cmpint(send_get(fd, tid, true, PATIENCE_MS), ==, 0);
    _exit(0);
}

static void wait_for_removal(int fd)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    uint64_t buffer[BUFFER_WORDS];

    puts("ready");
    fflush(stdout);
    while (poll(&watch, 1, -1) == 1 && watch.revents == POLLIN)
        g_assert_cmpint(umad_recv(fd, buffer, &(int){MAD_BYTES}, 0), >=, 0);
    g_assert_cmpint(watch.revents, ==, POLLERR);
    g_assert_true(read(fd, buffer, sizeof buffer) < 0 && errno == EIO);
    g_assert_true(send_get(fd, 1, true, 1) < 0 && errno == EIO);
}

static void restart(int fd, char *program, char *how)
{
    g_autofree char *number = g_strdup_printf("%d", fd);

    g_assert_cmpint(send_get(fd, 1, true, PATIENCE_MS), ==, 0);
    g_assert_cmpint(umad_poll(fd, PATIENCE_MS), ==, 0);
    g_assert_cmpint(send_get(fd, 2, false, 100), ==, 0);
    execv(program, (char *[]){program, how, number, NULL});
    g_assert_not_reached();
}

static void resume(int fd, const char *how)
{
    uint64_t buffer[BUFFER_WORDS];

    if (g_str_equal(how, "exec-forgetting-the-header")) {
        g_assert_cmpint(umad_recv(fd, buffer, &(int){MAD_BYTES}, PATIENCE_MS), ==, -EINVAL);
        g_assert_cmpint(send_get(fd, 3, true, PATIENCE_MS), ==, -EIO);
        return;
    }
    int spare = umad_open_port(NULL, 0);
    g_assert_cmpint(register_for_gets(spare, UMAD_CLASS_SUBN_ADM, 2), ==, -EPERM);
    expect(fd, 1, 0);
    expect(fd, 2, ETIMEDOUT);
    if (g_str_equal(how, "exec-reopening")) {
        umad_close_port(fd);
        g_assert_cmpint(register_for_gets(spare, UMAD_CLASS_SUBN_ADM, 2), ==, 0);
    } else {
        wait_for_removal(fd);
    }
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >=, 2);
    if (argc == 3)
        resume((int)g_ascii_strtoll(argv[2], NULL, 10), argv[1]);
    else if (g_str_has_prefix(argv[1], "exec"))
        restart(open_as_sm(), argv[0], argv[1]);
    else if (g_str_equal(argv[1], "time-out"))
        time_out(open_as_sm());
    else if (g_str_equal(argv[1], "read-late"))
        read_late(open_as_sm());
    else if (g_str_equal(argv[1], "write-and-die"))
        write_and_die(open_as_sm());
    else
        wait_for_removal(open_as_sm());
    return 0;
}
