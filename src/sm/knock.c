/* What did not answer is asked again while nothing else is wanted, so that its timeouts never hold up a sweep. */
#include "sm/paths.h"
#include "sm/steps.h"

static bool visit(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (port && port->guid && is_mute(port) && path_exists(sm, port))
        step_get(sm, port, UMAD_SM_ATTR_NODE_DESC, 0);
    else if (port && port_notes(port)->fault == LINK_UNANSWERED && !is_mute(port))
        step_probe(sm, port);
    return port != NULL;
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    /* Only now does it count as left out, so a sweep must see to its link. */
    if (!answer && request->attribute == UMAD_SM_ATTR_NODE_INFO && !port_notes(port)->was_knocked)
        port_notes(port)->was_knocked = sm->wants_survey = sm->wants_plan = true;
    if (!answer)
        return;
    if (request->attribute == UMAD_SM_ATTR_NODE_INFO)
        port_notes(port)->fault = LINK_FINE;
    else
        port_notes(port)->is_mute = false;
    port_notes(agent_of(port))->must_read = sm->wants_survey = sm->wants_plan = true;
}

const Step step_knock = {step_queue_nodes, visit, answered, NULL};
