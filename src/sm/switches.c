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
    SmpData data = switch_info_encode(&node->sw->answer, settings, false);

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

void switch_take_answer(Sm *sm, Node *node, const Smp *request, const SmpData *answer)
{
    Switch *sw = node->sw;
    SwitchSettings asked = switch_info_decode(&request->data).settings, kept = switch_info_decode(answer).settings;

    sw->answer = switch_info_encode(answer, &kept, false);
    sw->info = switch_info_decode(&sw->answer);
    sw->written = switch_settings_hash(&asked) == switch_settings_hash(&kept) ? 0 : switch_settings_hash(&asked);
    touch(sm, node);
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (answer) {
        switch_take_answer(sm, port->node, request, answer);
        note_if_open(sm, port->node);
    }
}

const Step step_open_dark_switches = {step_queue_switches, visit_if_dark, answered, NULL};
const Step step_open_switches = {step_queue_switches, visit, answered, NULL};
