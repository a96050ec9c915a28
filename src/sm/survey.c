/* The survey walks the fabric outwards from this member's port, many switches at a time. A switch is only asked over
 * links that this survey has confirmed. An Active link cannot have been recabled, so it is taken on trust, and a switch
 * without PortStateChange has all its links taken so. */
#include "sm/focus.h"
#include "sm/links.h"
#include "sm/observe.h"
#include "sm/paths.h"
#include "sm/quarantine.h"
#include "sm/report.h"
#include "sm/resets.h"
#include "sm/silence.h"
#include "sm/steps.h"

enum { MAX_FRESH_STARTS = 3 };

static void read_agent(Sm *sm, Port *port)
{
    port_notes(port)->must_read = false;
    step_get(sm, port, UMAD_SM_ATTR_NODE_DESC, 0);
    ask_port_info(sm, port);
}

static void trust_links(Sm *sm, Node *node);

static bool has_unfinished_link(Sm *sm, Port *port)
{
    if (!port->peer)
        return sm->scope.retries && port_notes(port)->fault != LINK_FINE && port_notes(port)->fault != LINK_UNANSWERED;
    if (is_mute(port->peer))
        return false;
    return !sm->is_scouted && (port->info.state != PORT_ACTIVE || port->peer->info.state != PORT_ACTIVE);
}

static bool must_read_switch(Sm *sm, Node *node)
{
    if (sm->scope.reads_everything || node_notes(node)->is_new || port_notes(node->ports)->must_read)
        return true;
    if (node_notes(node)->is_settled)
        return false;
    FOR_EACH_PORT (port, node)
        if (has_unfinished_link(sm, port))
            return true;
    return false;
}

static void ask_switch(Sm *sm, Node *node)
{
    node_notes(node)->asked = sm->survey;
    step_get(sm, node->ports, UMAD_SM_ATTR_SWITCH_INFO, 0);
}

static void reach_switch(Sm *sm, Node *node, const SmpRoute *route, bool has_news)
{
    NodeNotes *notes = node_notes(node);

    notes->reached = sm->survey;
    notes->route = *route;
    if (is_mute(node->ports))
        return;
    if (has_news || sm->scope.asks_every_switch || must_read_switch(sm, node))
        ask_switch(sm, node);
    else
        trust_links(sm, node);
}

/* A link that has just come up tells of the switch behind it: one that has rebooted sends no trap. */
static bool is_unread_news(Sm *sm, Port *near)
{
    Node *far = near->peer->node;

    return far->sw && near->info.state == PORT_INIT && !port_notes(near)->is_taken_on_trust &&
           node_notes(far)->asked != sm->survey;
}

/* Goes on to the far end of a confirmed link. */
static void reach_far_end(Sm *sm, Port *near)
{
    Port *far = near->peer;

    if (far->node->sw && (node_notes(far->node)->reached != sm->survey || is_unread_news(sm, near))) {
        SmpRoute route = path_to(sm, near);

        if (smp_route_extend(&route, near->number))
            reach_switch(sm, far->node, &route, is_unread_news(sm, near));
    } else if (!far->node->sw && far != sm->self && !is_mute(far) && port_notes(far)->must_read) {
        read_agent(sm, far);
    }
}

static void trust_link(Sm *sm, Port *port)
{
    if (!port->peer || link_is_confirmed(sm, port))
        return;
    link_confirm(sm, port);
    port_notes(port)->is_taken_on_trust = port_notes(port->peer)->is_taken_on_trust = true;
    reach_far_end(sm, port);
}

static bool joins_switches(const Port *port)
{
    return port->node->sw && port->peer && port->peer->node->sw;
}

/* The trap of a switch may be about the very link by which it would be asked. */
static bool leads_to_news(Sm *sm, Port *port)
{
    Node *far = port->peer ? port->peer->node : NULL;

    return far && far->sw && !sm->scope.asks_every_switch && port_notes(far->ports)->must_read &&
           node_notes(far)->reached != sm->survey;
}

