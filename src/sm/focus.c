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
        FOR_EACH_PORT (port, node)
            if (port->peer)
                node_notes(port->peer->node)->is_in_focus = true;
    }
    g_ptr_array_set_size(sm->unsettled, 0);
    FOR_EACH_NODE (node, sm->fabric) {
        if (node_notes(node)->is_in_focus)
            g_ptr_array_add(sm->unsettled, node);
        node_notes(node)->is_in_focus = false;
    }
}

static bool is_settled(Sm *sm, Node *node)
{
    FOR_EACH_PORT (port, node)
        if (!port_is_settled(sm, port))
            return false;
    return true;
}

static void note_settled(Sm *sm)
{
    FOR_EACH_IN (node, sm->unsettled)
        node_notes(node)->is_settled = is_settled(sm, node);
}

const Step step_note_settled = {.begin = note_settled};
