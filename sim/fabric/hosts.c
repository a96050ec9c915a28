/* A host's SA client: the cached address, queries with the kernel's masks and timeouts, and what was acknowledged. */
#include "fabric/host.h"
#include "fabric/outside.h"

enum { JOIN_TIMEOUT_MS = 3000, PATH_TIMEOUT_MS = 1000, LEAVE_REPEATS = 3, RESENDS = 10, PATH_RECORD_BYTES = 64 };
enum { CLASS_INFO_DELAY_MS = 1000, CLASS_INFO_TIMEOUT_MS = 2000, PATH_DLID = 40 };
#define SA_WELL_KNOWN_GUID UINT64_C(0x0200000000000002)

typedef struct {
    uint8_t method;
    uint16_t attribute;
    uint64_t components;
    uint8_t record[PATH_RECORD_BYTES];
    unsigned repeats;
    FabQueryDone done;
    FabPathDone path_done;
    const FabPort *target;
    void *user;
} Query;

static unsigned timeout_ms(const Query *query)
{
    if (query->attribute == CLASS_PORT_INFO)
        return CLASS_INFO_TIMEOUT_MS;
    return query->attribute == IB_SA_ATTR_PATHRECORD ? PATH_TIMEOUT_MS : JOIN_TIMEOUT_MS;
}

static void send_query(FabHost *host, const Query *query)
{
    uint64_t buffer[(sizeof(struct ib_user_mad) + MAD_BYTES) / 8] = {0};
    struct ib_user_mad *umad = (void *)buffer;

    if (port_state(host->port) != FAB_ACTIVE)
        return;
    umad->agent_id = host->agent_id;
    umad->retries = host->options.is_old_kernel ? 0 : RESENDS;
    umad->timeout_ms = timeout_ms(query) / MAX(umad->retries, 1);
    umad->addr = host->sa;
    start_mad(umad->data, CLASS_SA, query->method, query->attribute, ++host->last_tid);
    store(umad->data + AT_SA_MASK, 8, query->components);
    memcpy(umad->data + SA_HEADER_END, query->record, sizeof query->record);
    g_hash_table_insert(host->queries, GUINT_TO_POINTER(host->last_tid), g_memdup2(query, sizeof *query));
    fab_client_send(host->client, umad, MAD_BYTES);
}

static int find_join(const FabHost *host, const uint8_t *mgid)
{
    for (unsigned i = 0; i < host->joins->len; i++)
        if (memcmp(g_array_index(host->joins, FabJoin, i).mgid, mgid, 16) == 0)
            return (int)i;
    return -1;
}

static int index_of_partition(const FabHost *host, uint16_t pkey)
{
    return fab_pkey_index(host->port, pkey | PKEY_FULL);
}

static void note_join(FabHost *host, const uint8_t *asked, const uint8_t *answer)
{
    static const uint8_t any_group[16];
    FabJoin join = {.pkey = load16(asked + MEMBER_PKEY),
                    .mlid = load16(answer + MEMBER_MLID),
                    .join_state = asked[MEMBER_STATE] & 0xF,
                    .mtu = answer[MEMBER_MTU] & 0x3F,
                    .rate = answer[MEMBER_RATE] & 0x3F,
                    .sl = answer[MEMBER_SL_AND_FLOW] >> 4,
                    .traffic_class = answer[MEMBER_TRAFFIC_CLASS],
                    .qkey = (uint32_t)load(answer + MEMBER_QKEY, 4),
                    .flow_label = (uint32_t)load(answer + MEMBER_SL_AND_FLOW, 3) & 0xFFFFF,
                    .pkey_index = index_of_partition(host, load16(asked + MEMBER_PKEY)),
                    .acknowledged_us = host->port->node->fab->now_us,
                    .is_held = true};

    memcpy(join.mgid, memcmp(asked, any_group, 16) == 0 ? answer : asked, 16);
    int index = find_join(host, join.mgid);
    if (index < 0) {
        g_array_append_val(host->joins, join);
        return;
    }
    FabJoin *old = &g_array_index(host->joins, FabJoin, index);
    join.join_state |= old->is_held ? old->join_state : 0;
    *old = join;
}

static void note_failure(FabHost *host, const Query *query, const struct ib_user_mad *umad)
{
    const char *what = query->method == METHOD_GET ? "path query" : query->method == METHOD_SET ? "join" : "leave";
    unsigned lid = be16toh(umad->addr.lid);

    *(umad->status ? &host->view.timeouts : &host->view.refusals) += 1;
    g_free(host->last_error);
    host->last_error =
        umad->status ? g_strdup_printf("a %s got no answer from LID %u", what, lid)
                     : g_strdup_printf("a %s got status 0x%04x from LID %u", what, load16(umad->data + AT_STATUS), lid);
}

