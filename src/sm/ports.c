#include "sm/ports.h"

#include "db/format.h"
#include "sm/focus.h"
#include "sm/lft.h"
#include "sm/observe.h"
#include "sm/pkeys.h"
#include "sm/resets.h"
#include "sm/settings.h"
#include "sm/steps.h"

bool port_is_managed(Port *port)
{
    return (port->guid ? port->lid != 0 : port->peer != NULL) && !is_mute(port);
}

/* Hosts keep the old address of the SA until they are told to register again. One that has to wait for its routes is
 * told later, by reregister.c. */
static bool needs_reregister(Port *port, const PortSettings *wanted)
{
    return port->guid && !port->must_reregister && port->info.capabilities & CAPABILITY_REREGISTER &&
           (port_notes(port)->needs_reregister || wanted->sm_lid != port->info.settings.sm_lid);
}

void port_set(Sm *sm, Port *port, const PortSettings *wanted, PortState state)
{
    bool reregister = state == PORT_KEEP_STATE && needs_reregister(port, wanted);
    SmpData data = port_info_encode(&port->answer, wanted, state, reregister);

    /* It stays set until the port answers: if only the answer is lost, the SM LID no longer shows the need. */
    port_notes(port)->needs_reregister |= reregister;
    step_set(sm, port, UMAD_SM_ATTR_PORT_INFO,
             port_info_modifier(port->number, port_capabilities(port) & CAPABILITY_EXTENDED_SPEEDS), &data);
}

void port_write_settings(Sm *sm, Port *port)
{
    if (!port_is_managed(port) || !sm->self->lid)
        return;
    PortSettings wanted = port_settings_wanted(sm, port);

    if (reset_is_due(sm, port)) { /* These two are written along with the reset. */
        wanted.mtu = port->info.settings.mtu;
        wanted.vls = port->info.settings.vls;
    }
    if (!port_has_settings(port, &wanted) || needs_reregister(port, &wanted))
        port_set(sm, port, &wanted, PORT_KEEP_STATE);
}

void port_take_answer(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (request->method == UMAD_METHOD_GET) {
        if (answer)
            observe_port(sm, port, answer);
    } else if (answer) {
        PortSettings asked = port_settings_asked(&request->data, &port->info.settings);

        port_set_answer(port, answer);
        port->written = port_settings_equal(&asked, &port->info.settings) ? 0 : port_settings_hash(&asked);
        if (port_info_state(&request->data) == PORT_KEEP_STATE)
            port_notes(port)->needs_reregister = false;
        touch(sm, port->node);
    } else if (!is_mute(port)) {
        /* A refused Set may be partly applied, and a repeated change of state is refused though the first worked. */
        ask_port_info(sm, port);
    }
}

static void begin_own_port(Sm *sm)
{
    port_write_settings(sm, sm->self);
}

/* It is past Init, though what is at its far end is left out and cannot be held to the partitions. */
static bool lets_stranger_in(const Sm *sm, Port *port)
{
    const PortNotes *notes = port_notes(port);
    bool is_left_out = notes->fault == LINK_UNANSWERED ? notes->was_knocked
                                                       : notes->fault != LINK_FINE && notes->fault != LINK_REFUSED;

    return is_left_out && port->node->sw && port->info.state > PORT_INIT && !is_mute(port) &&
           policy_needs_enforcement(&sm->policy) &&
           (!policy_limits_only_by_guid(&sm->policy) || db_format(sm->view) >= FORMAT_WITH_HOST_CARE);
}

static bool lets_host_in_without_lid(Port *port)
{
    return port->node->sw && port->peer && port->peer->guid && !port->peer->lid && port->info.state > PORT_INIT &&
           !is_mute(port);
}

/* A device that is left out still has the keys or the LID that it was once given, and another port may have that LID
 * now. Its link trains again, and stays in Init. */
static bool visit_to_write(Sm *sm, Node *node)
{
    Port *port = focus_next_port(node);

    if (port && (lets_stranger_in(sm, port) || lets_host_in_without_lid(port)))
        port_set(sm, port, &port->info.settings, PORT_DOWN);
    else if (port && port != sm->self)
        port_write_settings(sm, port);
    return port != NULL;
}

const Step step_write_own_port = {begin_own_port, NULL, port_take_answer, NULL};
const Step step_write_ports = {step_queue_unsettled, visit_to_write, port_take_answer, NULL};

