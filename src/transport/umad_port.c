#include "transport/umad_port.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad_sa.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "mad/header.h"
#include "transport/port_choice.h"

enum {
    POLL_MS = 60, /* ibsim's poll() watches one descriptor only, so a receive thread cannot be woken. */
    RMPP_RETRIES = 3,
    DRAIN_QUIET_MS = 10,
    DRAIN_MAX_MS = 30,
    IBSIM_VALID_BYTES = 224, /* It fills the rest of a MAD from beyond its own buffer. */
};

/* A write holds its descriptor's lock while the kernel copies a table, so SMPs do not share one with the SA. */
typedef enum { CHANNEL_SMP, CHANNEL_SA, CHANNELS } ChannelKind;

#define METHOD(method) (1L << (method))
#define SMP_METHODS (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_METHOD_TRAP))
#define SA_METHODS                                                                                                     \
    (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_SA_METHOD_GET_TABLE) |                            \
     METHOD(UMAD_SA_METHOD_GET_MULTI) | METHOD(UMAD_SA_METHOD_DELETE))

static const struct {
    ChannelKind channel;
    uint8_t mgmt_class, version, rmpp_version;
    long methods;
} agents[] = {
    {CHANNEL_SMP, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, SMP_METHODS},
    {CHANNEL_SMP, UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, SMP_METHODS},
    {CHANNEL_SA, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, SA_METHODS},
};
enum { AGENTS = G_N_ELEMENTS(agents) };

/* All that the kernel holds for us, and so all that a restart in place passes on. Negative: not held. */
typedef struct {
    int umad[CHANNELS], agent_ids[AGENTS], issm;
} Descriptors;

typedef struct {
    UmadPort *port;
    int fd;
    GThread *thread;
} Receiver;

struct UmadPort {
    MadDevice device; /* First, so that the device is the port. */
    bool is_observer;
    LocalPort local;
    char issm_path[PATH_MAX];
    Descriptors held;
    bool is_provisional;
    const Pb__Restart__Port *inherited; /* Until the port is first opened. */
    Receiver receivers[CHANNELS];
    MadDispatch *dispatch;
    void (*lost)(void *user);
    void *user;

    GRWLock lock; /* Senders read, so that no descriptor is closed under them. */
    bool is_open;
    _Atomic bool is_stopping, is_removed, has_reported_loss;
};

static bool means_removal(int failure)
{
    return failure == EIO || failure == ENODEV;
}

static int send_on_agent(UmadPort *port, size_t agent, MadBuffer *buffer, int timeout_ms)
{
    /* The kernel resends a lost segment of a table only if it may retry. All else is retried behind the fence. */
    int retries = agents[agent].rmpp_version && !timeout_ms ? RMPP_RETRIES : 0;
    int failure = ENODEV;

    g_rw_lock_reader_lock(&port->lock);
    if (port->is_open) {
        errno = 0;
        failure = umad_send(port->held.umad[agents[agent].channel], port->held.agent_ids[agent], buffer->header,
                            (int)buffer->size, timeout_ms, retries) < 0
                      ? errno
                      : 0;
        if (means_removal(failure)) /* Old kernels tell only a sender. */
            port->is_removed = true;
    }
    g_rw_lock_reader_unlock(&port->lock);
    return failure;
}

static int device_send(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    MadHeader header;

    if (!mad_header_decode(buffer->mad, buffer->size, &header))
        return EINVAL;
    if (((UmadPort *)device)->is_observer && header.method != UMAD_METHOD_GET)
        return EPERM;
    for (size_t agent = 0; agent < AGENTS; agent++)
        if (agents[agent].mgmt_class == header.mgmt_class)
            return send_on_agent((UmadPort *)device, agent, buffer, timeout_ms);
    return EINVAL;
}

static int64_t device_now_ms(MadDevice *device G_GNUC_UNUSED)
{
    return clock_now_ms();
}

static int receive_into(int fd, MadBuffer *buffer, int *length)
{
    int result = umad_recv(fd, buffer->header, length, 0);

    buffer->size = (size_t)*length;
    return result < 0 ? -result : 0;
}

/* False if nothing came in that time. `buffer` is of MAD_BYTES. */
static bool receive_one(const Receiver *receiver, MadBuffer *buffer, int timeout_ms)
{
    UmadPort *port = receiver->port;
    struct pollfd watched = {.fd = receiver->fd, .events = POLLIN};
    g_autoptr(MadBuffer) large = NULL;
    int length = MAD_BYTES;

    if (poll(&watched, 1, timeout_ms) <= 0)
        return false;

    int failure = watched.revents & ~POLLIN ? ENODEV : receive_into(receiver->fd, buffer, &length);

    if (failure == ENOSPC) { /* An RMPP transfer. It blocks the descriptor until it is read in full. */
        large = mad_buffer_new((size_t)length);
        buffer = large;
        failure = receive_into(receiver->fd, buffer, &length);
    }
    if (means_removal(failure))
        port->is_removed = true;
    if (failure || port->is_stopping)
        return !failure;
    if (port->local.is_simulated && buffer->size > IBSIM_VALID_BYTES)
        memset(buffer->mad + IBSIM_VALID_BYTES, 0, buffer->size - IBSIM_VALID_BYTES);
    mad_deliver(port->dispatch, buffer);
    return true;
}

