/* On a fabric that carries nothing yet, each switch first gets its LID and the few table blocks that lead to and from
 * this member. All else can then be sent by LID. The tables' tops rise over blocks that are not yet written, which is
 * harmless since only SMPs cross a link in Init, and no link leaves Init before its switches have all their blocks. */
#include "sm/lft.h"
#include "sm/ports.h"
#include "sm/roads.h"
#include "sm/settings.h"
#include "sm/steps.h"
#include "sm/switches.h"

static bool is_untouched(const Sm *sm, Node *node)
{
    if (node->sw->info.settings.lft_top || node->sw->info.lft_capacity <= sm->lft_top)
        return false;
    FOR_EACH_PORT (port, node)
        if (port->number && port->info.state > PORT_INIT)
            return false;
    return true;
}

static void mark_way(Port *from, const Port *to)
{
    Port *at = port_attachment(from);

    for (unsigned hops = 0; at && at->node->sw && to->lid && hops <= SMP_MAX_HOPS; hops++) {
        NodeNotes *notes = node_notes(at->node);

        if (!notes->lft_to_pave)
            notes->lft_to_pave = g_malloc0(LFT_MAX_BLOCKS / 8);
        bit_set(notes->lft_to_pave, to->lid / LFT_BLOCK_LIDS, true);
        at = at->node == to->node ? NULL : planned_hop(at->node, to->lid);
    }
}

static void begin(Sm *sm)
{
    FOR_EACH_SWITCH (node, sm->fabric)
        if (!is_untouched(sm, node))
            return;
    if (!sm->self->lid)
        return;
    FOR_EACH_SWITCH (node, sm->fabric) {
        mark_way(sm->self, node->ports);
        mark_way(node->ports, sm->self);
    }
    step_queue_switches(sm);
}

/* The cursor runs over the blocks, and then stands for the LID and the top. */
static bool visit(Sm *sm, Node *node)
{
    NodeNotes *notes = node_notes(node);
    unsigned block = notes->cursor++;
    SwitchSettings settings;

    if (is_mute(node->ports))
        return false;
    if (block < lft_blocks(sm, node->sw)) {
        if (bit_is_set(notes->lft_to_pave, block))
            lft_write_block(sm, node, block);
        return true;
    }
    if (node->ports != sm->self)
        port_write_settings(sm, node->ports);
    settings = switch_settings_wanted(sm, node);
    settings.lft_top = sm->lft_top;
    switch_write_settings(sm, node, &settings);
    return false;
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (request->attribute == UMAD_SM_ATTR_PORT_INFO)
        port_take_answer(sm, port, request, answer);
    else
        lft_take_answer(sm, port, request, answer);
}

const Step step_pave = {begin, visit, answered, NULL};
