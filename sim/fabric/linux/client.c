/* Descriptors, agents and issm, and the programs that hold them. */
#include "fabric/linux/kernel.h"
#include "fabric/linux/linux.h"

#include <errno.h>

typedef struct {
    GQueue clients;
    bool is_paused;
} Program;

typedef struct {
    GPtrArray *ports;     /* For each node, a FabLinuxPort for each end port, and then an empty one. */
    GHashTable *programs; /* By process. */
} Kernels;

static void kernels_clear(void *state)
{
    Kernels *kernels = state;
    g_autoptr(GList) processes = g_hash_table_get_keys(kernels->programs);

    for (GList *link = processes; link; link = link->next)
        fab_process_kill(link->data);
    for (unsigned i = 0; i < kernels->ports->len; i++)
        for (FabLinuxPort *at = kernels->ports->pdata[i]; at->port; at++)
            fab_requests_clear(&at->requests);
    g_hash_table_unref(kernels->programs);
    g_ptr_array_unref(kernels->ports);
}

static Kernels *kernels_of(const Fab *fab)
{
    Kernels *kernels = fab_part(fab, FAB_PART_KERNELS, sizeof *kernels, kernels_clear);

    if (!kernels->ports)
        *kernels = (Kernels){g_ptr_array_new_with_free_func(g_free), g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return kernels;
}

static FabLinuxPort *first_port_of(const FabNode *node)
{
    return kernels_of(node->fab)->ports->pdata[node->index];
}

static FabLinuxPort *linux_port_of(const FabPort *port)
{
    return first_port_of(port->node) + MAX(port->number, 1) - 1;
}

static Program *program_of(FabProcess *process)
{
    GHashTable *programs = kernels_of(fab_process_fabric(process))->programs;

    if (!g_hash_table_contains(programs, process))
        g_hash_table_insert(programs, process, g_new0(Program, 1));
    return g_hash_table_lookup(programs, process);
}

void fab_process_pause(FabProcess *process, bool is_paused)
{
    program_of(process)->is_paused = is_paused;
    for (GList *link = program_of(process)->clients.head; link; link = link->next)
        fab_client_pause(link->data, is_paused);
}

void fab_process_kill(FabProcess *process)
{
    while (program_of(process)->clients.head)
        fab_client_close(g_queue_peek_head(&program_of(process)->clients));
}

int fab_client_open(FabProcess *process, FabPort *port, const FabClientCalls *calls, FabClient **client)
{
    FabDeviceState device = fab_process_is_model(process) ? FAB_DEVICE_PRESENT : fab_node_device(port->node);

    if (port->node->type != FAB_HCA || device == FAB_DEVICE_ABSENT)
        return ENOENT;
    if (device == FAB_DEVICE_DENIED)
        return EACCES;
    *client = g_new(FabClient, 1);
    **client = (FabClient){.process = process,
                           .port = port,
                           .linux_port = linux_port_of(port),
                           .inbox = fab_inbox_new(port->node->fab, calls, program_of(process)->is_paused),
                           .qp = 1,
                           .sends = fab_sends_new()};
    g_queue_push_tail(&program_of(process)->clients, *client);
    g_queue_push_tail(&(*client)->linux_port->clients, *client);
    return 0;
}

static void detach(FabClient *client)
{
    for (uint32_t id = 0; id < MAX_AGENTS; id++)
        fab_client_unregister(client, id);
    fab_client_release_issm(client);
    g_queue_remove(&client->linux_port->clients, client);
}

void fab_client_close(FabClient *client)
{
    if (!client->is_removed)
        detach(client);
    fab_inbox_free(client->inbox);
    g_queue_remove(&program_of(client->process)->clients, client);
    g_hash_table_unref(client->sends);
    g_free(client);
}

void fab_client_pause(FabClient *client, bool is_paused)
{
    fab_inbox_pause(client->inbox, is_paused);
}

static void remove_device(void *linux_port)
{
    FabLinuxPort *at = linux_port;

    for (GList *link = at->clients.head, *next = NULL; link; link = next) {
        FabClient *client = link->data;

        next = link->next;
        if (fab_process_is_model(client->process))
            continue;
        detach(client);
        client->is_removed = true;
        fab_inbox_report_removal(client->inbox);
    }
    at->last_sa = NULL;
}

static void notify(void *linux_port, FabHostEvent event)
{
    const FabLinuxPort *at = linux_port;

    if (at->listener)
        at->listener(at->listener_user, event);
}

void fab_linux_install(FabNode *node)
{
    FabLinuxPort *at = g_new0(FabLinuxPort, (node->type == FAB_SWITCH ? 1 : node->port_count) + 1);

    g_ptr_array_add(kernels_of(node->fab)->ports, at);
    FOR_EACH_PORT (port, node) {
        if (!port->end)
            continue;
        *at = (FabLinuxPort){port, {fab_linux_receive, notify, remove_device, at}, .requests.port = port};
        port->end->kernel = &at++->hooks;
    }
}

const FabKernel *fab_linux_on(const FabPort *port)
{
    return &linux_port_of(port)->hooks;
}

void fab_linux_listen(const FabPort *port, void (*listener)(void *user, FabHostEvent event), void *user)
{
    linux_port_of(port)->listener = listener;
    linux_port_of(port)->listener_user = user;
}

void fab_age_requests(Fab *fab)
{
    for (unsigned i = 0; i < fab_node_count(fab); i++)
        for (FabLinuxPort *at = first_port_of(fab_node_at(fab, i)); at->port; at++)
            fab_requests_age(&at->requests);
}

static bool is_claimed(const FabLinuxPort *at, const FabAgentSpec *spec)
{
    for (GList *link = at->clients.head; link; link = link->next)
        for (unsigned id = 0; id < MAX_AGENTS; id++) {
            const FabAgent *agent = &((FabClient *)link->data)->agents[id];
            const FabAgentSpec *other = &agent->spec;

            if (agent->high_tid && other->mgmt_class == spec->mgmt_class &&
                other->class_version == spec->class_version &&
                ((other->methods[0] & spec->methods[0]) || (other->methods[1] & spec->methods[1])))
                return true;
        }
    return false;
}

static bool is_sa(const FabAgent *agent)
{
    return agent_claims(agent, CLASS_SA, 2, METHOD_GET);
}

int fab_client_register(FabClient *client, const FabAgentSpec *spec, uint32_t *agent_id)
{
    FabPort *port = client->port;
    bool is_for_smps = spec->mgmt_class == CLASS_SMP || spec->mgmt_class == CLASS_DIRECTED;
    uint32_t id = 0;

    if (client->is_removed)
        return EIO;
    if (spec->rmpp_version > (is_for_smps ? 0 : 1) || is_claimed(client->linux_port, spec))
        return EINVAL;
    while (id < MAX_AGENTS && client->agents[id].high_tid)
        id++;
    if (id == MAX_AGENTS)
        return ENOMEM;
    /* Each host counts for itself, so requests from different hosts share TIDs. */
    client->agents[id] = (FabAgent){*spec, ++first_port_of(port->node)->agents_made};
    if (is_sa(&client->agents[id]) && client->linux_port->last_sa == client->process)
        fab_blame(client->process, FAB_RULE_SA_GAP,
                  "the SA on " PORT_FORMAT " was unregistered and registered again by one process; in between, the "
                  "kernel fails hosts' requests",
                  PORT_NAME(port));
    *agent_id = id;
    return 0;
}

int fab_client_unregister(FabClient *client, uint32_t agent_id)
{
    if (agent_id >= MAX_AGENTS || !client->agents[agent_id].high_tid)
        return EINVAL;
    if (is_sa(&client->agents[agent_id]))
        client->linux_port->last_sa = client->process;
    client->agents[agent_id].high_tid = 0;
    fab_sends_cancel(client, agent_id);
    return 0;
}

static void set_issm_holder(FabPort *port, FabClient *holder)
{
    uint32_t others = field(port->info, IB_PORT_CAPMASK_F) & ~(uint32_t)FAB_CAP_IS_SM;

    linux_port_of(port)->issm_holder = holder;
    port->end->holds_issm = holder != NULL;
    set_field(port->info, IB_PORT_CAPMASK_F, others | (holder ? FAB_CAP_IS_SM : 0));
    fab_port_raise_trap(port, 144);
}

int fab_client_hold_issm(FabClient *client)
{
    if (client->is_removed)
        return EIO;
    if (client->linux_port->issm_holder)
        return EAGAIN;
    set_issm_holder(client->port, client);
    return 0;
}

void fab_client_release_issm(FabClient *client)
{
    if (client->linux_port->issm_holder == client)
        set_issm_holder(client->port, NULL);
}

void fab_client_use_qp(FabClient *client, uint32_t qp)
{
    client->qp = qp;
}

void fab_client_report_short_read(FabClient *client)
{
    fab_blame(client->process, FAB_RULE_HEADER_SIZE,
              "a read left room for a 56-byte header, not 64; after an exec, open a port before using libibumad");
}
