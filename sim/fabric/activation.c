/* What must be in place before a port carries data. A device checks none of this, so nothing is refused. */
#include "fabric/sma.h"

void fab_check_lid_is_unique(FabProcess *process, const FabPort *port)
{
    const FabPort *rival = port->end->lid_rival;

    if (!rival || !(port_has_lid(rival, port_lid(port)) || port_has_lid(port, port_lid(rival))))
        return;
    /* A node that has been cut off keeps a LID that the SM is free to give away. */
    FOR_EACH_PORT (link, rival->node)
        if (link->peer && port_is_up(link) && port_owner(link) == rival) {
            fab_blame(process, FAB_RULE_DUPLICATE_LID, PORT_FORMAT " and " PORT_FORMAT " both have LID %u",
                      PORT_NAME(port), PORT_NAME(rival), MAX(port_lid(port), port_lid(rival)));
            return;
        }
}

static void check_switch(FabProcess *process, const FabPort *port)
{
    const FabNode *node = port->node;
    unsigned last_block = field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F) / 64;
    bool forwards_multicast =
        !port_can(port, FAB_CAP_MFT_TOP) || field(node->switch_info, IB_SW_MCAST_FDB_TOP_F) >= FIRST_MLID;

    if (node->lft_junk && (unsigned)g_bit_nth_lsf(node->lft_junk, -1) <= last_block)
        fab_blame(process, FAB_RULE_STALE_TABLES, PORT_FORMAT " was set Active with old entries below LinearFDBTop",
                  PORT_NAME(port));
    else if (node->mft_junk && forwards_multicast)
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
    fab_check_lid_is_unique(process, port_owner(port));
    if (port->end)
        check_host(process, port);
    else
        check_switch(process, port);
}
