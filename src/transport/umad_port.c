#include "transport/umad_port.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"
#include "mad/header.h"
#include "transport/descriptors.h"
#include "transport/receiver.h"

struct UmadPort {
    MadDevice device; /* First, so that the device is the port. */
    bool is_observer;
    LocalPort local;
    Descriptors held;
    bool is_provisional;
    const Pb__Restart__Port *inherited;   /* Until the port is first opened. */
    Receiver *receivers[MAD_MAX_CLASSES]; /* From then on. */
    void (*lost)(void *user);
    void *user;

    GRWLock lock; /* Senders read, so that no descriptor is closed under them. */
    bool is_open;
    _Atomic bool reports_loss; /* It is reported once, and not while the port is being closed. */
};

static void report_loss(void *data)
{
    UmadPort *port = data;

    if (atomic_exchange(&port->reports_loss, false) && port->lost)
        port->lost(port->user);
}

static int device_send(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    UmadPort *port = (UmadPort *)device;
    int failure = ENODEV;
    MadHeader header;

    if (!mad_header_decode(buffer->mad, buffer->size, &header))
        return EINVAL;
    if (port->is_observer && header.method != UMAD_METHOD_GET)
        return EPERM;
    g_rw_lock_reader_lock(&port->lock);
    if (port->is_open) {
        failure = descriptors_send(&port->held, header.mgmt_class, buffer, timeout_ms);
        if (failure_means_removal(failure)) /* Old kernels tell only a sender. */
            report_loss(port);
    }
    g_rw_lock_reader_unlock(&port->lock);
    return failure;
}

static int64_t device_now_ms(MadDevice *device G_GNUC_UNUSED)
{
    return clock_now_ms();
}

UmadPort *umad_port_new(void)
{
    UmadPort *port = g_new0(UmadPort, 1);

    port->device.send = device_send;
    port->device.now_ms = device_now_ms;
    g_mutex_init(&port->device.fence.lock);
    g_rw_lock_init(&port->lock);
    descriptors_init(&port->held);
    return port;
}

UmadPort *umad_port_new_observer(void)
{
    UmadPort *port = umad_port_new();

    port->is_observer = true;
    return port;
}

void umad_port_end(UmadPort *port)
{
    umad_port_close(port);
    for (unsigned i = 0; i < port->held.count; i++)
        g_clear_pointer(&port->receivers[i], receiver_free);
}

void umad_port_free(UmadPort *port)
{
    umad_port_end(port);
    g_rw_lock_clear(&port->lock);
    g_mutex_clear(&port->device.fence.lock);
    g_free(port);
}

MadDevice *umad_port_device(UmadPort *port)
{
    return &port->device;
}

static void set_open(UmadPort *port, bool is_open)
{
    g_rw_lock_writer_lock(&port->lock);
    port->is_open = is_open;
    port->reports_loss = is_open;
    g_rw_lock_writer_unlock(&port->lock);
}

static void start_receiving(UmadPort *port, MadDispatch *dispatch)
{
    set_open(port, true);
    for (unsigned i = 0; i < port->held.count; i++) {
        if (!port->receivers[i])
            port->receivers[i] = receiver_new(mad_class_at(i)->thread_name, mad_class_at(i)->longest_absence_ms);
        receiver_start(port->receivers[i], &(ReceiverSource){port->held.channels[i].umad, port->local.is_simulated,
                                                             dispatch, report_loss, port});
    }
}

bool umad_port_open(UmadPort *port, const PortChoice *choice, MadDispatch *dispatch, void (*lost)(void *user),
                    void *user, GError **error)
{
    const Pb__Restart__Port *legacy = g_steal_pointer(&port->inherited);
    /* An adapter may come back under another name. */
    PortChoice same_again = {.guid = legacy ? legacy->guid : port->local.guid};
    unsigned candidates = 0;
    LocalPort local;

    g_assert(!port->is_open);
    if (!port_choose(same_again.guid ? &same_again : choice, &local, &candidates, error)) {
        descriptors_close_legacy(legacy);
        return false;
    }
    if (!descriptors_acquire(&port->held, &local, port->is_observer, legacy, error))
        return false;
    if (candidates > 1)
        g_message("port chosen port=%s guid=0x%016" PRIx64 " candidates=%u reason=\"%s; --guid names another\"",
                  local.name, local.guid, candidates, local.has_link ? "the first with a link" : "none has a link");
    port->local = local;
    port->is_provisional = candidates > 1 && !local.has_link;
    port->lost = lost;
    port->user = user;
    start_receiving(port, dispatch);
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
    /* First end what makes MADs arrive, then the reading, and only then the agents. */
    set_open(port, false);
    descriptors_close_issm(&port->held);
    for (unsigned i = 0; i < port->held.count; i++)
        receiver_stop(port->receivers[i]);
    for (unsigned i = 0; i < port->held.count; i++)
        receiver_drain(port->receivers[i]);
    descriptors_release(&port->held);
}

bool umad_port_hand_over(UmadPort *port, Pb__Restart__Port *legacy)
{
    if (!port->is_open || port->local.is_simulated) {
        umad_port_close(port);
        return false;
    }
    set_open(port, false); /* The exec ends the receive threads. */
    descriptors_hand_over(&port->held, &port->local, legacy);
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
    descriptors_close_issm(&port->held);
    return descriptors_open_issm(&port->held, &port->local, error);
}

uint64_t umad_port_guid(const UmadPort *port)
{
    return port->local.guid;
}

const char *umad_port_name(const UmadPort *port)
{
    return port->local.name;
}