static void receive(void *user, const struct ib_user_mad *umad, G_GNUC_UNUSED size_t length)
{
    FabHost *host = user;
    g_autofree Query *query = NULL;
    bool has_failed = umad->status || load16(umad->data + AT_STATUS);

    if (!g_hash_table_steal_extended(host->queries, GUINT_TO_POINTER(load(umad->data + AT_TID + 4, 4)), NULL,
                                     (void **)&query))
        return;
    if (query->attribute == CLASS_PORT_INFO) /* It only tells the kernel what the SA can do. */
        return;
    if (has_failed)
        note_failure(host, query, umad);
    else if (query->method == METHOD_SET)
        note_join(host, query->record, umad->data + SA_HEADER_END);
    else if (query->method == METHOD_GET)
        host->view.paths++;
    if (has_failed && query->repeats-- > 0)
        send_query(host, query);
    else if (query->done)
        query->done(query->user, has_failed ? NULL : umad->data + SA_HEADER_END);
    else if (query->path_done)
        query->path_done(query->user, query->target, has_failed ? 0 : load16(umad->data + SA_HEADER_END + PATH_DLID));
}

void fab_host_send_join(FabHost *host, const uint8_t *record, uint64_t components, FabQueryDone done, void *user)
{
    Query query = {METHOD_SET, IB_SA_ATTR_MCRECORD, components, .done = done, .user = user};

    memcpy(query.record, record, MEMBER_RECORD_BYTES);
    port_gid(host->port, query.record + MEMBER_PORT_GID);
    send_query(host, &query);
}

void fab_host_join(FabHost *host, const uint8_t mgid[16], uint16_t pkey, uint8_t join_state)
{
    enum { RDMA_CM_QKEY = 0x01234567, RDMA_CM_COMPONENTS = 0x130C7 };
    uint8_t record[MEMBER_RECORD_BYTES] = {0};

    memcpy(record, mgid, 16);
    store(record + MEMBER_QKEY, 4, RDMA_CM_QKEY);
    store(record + MEMBER_PKEY, 2, pkey);
    record[MEMBER_STATE] = join_state;
    fab_host_send_join(host, record, RDMA_CM_COMPONENTS, NULL, NULL);
}

void fab_host_leave(FabHost *host, const uint8_t mgid[16])
{
    Query query = {METHOD_DELETE, IB_SA_ATTR_MCRECORD, 0x10003, .repeats = LEAVE_REPEATS};
    int index = find_join(host, mgid);

    if (index < 0 || !g_array_index(host->joins, FabJoin, index).is_held)
        return;
    memcpy(query.record, mgid, 16);
    port_gid(host->port, query.record + MEMBER_PORT_GID);
    query.record[MEMBER_STATE] = g_array_index(host->joins, FabJoin, index).join_state;
    g_array_remove_index(host->joins, (unsigned)index);
    send_query(host, &query);
}

static Query path_query(const FabHost *host, const FabPort *target, uint16_t pkey, FabPathUser user)
{
    enum { AT_DGID = 8, AT_SGID = 24, AT_PATH_COUNT = 49, AT_PKEY = 50, REVERSIBLE = 0x80 };
    static const uint64_t components[] = {
        [FAB_PATH_IPOIB] = 0x340C, [FAB_PATH_SRP] = 0x300F, [FAB_PATH_RDMA_CM] = 0x780F};
    Query query = {.method = METHOD_GET, .attribute = IB_SA_ATTR_PATHRECORD, .components = components[user]};

    store(query.record, 8, user == FAB_PATH_IPOIB ? 0 : 0x01061234);
    port_gid(port_owner(target), query.record + AT_DGID);
    port_gid(host->port, query.record + AT_SGID);
    query.record[AT_PATH_COUNT] = user == FAB_PATH_RDMA_CM ? REVERSIBLE | 1 : 1;
    store(query.record + AT_PKEY, 2, pkey | PKEY_FULL);
    return query;
}

void fab_host_ask_path(FabHost *host, const FabPort *target, FabPathUser user)
{
    Query query = path_query(host, target, host->port->pkeys[0], user);

    send_query(host, &query);
}

void fab_host_resolve(FabHost *host, const FabPort *target, uint16_t pkey, FabPathDone done, void *user)
{
    Query query = path_query(host, target, pkey, FAB_PATH_IPOIB);

    query.path_done = done;
    query.target = target;
    query.user = user;
    send_query(host, &query);
}

static void ask_class_info(FabTimer *timer)
{
    send_query(CONTAINER_OF(timer, FabHost, asking_class),
               &(Query){.method = METHOD_GET, .attribute = CLASS_PORT_INFO});
}

static void read_sa_address(FabHost *host)
{
    const FabPort *port = host->port;

    host->sa = (ib_mad_addr_t){.qpn = htobe32(1),
                               .lid = htobe16((uint16_t)field(port->info, IB_PORT_SMLID_F)),
                               .sl = (uint8_t)field(port->info, IB_PORT_SMSL_F),
                               .grh_present = host->options.uses_grh,
                               .pkey_index = (uint16_t)MAX(fab_pkey_index(port, PKEY_FULL | PKEY_BASE), 0)};
    memcpy(host->sa.gid, port->info + 8, 8);
    store(host->sa.gid + 8, 8, SA_WELL_KNOWN_GUID);
}

