#include "sm/silence.h"

#include "sm/links.h"

void fall_silent(Sm *sm, Port *port)
{
    PortNotes *notes = port_notes(agent_of(port));

    if (notes->is_mute)
        return;
    notes->is_mute = true;
    sm->silences++;
    notes->is_suspect = !notes->is_suspect;
    sm->has_suspects |= notes->is_suspect;
    sm->has_lost_switch |= port->node->sw != NULL;
    if (!notes->was_ever_mute)
        sm->retry_wait_ms = 0;
    notes->was_ever_mute = true;
}

/* A mute switch may still forward, so it keeps its links, and what lies only behind it is kept as mute. */
void silence_keep_what_is_hidden(Sm *sm)
{
    GQueue open = G_QUEUE_INIT;

    FOR_EACH_SWITCH (node, sm->fabric)
        if (node_notes(node)->reached == sm->survey && is_mute(node->ports))
            g_queue_push_tail(&open, node);
    for (Node *node; (node = g_queue_pop_head(&open));) {
        sm->has_failures = true;
        FOR_EACH_PORT (port, node) {
            Port *far = port->peer;

            if (!far || link_is_confirmed(sm, port))
                continue;
            link_confirm(sm, port);
            if (far->node->sw && node_notes(far->node)->reached == sm->survey)
                continue;
            port_notes(agent_of(far))->is_mute = true;
            node_notes(far->node)->reached = sm->survey;
            if (far->node->sw)
                g_queue_push_tail(&open, far->node);
        }
    }
}

bool silence_leaves_way_out(Sm *sm)
{
    Port *self = sm->self;

    if (!self || is_mute(self))
        return false;
    return self->node->sw || (link_is_confirmed(sm, self) && !(self->peer->node->sw && is_mute(self->peer)));
}

/* Nothing can be done without this link, so its timeouts hold nothing up. */
void silence_retry_own_link(Port *self)
{
    port_notes(self)->fault = LINK_FINE;
    if (self->peer)
        port_notes(agent_of(self->peer))->is_mute = false;
}

void silence_pardon_suspects(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            PortNotes *notes = port_notes(port);

            notes->must_read |= notes->is_suspect;
            notes->is_mute &= !notes->is_suspect;
        }
    }
}
