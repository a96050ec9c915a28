#include "fabric/firmware/activation.h"

#include "fabric/core/processes.h"
#include "fabric/hardware/devices.h"

typedef struct {
    GSList *holders[UINT16_MAX + 1]; /* For each LID, the ports that have been given it. Some may have lost it since. */
    GHashTable *writers;             /* Of each port's LID. */
} Lids;

static void lids_clear(void *state)
{
    Lids *lids = state;

    for (unsigned lid = 0; lid <= UINT16_MAX; lid++)
        if (lids->holders[lid])
            g_slist_free(lids->holders[lid]);
    g_hash_table_unref(lids->writers);
}

static Lids *lids_of(const Fab *fab)
{
    Lids *lids = fab_part(fab, FAB_PART_LIDS, sizeof *lids, lids_clear);

    if (!lids->writers)
        lids->writers = g_hash_table_new(NULL, NULL);
    return lids;
}

/* Whether live links lead from one end port to the other. Only switches forward. */
static bool shares_subnet(const FabPort *from, const FabPort *to)
{
    g_autofree bool *is_seen = g_new0(bool, fab_node_count(from->node->fab));
    g_autoptr(GPtrArray) queue = g_ptr_array_new();

    g_ptr_array_add(queue, from->node);
    is_seen[from->node->index] = true;
    for (unsigned i = 0; i < queue->len; i++)
        FOR_EACH_PORT (out, (FabNode *)queue->pdata[i]) {
            if (!out->peer || !port_is_up(out) || (out->end && out != from))
                continue;
            if (port_owner(out->peer) == to)
                return true;
            if (out->peer->end || is_seen[out->peer->node->index])
                continue;
            is_seen[out->peer->node->index] = true;
            g_ptr_array_add(queue, out->peer->node);
        }
    return false;
}

/* A node that has been cut off keeps a LID that the SM is free to give away, and another subnet has LIDs of its own. */
static void check_lid_is_unique(FabProcess *process, const FabPort *port, const FabProcess *writer)
{
    const Lids *lids = lids_of(port->node->fab);

    for (unsigned lid = port_lid(port); lid && lid <= (port_lid(port) | port_lmc_mask(port)); lid++)
        for (GSList *link = lids->holders[lid]; link; link = link->next) {
            const FabPort *rival = link->data;

            if (rival == port || !port_has_lid(rival, (uint16_t)lid) ||
                (writer && g_hash_table_lookup(lids->writers, rival) != writer) || !shares_subnet(rival, port))
                continue;
            fab_blame(process, FAB_RULE_DUPLICATE_LID, PORT_FORMAT " and " PORT_FORMAT " both have LID %u",
                      PORT_NAME(port), PORT_NAME(rival), lid);
            return;
        }
}

void fab_port_set_lid(FabPort *port, uint16_t lid, uint8_t lmc)
{
    Lids *lids = lids_of(port->node->fab);

    port = port_owner(port);
    set_field(port->info, IB_PORT_LID_F, lid);
    set_field(port->info, IB_PORT_LMC_F, lmc & 7);
    g_hash_table_remove(lids->writers, port);
    for (unsigned each = lid; lid && each <= (lid | port_lmc_mask(port)); each++)
        if (!g_slist_find(lids->holders[each], port))
            lids->holders[each] = g_slist_prepend(lids->holders[each], port);
    fab_note_change(port->node->fab);
    port_notify(port, HOST_PORT_CHANGED);
}

/* A port that an earlier SM numbered may be next in line for a new LID. */
void fab_give_lid(FabProcess *blamed, FabPort *port, uint16_t lid, uint8_t lmc, const FabProcess *writer)
{
    fab_port_set_lid(port, lid, lmc);
    g_hash_table_insert(lids_of(port->node->fab)->writers, port, (void *)writer);
    check_lid_is_unique(blamed, port, writer);
}

static void check_switch(FabProcess *process, const FabPort *port)
{
    const FabNode *node = port->node;
    unsigned last_block = field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F) / 64;

    if (node->lft_junk && (unsigned)g_bit_nth_lsf(node->lft_junk, -1) <= last_block)
        fab_blame(process, FAB_RULE_STALE_TABLES, PORT_FORMAT " was set Active with old entries below LinearFDBTop",
                  PORT_NAME(port));
    else if (node->mft_junk && fab_switch_mlids(node))
        fab_blame(process, FAB_RULE_STALE_TABLES, PORT_FORMAT " was set Active with old multicast entries",
                  PORT_NAME(port));
    else if (fab_switch_route(node, port_lid(port)) != 0)
        fab_blame(process, FAB_RULE_STALE_TABLES, PORT_FORMAT " was set Active before its switch routed its own LID",
                  PORT_NAME(port));
}

static void check_host(FabProcess *process, const FabPort *port)
{
    const FabNode *facing = port->peer->node;

    if (facing->type == FAB_SWITCH && fab_switch_route(facing, port_lid(port)) != port->peer->number)
        fab_blame(process, FAB_RULE_STALE_TABLES, PORT_FORMAT " was set Active before \"%s\" routed LID %u to it",
                  PORT_NAME(port), facing->name, port_lid(port));
    else if (port->node->limits.junk && fab_pkey_index(port, JUNK_PKEY) >= 0)
        fab_blame(process, FAB_RULE_STALE_TABLES, PORT_FORMAT " was set Active with an old P_Key in its table",
                  PORT_NAME(port));
}

void fab_check_activation(FabProcess *process, const FabPort *port)
{
    static const enum MAD_FIELDS sizes[] = {IB_PORT_NEIGHBOR_MTU_F, IB_PORT_OPER_VLS_F};

    if (!port->peer)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        if (field(port->info, sizes[i]) != field(port->peer->info, sizes[i]))
            fab_blame(process, FAB_RULE_LINK_MISMATCH,
                      PORT_FORMAT " was set Active with %s code %u, while its peer " PORT_FORMAT " has %u",
                      PORT_NAME(port), mad_field_name(sizes[i]), field(port->info, sizes[i]), PORT_NAME(port->peer),
                      field(port->peer->info, sizes[i]));
    check_lid_is_unique(process, port_owner(port), NULL);
    if (port->end)
        check_host(process, port);
    else
        check_switch(process, port);
}