/* No traffic may cross a port whose keys, enforcement, QoS or switch tables are not yet as planned. */
static bool is_ready(Sm *sm, Port *port)
{
    PortSettings wanted = port_settings_wanted(sm, port);

    return port_is_managed(port) && port_has_settings(port, &wanted) && (port->has_pkeys || !pkey_blocks(sm, port)) &&
           (port->has_qos || !port->qos_plan) && !(port->node->sw && node_notes(port->node)->is_dark);
}

bool port_is_settled(Sm *sm, Port *port)
{
    if (port_notes(port)->fault != LINK_FINE)
        return false;
    if (!port->guid && !port->peer)
        return true;
    PortSettings wanted = port_settings_wanted(sm, port);
    bool is_up = port->info.state == PORT_ACTIVE && (!port->peer || port->peer->info.state == PORT_ACTIVE);

    return (is_up || !port_carries_data(port)) && is_ready(sm, port) && !needs_reregister(port, &wanted) &&
           port->mtu == agreed_mtu(port);
}

/* A live switch that was renumbered, as when two islands meet. Its top rises later in the sweep. */
static bool is_above_own_top(const Node *node)
{
    return node->sw && node->ports->lid > node->sw->info.settings.lft_top;
}

/* Its switch has refused the block with its LID. */
static bool lacks_last_hop(const Port *port)
{
    return !port->node->sw && port->peer->node->sw && !lft_holds_entry(port->peer->node, port->lid);
}

static void raise_state(Sm *sm, Port *port, PortState state)
{
    bool is_enhanced_port0 = port->number == 0 && port->node->sw->info.has_enhanced_port0;
    Port *far = is_enhanced_port0 ? port : port->peer;

    if (far && port->info.state == PORT_INIT && far->info.state == PORT_ACTIVE) { /* It went down between the reads. */
        port_notes(agent_of(far))->must_read = sm->has_failures = true;
        return;
    }
    /* Each end waits for the other to have taken the step before. */
    if (!far || port->info.state != state - 1 || far->info.state < state - 1 || !is_ready(sm, port) ||
        !is_ready(sm, far))
        return;
    PortSettings wanted = port_settings_wanted(sm, port);

    if (sweep_is_outdated(sm)) /* The switch may have rebooted since. */
        sm->wants_plan = true;
    else if (is_above_own_top(port->node) || is_above_own_top(far->node) || lacks_last_hop(port) || lacks_last_hop(far))
        sm->has_failures = true;
    else
        port_set(sm, port, &wanted, state);
}

static bool visit_to_raise(Sm *sm, Node *node, bool on_trunks, PortState state)
{
    Port *port = focus_next_port(node);

    if (port && on_trunks == (node->sw && port->peer && port->peer->node->sw))
        raise_state(sm, port, state);
    return port != NULL;
}

static bool visit_to_arm_trunks(Sm *sm, Node *node)
{
    return visit_to_raise(sm, node, true, PORT_ARMED);
}

static bool visit_to_activate_trunks(Sm *sm, Node *node)
{
    return visit_to_raise(sm, node, true, PORT_ACTIVE);
}

static bool visit_to_arm_ends(Sm *sm, Node *node)
{
    return visit_to_raise(sm, node, false, PORT_ARMED);
}

static bool visit_to_activate_ends(Sm *sm, Node *node)
{
    return visit_to_raise(sm, node, false, PORT_ACTIVE);
}

static void queue_unless_last(Sm *sm)
{
    if (!sm->opens_trunks_last)
        step_queue_unsettled(sm);
}

static void queue_if_last(Sm *sm)
{
    if (sm->opens_trunks_last)
        step_queue_unsettled(sm);
}

const Step step_arm_trunks_early = {queue_unless_last, visit_to_arm_trunks, port_take_answer, NULL};
const Step step_activate_trunks_early = {queue_unless_last, visit_to_activate_trunks, port_take_answer, NULL};
const Step step_arm_trunks = {queue_if_last, visit_to_arm_trunks, port_take_answer, NULL};
const Step step_activate_trunks = {queue_if_last, visit_to_activate_trunks, port_take_answer, NULL};
const Step step_arm_ends = {step_queue_unsettled, visit_to_arm_ends, port_take_answer, NULL};
const Step step_activate_ends = {step_queue_unsettled, visit_to_activate_ends, port_take_answer, NULL};
