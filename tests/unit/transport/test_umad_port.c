/* The functions of libibumad below replace the library's. A socket pair stands for each umad descriptor. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "fake_device.h"
#include "transport/umad_port.h"
#include "unit/testing.h"

#define ISSM_PATH "/no/such/issm0"

static struct Kernel {
    umad_port_t ports[4]; /* Of the one adapter. */
    bool has_adapter, has_module, agents_are_taken;
    int umad_failure, issm_failure, send_failure;
    int near_ends[3], far_ends[3], opened, agents, agents_at_issm, issm_flags, sent_on, sent_by, sent_retries;
} kernel;

typedef struct {
    UmadPort *port;
    MadDispatch *dispatch;
    MadQueue *queue, *slow;
    GAsyncQueue *events, *permits;
    GError *error;
} Bench;

struct umad_device_node *umad_get_ca_device_list(void)
{
    static struct umad_device_node only = {.ca_name = "mlx5_0"};

    return kernel.has_adapter ? &only : NULL;
}

void umad_free_ca_device_list(struct umad_device_node *head G_GNUC_UNUSED)
{
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    *ca = (umad_ca_t){.numports = G_N_ELEMENTS(kernel.ports)};
    g_strlcpy(ca->ca_name, ca_name, sizeof ca->ca_name);
    for (int i = 0; i < ca->numports; i++)
        ca->ports[i + 1] = &kernel.ports[i];
    return 0;
}

int umad_release_ca(umad_ca_t *ca G_GNUC_UNUSED)
{
    return 0;
}

int umad_get_issm_path(const char *ca_name G_GNUC_UNUSED, int portnum G_GNUC_UNUSED, char path[], int max)
{
    g_strlcpy(path, ISSM_PATH, (size_t)max);
    return kernel.has_module ? 0 : -EINVAL;
}

int open(const char *file, int oflag, ...)
{
    if (strcmp(file, ISSM_PATH) != 0)
        return openat(AT_FDCWD, file, oflag, 0600);
    kernel.agents_at_issm = kernel.agents;
    kernel.issm_flags = oflag;
    errno = kernel.issm_failure;
    return errno ? -1 : openat(AT_FDCWD, "/dev/null", oflag);
}

int umad_open_port(const char *ca_name G_GNUC_UNUSED, int portnum G_GNUC_UNUSED)
{
    int ends[2];

    errno = kernel.umad_failure;
    if (errno || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) != 0)
        return -EIO;
    kernel.far_ends[kernel.opened] = ends[1];
    return kernel.near_ends[kernel.opened++] = ends[0];
}

int umad_close_port(int portid)
{
    kernel.opened--;
    for (size_t i = 0; i < G_N_ELEMENTS(kernel.near_ends); i++)
        if (kernel.near_ends[i] == portid)
            close(kernel.far_ends[i]);
    return close(portid);
}

int umad_register(int portid G_GNUC_UNUSED, int mgmt_class, int mgmt_version G_GNUC_UNUSED,
                  uint8_t rmpp_version G_GNUC_UNUSED, long method_mask[16 / sizeof(long)] G_GNUC_UNUSED)
{
    return kernel.agents_are_taken && mgmt_class == UMAD_CLASS_SUBN_ADM ? -EPERM : kernel.agents++;
}

int umad_unregister(int portid G_GNUC_UNUSED, int agentid G_GNUC_UNUSED)
{
    kernel.agents--;
    return 0;
}

int umad_send(int portid, int agentid, void *umad G_GNUC_UNUSED, int length G_GNUC_UNUSED, int timeout_ms G_GNUC_UNUSED,
              int retries)
{
    kernel.sent_on = portid;
    kernel.sent_by = agentid;
    kernel.sent_retries += retries;
    errno = kernel.send_failure;
    return errno ? -EIO : 0;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms G_GNUC_UNUSED)
{
    int room = *length;

    *length = (int)recv(portid, NULL, 0, MSG_PEEK | MSG_TRUNC);
    if (*length < 0)
        return -errno;
    if (*length > room)
        return -ENOSPC;
    return recv(portid, (char *)umad + sizeof(struct ib_user_mad), (size_t)room, 0) < 0 ? -errno : 0;
}

static void on_wake(void *user)
{
    g_async_queue_push(user, "wake");
}

