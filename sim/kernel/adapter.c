#include "kernel/adapter.h"

#include "base/error.h"
#include "fabric/client.h"
#include "kernel/port_copy.h"
#include "kernel/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#define DEVICE_PATH "/dev/" HCA_DEVICE_NAME
#define MANAGEMENT_QKEY 0x80010000U

enum { MESSAGES_IN_A_TURN = 64, FIRMWARE_CHECK_US = 1000 };

typedef enum { ABSENT, ARRIVING, PRESENT, LEAVING } Presence;

struct Adapter {
    Fab *fab;
    FabPort *port;
    FabKernel hooks;
    FabProcess *manager; /* Answers for the host's breaches. Each start of an SM makes a new one. */
    const char *on_plug;
    int descriptor;

    Presence presence;
    bool must_leave;
    HcaPort told;
    uint32_t owed_events;

    uint32_t local_serial; /* Of the SMP for which the kernel waits. */
    FabTimer firmware_check;
    Tally tally;
};

/* The module refuses only a malformed message, which is a bug. */
static void tell(const Adapter *adapter, const HcaMessage *message)
{
    if (write(adapter->descriptor, message, hca_message_size(message)) < 0)
        g_error("%s refused a message of kind %u: %s", DEVICE_PATH, message->kind, g_strerror(errno));
}

/* An adapter that is arriving would miss the events, so they wait for it. */
static void tell_port(Adapter *adapter)
{
    HcaMessage message;

    if (adapter->presence == ARRIVING)
        return;
    message.kind = HCA_PORT;
    port_copy_take(&message.port, adapter->port);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): the padding is zero. */
    if (!adapter->owed_events && memcmp(&message.port, &adapter->told, sizeof adapter->told) == 0)
        return;
    uint32_t events = adapter->owed_events | port_copy_events(&adapter->told, &message.port);

    memcpy(&adapter->told, &message.port, sizeof adapter->told);
    adapter->owed_events = 0;
    message.port.events = adapter->presence == ABSENT ? 0 : events;
    tally_events(&adapter->tally, &message.port);
    tell(adapter, &message);
}

static void plug(Adapter *adapter)
{
    FabPortView view = fab_port_view(adapter->port);
    HcaMessage message = {HCA_PLUG, .plug = {.node_guid = view.node_guid, .system_guid = view.system_guid}};

    g_strlcpy(message.plug.name, fab_process_name(adapter->manager), sizeof message.plug.name);
    adapter->presence = ARRIVING;
    adapter->must_leave = false;
    tell(adapter, &message);
}

void adapter_follow(Adapter *adapter)
{
    tell_port(adapter);
    if (adapter->presence == PRESENT && adapter->must_leave) {
        adapter->presence = LEAVING;
        tell(adapter, &(HcaMessage){.kind = HCA_UNPLUG});
    } else if (adapter->presence == ABSENT && fab_node_device(adapter->port->node) != FAB_DEVICE_ABSENT) {
        plug(adapter);
    }
}

static void on_plugged(Adapter *adapter, int failure)
{
    const char *name = fab_process_name(adapter->manager);
    char *words[] = {(char *)adapter->on_plug, (char *)name, NULL};

    if (failure)
        g_error("the kernel refused the adapter %s: %s", name, g_strerror(failure));
    adapter->presence = PRESENT;
    g_message("%s: the adapter is there", name);
    failure = adapter->on_plug ? posix_spawnp(NULL, words[0], NULL, NULL, words, environ) : 0;
    if (failure)
        g_warning("cannot run %s: %s", words[0], g_strerror(failure));
}

static void answer_local_smp(Adapter *adapter, const uint8_t *mad)
{
    HcaMessage message = {HCA_LOCAL_SMP, .smp = {.serial = adapter->local_serial, .is_answered = mad != NULL}};

    if (mad)
        memcpy(message.smp.mad, mad, MAD_BYTES);
    fab_timer_stop(adapter->fab, &adapter->firmware_check);
    tell(adapter, &message);
}

/* Firmware that is mute, or wants another M_Key, drops an SMP and tells nobody. An answer may be on its way. */
static void give_up_on_firmware(FabTimer *timer)
{
    answer_local_smp(CONTAINER_OF(timer, Adapter, firmware_check), NULL);
}

static void check_firmware(FabTimer *timer)
{
    Adapter *adapter = CONTAINER_OF(timer, Adapter, firmware_check);

    fab_timer_start(adapter->fab, timer, FIRMWARE_CHECK_US,
                    fab_port_firmware_is_busy(adapter->port) ? check_firmware : give_up_on_firmware);
}

static void ask_firmware(Adapter *adapter, const HcaLocalSmp *smp)
{
    FabPacket *packet = fab_packet_new(adapter->port, smp->mad, MAD_BYTES);

    packet->sender = adapter->manager;
    adapter->local_serial = smp->serial;
    fab_timer_start(adapter->fab, &adapter->firmware_check, FIRMWARE_CHECK_US, check_firmware);
    fab_outside_send(packet);
}

static void pass_to_kernel(const Adapter *adapter, const FabPacket *packet)
{
    HcaMessage message = {HCA_PACKET, .packet = {.source_qp = packet->source_qp,
                                                 .target_qp = packet->target_qp,
                                                 .qkey = MANAGEMENT_QKEY,
                                                 .slid = packet->slid,
                                                 .dlid = packet->dlid,
                                                 .pkey = packet->pkey,
                                                 .length = MAD_BYTES,
                                                 .sl = packet->sl,
                                                 .has_grh = packet->has_grh}};

    memcpy(message.packet.grh + HCA_GRH_SOURCE, packet->source_gid, sizeof packet->source_gid);
    memcpy(message.packet.grh + HCA_GRH_TARGET, packet->target_gid, sizeof packet->target_gid);
    memcpy(message.packet.payload, packet->mad, MAD_BYTES);
    tell(adapter, &message);
}

