/* What each host must have once faults have stopped: beliefs that are true, and all that the policy promises it. */
#include "cluster/state.h"
#include "db/groups.h"

enum { ANSWER_POLL_MS = 1 };

static const char *name_of(const FabPort *port)
{
    return fab_node_name(fab_port_node(port));
}

static bool is_as_stored(const FabJoin *join, const Group *group)
{
    const GroupParameters *stored = &group->parameters;

    return join->mlid == group->mlid && join->qkey == stored->qkey && join->mtu == stored->mtu &&
           join->rate == stored->rate && join->sl == stored->sl && join->traffic_class == stored->traffic_class &&
           join->flow_label == stored->flow_label;
}

typedef struct {
    const DbView *view;
    uint16_t mlid;
    GHashTable *members, *receivers; /* Of port GUIDs. */
} Audience;

static void add_audience(const Group *group, void *user)
{
    Audience *audience = user;
    g_autoptr(GArray) members = group->mlid == audience->mlid ? db_members_get(audience->view, group) : NULL;

    for (unsigned i = 0; members && i < members->len; i++) {
        const GroupMember *member = &g_array_index(members, GroupMember, i);

        g_hash_table_add(audience->members, g_memdup2(&member->port_guid, sizeof member->port_guid));
        if (member->join_state & (JOIN_FULL | JOIN_NON_MEMBER))
            g_hash_table_add(audience->receivers, g_memdup2(&member->port_guid, sizeof member->port_guid));
    }
}

/* The switches must carry its packets to each receiver that the SA knows, once, and to no other port. Solicited-node
 * groups may share an MLID, and then their receivers. */
static char *false_delivery(const FabPort *port, const DbView *view, const Group *group)
{
    g_autoptr(GPtrArray) reached = fab_multicast_reach(port, group->mlid);
    g_autoptr(GHashTable) members = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) receivers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

    db_group_scan(view, add_audience, &(Audience){view, group->mlid, members, receivers});
    g_hash_table_remove(receivers, &(uint64_t){fab_port_view(port).guid});
    for (unsigned i = 0; reached && i < reached->len; i++)
        if (!g_hash_table_contains(members, &(uint64_t){fab_port_view(reached->pdata[i]).guid}))
            return g_strdup_printf("%s's packets to MLID 0x%04x reach %s, which is no member", name_of(port),
                                   group->mlid, name_of(reached->pdata[i]));
    if (!reached || reached->len != g_hash_table_size(receivers))
        return g_strdup_printf("%s's packets to MLID 0x%04x reach %u of %u receivers", name_of(port), group->mlid,
                               reached ? reached->len : 0, g_hash_table_size(receivers));
    return NULL;
}

static char *false_join(const FabPort *port, const DbView *view, const FabJoin *join)
{
    Group group;

    if (!db_group_get(view, gid_of_bytes(join->mgid), &group) ||
        join->join_state & ~db_member_get(view, &group, fab_port_view(port).guid).join_state)
        return g_strdup_printf("%s believes that it is in the group with MLID 0x%04x, and the SA does not",
                               name_of(port), join->mlid);
    if (!is_as_stored(join, &group))
        return g_strdup_printf("%s has old parameters for the group with MLID 0x%04x", name_of(port), join->mlid);
    return false_delivery(port, view, &group);
}

char *beliefs_find_false(const Process *master, const FabPort *port)
{
    FabHostView host = fab_host_view(fab_port_host(port));
    char *reason = NULL;

    if (host.sa_lid != fab_port_view(master->port).lid)
        return g_strdup_printf("%s believes that the SA is at LID %u", name_of(port), host.sa_lid);
    for (const FabPeer *peer = host.peers; peer < host.peers + host.peer_count; peer++) {
        FabPortView far = fab_port_view(peer->port);

        if (peer->lid && peer->guid == far.guid && far.state == FAB_ACTIVE && peer->lid != far.lid)
            return g_strdup_printf("%s believes that %s is at LID %u", name_of(port), name_of(peer->port), peer->lid);
    }
    for (unsigned i = 0; !reason && i < host.join_count; i++)
        if (host.joins[i].is_held)
            reason = false_join(port, journal_committed(master->member->journal), &host.joins[i]);
    if (!reason && host.unjoined_groups)
        return g_strdup_printf("%s cannot join %u of its IPoIB groups", name_of(port), host.unjoined_groups);
    return reason;
}

