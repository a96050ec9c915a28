#include "sm/observe.h"

#include "base/message.h"
#include "proto/records.pb-c.h"
#include "sm/reregister.h"

/* A port that has not told its capabilities yet has extended speeds if its link runs at one. For a switch's port 0,
 * which may be slow to ask twice, any link of the switch shows that. */
static bool has_extended_speeds(Port *port)
{
    if (port_capabilities(port))
        return port_capabilities(port) & CAPABILITY_EXTENDED_SPEEDS;
    FOR_EACH_PORT (each, port->node)
        if ((each == port || port->number == 0) && each->peer && each->peer->info.runs_extended_speed)
            return true;
    return false;
}

void ask_port_info(Sm *sm, Port *port)
{
    step_get(sm, port, UMAD_SM_ATTR_PORT_INFO, port_info_modifier(port->number, has_extended_speeds(port)));
}

static bool is_members_lid(const Sm *sm, uint16_t lid)
{
    for (unsigned i = 0; i < sm->member_guids->len; i++) {
        const DbKey *key = DB_KEY(DB_LID, g_array_index(sm->member_guids, uint64_t, i));
        scoped_message Pb__Lid *record = db_get_message(sm->view, key, &pb__lid__descriptor);

        if (record && record->lid == lid)
            return true;
    }
    return false;
}

void observe_port(Sm *sm, Port *port, const SmpData *answer)
{
    SmpData at_rest = port_info_at_rest(answer);
    PortSettings before = port->info.settings;
    bool is_new = !port->info.state;

    if (memcmp(&at_rest, &port->answer, sizeof at_rest) == 0)
        return;
    port_set_answer(port, answer);
    if (is_new && port->guid)
        reregister_meet(sm, port);
    if (!port_settings_equal(&before, &port->info.settings))
        port->written = 0;
    if (port->node->sw && port->number == 0 && sm->duty != SM_CARRY_ON && !sm->is_up && port->info.settings.sm_lid)
        sm->has_foreign_tables |= !sm->sweep_number || !is_members_lid(sm, port->info.settings.sm_lid);
    if (port->node->sw && port->number == 0 && before.lid != port->info.settings.lid)
        distrust_tables(sm, port->node); /* It has rebooted, or had another manager. */
    touch(sm, port->node);
}

void observe_switch(Sm *sm, Node *node, const SmpData *answer)
{
    Switch *sw = node->sw;
    SwitchSettings before = sw->info.settings, now = switch_info_decode(answer).settings;
    SmpData at_rest = switch_info_encode(answer, &now, false);

    if (memcmp(&at_rest, &sw->answer, sizeof at_rest) == 0)
        return;
    sw->answer = at_rest;
    sw->info = switch_info_decode(&at_rest);
    if (switch_settings_hash(&before) != switch_settings_hash(&now)) {
        sw->written = 0;
        distrust_tables(sm, node);
        port_notes(node->ports)->must_read = true;
    }
    touch(sm, node);
}

void observe_description(Sm *sm, Node *node, const SmpData *answer)
{
    if (strncmp(node->description, (const char *)answer->bytes, sizeof answer->bytes) == 0)
        return;
    memcpy(node->description, answer->bytes, sizeof answer->bytes);
    touch(sm, node);
}

void distrust_pkeys(Sm *sm, Port *port)
{
    if (port->has_pkeys || port->has_qos)
        touch(sm, port->node);
    port->has_pkeys = port->has_qos = false;
}

void distrust_tables(Sm *sm, Node *node)
{
    FOR_EACH_PORT (port, node)
        port->has_pkeys = port->has_qos = false;
    if (node->sw) {
        memset(node->sw->lft_held, 0, sizeof node->sw->lft_held);
        memset(node->sw->mft_held, 0, sizeof node->sw->mft_held);
    }
    touch(sm, node);
}