static void on_lost(void *user)
{
    g_async_queue_push(user, "lost");
}

static void serve_when_permitted(void *user)
{
    Bench *bench = user;

    mad_buffer_release(mad_queue_pop(bench->slow));
    g_async_queue_push(bench->events, "serving");
    g_async_queue_pop(bench->permits);
}

static void await(Bench *bench, const char *event)
{
    const char *next = g_async_queue_timeout_pop(bench->events, 30 * G_USEC_PER_SEC);

    assert_non_null(next);
    assert_string_equal(next, event);
}

static int set_up(void **state)
{
    Bench *bench = *state = g_new0(Bench, 1);

    kernel =
        (struct Kernel){.has_adapter = true,
                        .has_module = true,
                        .ports = {
                            {.portnum = 1, .port_guid = htobe64(0xa1), .phys_state = 5, .link_layer = "Ethernet"},
                            {.portnum = 2, .port_guid = htobe64(0xa2), .phys_state = 5, .link_layer = "InfiniBand"},
                            {.portnum = 3, .port_guid = htobe64(0xa3), .phys_state = 2, .link_layer = "InfiniBand"},
                            {.portnum = 4, .port_guid = htobe64(0xa4), .phys_state = 5, .link_layer = "InfiniBand"},
                        }};
    kernel.ports[1].capmask = htobe32(1 << 10);
    bench->events = g_async_queue_new();
    bench->permits = g_async_queue_new();
    bench->port = umad_port_new();
    bench->dispatch = mad_dispatch_new(umad_port_device(bench->port));
    bench->queue = mad_queue_new(bench->dispatch, on_wake, bench->events);
    bench->slow = mad_queue_new(bench->dispatch, on_wake, bench->events);
    mad_queue_offer_errand(bench->slow, (MadErrand){serve_when_permitted, bench});
    mad_subscribe(bench->slow, (MadFilter){MAD_ANY, UMAD_METHOD_TRAP, MAD_ANY});
    mad_subscribe(bench->queue, (MadFilter){MAD_ANY, MAD_ANY, MAD_ANY});
    return 0;
}

static int tear_down(void **state)
{
    Bench *bench = *state;

    g_async_queue_push(bench->permits, "even after a failure");
    umad_port_free(bench->port);
    mad_dispatch_free(bench->dispatch);
    g_async_queue_unref(bench->events);
    g_async_queue_unref(bench->permits);
    g_clear_error(&bench->error);
    g_free(bench);
    return kernel.opened != 0 || kernel.agents != 0;
}

static bool open_port(Bench *bench, PortChoice choice)
{
    g_clear_error(&bench->error);
    return umad_port_open(bench->port, &choice, bench->dispatch, on_lost, bench->events, &bench->error);
}

static void assert_refused(Bench *bench, PortChoice choice, QsmError code, const char *pattern)
{
    assert_false(open_port(bench, choice));
    assert_int_equal(bench->error->code, code);
    if (!g_pattern_match_simple(pattern, bench->error->message))
        fail_msg("%s", bench->error->message);
    assert_int_equal(kernel.opened, 0);
}

static int send_mad(Bench *bench, uint8_t mgmt_class)
{
    g_autoptr(MadBuffer) mad = make_mad(mgmt_class, UMAD_METHOD_SET, 1, MAD_BYTES);
    MadDevice *device = umad_port_device(bench->port);

    return device->send(device, mad, 200);
}

