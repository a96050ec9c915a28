#include "sm/switches.h"

#include "sm/lft.h"
#include "sm/settings.h"
#include "sm/steps.h"

static void note_if_open(Sm *sm, Node *node)
{
    if (node_notes(node)->is_dark && !is_mute(node->ports) && lft_is_written(sm, node))
        node_notes(node)->is_dark = false;
}

void switch_write_settings(Sm *sm, Node *node, const SwitchSettings *settings)
{
    SwitchSettings sent = *settings;

    if (declined_mft_top(node->sw))
        sent.mft_top = 0;
    SmpData data = switch_info_encode(&node->sw->answer, &sent, false);

    step_set(sm, node->ports, UMAD_SM_ATTR_SWITCH_INFO, 0, &data);
}

static bool visit(Sm *sm, Node *node)
{
    SwitchSettings wanted = switch_settings_wanted(sm, node);

    if (switch_has_settings(node->sw, &wanted))
        note_if_open(sm, node);
    else if (!is_mute(node->ports))
        switch_write_settings(sm, node, &wanted);
    return false;
}

/* Entries that an earlier master left above the tops could close a credit loop with the new ones. */
static bool visit_if_dark(Sm *sm, Node *node)
{
    SwitchSettings held = node->sw->info.settings, wanted = switch_settings_wanted(sm, node);

    return (node_notes(node)->is_dark || wanted.lft_top < held.lft_top || wanted.mft_top < held.mft_top) &&
           visit(sm, node);
}

static void take_settings(Sm *sm, Node *node, SwitchSettings asked, const SmpData *answer)
{
    Switch *sw = node->sw;
    SwitchSettings kept = switch_info_decode(answer).settings;

    if (!asked.mft_top)
        asked.mft_top = node_notes(node)->refused_mft_top ? node_notes(node)->refused_mft_top : declined_mft_top(sw);
    sw->answer = switch_info_encode(answer, &kept, false);
    sw->info = switch_info_decode(&sw->answer);
    sw->written = switch_settings_hash(&asked) == switch_settings_hash(&kept) ? 0 : switch_settings_hash(&asked);
    touch(sm, node);
}

static bool is_above_top(Node *node, const Smp *request)
{
    const SwitchSettings *held = &node->sw->info.settings;

    if (request->attribute == UMAD_SM_ATTR_LINEAR_FT)
        return request->modifier * LFT_BLOCK_LIDS > held->lft_top;
    return port_capabilities(node->ports) & CAPABILITY_MFT_TOP && !declined_mft_top(node->sw) &&
           MLID_FIRST + mft_modifier_block(request->modifier) * MFT_BLOCK_MLIDS > held->mft_top;
}

/* The top then lets in old entries for a moment, but only for LIDs that nobody has been told of yet. */
bool switch_defers_block(Sm *sm, Node *node, const Smp *request)
{
    NodeNotes *notes = node_notes(node);

    if (is_mute(node->ports) || sm->duty == SM_OBSERVE || !is_above_top(node, request))
        return false;
    if (!notes->refused_blocks) {
        SwitchSettings settings = switch_settings_wanted(sm, node);

        if (request->attribute == UMAD_SM_ATTR_LINEAR_FT)
            settings.lft_top = planned_lft_top(sm, node->sw);
        else
            settings.mft_top = planned_mft_top(sm, node->sw);
        switch_write_settings(sm, node, &settings);
        notes->refused_blocks = g_array_new(FALSE, FALSE, sizeof(Smp));
    }
    g_array_append_vals(notes->refused_blocks, request, 1);
    return true;
}

/* One that is still above the top is left to the next sweep. */
static void repeat_refused_blocks(Sm *sm, Node *node)
{
    g_autoptr(GArray) blocks = g_steal_pointer(&node_notes(node)->refused_blocks);

    for (unsigned i = 0; blocks && i < blocks->len; i++) {
        const Smp *block = &g_array_index(blocks, Smp, i);

        if (is_mute(node->ports) || is_above_top(node, block))
            continue;
        if (block->method == UMAD_METHOD_SET)
            step_set(sm, node->ports, block->attribute, block->modifier, &block->data);
        else
            step_get(sm, node->ports, block->attribute, block->modifier);
    }
}

/* Some switches offer a MulticastFDBTop and refuse it. If the same Set is taken with none, that was the cause, and
 * `written` records it as for a field that the switch does not keep. */
void switch_take_answer(Sm *sm, Node *node, const Smp *request, const SmpData *answer)
{
    SwitchSettings asked = switch_info_decode(&request->data).settings;

    if (!answer && asked.mft_top && !is_mute(node->ports)) {
        node_notes(node)->refused_mft_top = asked.mft_top;
        asked.mft_top = 0;
        switch_write_settings(sm, node, &asked);
        return;
    }
    if (answer)
        take_settings(sm, node, asked, answer);
    node_notes(node)->refused_mft_top = 0;
    repeat_refused_blocks(sm, node);
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    switch_take_answer(sm, port->node, request, answer);
    if (answer)
        note_if_open(sm, port->node);
}

const Step step_open_dark_switches = {step_queue_switches, visit_if_dark, answered, NULL};
const Step step_open_switches = {step_queue_switches, visit, answered, NULL};
