#include "sa/subnet.h"

#include <stdlib.h>

#include "db/fabric.h"
#include "db/policy.h"

#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

enum { ALL_MLIDS = MLID_LAST - MLID_FIRST + 1 };

void subnet_init(Subnet *subnet)
{
    *subnet = (Subnet){.view = db_view_new(NULL),
                       .fabric = fabric_new(NULL),
                       .policy.partitions = partitions_new(),
                       .leases = leases_new(),
                       .mlid_count = ALL_MLIDS};
    subnet->tracer = tracer_new(subnet->fabric);
}

void subnet_clear(Subnet *subnet)
{
    db_view_unref(subnet->view);
    tracer_free(subnet->tracer);
    fabric_free(subnet->fabric);
    g_ptr_array_unref(subnet->policy.partitions);
    leases_free(subnet->leases);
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

static void forget_routes(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                          void *tracer)
{
    tracer_forget(tracer);
}

void subnet_follow(Subnet *subnet, int64_t now_ms, DbView *view)
{
    g_autoptr(DbView) before = subnet->view;

    subnet->view = db_view_ref(view);
    if (db_fabric_follow(subnet->fabric, before, view)) {
        subnet->mlid_count = count_mlids(subnet->fabric);
        tracer_forget(subnet->tracer);
    }
    db_compare(before, view, DB_KEY(DB_LFT_PAGE, 0), 0, forget_routes, subnet->tracer);
    db_policy_follow(&subnet->policy, before, view);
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

Port *subnet_port(const Subnet *subnet, SaGid gid)
{
    if (gid.prefix != subnet->policy.options.subnet_prefix && gid.prefix != LINK_LOCAL_PREFIX)
        return NULL;
    return fabric_port(subnet->fabric, gid.id);
}

SaGid subnet_gid(const Subnet *subnet, const Port *port)
{
    return (SaGid){subnet->policy.options.subnet_prefix, port->guid};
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
