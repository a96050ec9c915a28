/* It knows the wiring without discovering it, but learns of other SMs only from their SMInfo. */
#include "fabric/foreign.h"

#include "fabric/core/processes.h"
#include "fabric/hardware/devices.h"

#define POLL_US (10 * FAB_SECOND)
#define PATIENCE_US (60 * FAB_SECOND)

enum { TIMEOUT_MS = 200, RETRIES = 3, AT_KEY = 8, AT_ACTIVITY = 16, AT_PRIORITY = 20, HANDOVER = 1 };

typedef struct {
    const FabPort *port;
    uint64_t guid;
    unsigned priority;
} Rival;

struct FabForeignSm {
    FabPort *port;
    FabClient *client;
    uint32_t directed_agent, routed_agent, last_tid;
    uint8_t priority;
    uint64_t key;
    FabSmState state;
    FabTimer polling;
    GHashTable *asked; /* The port that each TID of this round went to. */
    uint8_t padding[SMP_DATA_BYTES];
    bool writes, has_seen_master;
    Rival best; /* Of those above it in this round. */
    int64_t last_good_answer_us;
};

static void write_sm_info(const FabForeignSm *sm, uint8_t *data)
{
    memcpy(data, sm->padding, SMP_DATA_BYTES);
    store(data, 8, sm->port->end->guid);
    store(data + AT_KEY, 8, sm->key);
    store(data + AT_ACTIVITY, 4, sm->last_tid);
    data[AT_PRIORITY] = (uint8_t)((unsigned)sm->priority << 4 | sm->state);
}

/* A Set, or with no `data` a Get. */
static bool send_smp(FabForeignSm *sm, const FabPort *to, uint16_t attribute, uint32_t modifier, const uint8_t *data)
{
    uint64_t buffer[(sizeof(struct ib_user_mad) + MAD_BYTES) / 8] = {0};
    struct ib_user_mad *umad = (void *)buffer;
    int hops = fab_directed_route(sm->port, to, umad->data + AT_PATH);

    umad->agent_id = sm->directed_agent;
    umad->timeout_ms = TIMEOUT_MS;
    umad->retries = RETRIES;
    umad->addr.lid = PERMISSIVE_LID;
    start_mad(umad->data, CLASS_DIRECTED, data ? METHOD_SET : METHOD_GET, attribute, ++sm->last_tid);
    umad->data[AT_HOP_COUNT] = (uint8_t)hops;
    store(umad->data + AT_MODIFIER, 4, modifier);
    if (data)
        memcpy(umad->data + AT_SMP_DATA, data, SMP_DATA_BYTES);
    return hops > 0 && fab_client_send(sm->client, umad, MAD_BYTES) == 0;
}

static void send_handover(FabForeignSm *sm, const FabPort *to)
{
    uint8_t data[SMP_DATA_BYTES];

    write_sm_info(sm, data);
    send_smp(sm, to, IB_ATTR_SMINFO, HANDOVER, data);
}

static void take_host(FabForeignSm *sm, const FabPort *port)
{
    const uint8_t pkeys[SMP_DATA_BYTES] = {0xff, 0xff};
    uint8_t info[SMP_DATA_BYTES];

    memcpy(info, port->info, sizeof info);
    store(info, 8, 0); /* The M_Key. */
    set_field(info, IB_PORT_STATE_F, 0);
    set_field(info, IB_PORT_PHYS_STATE_F, 0);
    set_field(info, IB_PORT_CLIENT_REREG_F, field(info, IB_PORT_SMLID_F) != port_lid(sm->port));
    set_field(info, IB_PORT_SMLID_F, port_lid(sm->port));
    send_smp(sm, port, IB_ATTR_PKEY_TBL, 0, pkeys);
    send_smp(sm, port, IB_ATTR_PORT_INFO, 0, info);
}

static void take_hosts(FabForeignSm *sm)
{
    Fab *fab = sm->port->node->fab;

    if (!sm->writes || sm->has_seen_master || port_state(sm->port) != FAB_ACTIVE)
        return;
    for (unsigned i = 0; i < fab_node_count(fab); i++)
        FOR_EACH_PORT (port, fab_node_at(fab, i))
            if (port->node->type == FAB_HCA && port_state(port) == FAB_ACTIVE)
                take_host(sm, port);
}

static void decide(FabForeignSm *sm)
{
    int64_t now_us = fab_now(sm->port->node->fab);

    if (sm->state == FAB_SM_MASTER) {
        if (!sm->best.port) {
            take_hosts(sm);
            return;
        }
        /* It stands by at once, whatever the answer. */
        send_handover(sm, sm->best.port);
    } else if (!sm->has_seen_master && !sm->best.port) {
        if (sm->state == FAB_SM_DISCOVERING || now_us - sm->last_good_answer_us >= PATIENCE_US) {
            sm->state = FAB_SM_MASTER;
            take_hosts(sm);
        }
        return;
    }
    sm->state = FAB_SM_STANDBY;
    sm->last_good_answer_us = now_us;
}

