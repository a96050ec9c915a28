#include "sm/paths.h"

static void cross(Sm *sm, Port *port, GQueue *open)
{
    Node *far = port->peer ? port->peer->node : NULL;
    SmpRoute route = path_to(sm, port);

    if (!far || !far->sw || node_notes(far)->reached == sm->survey || !smp_route_extend(&route, port->number))
        return;
    /* The last hop is kept for the switch's hosts. */
    if (route.hops == SMP_MAX_HOPS)
        return;
    node_notes(far)->route = route;
    node_notes(far)->reached = sm->survey;
    g_queue_push_tail(open, far);
}

void paths_compute(Sm *sm)
{
    GQueue open = G_QUEUE_INIT, mute = G_QUEUE_INIT;

    sm->survey++;
    if (!sm->self)
        return;
    if (sm->self->node->sw) {
        node_notes(sm->self->node)->route = (SmpRoute){0};
        node_notes(sm->self->node)->reached = sm->survey;
        g_queue_push_tail(&open, sm->self->node);
    } else {
        cross(sm, sm->self, &open);
    }
    while (open.length || mute.length) {
        bool is_last_resort = !open.length;
        Node *node = g_queue_pop_head(is_last_resort ? &mute : &open);

        if (!is_last_resort && is_mute(node->ports)) {
            g_queue_push_tail(&mute, node);
            continue;
        }
        node_prefetch(node);
        FOR_EACH_PORT (port, node)
            if (port->peer && port->peer->node->sw && node_notes(port->peer->node)->reached != sm->survey)
                cross(sm, port, &open);
    }
}

bool path_exists(Sm *sm, Port *port)
{
    Port *attachment = port_attachment(port);

    if (attachment)
        return node_notes(attachment->node)->reached == sm->survey;
    return sm->self && (port == sm->self || port->peer == sm->self);
}

SmpRoute path_to(Sm *sm, Port *port)
{
    if (port->node->sw)
        return node_notes(port->node)->route;
    if (port == sm->self || !port->peer)
        return (SmpRoute){0};
    SmpRoute route = port->peer->node->sw ? node_notes(port->peer->node)->route : (SmpRoute){0};

    smp_route_extend(&route, port->peer->number);
    return route;
}
