#include "fabric/hosts/sa_client.h"

#include "fabric/core/processes.h"
#include "fabric/hardware/devices.h"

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

struct FabSaClient {
    FabPort *port;
    const FabHostOptions *options;
    FabClient *client;
    uint32_t agent_id, last_tid;
    ib_mad_addr_t address;
    GHashTable *queries; /* By TID. */
    GArray *joins;
    FabTimer asking_class;
    uint64_t paths, timeouts, refusals;
    char *last_error;
};

static unsigned timeout_ms(const Query *query)
{
    if (query->attribute == CLASS_PORT_INFO)
        return CLASS_INFO_TIMEOUT_MS;
    return query->attribute == IB_SA_ATTR_PATHRECORD ? PATH_TIMEOUT_MS : JOIN_TIMEOUT_MS;
}

static void send_query(FabSaClient *sa, const Query *query)
{
    uint64_t buffer[(sizeof(struct ib_user_mad) + MAD_BYTES) / 8] = {0};
    struct ib_user_mad *umad = (void *)buffer;

    if (port_state(sa->port) != FAB_ACTIVE)
        return;
    umad->agent_id = sa->agent_id;
    umad->retries = sa->options->is_old_kernel ? 0 : RESENDS;
    umad->timeout_ms = timeout_ms(query) / MAX(umad->retries, 1);
    umad->addr = sa->address;
    start_mad(umad->data, CLASS_SA, query->method, query->attribute, ++sa->last_tid);
    store(umad->data + AT_SA_MASK, 8, query->components);
    memcpy(umad->data + SA_HEADER_END, query->record, sizeof query->record);
    g_hash_table_insert(sa->queries, GUINT_TO_POINTER(sa->last_tid), g_memdup2(query, sizeof *query));
    fab_client_send(sa->client, umad, MAD_BYTES);
}

static int find_join(const FabSaClient *sa, const uint8_t *mgid)
{
    for (unsigned i = 0; i < sa->joins->len; i++)
        if (memcmp(g_array_index(sa->joins, FabJoin, i).mgid, mgid, 16) == 0)
            return (int)i;
    return -1;
}

static int index_of_partition(const FabSaClient *sa, uint16_t pkey)
{
    return fab_pkey_index(sa->port, pkey | PKEY_FULL);
}

static void note_join(FabSaClient *sa, const uint8_t *asked, const uint8_t *answer)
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
                    .pkey_index = index_of_partition(sa, load16(asked + MEMBER_PKEY)),
                    .acknowledged_us = fab_now(sa->port->node->fab),
                    .is_held = true};

    memcpy(join.mgid, memcmp(asked, any_group, 16) == 0 ? answer : asked, 16);
    int index = find_join(sa, join.mgid);
    if (index < 0) {
        g_array_append_val(sa->joins, join);
        return;
    }
    FabJoin *old = &g_array_index(sa->joins, FabJoin, index);
    join.join_state |= old->is_held ? old->join_state : 0;
    *old = join;
}

static void note_failure(FabSaClient *sa, const Query *query, const struct ib_user_mad *umad)
{
    const char *what = query->method == METHOD_GET ? "path query" : query->method == METHOD_SET ? "join" : "leave";
    unsigned lid = be16toh(umad->addr.lid);

    *(umad->status ? &sa->timeouts : &sa->refusals) += 1;
    g_free(sa->last_error);
    sa->last_error =
        umad->status ? g_strdup_printf("a %s got no answer from LID %u", what, lid)
                     : g_strdup_printf("a %s got status 0x%04x from LID %u", what, load16(umad->data + AT_STATUS), lid);
}

static void receive(void *user, const struct ib_user_mad *umad, G_GNUC_UNUSED size_t length)
{
    FabSaClient *sa = user;
    g_autofree Query *query = NULL;
    bool has_failed = umad->status || load16(umad->data + AT_STATUS);

    if (!g_hash_table_steal_extended(sa->queries, GUINT_TO_POINTER(load(umad->data + AT_TID + 4, 4)), NULL,
                                     (void **)&query))
        return;
    if (query->attribute == CLASS_PORT_INFO) /* It only tells the kernel what the SA can do. */
        return;
    if (has_failed)
        note_failure(sa, query, umad);
    else if (query->method == METHOD_SET)
        note_join(sa, query->record, umad->data + SA_HEADER_END);
    else if (query->method == METHOD_GET)
        sa->paths++;
    if (has_failed && query->repeats-- > 0)
        send_query(sa, query);
    else if (query->done)
        query->done(query->user, has_failed ? NULL : umad->data + SA_HEADER_END);
    else if (query->path_done)
        query->path_done(query->user, query->target, has_failed ? 0 : load16(umad->data + SA_HEADER_END + PATH_DLID));
}

void sa_client_join(FabSaClient *sa, const uint8_t *record, uint64_t components, FabQueryDone done, void *user)
{
    Query query = {METHOD_SET, IB_SA_ATTR_MCRECORD, components, .done = done, .user = user};

    memcpy(query.record, record, MEMBER_RECORD_BYTES);
    port_gid(sa->port, query.record + MEMBER_PORT_GID);
    send_query(sa, &query);
}

