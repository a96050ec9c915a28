#include "sm/silence.h"

#include "sm/links.h"
#include "sm/settings.h"
#include "sm/steps.h"

enum { MAX_HALTS = 2 }; /* In a row, so that a switch that only answers surveys cannot hold up all repairs. */

/* NULL if there is no such link. */
static Node *node_behind(Node *node, uint8_t number)
{
    Port *far = number <= node->info.port_count ? node->ports[number].peer : NULL;

    return far ? far->node : NULL;
}

/* A link on the way may be down with no sign of it, if an earlier master cleared PortStateChange and then went. */
static void doubt_way(Sm *sm, const SmpRoute *way)
{
    Node *node = sm->self ? sm->self->node : NULL;

    for (unsigned hop = 1; node && hop <= way->hops; node = node_behind(node, way->path[hop++]))
        if (node->sw)
            port_notes(node->ports)->must_read = true;
}

static bool is_broken(const Sm *sm, const SmpRoute *way)
{
    Node *node = sm->self->node;

    for (unsigned hop = 1; node && hop <= way->hops; hop++)
        node = node_behind(node, way->path[hop]);
    return !node;
}

void fall_silent(Sm *sm, Port *port)
{
    PortNotes *notes = port_notes(agent_of(port));

    if (notes->is_mute)
        return;
    notes->is_mute = true;
    sm->silences++;
    notes->is_suspect = !notes->is_suspect;
    sm->has_suspects |= notes->is_suspect;
    if (port->node->sw) {
        sm->has_lost_switch = true;
        node_notes(port->node)->silent_way = node_notes(port->node)->route;
        doubt_way(sm, &node_notes(port->node)->route);
    }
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
            node_notes(far->node)->silent_way = node_notes(node)->silent_way;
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

bool silence_pardon_cut_off(Sm *sm)
{
    bool can_ask = false;

    FOR_EACH_SWITCH (node, sm->fabric) {
        if (!sm->self || !is_mute(node->ports) || !is_broken(sm, &node_notes(node)->silent_way))
            continue;
        port_notes(node->ports)->is_mute = false;
        port_notes(node->ports)->must_read = true;
        can_ask |= node_notes(node)->reached == sm->survey;
    }
    return can_ask;
}

static bool is_left_behind(const Sm *sm, Node *node)
{
    const Switch *sw = node->sw;

    return is_mute(node->ports) && port_notes(node->ports)->is_suspect && !node_notes(node)->is_dark &&
           !(holds_blocks(sw->lft_held, lft_blocks(sm, sw)) && holds_blocks(sw->mft_held, mft_blocks(sm, sw)));
}

/* Its old routes or trees and the others' new ones could close a credit loop, and a survey may find another way. */
static void check_silence(Sm *sm)
{
    if (!sm->has_suspects || sm->cuts_short >= MAX_HALTS)
        return;
    FOR_EACH_SWITCH (node, sm->fabric) {
        if (is_left_behind(sm, node)) {
            sm->wants_survey = sm->wants_plan = true;
            job_skip_to(sm, &step_finish);
            return;
        }
    }
}

const Step step_check_silence = {.drained = check_silence};
