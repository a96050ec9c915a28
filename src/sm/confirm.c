/* A switch that reboots in the middle of a sweep loses its tables and sends no trap, and its links can be armed as if
 * nothing had happened. So in a sweep that has lasted, each switch is asked again between Armed and Active. A reboot
 * after that leaves its links in Init, where they refuse to go Active. */
#include "sm/observe.h"
#include "sm/steps.h"

enum { FASTEST_REBOOT_MS = 500 };

static bool has_armed_link(const Node *node)
{
    FOR_EACH_PORT (port, node)
        if (port->info.state == PORT_ARMED)
            return true;
    return false;
}

static void queue_switches(Sm *sm, bool (*is_at_risk)(const Node *node))
{
    if (sm->now_ms - sm->started_ms < FASTEST_REBOOT_MS)
        return;
    FOR_EACH_IN (node, sm->unsettled)
        if (node->sw && is_at_risk(node) && !is_mute(node->ports))
            step_queue(sm, node);
}

static void begin(Sm *sm)
{
    queue_switches(sm, has_armed_link);
}

static bool visit(Sm *sm, Node *node)
{
    step_get(sm, node->ports, UMAD_SM_ATTR_SWITCH_INFO, 0);
    return false;
}

/* Any link that has gone down raises PortStateChange, but only a reboot takes the switch's LID. */
static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (answer && request->attribute == UMAD_SM_ATTR_SWITCH_INFO) {
        if (switch_info_decode(answer).has_port_change)
            ask_port_info(sm, port);
    } else if (answer && port_info_decode(answer, false).settings.lid != port->info.settings.lid) {
        observe_port(sm, port, answer);
        node_notes(port->node)->is_dark = sm->has_failures = true;
    }
}

const Step step_confirm_switches = {begin, visit, answered, NULL};

/* An adapter that reboots loses its keys and link parameters, and the Set that arms it would hide that by giving it its
 * LID again. So those on a switch that has seen a link go down are read first. */
static bool awaits_host(const Port *port)
{
    return port->peer && !port->peer->node->sw && port->peer->info.state == PORT_INIT && !is_mute(port->peer);
}

static bool has_awaited_host(const Node *node)
{
    FOR_EACH_PORT (port, node)
        if (awaits_host(port))
            return true;
    return false;
}

static void begin_hosts(Sm *sm)
{
    queue_switches(sm, has_awaited_host);
}

static void host_answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (answer && request->attribute == UMAD_SM_ATTR_SWITCH_INFO) {
        FOR_EACH_PORT (link, port->node)
            if (switch_info_decode(answer).has_port_change && awaits_host(link))
                ask_port_info(sm, link->peer);
    } else if (answer && port_info_decode(answer, false).settings.lid != port->info.settings.lid) {
        observe_port(sm, port, answer);
        port->has_pkeys = port->has_qos = false;
        port_notes(port)->must_read = sm->has_failures = true;
    }
}

const Step step_confirm_hosts = {begin_hosts, visit, host_answered, NULL};