static void poll_rivals(FabTimer *timer)
{
    FabForeignSm *sm = CONTAINER_OF(timer, FabForeignSm, polling);
    Fab *fab = sm->port->node->fab;

    fab_timer_start(fab, timer, POLL_US, poll_rivals);
    g_hash_table_remove_all(sm->asked);
    sm->has_seen_master = false;
    sm->best = (Rival){NULL, sm->port->end->guid, sm->priority};
    for (unsigned i = 0; i < fab_node_count(fab); i++)
        FOR_EACH_PORT (port, fab_node_at(fab, i))
            if (port != sm->port && port->end && port->end->holds_issm && send_smp(sm, port, IB_ATTR_SMINFO, 0, NULL))
                g_hash_table_insert(sm->asked, GUINT_TO_POINTER(sm->last_tid), port);
    if (g_hash_table_size(sm->asked) == 0)
        decide(sm);
}

static void weigh(FabForeignSm *sm, const FabPort *port, const uint8_t *data)
{
    Rival rival = {port, load(data, 8), data[AT_PRIORITY] >> 4};
    FabSmState state = data[AT_PRIORITY] & 0xF;

    if (load(data + AT_KEY, 8) != sm->key || state == FAB_SM_NOT_ACTIVE)
        return;
    if (state == FAB_SM_MASTER) {
        sm->has_seen_master = true;
        /* A standby that outranks the master says so at each poll. */
        if (sm->state != FAB_SM_MASTER &&
            (sm->priority > rival.priority || (sm->priority == rival.priority && sm->port->end->guid < rival.guid)))
            fab_port_raise_trap(sm->port, 144);
    }
    if (rival.priority > sm->best.priority || (rival.priority == sm->best.priority && rival.guid < sm->best.guid))
        sm->best = rival;
}

static void answer(FabForeignSm *sm, const struct ib_user_mad *request)
{
    g_autofree struct ib_user_mad *umad = g_memdup2(request, request->length);
    uint8_t *data = umad->data + AT_SMP_DATA;

    if (umad->data[AT_METHOD] == METHOD_SET && load(umad->data + AT_MODIFIER, 4) == HANDOVER &&
        load(data + AT_KEY, 8) == sm->key && (data[AT_PRIORITY] & 0xF) == FAB_SM_MASTER)
        sm->state = FAB_SM_MASTER;
    write_sm_info(sm, data);
    make_get_response(umad->data, 0);
    fab_client_send(sm->client, umad, MAD_BYTES);
}

static void receive(void *user, const struct ib_user_mad *umad, G_GNUC_UNUSED size_t length)
{
    FabForeignSm *sm = user;
    void *port = NULL;

    if (!umad->status && !is_response(umad->data)) {
        answer(sm, umad);
    } else if (g_hash_table_steal_extended(sm->asked, GUINT_TO_POINTER(load(umad->data + AT_TID + 4, 4)), NULL,
                                           &port)) {
        if (!umad->status && load16(umad->data + AT_STATUS) == STATUS_RETURNING)
            weigh(sm, port, umad->data + AT_SMP_DATA);
        if (g_hash_table_size(sm->asked) == 0)
            decide(sm);
    }
}

static void stop_all(void *running)
{
    while (!g_queue_is_empty(running))
        fab_foreign_sm_stop(g_queue_peek_head(running));
}

static GQueue *running_in(const Fab *fab)
{
    return fab_part(fab, FAB_PART_FOREIGN_SMS, sizeof(GQueue), stop_all);
}

FabForeignSm *fab_foreign_sm_start(FabPort *port, uint8_t priority, uint64_t sm_key)
{
    Fab *fab = port->node->fab;
    FabProcess *process = fab_model_process(fab, FAB_FOREIGN_SM);
    g_autofree FabForeignSm *sm = g_new(FabForeignSm, 1);
    const uint64_t methods = 1 << METHOD_GET | 1 << METHOD_SET;

    *sm = (FabForeignSm){.port = port, .priority = priority & 0xF, .key = sm_key, .state = FAB_SM_DISCOVERING};
    if (fab_client_open(process, port, &(FabClientCalls){.receive = receive, .user = sm}, &sm->client) ||
        fab_client_register(sm->client, &(FabAgentSpec){CLASS_DIRECTED, 1, 0, {methods}}, &sm->directed_agent) ||
        fab_client_register(sm->client, &(FabAgentSpec){CLASS_SMP, 1, 0, {methods}}, &sm->routed_agent) ||
        fab_client_hold_issm(sm->client)) {
        fab_process_kill(process);
        return NULL;
    }
    sm->asked = g_hash_table_new(NULL, NULL);
    fab_timer_start(fab, &sm->polling, 0, poll_rivals);
    g_queue_push_tail(running_in(fab), sm);
    return g_steal_pointer(&sm);
}

void fab_foreign_sm_let_write(FabForeignSm *sm)
{
    sm->writes = true;
}

void fab_foreign_sm_pad(FabForeignSm *sm, const uint8_t data[64])
{
    memcpy(sm->padding, data, sizeof sm->padding);
}

void fab_foreign_sm_stop(FabForeignSm *sm)
{
    Fab *fab = sm->port->node->fab;

    fab_timer_stop(fab, &sm->polling);
    fab_client_close(sm->client);
    g_hash_table_unref(sm->asked);
    g_queue_remove(running_in(fab), sm);
    g_free(sm);
}

FabSmState fab_foreign_sm_state(const FabForeignSm *sm)
{
    return sm->state;
}