static void *receive_until_stopped(void *data)
{
    const Receiver *receiver = data;
    UmadPort *port = receiver->port;
    g_autoptr(MadBuffer) buffer = mad_buffer_new(MAD_BYTES);

    while (!port->is_stopping && !port->is_removed)
        receive_one(receiver, buffer, POLL_MS);
    if (!port->is_stopping && !atomic_exchange(&port->has_reported_loss, true) && port->lost)
        port->lost(port->user);

    /* Let answers that are on their way arrive: under ibsim, one that finds its agent gone crashes the process. */
    int64_t give_up_ms = clock_now_ms() + DRAIN_MAX_MS;

    while (!port->is_removed && clock_now_ms() < give_up_ms && receive_one(receiver, buffer, DRAIN_QUIET_MS))
        continue;
    return NULL;
}

UmadPort *umad_port_new(void)
{
    UmadPort *port = g_new0(UmadPort, 1);

    port->device.send = device_send;
    port->device.now_ms = device_now_ms;
    g_mutex_init(&port->device.fence.lock);
    g_rw_lock_init(&port->lock);
    memset(&port->held, -1, sizeof port->held);
    return port;
}

UmadPort *umad_port_new_observer(void)
{
    UmadPort *port = umad_port_new();

    port->is_observer = true;
    return port;
}

void umad_port_free(UmadPort *port)
{
    umad_port_close(port);
    g_rw_lock_clear(&port->lock);
    g_mutex_clear(&port->device.fence.lock);
    g_free(port);
}

MadDevice *umad_port_device(UmadPort *port)
{
    return &port->device;
}

static bool explain_open_failure(const LocalPort *local, const char *device, int failure, GError **error)
{
    if (failure == EACCES || failure == EPERM)
        return error_set(error,
                         "no permission to open the %s device of %s; run as root, or give this user "
                         "/dev/infiniband/%s* with a udev rule",
                         device, local->name, device);
    if (failure == EAGAIN)
        return error_set(error,
                         "the %s device of %s is busy: another subnet manager runs on this port; stop it "
                         "(fuser -v /dev/infiniband/%s* names it), or choose another port with --guid",
                         device, local->name, device);
    g_set_error(error, QSM_ERROR, failure == ENOENT || failure == ENODEV ? QSM_ERROR_ABSENT : QSM_ERROR_FAILED,
                "cannot open the %s device of %s: %s; check that /dev/infiniband/%s* exists here, and see dmesg",
                device, local->name, g_strerror(failure), device);
    return false;
}

static bool open_issm(UmadPort *port, const LocalPort *local, GError **error)
{
    port->held.issm = open(port->issm_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return port->held.issm >= 0 || explain_open_failure(local, "issm", errno, error);
}

static void close_issm(UmadPort *port)
{
    if (port->held.issm >= 0)
        close(port->held.issm);
    port->held.issm = -1;
}

static void close_inherited(UmadPort *port)
{
    const Pb__Restart__Port *legacy = g_steal_pointer(&port->inherited);

    if (!legacy)
        return;
    close(legacy->issm);
    for (size_t i = 0; i < legacy->n_umads; i++)
        close(legacy->umads[i]);
}

static bool adopt_inherited(UmadPort *port, const LocalPort *local)
{
    const Pb__Restart__Port *legacy = port->inherited;

    if (!legacy || legacy->guid != local->guid || legacy->n_umads != CHANNELS || legacy->n_agents != AGENTS)
        return false;
    /* libibumad learns the size of the kernel's header only by opening a port. */
    int lesson = umad_open_port(local->ca_name, local->number);

    if (lesson < 0)
        return false;
    umad_close_port(lesson);
    memcpy(port->held.umad, legacy->umads, sizeof port->held.umad);
    memcpy(port->held.agent_ids, legacy->agents, sizeof port->held.agent_ids);
    port->held.issm = legacy->issm;
    fcntl(port->held.issm, F_SETFD, FD_CLOEXEC);
    port->inherited = NULL;
    return true;
}

/* IsSM comes last: it invites requests, and the kernel would refuse those that find no agent. */
static bool acquire_descriptors(UmadPort *port, const LocalPort *local, GError **error)
{
    Descriptors *held = &port->held;

    if (umad_get_issm_path(local->ca_name, local->number, port->issm_path, sizeof port->issm_path) < 0) {
        g_set_error(error, QSM_ERROR, QSM_ERROR_ABSENT,
                    "%s has no umad device: the ib_umad module is not loaded; run modprobe ib_umad", local->name);
        return false;
    }
    if (adopt_inherited(port, local))
        return true;
    close_inherited(port);
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        errno = ENODEV;
        held->umad[channel] = umad_open_port(local->ca_name, local->number);
        if (held->umad[channel] < 0)
            return explain_open_failure(local, "umad", errno, error);
    }
    for (size_t agent = 0; agent < AGENTS; agent++) {
        long methods[16 / sizeof(long)] = {agents[agent].methods};

        if (port->is_observer && agents[agent].channel == CHANNEL_SA)
            continue;
        held->agent_ids[agent] =
            umad_register(held->umad[agents[agent].channel], agents[agent].mgmt_class, agents[agent].version,
                          agents[agent].rmpp_version, port->is_observer ? NULL : methods);
        if (held->agent_ids[agent] < 0)
            return error_set(error,
                             "cannot register for MAD class 0x%02x on %s: another subnet manager owns it; stop "
                             "that one (such as opensm), or choose another port with --guid",
                             agents[agent].mgmt_class, local->name);
    }
    return port->is_observer || open_issm(port, local, error);
}

