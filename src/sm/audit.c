/* The audit reads back one node at a time while nothing else is wanted. What differs is marked for the next sweep. */
#include "sm/lft.h"
#include "sm/mft.h"
#include "sm/observe.h"
#include "sm/pkeys.h"
#include "sm/qos.h"
#include "sm/settings.h"
#include "sm/steps.h"

enum { NODES_IN_A_JOB = 4 };

static void begin(Sm *sm)
{
    while (sm->unaudited->len && sm->queue.length < NODES_IN_A_JOB) {
        Node *node = fabric_node(sm->fabric, g_array_index(sm->unaudited, uint64_t, sm->unaudited->len - 1));

        g_array_set_size(sm->unaudited, sm->unaudited->len - 1);
        if (node)
            step_queue(sm, node);
    }
}

/* A table that the device did not keep when it was written would be written again for ever. */
static void audit_port(Sm *sm, Port *port)
{
    if ((!port->node->sw && !port->guid) || is_mute(port))
        return;
    ask_port_info(sm, port);
    for (unsigned block = 0; port->has_pkeys && !port_notes(port)->drops_pkeys && block < pkey_blocks(sm, port);
         block++)
        ask_pkey_block(sm, port, block);
    if (port->has_qos && !port_notes(port)->drops_qos)
        ask_qos_sample(sm, port);
}

/* The cursor runs over the ports, then the LFT blocks, then the MFT blocks. */
static bool visit(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (port)
        audit_port(sm, port);
    if (port || !node->sw || is_mute(node->ports))
        return port != NULL;
    unsigned block = node_notes(node)->cursor - node->info.port_count - 2;

    if (block < lft_blocks(sm, node->sw)) {
        step_get(sm, node->ports, UMAD_SM_ATTR_LINEAR_FT, block);
        return true;
    }
    block -= lft_blocks(sm, node->sw);
    if (block >= mft_blocks(sm, node->sw))
        return false;
    for (unsigned position = 0; position < mft_positions(node->info.port_count); position++)
        step_get(sm, node->ports, UMAD_SM_ATTR_MCAST_FT, mft_modifier(block, position));
    return true;
}

static bool check_port(Port *port, const SmpData *answer)
{
    PortInfo found = port_info_decode(answer, false);

    if (found.state == port->info.state && port_settings_equal(&found.settings, &port->info.settings))
        return true;
    port_notes(agent_of(port))->must_read = true;
    return false;
}

static bool check_lft(Switch *sw, unsigned block, const SmpData *answer)
{
    SmpData planned = lft_planned_block(sw, block);

    if (memcmp(&planned, answer, sizeof planned) == 0)
        return true;
    bit_set(sw->lft_held, block, false);
    return false;
}

static bool check_mft(Node *node, uint32_t modifier, const SmpData *answer)
{
    uint8_t planned[MFT_MAX_BLOCK_BYTES], found[MFT_MAX_BLOCK_BYTES];
    unsigned block = mft_modifier_block(modifier);

    mft_planned_block(node, block, planned);
    mft_planned_block(node, block, found);
    mft_decode(answer, modifier, found, mft_row_bytes(node->info.port_count));
    if (memcmp(planned, found, mft_block_bytes(node)) == 0)
        return true;
    bit_set(node->sw->mft_held, block, false);
    return false;
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    bool is_right;

    if (!answer)
        return;
    if (request->attribute == UMAD_SM_ATTR_PORT_INFO)
        is_right = check_port(port, answer);
    else if (request->attribute == UMAD_SM_ATTR_LINEAR_FT)
        is_right = check_lft(port->node->sw, request->modifier, answer);
    else if (request->attribute == UMAD_SM_ATTR_MCAST_FT)
        is_right = check_mft(port->node, request->modifier, answer);
    else if (request->attribute == UMAD_SM_ATTR_PKEY_TABLE)
        is_right = port->has_pkeys = port->has_pkeys && pkey_block_is_as_planned(sm, port, request, answer);
    else
        is_right = port->has_qos = port->has_qos && qos_table_is_as_planned(sm, port, request, answer);
    if (!is_right) {
        touch(sm, port->node);
        sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
    }
}

const Step step_audit = {begin, visit, answered, NULL};
