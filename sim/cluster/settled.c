/* What must hold, within a bounded time, once faults have stopped. */
#include "cluster/state.h"
#include "db/groups.h"
#include "db/scrub.h"
#include "ha/seats.h"

/* Otherwise a member that was removed is never told over Ethernet, and only stands aside. */
static bool knows_a_member(Sim *sim, const Process *process, const Process *master)
{
    FOR_EACH_MEMBER (seat, &master->cluster) {
        const char *name = master->cluster.members[seat].name;

        if (cluster_find(&process->cluster, name) >= 0 && sim_is_running(sim, name))
            return true;
    }
    return false;
}

static char *unsettled_members(Sim *sim, const Process *master)
{
    const Pb__Heartbeat *lead = process_heartbeat(master);

    if (!lead->fabric || !lead->fabric->is_up || lead->is_in_holdover)
        return g_strdup_printf("%s is holding over, or its subnet is not up", master->name);
    for (unsigned index = 0; index < sim->setup.members; index++) {
        const Process *process = &sim->processes[index];
        const Pb__Heartbeat *heartbeat = process_heartbeat(process);
        int seat = cluster_find(&master->cluster, process->name);

        if (seat >= 0 && master->cluster.members[seat].is_leaving)
            return g_strdup_printf("%s is still being removed", process->name);
        if (heartbeat && seat < 0 && (!process->cluster.id || !knows_a_member(sim, process, master)))
            continue;
        if (heartbeat && !cluster_agrees(&process->cluster, &master->cluster))
            return g_strdup_printf("%s has another list of members than the master", process->name);
        if (heartbeat && master->cluster.revision && !(role_voters(master->member->role) >> seat & 1))
            return g_strdup_printf("%s has no vote", process->name);
        if (heartbeat && (heartbeat->applied_index != lead->applied_index || heartbeat->digest != lead->digest))
            return g_strdup_printf("%s's digest differs from the master's (%s)", sim_name(sim, index),
                                   heartbeat->remark);
        if (heartbeat && (heartbeat->replica || !db_scrub_whole((DbView *)journal_committed(process->member->journal))))
            return g_strdup_printf("%s's replica is not sound (%s)", process->name, heartbeat->remark);
    }
    return NULL;
}

static GPtrArray *reachable_end_ports(Sim *sim, const Process *master)
{
    GPtrArray *ports = g_ptr_array_new();
    uint8_t path[64];

    for (unsigned i = 0; i < fab_node_count(sim->fab); i++) {
        FabNode *node = fab_node_at(sim->fab, i);
        FabPort *port = fab_port(node, fab_node_type(node) != FAB_SWITCH);

        if (fab_directed_route(master->port, port, path) >= 0)
            g_ptr_array_add(ports, port);
    }
    return ports;
}

static char *unsettled_ports(const Process *master, const FabPort *end)
{
    FabNode *node = fab_port_node(end);

    if (fab_port_view(end).sm_lid != fab_port_view(master->port).lid)
        return g_strdup_printf("%s does not have the master's LID", fab_node_name(node));
    for (unsigned number = 1; number <= fab_node_port_count(node); number++) {
        FabPortState state = fab_port_view(fab_port(node, number)).state;

        if (state != FAB_DOWN && state != FAB_ACTIVE)
            return g_strdup_printf("port %u of %s is not Active", number, fab_node_name(node));
    }
    return NULL;
}

static char *unsettled_routes(const GPtrArray *ends, const FabPort *from)
{
    for (unsigned i = 0; i < ends->len; i++) {
        const FabPort *to = ends->pdata[i];

        if (to != from && fab_trace(from, fab_port_view(to).lid, 0, NULL) != to)
            return g_strdup_printf("%s has no route to %s", fab_node_name(fab_port_node(from)),
                                   fab_node_name(fab_port_node(to)));
    }
    return NULL;
}