void sa_client_leave(FabSaClient *sa, const uint8_t mgid[16])
{
    Query query = {METHOD_DELETE, IB_SA_ATTR_MCRECORD, 0x10003, .repeats = LEAVE_REPEATS};
    int index = find_join(sa, mgid);

    if (index < 0 || !g_array_index(sa->joins, FabJoin, index).is_held)
        return;
    memcpy(query.record, mgid, 16);
    port_gid(sa->port, query.record + MEMBER_PORT_GID);
    query.record[MEMBER_STATE] = g_array_index(sa->joins, FabJoin, index).join_state;
    g_array_remove_index(sa->joins, (unsigned)index);
    send_query(sa, &query);
}

static Query path_query(const FabSaClient *sa, const FabPort *target, uint16_t pkey, FabPathUser user)
{
    enum { AT_DGID = 8, AT_SGID = 24, AT_PATH_COUNT = 49, AT_PKEY = 50, REVERSIBLE = 0x80 };
    static const uint64_t components[] = {
        [FAB_PATH_IPOIB] = 0x340C, [FAB_PATH_SRP] = 0x300F, [FAB_PATH_RDMA_CM] = 0x780F};
    Query query = {.method = METHOD_GET, .attribute = IB_SA_ATTR_PATHRECORD, .components = components[user]};

    store(query.record, 8, user == FAB_PATH_IPOIB ? 0 : 0x01061234);
    port_gid(port_owner(target), query.record + AT_DGID);
    port_gid(sa->port, query.record + AT_SGID);
    query.record[AT_PATH_COUNT] = user == FAB_PATH_RDMA_CM ? REVERSIBLE | 1 : 1;
    store(query.record + AT_PKEY, 2, pkey | PKEY_FULL);
    return query;
}

void sa_client_ask_path(FabSaClient *sa, const FabPort *target, FabPathUser user)
{
    Query query = path_query(sa, target, sa->port->pkeys[0], user);

    send_query(sa, &query);
}

void sa_client_resolve(FabSaClient *sa, const FabPort *target, uint16_t pkey, FabPathDone done, void *user)
{
    Query query = path_query(sa, target, pkey, FAB_PATH_IPOIB);

    query.path_done = done;
    query.target = target;
    query.user = user;
    send_query(sa, &query);
}

static void ask_class_info(FabTimer *timer)
{
    send_query(CONTAINER_OF(timer, FabSaClient, asking_class),
               &(Query){.method = METHOD_GET, .attribute = CLASS_PORT_INFO});
}

void sa_client_read_address(FabSaClient *sa)
{
    const FabPort *port = sa->port;

    sa->address = (ib_mad_addr_t){.qpn = htobe32(1),
                                  .lid = htobe16((uint16_t)field(port->info, IB_PORT_SMLID_F)),
                                  .sl = (uint8_t)field(port->info, IB_PORT_SMSL_F),
                                  .grh_present = sa->options->uses_grh,
                                  .pkey_index = (uint16_t)MAX(fab_pkey_index(port, PKEY_FULL | PKEY_BASE), 0)};
    memcpy(sa->address.gid, port->info + 8, 8);
    store(sa->address.gid + 8, 8, SA_WELL_KNOWN_GUID);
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

void sa_client_forget_groups(FabSaClient *sa, uint16_t pkey)
{
    g_hash_table_foreach_remove(sa->queries, is_join_in, &pkey);
    for (unsigned i = 0; i < sa->joins->len; i++)
        if (is_in_partition(g_array_index(sa->joins, FabJoin, i).pkey, pkey))
            g_array_index(sa->joins, FabJoin, i).is_held = false;
}

/* The kernel gives up, and does not leave, each group whose key is no longer at the index that it had. */
void sa_client_follow_pkeys(FabSaClient *sa)
{
    for (unsigned i = 0; i < sa->joins->len; i++) {
        const FabJoin *join = &g_array_index(sa->joins, FabJoin, i);

        if (join->is_held && index_of_partition(sa, join->pkey) != join->pkey_index)
            sa_client_forget_groups(sa, join->pkey);
    }
}

void sa_client_lose_link(FabSaClient *sa)
{
    g_array_set_size(sa->joins, 0);
}

void sa_client_ask_class_info(FabSaClient *sa)
{
    if (!sa->options->is_old_kernel)
        fab_timer_start(sa->port->node->fab, &sa->asking_class, CLASS_INFO_DELAY_MS * FAB_MS, ask_class_info);
}

FabSaClient *sa_client_new(FabPort *port, const FabHostOptions *options)
{
    FabSaClient *sa = g_new(FabSaClient, 1);

    *sa = (FabSaClient){.port = port,
                        .options = options,
                        .queries = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        .joins = g_array_new(false, false, sizeof(FabJoin))};
    fab_client_open(fab_model_process(port->node->fab, "kernel"), port,
                    &(FabClientCalls){.receive = receive, .user = sa}, &sa->client);
    fab_client_register(sa->client, &(FabAgentSpec){.mgmt_class = CLASS_SA, .class_version = 2}, &sa->agent_id);
    return sa;
}

void sa_client_free(FabSaClient *sa)
{
    fab_timer_stop(sa->port->node->fab, &sa->asking_class);
    fab_client_close(sa->client);
    g_hash_table_unref(sa->queries);
    g_array_unref(sa->joins);
    g_free(sa->last_error);
    g_free(sa);
}

void sa_client_view(const FabSaClient *sa, FabHostView *view)
{
    view->sa_lid = be16toh(sa->address.lid);
    view->paths = sa->paths;
    view->timeouts = sa->timeouts;
    view->refusals = sa->refusals;
    view->last_error = sa->last_error;
    view->joins = (const FabJoin *)(void *)sa->joins->data;
    view->join_count = sa->joins->len;
}
