#include "sa/subnet.h"

#include <stdlib.h>

#include "config/qos_policy.h"
#include "db/aliases.h"
#include "db/fabric.h"
#include "db/policy.h"
#include "mad/sm_info.h"

#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

enum { ALL_MLIDS = MLID_LAST - MLID_FIRST + 1 };

void subnet_init(Subnet *subnet)
{
    *subnet = (Subnet){.view = db_view_new(NULL),
                       .fabric = fabric_new(NULL),
                       .policy.partitions = partitions_new(),
                       .leases = leases_new(),
                       .mlid_count = ALL_MLIDS,
                       .routers = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                       .managers = g_array_new(FALSE, FALSE, sizeof(SmInfo))};
    subnet->tracer = tracer_new(subnet->fabric, &subnet->view);
}

void subnet_clear(Subnet *subnet)
{
    db_view_unref(subnet->view);
    tracer_free(subnet->tracer);
    fabric_free(subnet->fabric);
    g_ptr_array_unref(subnet->policy.partitions);
    g_clear_pointer(&subnet->qos, qos_policy_free);
    leases_free(subnet->leases);
    g_array_unref(subnet->routers);
    g_array_unref(subnet->managers);
}

static unsigned count_mlids(const Fabric *fabric)
{
    unsigned count = ALL_MLIDS;

    /* A switch with no table at all must not take multicast away from the rest. */
    FOR_EACH_SWITCH (node, fabric)
        if (node->sw->info.mft_capacity)
            count = MIN(count, node->sw->info.mft_capacity);
    return count;
}

static void mark_tables(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *tracer)
{
    tracer_mark_tables(tracer, key->id[0]);
}

static void mark_node(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *tracer)
{
    tracer_mark_node(tracer, key->id[0]);
}

static void note_router(GArray *routers, uint64_t guid, bool is_router)
{
    unsigned at = 0;

    while (at < routers->len && g_array_index(routers, uint64_t, at) < guid)
        at++;
    bool was_router = at < routers->len && g_array_index(routers, uint64_t, at) == guid;

    if (is_router && !was_router)
        g_array_insert_val(routers, at, guid);
    else if (was_router && !is_router)
        g_array_remove_index(routers, at);
}

static void index_node(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    Subnet *subnet = user;
    Node *node = fabric_node(subnet->fabric, key->id[0]);

    tracer_mark_node(subnet->tracer, key->id[0]);
    note_router(subnet->routers, key->id[0], node && node->info.type == NODE_ROUTER);
    if (node)
        FOR_EACH_PORT (port, node)
            subnet->lid_top = MAX(subnet->lid_top, port->lid);
}

static void load_qos(Subnet *subnet)
{
    const Policy *policy = &subnet->policy;

    g_clear_pointer(&subnet->qos, qos_policy_free);
    if (policy->options.qos && policy->qos_policy)
        subnet->qos = qos_policy_parse("qos-policy.conf", policy->qos_policy, NULL); /* Checked before its commit. */
    if (subnet->qos)
        qos_policy_bind(subnet->qos, policy->partitions);
}

void subnet_follow(Subnet *subnet, int64_t now_ms, DbView *view)
{
    g_autoptr(DbView) before = subnet->view;

    subnet->view = db_view_ref(view);
    db_compare(before, view, DB_KEY(DB_NODE, 0), 0, mark_node, subnet->tracer);
    if (db_fabric_follow(subnet->fabric, before, view)) {
        subnet->mlid_count = count_mlids(subnet->fabric);
        db_compare(before, view, DB_KEY(DB_NODE, 0), 0, index_node, subnet);
    }
    db_compare(before, view, DB_KEY(DB_LFT_PAGE, 0), 0, mark_tables, subnet->tracer);
    db_compare(before, view, DB_KEY(DB_QOS_TABLE, 0), 0, mark_tables, subnet->tracer);
    if (db_policy_follow(&subnet->policy, before, view))
        load_qos(subnet);
    leases_follow(subnet->leases, now_ms, before, view);
}

static int compare_pkey(const void *pkey, const void *partition)
{
    return (*(const uint16_t *)pkey & PKEY_BASE) - (*(Partition *const *)partition)->pkey;
}

const Partition *subnet_partition(const Subnet *subnet, uint16_t pkey)
{
    const GPtrArray *all = subnet->policy.partitions;
    Partition **found = all->len ? bsearch(&pkey, all->pdata, all->len, sizeof *all->pdata, compare_pkey) : NULL;

    return found ? *found : NULL;
}

bool subnet_has_prefix(const Subnet *subnet, uint64_t prefix)
{
    return prefix == subnet->policy.options.subnet_prefix || prefix == LINK_LOCAL_PREFIX;
}

Port *subnet_port_in(const Subnet *subnet, const DbView *view, SaGid gid)
{
    if (!subnet_has_prefix(subnet, gid.prefix))
        return NULL;
    Port *port = fabric_port(subnet->fabric, gid.id);

    return port ? port : fabric_port(subnet->fabric, db_alias_owner(view, gid.id));
}

Port *subnet_port(const Subnet *subnet, SaGid gid)
{
    return subnet_port_in(subnet, subnet->view, gid);
}

Port *subnet_own_port(const Subnet *subnet)
{
    for (unsigned i = subnet->managers->len; i--;) {
        const SmInfo *manager = &g_array_index(subnet->managers, SmInfo, i);

        if (manager->state == SM_MASTER)
            return fabric_port(subnet->fabric, manager->guid);
    }
    return NULL;
}

Port *subnet_port_from(const Subnet *subnet, unsigned lid)
{
    for (; lid <= subnet->lid_top; lid++) {
        Port *port = fabric_port_by_lid(subnet->fabric, (uint16_t)lid);

        if (port && port->lid == lid)
            return port;
    }
    return NULL;
}

SaGid subnet_gid(const Subnet *subnet, const Port *port)
{
    return (SaGid){subnet->policy.options.subnet_prefix, port->guid};
}

void port_prefetch(const Port *port)
{
    __builtin_prefetch(&port->guid);
    __builtin_prefetch(&port->info);
    __builtin_prefetch(&port->lid);
    __builtin_prefetch(&port->pkey_count);
}

Membership port_membership(const Port *port, uint16_t pkey)
{
    Membership membership = MEMBERSHIP_NONE;

    if (!(pkey & PKEY_BASE))
        return MEMBERSHIP_NONE;
    for (unsigned i = 0; i < port->pkey_count; i++) {
        if (port->pkeys[i] == (pkey | PKEY_FULL))
            return MEMBERSHIP_FULL;
        if (port->pkeys[i] == (pkey & PKEY_BASE))
            membership = MEMBERSHIP_LIMITED;
    }
    return membership;
}

bool ports_share_pkey(const Port *a, const Port *b, uint16_t pkey)
{
    Membership of_a = port_membership(a, pkey), of_b = port_membership(b, pkey);

    return of_a && of_b && (of_a == MEMBERSHIP_FULL || of_b == MEMBERSHIP_FULL);
}

bool port_sees(const Port *port, const Port *other)
{
    if (port == other)
        return true;
    for (unsigned i = 0; i < port->pkey_count; i++)
        if (ports_share_pkey(port, other, port->pkeys[i]))
            return true;
    return false;
}
