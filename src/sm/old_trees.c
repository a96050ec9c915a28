/* A switch with no MulticastFDBTop forwards every MLID. The trees that an earlier master left above the blocks in use
 * would go on carrying packets there, and could close a credit loop with the new routes. */
#include "sm/settings.h"
#include "sm/steps.h"

static const SmpData no_ports;

static void begin(Sm *sm)
{
    if (sm->duty != SM_ADOPT || sm->is_up)
        return;
    FOR_EACH_SWITCH (node, sm->fabric)
        if (node_notes(node)->first_lft_top && !node->sw->info.settings.mft_top)
            step_queue(sm, node);
}

static bool visit(Sm *sm, Node *node)
{
    unsigned block = mft_blocks(sm, node->sw) + node_notes(node)->cursor++;

    if (block * MFT_BLOCK_MLIDS >= node->sw->info.mft_capacity || is_mute(node->ports))
        return false;
    for (unsigned position = 0; position < mft_positions(node->info.port_count); position++)
        step_get(sm, node->ports, UMAD_SM_ATTR_MCAST_FT, mft_modifier(block, position));
    return true;
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (!answer) /* A switch that refuses blocks above its top forwards none of them. */
        node_notes(port->node)->cursor = MFT_MAX_BLOCKS;
    else if (request->method == UMAD_METHOD_GET && memcmp(answer, &no_ports, sizeof no_ports) != 0)
        step_set(sm, port, UMAD_SM_ATTR_MCAST_FT, request->modifier, &no_ports);
}

const Step step_clear_old_trees = {begin, visit, answered, NULL};