static void test_first_usable_port_with_a_link_is_taken_and_kept(void **state)
{
    Bench *bench = *state;

    assert_true(open_port(bench, (PortChoice){0}));
    assert_string_equal(umad_port_name(bench->port), "mlx5_0/4");
    assert_int_equal(kernel.agents_at_issm, 3);
    assert_int_equal(kernel.issm_flags, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    assert_true(umad_port_reopen_issm(bench->port, NULL));

    umad_port_close(bench->port);
    kernel.ports[2].phys_state = 5;
    assert_true(open_port(bench, (PortChoice){0}));
    assert_int_equal(umad_port_guid(bench->port), 0xa4);
}

static void test_each_refusal_names_cause_and_remedy(void **state)
{
    Bench *bench = *state;
    PortChoice third = {"mlx5_0", 3, 0xa3};

    assert_refused(bench, (PortChoice){.number = 1}, QSM_ERROR_ABSENT, "*/1 (Ethernet)*/2 (SM disabled)*; *--guid*");
    assert_refused(bench, (PortChoice){.ca_name = "mlx5_9"}, QSM_ERROR_ABSENT, "*port on mlx5_9 among*");
    kernel.issm_failure = EAGAIN;
    assert_refused(bench, third, QSM_ERROR_FAILED, "*issm device of mlx5_0/3 is busy*; stop it*");
    kernel.agents_are_taken = true;
    assert_refused(bench, third, QSM_ERROR_FAILED, "*another subnet manager owns it; stop*");
    kernel.umad_failure = EACCES;
    assert_refused(bench, third, QSM_ERROR_FAILED, "no permission*; run as root*");
    kernel.has_module = false;
    assert_refused(bench, third, QSM_ERROR_ABSENT, "*; run modprobe ib_umad");
    kernel.has_adapter = false;
    assert_refused(bench, third, QSM_ERROR_ABSENT, "*no adapter; load its driver*");
}

static void test_smps_and_the_sa_leave_by_separate_descriptors_while_open(void **state)
{
    Bench *bench = *state;

    assert_int_equal(send_mad(bench, UMAD_CLASS_SUBN_ADM), ENODEV);
    assert_true(open_port(bench, (PortChoice){.guid = 0xa3}));
    assert_int_equal(send_mad(bench, UMAD_CLASS_SUBN_DIRECTED_ROUTE), 0);
    assert_int_equal(kernel.sent_on, kernel.near_ends[0]);
    assert_int_equal(send_mad(bench, UMAD_CLASS_SUBN_ADM), 0);
    assert_int_equal(kernel.sent_on, kernel.near_ends[1]);
    assert_int_equal(kernel.sent_retries, 0);
    assert_int_equal(send_mad(bench, UMAD_CLASS_PERF_MGMT), EINVAL);
}

static void test_transfer_larger_than_a_mad_is_read_in_full(void **state)
{
    static const size_t sizes[] = {1000, MAD_BYTES};
    Bench *bench = *state;

    assert_true(open_port(bench, (PortChoice){.guid = 0xa3}));
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(MadBuffer) sent = make_mad(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, 1, sizes[i]);

        sent->mad[sent->size - 1] = 0x5a;
        assert_int_equal(write(kernel.far_ends[1], sent->mad, sent->size), sent->size);
        await(bench, "wake");

        g_autoptr(MadBuffer) received = mad_queue_pop(bench->queue);

        assert_int_equal(received->size, sent->size);
        assert_memory_equal(received->mad, sent->mad, sent->size);
    }
}

static void arrive(uint8_t method)
{
    g_autoptr(MadBuffer) mad = make_mad(UMAD_CLASS_SUBN_LID_ROUTED, method, 1, MAD_BYTES);

    assert_int_equal(write(kernel.far_ends[0], mad->mad, mad->size), mad->size);
}

static void assert_get_is_delivered(Bench *bench)
{
    arrive(UMAD_METHOD_GET);
    await(bench, "wake");
    mad_buffer_release(mad_queue_pop(bench->queue));
}

static void test_slow_errand_holds_up_no_other_queue(void **state)
{
    Bench *bench = *state;

    assert_true(open_port(bench, (PortChoice){.guid = 0xa3}));
    for (int round = 0; round < 20; round++) {
        arrive(UMAD_METHOD_TRAP);
        await(bench, "serving");
        assert_get_is_delivered(bench);
        g_async_queue_push(bench->permits, "go on");
    }
}

static void test_port_closes_and_opens_again_during_a_slow_errand(void **state)
{
    Bench *bench = *state;

    assert_true(open_port(bench, (PortChoice){.guid = 0xa3}));
    arrive(UMAD_METHOD_TRAP);
    await(bench, "serving");
    umad_port_close(bench->port);
    assert_int_equal(kernel.opened, 0);
    assert_true(open_port(bench, (PortChoice){0}));
    assert_get_is_delivered(bench);
}

