#include "fabric/hardware/link.h"

#include <xxhash.h>

FabPortView fab_port_view(const FabPort *port)
{
    const FabPort *owner = port_owner(port);

    return (FabPortView){.guid = owner->end->guid,
                         .node_guid = port->node->guid,
                         .system_guid = port->node->system_guid,
                         .gid_prefix = load(owner->info + 8, 8),
                         .mkey = load(owner->info, 8),
                         .mkey_level = (uint8_t)field(owner->info, IB_PORT_MKEY_PROT_BITS_F),
                         .lid = port_lid(port),
                         .sm_lid = (uint16_t)field(owner->info, IB_PORT_SMLID_F),
                         .lmc = (uint8_t)field(owner->info, IB_PORT_LMC_F),
                         .sm_sl = (uint8_t)field(owner->info, IB_PORT_SMSL_F),
                         .physical_state = (uint8_t)field(port->info, IB_PORT_PHYS_STATE_F),
                         .mtu = (uint8_t)field(port->info, IB_PORT_NEIGHBOR_MTU_F),
                         .vls = (uint8_t)field(port->info, IB_PORT_OPER_VLS_F),
                         .width = (uint8_t)fab_link_width(port),
                         .state = port_state(port),
                         .speed = fab_link_speed(port),
                         .capabilities = field(owner->info, IB_PORT_CAPMASK_F),
                         .enforces_inbound = field(port->info, IB_PORT_PART_EN_INB_F),
                         .enforces_outbound = field(port->info, IB_PORT_PART_EN_OUTB_F),
                         .pkeys = port->pkeys,
                         .pkey_count = port_pkey_cap(port)};
}

GPtrArray *fab_multicast_reach(const FabPort *from, uint16_t mlid)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_autoptr(GPtrArray) entries = g_ptr_array_new(); /* The ports that copies come in by. */
    g_autoptr(GHashTable) crossed = g_hash_table_new(NULL, NULL);

    if (from->node->type == FAB_SWITCH)
        g_ptr_array_add(entries, port_owner(from));
    else if (port_carries_data(from))
        g_ptr_array_add(entries, from->peer);
    for (unsigned i = 0; mlid >= FIRST_MLID && i < entries->len; i++) {
        FabPort *in = entries->pdata[i];

        if (in->node->type != FAB_SWITCH) {
            g_ptr_array_add(reached, in);
            continue;
        }
        if (!g_hash_table_add(crossed, in))
            return NULL;
        FOR_EACH_PORT (out, in->node) {
            if (out == in || !fab_port_forwards_multicast(out, mlid - FIRST_MLID))
                continue;
            if (out->number == 0)
                g_ptr_array_add(reached, out);
            else if (port_carries_data(out))
                g_ptr_array_add(entries, out->peer);
        }
    }
    return g_steal_pointer(&reached);
}

int fab_directed_route(const FabPort *from, const FabPort *to, uint8_t path[64])
{
    const Fab *fab = from->node->fab;
    g_autofree const FabPort **came_by =
        g_new0(const FabPort *, fab_node_count(fab)); /* The exit toward each switch. */
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    const FabPort *last = NULL;
    int count = 0;

    memset(path, 0, MAX_HOPS + 1);
    if (port_owner(from) == port_owner(to))
        return 0;
    g_ptr_array_add(queue, from->node);
    for (unsigned i = 0; !last && i < queue->len; i++)
        FOR_EACH_PORT (out, (FabNode *)queue->pdata[i]) {
            if (last || !out->peer || !port_is_up(out) || (out->end && out != from))
                continue;
            FabNode *next = out->peer->node;
            if (port_owner(out->peer) == port_owner(to)) {
                last = out;
            } else if (next->type == FAB_SWITCH && next != from->node && !came_by[next->index]) {
                came_by[next->index] = out;
                g_ptr_array_add(queue, next);
            }
        }
    for (const FabPort *out = last; out; out = came_by[out->node->index])
        count++;
    if (!last || count > MAX_HOPS)
        return -1;
    for (int hop = count; last; last = came_by[last->node->index])
        path[hop--] = (uint8_t)last->number;
    return count;
}

/* Tables grow as they are written, so their empty tails are left out. */
static uint64_t add_table(uint64_t digest, const void *table, size_t size, uint8_t empty)
{
    while (table && size > 0 && ((const uint8_t *)table)[size - 1] == empty)
        size--;
    return XXH3_64bits_withSeed(table, table ? size : 0, digest);
}

static uint64_t add_port(uint64_t digest, const FabPort *port)
{
    FabPortView view = fab_port_view(port);
    uint32_t facts[] = {
        view.lid, view.lmc, view.state, view.mtu, view.vls, view.enforces_inbound, view.enforces_outbound};

    digest = XXH3_64bits_withSeed(facts, sizeof facts, digest);
    digest = add_table(digest, port->pkeys, 2 * (size_t)view.pkey_count, 0);
    digest = add_table(digest, port->sl2vl, 8 * ((size_t)port->node->port_count + 1), 0);
    return add_table(digest, port->vl_arbitration, 4 * VL_ARBITRATION_CAP, 0);
}

uint64_t fab_tables_digest(const Fab *fab)
{
    uint64_t digest = 0;

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        const FabNode *node = fab_node_at(fab, i);

        FOR_EACH_PORT (port, node)
            digest = add_port(digest, port);
        if (node->type != FAB_SWITCH)
            continue;
        size_t lids = fab_switch_entries(node);
        size_t masks = MIN(node->mft->len, fab_switch_mlids(node) * mft_groups(node));
        digest = add_table(digest, node->lft->data, lids, NO_ROUTE);
        digest = add_table(digest, node->mft->data, 2 * masks, 0);
    }
    return digest;
}
