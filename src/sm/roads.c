#include "sm/roads.h"

#include "sm/lft.h"

Port *planned_hop(Node *node, uint16_t lid)
{
    uint8_t number = switch_route(node->sw, lid);

    if (number > node->info.port_count)
        return NULL;
    return number ? node->ports[number].peer : node->ports;
}

static bool passes_smps(const Sm *sm, const Port *port)
{
    return port->info.state >= (sm->needs_active_roads ? PORT_ACTIVE : PORT_INIT);
}

/* From one end port to another. */
static bool leads(Sm *sm, Port *from, const Port *to)
{
    Port *at = from->node->sw ? from : from->peer;

    for (unsigned hops = 0; at && hops <= SMP_MAX_HOPS; hops++) {
        if (at->peer && !(passes_smps(sm, at) && passes_smps(sm, at->peer)))
            return false;
        if (!at->node->sw || (hops && !at->number))
            return at == to;
        at = lft_holds_entry(at->node, to->lid) ? planned_hop(at->node, to->lid) : NULL;
    }
    return false;
}

static bool has_its_lid(const Port *port)
{
    return port->lid && port->info.settings.lid == port->lid;
}

/* The neighbour needs no relay. While this member's own link is not Active, ibsim delivers but loses the answer. */
static bool may_have_road(Sm *sm, Port *end)
{
    Port *self = sm->self, *neighbour = self->peer;

    if (neighbour &&
        (end == agent_of(neighbour) || (self->info.state != PORT_ACTIVE && !node_notes(neighbour->node)->lft_to_pave)))
        return false;
    return end != self && has_its_lid(end) && has_its_lid(self) && !vl15_shortcut_has_failed(sm->vl15);
}

uint16_t road_to(Sm *sm, Port *port)
{
    Port *end = agent_of(port);
    PortNotes *notes = port_notes(end);

    if (notes->road == sm->steps_begun)
        return end->lid;
    if (!may_have_road(sm, end) || !leads(sm, end, sm->self) || !leads(sm, sm->self, end))
        return 0;
    notes->road = sm->steps_begun;
    return end->lid;
}

/* A link in Init should pass SMPs. Where one does not, as in ibsim, that must not cost a timeout in every step. */
void roads_review(Sm *sm)
{
    sm->needs_active_roads |= vl15_shortcut_has_failed(sm->vl15);
    sm->steps_begun++;
    vl15_reopen_shortcuts(sm->vl15);
}
