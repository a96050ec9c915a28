/* Points the ports at a new master. That comes before any survey, so a directed route may lead to another port than the
 * replica says. A Set goes by LID, which only that port accepts, or after an answer that shows the LID. Whatever fails
 * that test, or does not answer its one try, is left to the sweep that follows. */
#include "sm/takeover.h"

#include "sm/observe.h"
#include "sm/paths.h"
#include "sm/ports.h"
#include "sm/roads.h"
#include "sm/settings.h"
#include "sm/steps.h"

static bool is_as_planned(const Port *port, const PortInfo *found)
{
    return port->lid && found->settings.lid == port->lid && (port->node->sw || found->state == PORT_ACTIVE);
}

static void repoint(Sm *sm, Port *port)
{
    if (!port->lid || !path_exists(sm, port) || is_mute(port))
        return;
    if (sm->duty == SM_CARRY_ON && is_as_planned(port, &port->info) && port->info.settings.sm_lid != sm->self->lid &&
        road_to(sm, port)) {
        PortSettings wanted = port_settings_wanted(sm, port);

        port_set(sm, port, &wanted, PORT_KEEP_STATE);
    } else {
        ask_port_info(sm, port);
    }
}

static void on_repoint(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    PortInfo found = answer ? port_info_decode(answer, false) : (PortInfo){0};

    if (request->method == UMAD_METHOD_SET && answer) {
        port_take_answer(sm, port, request, answer);
        port_notes(port)->must_read |= !is_as_planned(port, &found);
    } else if (is_as_planned(port, &found)) {
        observe_port(sm, port, answer);
        port_write_settings(sm, port);
    } else {
        port_notes(port)->must_read = true;
    }
}

static void begin_repoint_self(Sm *sm)
{
    if (sm->self) {
        port_notes(sm->self)->must_read = false;
        repoint(sm, sm->self);
    }
}

void takeover_leave_to_sweep(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            port_notes(port)->must_read |= sm->self && port->lid && port->info.settings.sm_lid == sm->self->lid;
}

static void end_repoint_self(Sm *sm)
{
    if (sm->self && is_as_planned(sm->self, &sm->self->info) && !port_notes(sm->self)->must_read)
        return;
    takeover_leave_to_sweep(sm);
    job_skip_to(sm, NULL);
}

/* Hosts come first, since a switch may take long over its port 0. The survey makes up for the traps that go astray. */
static void queue_all(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        if (!node->sw)
            step_queue(sm, node);
    step_queue_switches(sm);
}

static bool visit(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (port && port != sm->self)
        repoint(sm, port);
    return port && !node->sw;
}

const Step step_repoint_self = {begin_repoint_self, NULL, on_repoint, end_repoint_self};
const Step step_repoint = {queue_all, visit, on_repoint, NULL};