static bool is_in_partition(uint16_t key, uint16_t pkey)
{
    return !pkey || !((key ^ pkey) & PKEY_BASE);
}

static gboolean is_join_in(G_GNUC_UNUSED void *tid, void *pointer, void *pkey)
{
    const Query *query = pointer;

    return query->method == METHOD_SET && is_in_partition(load16(query->record + MEMBER_PKEY), *(uint16_t *)pkey);
}

void fab_host_forget_groups(FabHost *host, uint16_t pkey)
{
    g_hash_table_foreach_remove(host->queries, is_join_in, &pkey);
    for (unsigned i = 0; i < host->joins->len; i++)
        if (is_in_partition(g_array_index(host->joins, FabJoin, i).pkey, pkey))
            g_array_index(host->joins, FabJoin, i).is_held = false;
}

/* The kernel gives up, and does not leave, each group whose key is no longer at the index that it had. */
static void follow_pkeys(FabHost *host)
{
    for (unsigned i = 0; i < host->joins->len; i++) {
        const FabJoin *join = &g_array_index(host->joins, FabJoin, i);

        if (join->is_held && index_of_partition(host, join->pkey) != join->pkey_index)
            fab_host_forget_groups(host, join->pkey);
    }
    fab_ipoib_follow_pkeys(host);
}

void fab_host_notify(FabPort *port, FabHostEvent event)
{
    FabHost *host = port->end ? port->end->host : NULL;

    if (port->end && port->end->outside)
        port->end->outside->notify(port->end->outside->user, event);
    if (!host)
        return;
    read_sa_address(host);
    host->view.reregisters += event == HOST_REREGISTER;
    if (event == HOST_PKEYS_CHANGED) {
        follow_pkeys(host);
    } else {
        fab_host_forget_groups(host, 0);
        fab_ipoib_stop(host);
    }
    if (port_state(port) != FAB_ACTIVE) {
        g_array_set_size(host->joins, 0);
        return;
    }
    fab_ipoib_start(host);
    if (!host->options.is_old_kernel)
        fab_timer_start(port->node->fab, &host->asking_class, CLASS_INFO_DELAY_MS * FAB_MS, ask_class_info);
}

void fab_host_delay_joins(FabHost *host, bool is_late)
{
    host->joins_late = is_late;
}

FabHost *fab_host_start(FabPort *port, const FabHostOptions *options)
{
    Fab *fab = port->node->fab;

    g_assert(port->node->type == FAB_HCA);
    if (port->end->host) {
        port->end->host->options = *options;
        return port->end->host;
    }
    FabHost *host = port->end->host = g_new(FabHost, 1);
    *host = (FabHost){.port = port,
                      .options = *options,
                      .queries = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                      .joins = g_array_new(false, false, sizeof(FabJoin)),
                      .peers = g_array_new(false, false, sizeof(FabPeer)),
                      .groups = g_ptr_array_new_with_free_func(g_free)};
    fab_client_open(fab_model_process(fab, "kernel"), port, &(FabClientCalls){.receive = receive, .user = host},
                    &host->client);
    fab_client_register(host->client, &(FabAgentSpec){.mgmt_class = CLASS_SA, .class_version = 2}, &host->agent_id);
    g_ptr_array_add(fab->hosts, host);
    fab_host_notify(port, HOST_PORT_CHANGED);
    return host;
}

void fab_hosts_start(Fab *fab, const FabHostOptions *options)
{
    for (unsigned i = 0; i < fab->nodes->len; i++)
        if (fab_node_is_host(fab_node_at(fab, i)))
            FOR_EACH_PORT (port, fab_node_at(fab, i))
                fab_host_start(port, options);
}

void fab_host_free(void *pointer)
{
    FabHost *host = pointer;

    fab_ipoib_stop(host);
    fab_timer_stop(host->port->node->fab, &host->asking_class);
    fab_client_close(host->client);
    host->port->end->host = NULL;
    g_hash_table_unref(host->queries);
    g_array_unref(host->joins);
    g_array_unref(host->peers);
    g_ptr_array_unref(host->groups);
    g_free(host->last_error);
    g_free(host);
}

FabHost *fab_port_host(const FabPort *port)
{
    return port->end ? port->end->host : NULL;
}

FabHostView fab_host_view(const FabHost *host)
{
    FabHostView view = host->view;

    view.sa_lid = be16toh(host->sa.lid);
    view.last_error = host->last_error;
    view.joins = (const FabJoin *)(void *)host->joins->data;
    view.join_count = host->joins->len;
    view.peers = (const FabPeer *)(void *)host->peers->data;
    view.peer_count = host->peers->len;
    view.unjoined_groups = fab_ipoib_count_unjoined(host);
    view.options = host->options;
    return view;
}