static void test_removal_is_reported_once_whether_poll_or_a_send_sees_it(void **state)
{
    Bench *bench = *state;

    assert_true(open_port(bench, (PortChoice){.guid = 0xa3}));
    shutdown(kernel.far_ends[0], SHUT_RDWR);
    shutdown(kernel.far_ends[1], SHUT_RDWR);
    await(bench, "lost");
    umad_port_close(bench->port);
    assert_int_equal(g_async_queue_length(bench->events), 0);

    assert_true(open_port(bench, (PortChoice){0}));
    kernel.send_failure = EIO;
    assert_int_equal(send_mad(bench, UMAD_CLASS_SUBN_ADM), EIO);
    await(bench, "lost");
}

static void assert_sent_by(Bench *bench, uint8_t mgmt_class, int umad, int agent)
{
    assert_int_equal(send_mad(bench, mgmt_class), 0);
    assert_int_equal(kernel.sent_on, umad);
    assert_int_equal(kernel.sent_by, agent);
}

static void test_descriptors_pass_from_and_to_version_0_2_0_in_its_own_form(void **state)
{
    Bench *bench = *state;
    int umads[] = {umad_open_port("mlx5_0", 3), umad_open_port("mlx5_0", 3)}, agents[] = {5, 6, 7};
    Pb__Restart__Port from = PB__RESTART__PORT__INIT, to;

    from = (Pb__Restart__Port){from.base, 0xa3, 2, umads, 3, agents, .issm = open(ISSM_PATH, O_RDWR)};
    kernel.agents = 3;
    umad_port_inherit(bench->port, &from);
    assert_true(open_port(bench, (PortChoice){0}));
    assert_int_equal(kernel.agents, 3);
    assert_sent_by(bench, UMAD_CLASS_SUBN_DIRECTED_ROUTE, umads[0], 5);
    assert_sent_by(bench, UMAD_CLASS_SUBN_LID_ROUTED, umads[0], 6);
    assert_sent_by(bench, UMAD_CLASS_SUBN_ADM, umads[1], 7);

    assert_true(umad_port_hand_over(bench->port, &to));
    assert_int_equal(to.n_umads, 2);
    assert_int_equal(to.n_agents, 3);
    assert_memory_equal(to.umads, umads, sizeof umads);
    assert_memory_equal(to.agents, agents, sizeof agents);
    assert_int_equal(to.issm, from.issm);
    kernel.agents = kernel.opened = 0; /* They are the next program's. */
}

static void test_inherited_class_with_other_methods_is_closed_and_opened_afresh(void **state)
{
    Bench *bench = *state;
    Pb__Restart__Channel smps = PB__RESTART__CHANNEL__INIT, sa = smps, *channels[] = {&sa, &smps};
    Pb__Restart__Port from = PB__RESTART__PORT__INIT;
    int old_sa[2];

    assert_int_equal(pipe2(old_sa, O_NONBLOCK), 0);
    smps = (Pb__Restart__Channel){smps.base, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0x26, umad_open_port("mlx5_0", 3), 6, 5};
    sa = (Pb__Restart__Channel){sa.base, UMAD_CLASS_SUBN_ADM, 2, 1 << UMAD_METHOD_GET, old_sa[1], 7, -1};
    from = (Pb__Restart__Port){from.base, 0xa3, .issm = open(ISSM_PATH, O_RDWR), 2, channels};
    kernel.agents = 2;
    umad_port_inherit(bench->port, &from);
    assert_true(open_port(bench, (PortChoice){0}));
    assert_sent_by(bench, UMAD_CLASS_SUBN_DIRECTED_ROUTE, smps.umad, 5);
    assert_sent_by(bench, UMAD_CLASS_SUBN_ADM, kernel.near_ends[1], 2);
    assert_int_equal(read(old_sa[0], &(char){0}, 1), 0);
    close(old_sa[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_first_usable_port_with_a_link_is_taken_and_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_each_refusal_names_cause_and_remedy, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_smps_and_the_sa_leave_by_separate_descriptors_while_open, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_transfer_larger_than_a_mad_is_read_in_full, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_slow_errand_holds_up_no_other_queue, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_port_closes_and_opens_again_during_a_slow_errand, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_descriptors_pass_from_and_to_version_0_2_0_in_its_own_form, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_inherited_class_with_other_methods_is_closed_and_opened_afresh, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_removal_is_reported_once_whether_poll_or_a_send_sees_it, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