/* One link is enough to reach it by, and it then tells of the others itself. */
static void seek_news(Sm *sm, Port *port)
{
    NodeNotes *far = node_notes(port->peer->node);

    if (far->sought != sm->survey || sm->scope.tries_every_way)
        ask_port_info(sm, port);
    far->sought = sm->survey;
}

static void try_other_ways(Sm *sm)
{
    sm->scope.tries_every_way = true;
    FOR_EACH_SWITCH (node, sm->fabric) {
        if (node_notes(node)->sought != sm->survey || node_notes(node)->reached == sm->survey)
            continue;
        FOR_EACH_PORT (port, node)
            if (joins_switches(port) && node_notes(port->peer->node)->reached == sm->survey && !is_mute(port->peer))
                ask_port_info(sm, port->peer);
    }
}

/* Cursors from here up mean "trust the links", and those below "read the ports". */
enum { TRUSTING = 1000 };

static void trust_links(Sm *sm, Node *node)
{
    step_queue(sm, node);
    node_notes(node)->cursor = TRUSTING;
}

static bool visit(Sm *sm, Node *node)
{
    if (node_notes(node)->cursor == TRUSTING) {
        node_prefetch(node);
        FOR_EACH_PORT (port, node) {
            if (leads_to_news(sm, port))
                seek_news(sm, port);
            else
                trust_link(sm, port);
        }
        return false;
    }
    Port *port = is_mute(node->ports) ? NULL : step_next_port(node);

    if (port && port->number)
        ask_port_info(sm, port);
    return port != NULL;
}

/* What is on record of the far end is out of date too, whether or not its trap has come. */
static void ask_far_end(Sm *sm, Port *near)
{
    Port *far = near->peer;

    if (joins_switches(near) && !is_mute(far) && node_notes(far->node)->asked == sm->survey &&
        (far->info.state == PORT_DOWN || far->info.state == PORT_ACTIVE) && near->info.state == PORT_INIT)
        ask_port_info(sm, far);
}

/* It has lost a link, perhaps by dying. */
static void doubt_switch(Sm *sm, Node *node)
{
    port_notes(node->ports)->must_read = true;
    sm->scope.has_trusted_too_soon |=
        node_notes(node)->reached == sm->survey && node_notes(node)->asked != sm->survey && !is_mute(node->ports);
}

static void examine_link(Sm *sm, Port *port, PortState before)
{
    PortNotes *notes = port_notes(port);
    bool is_active = port->info.state == PORT_ACTIVE, was_active = before == PORT_ACTIVE;

    if (notes->fault == LINK_REFUSED)
        notes->fault = LINK_FINE;
    if (!is_active)
        distrust_pkeys(sm, port);
    if (port->node->sw && port->info.state != before && node_notes(port->node)->asked != sm->survey) {
        port_notes(port->node->ports)->must_read = true; /* It was taken on trust, but may have rebooted. */
        ask_switch(sm, port->node);
    }
    if (joins_switches(port) && before > PORT_INIT && port->info.state <= PORT_INIT)
        quarantine_note_down(sm, port);
    if (port->info.state < PORT_INIT) {
        notes->fault = LINK_FINE;
        if (joins_switches(port) && port->peer->info.state != PORT_DOWN)
            doubt_switch(sm, port->peer->node);
        link_drop(sm, port);
    } else if (link_is_confirmed(sm, port) && (is_active || !notes->is_taken_on_trust)) {
        return;
    } else if (port->peer && is_active && was_active && !sm->scope.reads_everything) {
        trust_link(sm, port);
    } else if (notes->fault != LINK_UNANSWERED) {
        link_doubt(port);
        if (!step_probe(sm, port))
            link_fail(sm, port, LINK_TOO_FAR);
    }
}

