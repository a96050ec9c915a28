/* Processes, their descriptors, agents and issm. */
#include "fabric/kernel.h"
#include "fabric/outside.h"

#include <errno.h>

enum { MAX_UNREAD = 200000 };

FabProcess *fab_process_new(Fab *fab, const char *name)
{
    FabProcess *process = g_new0(FabProcess, 1);

    process->fab = fab;
    process->name = g_strdup(name);
    g_ptr_array_add(fab->processes, process);
    return process;
}

FabProcess *fab_process_find(Fab *fab, const char *name)
{
    for (unsigned i = 0; i < fab->processes->len; i++)
        if (g_str_equal(fab_process_name(fab->processes->pdata[i]), name))
            return fab->processes->pdata[i];
    return fab_process_new(fab, name);
}

FabProcess *fab_model_process(Fab *fab, const char *name)
{
    FabProcess *process = fab_process_new(fab, name);

    process->is_model = true;
    return process;
}

const char *fab_process_name(const FabProcess *process)
{
    return process->name;
}

void fab_process_pause(FabProcess *process, bool is_paused)
{
    process->is_paused = is_paused;
    for (GList *link = process->clients.head; link; link = link->next)
        fab_client_pause(link->data, is_paused);
}

void fab_process_kill(FabProcess *process)
{
    while (process->clients.head)
        fab_client_close(g_queue_peek_head(&process->clients));
}

void fab_process_free(void *process)
{
    fab_process_kill(process);
    g_free(((FabProcess *)process)->name);
    g_free(process);
}

int fab_client_open(FabProcess *process, FabPort *port, const FabClientCalls *calls, FabClient **client)
{
    FabDeviceState device = process->is_model ? FAB_DEVICE_PRESENT : fab_node_device(port->node);

    if (port->node->type != FAB_HCA || device == FAB_DEVICE_ABSENT)
        return ENOENT;
    if (device == FAB_DEVICE_DENIED)
        return EACCES;
    *client = g_new(FabClient, 1);
    **client = (FabClient){.process = process,
                           .port = port,
                           .calls = *calls,
                           .qp = 1,
                           .sends = fab_sends_new(),
                           .is_paused = process->is_paused};
    g_queue_push_tail(&process->clients, *client);
    g_queue_push_tail(&port->end->clients, *client);
    return 0;
}

static void detach(FabClient *client)
{
    for (uint32_t id = 0; id < MAX_AGENTS; id++)
        fab_client_unregister(client, id);
    fab_client_release_issm(client);
    fab_timer_stop(client->process->fab, &client->waking);
    g_queue_clear_full(&client->inbox, g_free);
    g_queue_remove(&client->port->end->clients, client);
}

void fab_client_close(FabClient *client)
{
    if (!client->is_removed)
        detach(client);
    fab_timer_stop(client->process->fab, &client->waking);
    g_queue_remove(&client->process->clients, client);
    g_hash_table_unref(client->sends);
    g_free(client);
}

static void hand_over(FabClient *client, struct ib_user_mad *umad)
{
    client->calls.receive(client->calls.user, umad, umad->length - sizeof *umad);
    g_free(umad);
}

/* One MAD for each event, since any callback may close or pause the client. */
static void wake(FabTimer *timer)
{
    FabClient *client = CONTAINER_OF(timer, FabClient, waking);
    struct ib_user_mad *umad = g_queue_pop_head(&client->inbox);

    if (client->inbox.head)
        fab_timer_start(client->process->fab, timer, 0, wake);
    if (umad) {
        hand_over(client, umad);
    } else if (client->is_removed && client->calls.removed) {
        void (*removed)(void *user) = client->calls.removed;

        client->calls.removed = NULL;
        removed(client->calls.user);
    }
}

void fab_client_pause(FabClient *client, bool is_paused)
{
    client->is_paused = is_paused;
    if (is_paused)
        fab_timer_stop(client->process->fab, &client->waking);
    else
        fab_timer_start(client->process->fab, &client->waking, 0, wake);
}

void fab_client_deliver(FabClient *client, struct ib_user_mad *umad)
{
    if (!client->is_paused && !client->inbox.head)
        hand_over(client, umad);
    else if (client->inbox.length < MAX_UNREAD)
        g_queue_push_tail(&client->inbox, umad);
    else
        g_free(umad);
}

void fab_node_end_clients(FabNode *node)
{
    FOR_EACH_PORT (port, node) {
        if (!port->end)
            continue;
        for (GList *link = port->end->clients.head, *next = NULL; link; link = next) {
            FabClient *client = link->data;

            next = link->next;
            if (client->process->is_model)
                continue;
            detach(client);
            client->is_removed = true;
            fab_client_pause(client, client->is_paused);
        }
        port->end->last_sa = NULL;
        if (fab_port_has_outside_kernel(port))
            port->end->outside->remove(port->end->outside->user);
    }
}

static bool is_claimed(const FabPort *port, const FabAgentSpec *spec)
{
    for (GList *link = port->end->clients.head; link; link = link->next)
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
    if (spec->rmpp_version > (is_for_smps ? 0 : 1) || is_claimed(port, spec))
        return EINVAL;
    while (id < MAX_AGENTS && client->agents[id].high_tid)
        id++;
    if (id == MAX_AGENTS)
        return ENOMEM;
    /* Each host counts for itself, so requests from different hosts share TIDs. */
    client->agents[id] = (FabAgent){*spec, ++port->node->agents_made};
    if (is_sa(&client->agents[id]) && port->end->last_sa == client->process)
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
        client->port->end->last_sa = client->process;
    client->agents[agent_id].high_tid = 0;
    fab_sends_cancel(client, agent_id);
    return 0;
}

static void set_issm_holder(FabPort *port, FabClient *holder)
{
    uint32_t others = field(port->info, IB_PORT_CAPMASK_F) & ~(uint32_t)FAB_CAP_IS_SM;

    port->end->issm_holder = holder;
    set_field(port->info, IB_PORT_CAPMASK_F, others | (holder ? FAB_CAP_IS_SM : 0));
    fab_port_raise_trap(port, 144);
}

int fab_client_hold_issm(FabClient *client)
{
    if (client->is_removed)
        return EIO;
    if (client->port->end->issm_holder)
        return EAGAIN;
    set_issm_holder(client->port, client);
    return 0;
}

void fab_client_release_issm(FabClient *client)
{
    if (client->port->end->issm_holder == client)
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

void fab_observe(Fab *fab, const FabObserver *observer)
{
    fab->observer = *observer;
}
