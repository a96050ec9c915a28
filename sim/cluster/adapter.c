/* A member's InfiniBand port: the model's kernel where the daemon has libibumad. */
#include <errno.h>

#include "cluster/state.h"
#include "transport/classes.h"

enum { RETRY_US = 1000 * US_PER_MS };

static int send_mad(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    Process *process = (Process *)device;
    struct ib_user_mad *umad = (struct ib_user_mad *)buffer->header;

    if (!process->client)
        return ENODEV;
    umad->agent_id = process->agents[((const struct umad_hdr *)buffer->mad)->mgmt_class];
    umad->timeout_ms = (uint32_t)timeout_ms;
    umad->retries = 0;
    check_send(process, buffer);
    return fab_client_send(process->client, umad, buffer->size);
}

static int64_t now_ms(MadDevice *device)
{
    return process_now_ms((Process *)device);
}

void adapter_init(Process *process)
{
    process->device.send = send_mad;
    process->device.now_ms = now_ms;
}

static void receive(void *user, const struct ib_user_mad *umad, size_t length)
{
    Process *process = user;
    g_autoptr(MadBuffer) buffer = mad_buffer_new(MAX(length, MAD_BYTES));

    memcpy(buffer->header, umad, sizeof *umad);
    memcpy(buffer->mad, umad->data, length);
    buffer->size = length;
    mad_deliver(member_dispatch(process->member), buffer);
}

static void on_retry(void *process, void *data G_GNUC_UNUSED)
{
    adapter_open(process);
}

static void do_without(Process *process, const char *problem)
{
    Agenda *agenda = process->sim->agenda;

    g_clear_pointer(&process->client, fab_client_close);
    member_set_port(process->member, 0, problem);
    if (process->port)
        agenda_plan(agenda, agenda_now(agenda) + RETRY_US, (Event){on_retry, process, .actor = &process->actor});
}

static void removed(void *process)
{
    do_without(process, "the InfiniBand device was removed");
}

static bool register_agent(Process *process, const MadClass *class, uint8_t mgmt_class)
{
    FabAgentSpec spec = {mgmt_class, class->version, class->rmpp_version, {class->methods}};

    return !fab_client_register(process->client, &spec, &process->agents[mgmt_class]);
}

static bool register_class(Process *process, const MadClass *class)
{
    return (class->mgmt_class != UMAD_CLASS_SUBN_LID_ROUTED ||
            register_agent(process, class, UMAD_CLASS_SUBN_DIRECTED_ROUTE)) &&
           register_agent(process, class, class->mgmt_class);
}

void adapter_open(Process *process)
{
    bool is_open = process->port && !fab_client_open(process->fab_process, process->port,
                                                     &(FabClientCalls){receive, removed, process}, &process->client);

    for (unsigned i = 0; is_open && mad_class_at(i); i++)
        is_open = register_class(process, mad_class_at(i));
    if (is_open && !fab_client_hold_issm(process->client))
        member_set_port(process->member, fab_port_view(process->port).guid, NULL);
    else
        do_without(process, "there is no InfiniBand port");
}

void adapter_reopen_issm(void *user)
{
    Process *process = user;

    if (process->client) {
        fab_client_release_issm(process->client);
        fab_client_hold_issm(process->client);
    }
}