static void take_sighting(Sm *sm, const Sighting *sighting, bool is_final)
{
    Port *far = link_sighting(sm, sighting, is_final);

    if (!far)
        return;
    if (!far->node->sw) {
        port_notes(far)->is_mute = false;
        port_notes(far)->must_read = true;
    }
    if (joins_switches(far) && sighting->near->info.state == PORT_INIT)
        quarantine_note_up(sm, far);
    ask_far_end(sm, sighting->near);
    if (far->node->sw && node_notes(far->node)->asked != sm->survey && far->info.state != sighting->near->info.state)
        port_notes(far->node->ports)->must_read = true;
    reach_far_end(sm, sighting->near);
}

static void on_probe(Sm *sm, Port *near, const SmpRoute *way, const SmpData *answer)
{
    if (answer) {
        take_sighting(sm, &(Sighting){near, *answer}, false);
    } else if (near->peer && near->info.state == PORT_ACTIVE) {
        /* Only its agent is silent: traffic may still flow, so it keeps its place. */
        NodeNotes *far = node_notes(near->peer->node);

        if (!near->peer->node->sw) {
            fall_silent(sm, near->peer);
        } else if (far->reached != sm->survey) {
            far->reached = sm->survey;
            far->route = *way;
            fall_silent(sm, near->peer);
        }
        link_confirm(sm, near);
    } else if (!link_is_confirmed(sm, near)) {
        link_fail(sm, near, LINK_UNANSWERED);
    }
}

static void on_self(Sm *sm, const SmpData *answer)
{
    sm->self = answer ? link_self(sm, answer) : NULL;
    if (!sm->self)
        return;
    port_notes(sm->self)->is_mute = false;
    if (sm->self->node->sw)
        reach_switch(sm, sm->self->node, &(SmpRoute){0}, false);
    else
        read_agent(sm, sm->self);
}

static void on_switch_info(Sm *sm, Node *node, const Smp *request, const SmpData *answer)
{
    SwitchInfo info = switch_info_decode(answer);
    /* A scout leaves the event to whoever manages the switch. Nobody does if it forwards nothing, unless
     * there may be another master. */
    bool may_clear =
        sm->duty != SM_SCOUT || (info.settings.lft_top == 0 && sm->fence_token && !sm->view->holdover.stripes);

    observe_switch(sm, node, answer);
    if (link_refuses_switch(sm, node))
        return;
    if (request->method == UMAD_METHOD_GET && info.has_port_change && may_clear) {
        /* Cleared before the ports are read, so that a later change raises it again. */
        SmpData data = switch_info_encode(answer, &info.settings, true);

        port_notes(node->ports)->must_read = true;
        step_set(sm, node->ports, UMAD_SM_ATTR_SWITCH_INFO, 0, &data);
    } else if (must_read_switch(sm, node)) {
        read_agent(sm, node->ports);
    } else {
        trust_links(sm, node);
    }
}

static void on_port_info(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    PortState before = port->info.state;

    observe_port(sm, port, answer);
    if (port_capabilities(port) & CAPABILITY_EXTENDED_SPEEDS &&
        request->modifier != port_info_modifier(port->number, true)) {
        ask_port_info(sm, port);
    } else if (port->node->sw && port->number == 0) {
        node_notes(port->node)->is_new = false;
        step_queue(sm, port->node);
    } else if (port->node->sw || port == sm->self) {
        examine_link(sm, port, before);
    } else if (port->info.state != PORT_ACTIVE) {
        distrust_pkeys(sm, port);
        if (port->peer && port->peer->node->sw && port->peer->info.state > PORT_INIT && !is_mute(port->peer))
            ask_port_info(sm, port->peer); /* An earlier master may have cleared PortStateChange, and then died. */
    }
}

/* A link that was Active is still there, and the far end can vouch for it. The switch is asked again with each retry.
 */