/* Changes whose outcome is unknown may or may not have landed, but the fabric must show one policy. */
static char *unsettled_hosts(Sim *sim, const Process *master, const GPtrArray *ends)
{
    uint64_t hosts = 0;
    char *reason = NULL;

    for (unsigned host = 0; !reason && host < sim->hosts->len; host++) {
        if (!g_ptr_array_find((GPtrArray *)ends, sim_host(sim, host), NULL) || !fab_port_host(sim_host(sim, host)))
            continue;
        hosts |= UINT64_C(1) << host;
        reason = beliefs_find_false(master, sim_host(sim, host));
        indexes_check(sim, master, host);
    }
    for (unsigned i = 0; !reason && i < sim->policies->len; i++) {
        Tenants policy = g_array_index(sim->policies, Tenants, i);

        for (unsigned host = 0; !reason && host < sim->hosts->len; host++)
            reason = hosts >> host & 1 ? beliefs_find_lack(sim, &policy, host) : NULL;
        if (!reason && policy.partitions[SIM_DEFAULT].has_ipoib && *process_heartbeat(master)->fabric->shortfall)
            return g_strdup_printf("hosts work, but wait-up says: %s", process_heartbeat(master)->fabric->shortfall);
        if (!reason)
            return beliefs_try_pairs(sim, &policy, hosts);
        if (i + 1 < sim->policies->len)
            g_clear_pointer(&reason, g_free);
    }
    return reason;
}

static char *unsettled_group(Sim *sim, const DbView *view, unsigned group)
{
    uint8_t mgid[16];
    Group stored = {0};
    FabPort *sender = NULL;

    group_mgid(group, mgid);
    db_group_get(view, gid_of_bytes(mgid), &stored);
    for (unsigned host = 0; host < sim->hosts->len; host++) {
        FabPort *port = sim_host(sim, host);

        if (sim->joins[host][group] != JOIN_COMMITTED)
            continue;
        if (!stored.mlid || !db_member_get(view, &stored, fab_port_view(port).guid).join_state)
            return g_strdup_printf("host %u's acknowledged join of group %u is lost", host, group);
        g_autoptr(GPtrArray) reached = sender ? fab_multicast_reach(sender, stored.mlid) : NULL;

        if (sender && !(reached && g_ptr_array_find(reached, port, NULL)))
            return g_strdup_printf("a packet to group %u does not reach host %u", group, host);
        sender = port;
    }
    return NULL;
}

typedef struct {
    GHashTable *mlids;
    uint16_t shared;
} MlidCount;

/* A partition's solicited-node groups of IPv6 share MLIDs when those run short. Their MGIDs differ in 24 bits. */
static bool may_share(Gid one, Gid other)
{
    return one.prefix == other.prefix && (uint16_t)(one.prefix >> 32) == 0x601b && one.id >> 24 == 0x1ff &&
           other.id >> 24 == 0x1ff;
}

static void count_mlid(const Group *group, void *user)
{
    MlidCount *count = user;
    const Gid *holder = g_hash_table_lookup(count->mlids, GUINT_TO_POINTER(group->mlid));

    if (!holder)
        g_hash_table_insert(count->mlids, GUINT_TO_POINTER(group->mlid),
                            g_memdup2(&group->parameters.mgid, sizeof(Gid)));
    else if (!may_share(*holder, group->parameters.mgid))
        count->shared = group->mlid;
}

static char *unsettled_groups(Sim *sim, const Process *master)
{
    const DbView *view = journal_committed(master->member->journal);
    g_autoptr(GHashTable) mlids = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    MlidCount count = {mlids, 0};
    char *reason = NULL;

    db_group_scan(view, count_mlid, &count);
    if (count.shared)
        return g_strdup_printf("two groups have MLID 0x%04x", count.shared);
    for (unsigned group = 0; !reason && group < SIM_GROUPS; group++)
        reason = unsettled_group(sim, view, group);
    return reason;
}

char *unsettled_reason(Sim *sim)
{
    if (!sim_master(sim))
        return g_strdup("there is no master, or more than one");
    const Process *master = process_find(sim, sim_master(sim));
    char *reason = unsettled_members(sim, master);

    if (reason)
        return reason;
    g_autoptr(GPtrArray) ends = reachable_end_ports(sim, master);

    for (unsigned i = 0; !reason && i < ends->len; i++)
        reason = unsettled_ports(master, ends->pdata[i]);
    for (unsigned i = 0; !reason && i < ends->len; i++)
        reason = unsettled_routes(ends, ends->pdata[i]);
    if (!reason)
        reason = unsettled_groups(sim, master);
    if (!reason)
        reason = fab_find_credit_loop(sim->fab);
    return reason ? reason : unsettled_hosts(sim, master, ends);
}