static void on_mad(void *user, FabPacket *taken)
{
    g_autofree FabPacket *packet = taken;
    Adapter *adapter = user;

    tell_port(adapter); /* The Set that this answers may have changed it. */
    fab_outside_adapt(packet);
    tally_received(&adapter->tally, packet);
    if (packet->mad[AT_CLASS] == CLASS_DIRECTED && packet->mad[AT_HOP_COUNT] == 0)
        answer_local_smp(adapter, packet->mad);
    else
        pass_to_kernel(adapter, packet);
}

static void on_event(void *user, FabHostEvent event)
{
    Adapter *adapter = user;

    if (event == HOST_REREGISTER)
        adapter->owed_events |= 1U << HCA_REREGISTER;
    tell_port(adapter);
}

static void on_removal(void *adapter)
{
    ((Adapter *)adapter)->must_leave = true;
}

static void send_mad(Adapter *adapter, const HcaPacket *sent)
{
    FabPacket *packet = fab_packet_new(adapter->port, sent->payload, MIN(sent->length, MAD_BYTES));

    packet->sender = adapter->manager;
    packet->slid = sent->slid;
    packet->dlid = sent->dlid;
    packet->sl = sent->sl;
    packet->pkey = sent->pkey;
    packet->source_qp = sent->source_qp;
    packet->target_qp = sent->target_qp;
    packet->has_grh = sent->has_grh;
    memcpy(packet->source_gid, sent->grh + HCA_GRH_SOURCE, sizeof packet->source_gid);
    memcpy(packet->target_gid, sent->grh + HCA_GRH_TARGET, sizeof packet->target_gid);
    tally_sent(&adapter->tally, packet);
    fab_outside_send(packet);
}

/* Data takes no time and meets no noise. The model's own hosts have no use for it. */
static void send_data(const Adapter *adapter, const HcaMessage *message)
{
    const HcaPacket *sent = &message->packet;
    g_autoptr(GPtrArray) reached = fab_data_reach(adapter->port, sent->dlid, sent->pkey, sent->length);

    for (unsigned i = 0; i < reached->len; i++) {
        const FabPort *port = reached->pdata[i];

        if (fab_port_has_outside_kernel(port))
            tell(port->end->kernel->user, message);
    }
}

static void change_capabilities(Adapter *adapter, const HcaCapabilities *change)
{
    if (change->set & FAB_CAP_IS_SM)
        adapter->manager = fab_process_new(adapter->fab, fab_process_name(adapter->manager));
    fab_port_change_capabilities(adapter->port, change->set, change->clear);
}

static void handle(Adapter *adapter, const HcaMessage *message)
{
    const HcaPacket *packet = &message->packet;

    switch ((HcaKind)message->kind) {
    case HCA_PACKET:
        if (packet->target_qp > 1)
            send_data(adapter, message);
        else if (packet->target_qp == 0 || packet->qkey == MANAGEMENT_QKEY)
            send_mad(adapter, packet);
        break;
    case HCA_LOCAL_SMP:
        ask_firmware(adapter, &message->smp);
        break;
    case HCA_CAPABILITIES:
        change_capabilities(adapter, &message->capabilities);
        break;
    case HCA_PLUG:
        on_plugged(adapter, message->plug.error);
        break;
    case HCA_UNPLUG:
        adapter->presence = ABSENT;
        g_message("%s: the adapter is gone", fab_process_name(adapter->manager));
        break;
    case HCA_PORT:
        break;
    }
}

void adapter_serve(Adapter *adapter)
{
    HcaMessage message;

    for (unsigned i = 0; i < MESSAGES_IN_A_TURN && read(adapter->descriptor, &message, sizeof message) > 0; i++)
        handle(adapter, &message);
}

Adapter *adapter_new(Fab *fab, const char *host, const char *on_plug, GError **error)
{
    FabPort *port = fab_end_port(fab, host);

    if (!port || !fab_node_is_host(port->node) || port->number != 1 || fab_port_has_outside_kernel(port)) {
        error_set(error, "\"%s\" cannot have a real kernel; name hosts that are cabled on port 1, each once", host);
        return NULL;
    }
    int descriptor = open(DEVICE_PATH, O_RDWR | O_CLOEXEC);

    if (descriptor < 0) {
        error_set(error, "%s: %s; this program runs in the guest of ./run-sandbox --fabric kernel", DEVICE_PATH,
                  g_strerror(errno));
        return NULL;
    }
    Adapter *adapter = g_new(Adapter, 1);

    *adapter = (Adapter){.fab = fab,
                         .port = port,
                         .hooks = {on_mad, on_event, on_removal, adapter},
                         .manager = fab_process_new(fab, host),
                         .on_plug = on_plug,
                         .descriptor = descriptor,
                         .tally.port = port};
    fab_port_attach_kernel(port, &adapter->hooks);
    return adapter;
}

void adapter_free(Adapter *adapter)
{
    fab_timer_stop(adapter->fab, &adapter->firmware_check);
    fab_port_attach_kernel(adapter->port, NULL);
    close(adapter->descriptor);
    g_free(adapter);
}

int adapter_descriptor(const Adapter *adapter)
{
    return adapter->descriptor;
}

void adapter_show(const Adapter *adapter, GString *output)
{
    static const char *const presences[] = {"absent", "arriving", "present", "leaving"};

    g_string_append_printf(output, "kernel host=%s adapter=%s", fab_process_name(adapter->manager),
                           presences[adapter->presence]);
    tally_show(&adapter->tally, output);
    g_string_append_c(output, '\n');
}