static void on_port_refused(Sm *sm, Port *port)
{
    if (!port->peer || port->info.state != PORT_ACTIVE) {
        link_fail(sm, port, LINK_REFUSED);
        return;
    }
    port_notes(port->node->ports)->must_read = true;
    if (!link_is_confirmed(sm, port) && !step_probe(sm, port))
        link_fail(sm, port, LINK_TOO_FAR);
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (!port)
        on_self(sm, answer);
    else if (request->attribute == UMAD_SM_ATTR_NODE_INFO)
        on_probe(sm, port, &request->route, answer);
    else if (!answer && port->node->sw && port->number && !is_mute(port))
        on_port_refused(sm, port);
    else if (!answer && request->attribute != UMAD_SM_ATTR_NODE_DESC)
        fall_silent(sm, port); /* A refusal leaves as little known as silence does. */
    else if (!answer)
        return;
    else if (request->attribute == UMAD_SM_ATTR_NODE_DESC)
        observe_description(sm, port->node, answer);
    else if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO)
        on_switch_info(sm, port->node, request, answer);
    else
        on_port_info(sm, port, request, answer);
}

static void set_out(Sm *sm)
{
    if (sm->has_suspects)
        silence_pardon_suspects(sm);
    sm->has_suspects = sm->has_lost_switch = sm->scope.has_trusted_too_soon = false;
    sm->survey++;
    g_array_set_size(sm->doubts, 0);
    step_probe(sm, NULL);
}

static bool needs_fresh_start(Sm *sm)
{
    /* Sets to a dead switch would hold the repair up for their timeouts, where its neighbours tell of it at once. */
    if (sm->scope.has_trusted_too_soon)
        return true;
    /* The way to a switch that has just become mute is yet to be read. That costs no timeout. */
    if (sm->has_lost_switch && !sm->has_suspects)
        return true;
    return silence_pardon_cut_off(sm);
}

static void drained(Sm *sm)
{
    if (!sm->scope.tries_every_way) {
        try_other_ways(sm);
        if (vl15_outstanding(sm->vl15))
            return;
    }
    if (sm->doubts->len) {
        g_autoptr(GArray) doubts = g_steal_pointer(&sm->doubts);

        sm->doubts = g_array_new(FALSE, FALSE, sizeof(Sighting));
        for (unsigned i = 0; i < doubts->len; i++)
            take_sighting(sm, &g_array_index(doubts, Sighting, i), true);
        if (sm->queue.length || vl15_outstanding(sm->vl15))
            return;
    }
    /* A plan would leave the tables of a silent switch behind, so it gets a second chance by another way. */
    if (sm->has_lost_switch && sm->has_suspects && !sm->scope.is_second_look) {
        sm->scope.is_second_look = sm->scope.asks_every_switch = true;
        set_out(sm);
        return;
    }
    if (sm->scope.fresh_starts < MAX_FRESH_STARTS && needs_fresh_start(sm)) {
        sm->scope.fresh_starts++;
        set_out(sm);
        return;
    }
    /* If it is this member that is cut off, the fabric is still there, and the database must not forget it. */
    resets_review(sm);
    sm->is_surveyed = silence_leaves_way_out(sm) && !resets_hold_survey(sm);
    if (sm->is_surveyed) {
        silence_keep_what_is_hidden(sm);
        links_prune(sm);
        sm->surveys_done++;
    } else if (sm->self) {
        silence_retry_own_link(sm->self);
    }
    sm->has_failures |= !sm->is_surveyed;
    sm->is_scouted = sm->is_surveyed && sm->duty == SM_SCOUT;
    sm->wants_plan |= sm->dirty->len > 0;
    if (!sm->is_surveyed || sm->duty == SM_SCOUT || !sm->wants_plan) {
        job_skip_to(sm, NULL);
        return;
    }
    focus_choose(sm);
    if (sm->is_up) /* The role needs the new ways to the other members now: the plan's commit may stall. */
        report_send_managers(sm);
}

static void begin(Sm *sm)
{
    sm->scope = sm->wanted_scope;
    sm->wanted_scope = (SurveyScope){0};
    sm->wants_survey = false;
    set_out(sm);
}

const Step step_survey = {begin, visit, answered, drained};