static void release_descriptors(UmadPort *port)
{
    Descriptors *held = &port->held;

    for (size_t agent = 0; agent < AGENTS; agent++)
        if (held->agent_ids[agent] >= 0)
            umad_unregister(held->umad[agents[agent].channel], held->agent_ids[agent]);
    for (size_t channel = 0; channel < CHANNELS; channel++)
        if (held->umad[channel] >= 0)
            umad_close_port(held->umad[channel]);
    memset(held, -1, sizeof *held);
}

static void set_open(UmadPort *port, bool is_open)
{
    g_rw_lock_writer_lock(&port->lock);
    port->is_open = is_open;
    g_rw_lock_writer_unlock(&port->lock);
}

static void start_receiving(UmadPort *port)
{
    port->is_stopping = port->is_removed = port->has_reported_loss = false;
    set_open(port, true);
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        Receiver *receiver = &port->receivers[channel];

        *receiver = (Receiver){.port = port, .fd = port->held.umad[channel]};
        receiver->thread =
            g_thread_new(channel == CHANNEL_SMP ? "smp-receive" : "sa-receive", receive_until_stopped, receiver);
    }
}

bool umad_port_open(UmadPort *port, const PortChoice *choice, MadDispatch *dispatch, void (*lost)(void *user),
                    void *user, GError **error)
{
    /* An adapter may come back under another name. */
    PortChoice same_again = {.guid = port->inherited ? port->inherited->guid : port->local.guid};
    unsigned candidates = 0;
    LocalPort local;

    g_assert(!port->is_open);
    if (!port_choose(same_again.guid ? &same_again : choice, &local, &candidates, error) ||
        !acquire_descriptors(port, &local, error)) {
        close_inherited(port);
        release_descriptors(port);
        return false;
    }
    if (candidates > 1)
        g_message("port chosen port=%s guid=0x%016" PRIx64 " candidates=%u reason=\"%s; --guid names another\"",
                  local.name, local.guid, candidates, local.has_link ? "the first with a link" : "none has a link");
    port->local = local;
    port->is_provisional = candidates > 1 && !local.has_link;
    port->dispatch = dispatch;
    port->lost = lost;
    port->user = user;
    start_receiving(port);
    return true;
}

bool umad_port_is_provisional(const UmadPort *port)
{
    return port->is_provisional;
}

bool umad_port_choose_again(UmadPort *port, const PortChoice *choice)
{
    unsigned candidates = 0;
    LocalPort best;

    if (!port_choose(choice, &best, &candidates, NULL) || !best.has_link)
        return false;
    port->is_provisional = false;
    if (best.guid == port->local.guid)
        return false;
    umad_port_close(port);
    port->local = best;
    return true;
}

void umad_port_close(UmadPort *port)
{
    if (!port->is_open)
        return;
    /* First end what makes MADs arrive, then the threads that read them, and only then the agents. */
    set_open(port, false);
    close_issm(port);
    port->is_stopping = true;
    for (size_t channel = 0; channel < CHANNELS; channel++)
        g_thread_join(port->receivers[channel].thread);
    release_descriptors(port);
}

bool umad_port_bequeath(UmadPort *port, Pb__Restart__Port *legacy)
{
    if (!port->is_open || port->local.is_simulated) {
        umad_port_close(port);
        return false;
    }
    set_open(port, false); /* The exec ends the receive threads. */
    pb__restart__port__init(legacy);
    legacy->guid = port->local.guid;
    legacy->umads = port->held.umad;
    legacy->n_umads = CHANNELS;
    legacy->agents = port->held.agent_ids;
    legacy->n_agents = AGENTS;
    legacy->issm = port->held.issm;
    return true;
}

void umad_port_inherit(UmadPort *port, const Pb__Restart__Port *legacy)
{
    port->inherited = legacy;
}

bool umad_port_reopen_issm(UmadPort *port, GError **error)
{
    if (!port->is_open)
        return error_set(error, "cannot set IsSM: the port is closed; wait until its adapter is back");
    close_issm(port);
    return open_issm(port, &port->local, error);
}

uint64_t umad_port_guid(const UmadPort *port)
{
    return port->local.guid;
}

const char *umad_port_name(const UmadPort *port)
{
    return port->local.name;
}
