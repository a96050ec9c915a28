#include "sm/focus.h"

#include "sm/ports.h"
#include "sm/steps.h"

/* What a port wants depends on the far end of its link, on the options, and on this member's LID. */
void focus_choose(Sm *sm)
{
    bool is_all_in_doubt = sm->replans_ports || sm->settled_sm_lid != sm->self->lid;

    sm->settled_sm_lid = sm->self->lid;
    FOR_EACH_NODE (node, sm->fabric) {
        NodeNotes *notes = node_notes(node);

        notes->is_settled &= !is_all_in_doubt;
        if (notes->is_settled)
            continue;
        notes->is_in_focus = true;
        FOR_EACH_PORT (port, node) {
            port_notes(port)->is_in_focus = true;
            if (port->peer)
                port_notes(port->peer)->is_in_focus = node_notes(port->peer->node)->is_in_focus = true;
        }
    }
    g_ptr_array_set_size(sm->unsettled, 0);
    FOR_EACH_NODE (node, sm->fabric) {
        if (node_notes(node)->is_in_focus)
            g_ptr_array_add(sm->unsettled, node);
        node_notes(node)->is_in_focus = false;
    }
}

Port *focus_next_port(Node *node)
{
    const NodeNotes *notes = node_notes(node);
    Port *port;

    do
        port = step_next_port(node);
    while (port && !notes->ports[port - node->ports].is_in_focus);
    return port;
}

static bool visit(Sm *sm, Node *node)
{
    node_notes(node)->is_settled = true;
    for (Port *port; (port = focus_next_port(node));) {
        node_notes(node)->is_settled &= port_is_settled(sm, port);
        port_notes(port)->is_in_focus = false;
    }
    return false;
}

const Step step_note_settled = {step_queue_unsettled, visit, NULL, NULL};
