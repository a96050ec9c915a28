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

static void begin(Sm *sm)
{
    if (sm->now_ms - sm->started_ms < FASTEST_REBOOT_MS)
        return;
    FOR_EACH_IN (node, sm->unsettled)
        if (node->sw && has_armed_link(node) && !is_mute(node->ports))
            step_queue(sm, node);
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