static const FabJoin *find_broadcast(const FabHostView *host, unsigned number)
{
    Gid mgid = {0xff12401b00000000 | (uint64_t)tenant_pkey(number) << 16, UINT32_MAX};

    for (const FabJoin *join = host->joins; join < host->joins + host->join_count; join++)
        if (join->is_held && gid_of_bytes(join->mgid).prefix == mgid.prefix && gid_of_bytes(join->mgid).id == mgid.id)
            return join;
    return NULL;
}

static bool is_as_configured(const Sim *sim, const FabJoin *join, const SimPartition *partition)
{
    uint8_t sl = sim->processes[0].options->fabric.qos ? partition->sl : 0;

    return join->qkey == partition->qkey && join->mtu == partition->mtu && join->rate == partition->rate &&
           join->sl == sl && join->traffic_class == partition->traffic_class &&
           join->flow_label == partition->flow_label;
}

static char *lack_in_partition(const Sim *sim, const Tenants *policy, unsigned host, unsigned number)
{
    const FabPort *port = sim_host(sim, host);
    const SimPartition *partition = &policy->partitions[number];
    FabHostView view = fab_host_view(fab_port_host(port));
    const FabJoin *broadcast = find_broadcast(&view, number);
    int index = sim_key_index(sim, host, number);
    uint16_t held = index < 0 ? 0 : fab_port_view(port).pkeys[index], due = tenants_key(policy, host, number);
    bool has_interface = index == 0 || (index > 0 && view.options.has_children);

    if (held != due)
        return g_strdup_printf("%s has P_Key 0x%04x where the policy has 0x%04x", name_of(port), held, due);
    if (index == 0 && !(tenants_for_index0(policy, host) >> number & 1))
        return g_strdup_printf("%s has P_Key 0x%04x at index 0", name_of(port), held);
    if (has_interface && partition->has_ipoib && !broadcast)
        return g_strdup_printf("%s has no IPoIB carrier in partition 0x%04x", name_of(port), held);
    if (broadcast && !(partition->has_ipoib && is_as_configured(sim, broadcast, partition)))
        return g_strdup_printf("%s's IPoIB in partition 0x%04x is not as configured", name_of(port), held);
    return NULL;
}

char *beliefs_find_lack(const Sim *sim, const Tenants *policy, unsigned host)
{
    char *reason = NULL;

    for (unsigned number = 0; !reason && number < SIM_PARTITIONS; number++)
        reason = lack_in_partition(sim, policy, host, number);
    if (!reason && !(fab_port_view(sim_host(sim, host)).pkeys[0] & PKEY_BASE))
        return g_strdup_printf("%s has no P_Key at index 0", name_of(sim_host(sim, host)));
    return reason;
}

typedef struct {
    const FabPort *from, *to;
    uint16_t pkey, lid;
    bool is_answered;
} Call;

static void take_path(void *user, const FabPort *target G_GNUC_UNUSED, uint16_t lid)
{
    Call *call = user;

    call->lid = lid;
    call->is_answered = true;
}

static void list_calls(const Sim *sim, const Tenants *policy, uint64_t hosts, unsigned number, GArray *calls)
{
    for (unsigned from = 0; from < sim->hosts->len; from++) {
        for (unsigned to = 0; hosts >> from & 1 && to < sim->hosts->len; to++) {
            uint16_t own = tenants_key(policy, from, number), other = tenants_key(policy, to, number);

            if (hosts >> to & 1 && from != to && own && other && (own | other) & PKEY_FULL)
                g_array_append_val(calls, ((Call){sim_host(sim, from), sim_host(sim, to), .pkey = own}));
        }
    }
}

char *beliefs_try_pairs(Sim *sim, const Tenants *policy, uint64_t hosts)
{
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(Call));

    for (unsigned number = 0; number < SIM_PARTITIONS; number++)
        list_calls(sim, policy, hosts, number, calls);
    for (unsigned i = 0; i < calls->len; i++) {
        Call *call = &g_array_index(calls, Call, i);

        fab_host_resolve(fab_port_host(call->from), call->to, call->pkey, take_path, call);
    }
    /* Each query ends, if only by its timeout. After a failure the clock stands, so none comes back. */
    for (unsigned i = 0; i < calls->len; i++)
        while (!g_array_index(calls, Call, i).is_answered && !sim_failure(sim))
            sim_run_ms(sim, ANSWER_POLL_MS);
    for (unsigned i = 0; i < calls->len; i++) {
        const Call *call = &g_array_index(calls, Call, i);

        if (!call->lid || fab_trace(call->from, call->lid, call->pkey, NULL) != call->to)
            return g_strdup_printf("%s cannot %s %s with P_Key 0x%04x", name_of(call->from),
                                   call->lid ? "reach" : "resolve", name_of(call->to), call->pkey);
    }
    return NULL;
}
