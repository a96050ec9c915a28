#include "sm/verify.h"

#include "sm/layout.h"
#include "sm/lft.h"
#include "sm/steps.h"

/* A job lasts about as long as one switch takes to answer, so a repair never waits longer than that. */
enum { SWITCHES_IN_A_JOB = 8, NODES_IN_A_JOB = 128 };

/* LIDs that a switch does not send where it should. */
typedef struct {
    uint64_t guid;
    uint16_t first_lid, last_lid;
    uint8_t port;
} Detour;

static void difference_clear(void *difference)
{
    g_free(((Difference *)difference)->what);
}

Verification *verify_start(Sm *sm)
{
    if (sm->errands.verification)
        return NULL;
    Verification *verification = sm->errands.verification = g_rc_box_new(Verification);

    *verification = (Verification){.differences = g_array_new(FALSE, FALSE, sizeof(Difference)),
                                   .unread = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                                   .reading = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                                   .detours = g_array_new(FALSE, FALSE, sizeof(Detour)),
                                   .dead_ports = g_array_new(FALSE, FALSE, sizeof(PortName))};
    g_array_set_clear_func(verification->differences, difference_clear);
    FOR_EACH_NODE (node, sm->fabric)
        if (!node->sw)
            g_array_append_val(verification->unread, node->info.guid);
    FOR_EACH_SWITCH (node, sm->fabric)
        g_array_append_val(verification->unread, node->info.guid);
    return g_rc_box_acquire(verification);
}

static void verification_clear(void *data)
{
    Verification *verification = data;

    g_array_unref(verification->differences);
    g_array_unref(verification->unread);
    g_array_unref(verification->reading);
    g_array_unref(verification->detours);
    g_array_unref(verification->dead_ports);
}

void verification_unref(Verification *verification)
{
    g_rc_box_release_full(verification, verification_clear);
}

G_GNUC_PRINTF(3, 4) static void note(Verification *verification, const Port *port, const char *format, ...)
{
    va_list arguments;

    if (verification->difference_count++ >= VERIFY_MAX_LISTED)
        return;
    va_start(arguments, format);
    Difference difference = {port_name(port), g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(verification->differences, difference);
}

static void begin(Sm *sm)
{
    Verification *verification = sm->errands.verification;
    GArray *unread = verification->unread;

    for (unsigned switches = 0; unread->len && switches < SWITCHES_IN_A_JOB && sm->queue.length < NODES_IN_A_JOB;) {
        Node *node = fabric_node(sm->fabric, g_array_index(unread, uint64_t, unread->len - 1));

        g_array_set_size(unread, unread->len - 1);
        if (!node)
            continue;
        switches += node->sw != NULL;
        g_array_append_val(verification->reading, node->info.guid);
        step_queue(sm, node);
    }
}

static bool visit(Sm *sm, Node *node)
{
    if (node->sw && node_notes(node)->cursor == 0 && !is_mute(node->ports))
        step_get(sm, node->ports, UMAD_SM_ATTR_SWITCH_INFO, 0);
    return step_audit.visit(sm, node);
}

/* The audit marks what differs, and tells so by asking for a sweep. That sweep is held back until all is read, since it
 * could mend what has not been reported yet. */
static bool audit_objects(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    bool was_wanted = sm->wants_survey;

    sm->wants_survey = false;
    step_audit.answered(sm, port, request, answer);
    bool objects = sm->wants_survey;

    sm->wants_survey = was_wanted;
    return objects;
}

static void add_detour(Verification *verification, Detour detour)
{
    GArray *detours = verification->detours;
    Detour *last = detours->len ? &g_array_index(detours, Detour, detours->len - 1) : NULL;

    if (last && last->guid == detour.guid && last->port == detour.port && last->last_lid + 1 == detour.first_lid)
        last->last_lid = detour.last_lid;
    else
        g_array_append_val(detours, detour);
}

static void check_switch(Verification *verification, Node *node, const SmpData *answer)
{
    SwitchSettings found = switch_info_decode(answer).settings, known = node->sw->info.settings;

    if (found.lft_top != known.lft_top)
        note(verification, node->ports, "the unicast table ends at LID %u, not %u", found.lft_top, known.lft_top);
    else if (switch_settings_hash(&found) != switch_settings_hash(&known))
        note(verification, node->ports, "the top of the multicast table or the packet lifetime differs");
    if (found.lft_top < known.lft_top)
        add_detour(verification, (Detour){node->info.guid, (uint16_t)(found.lft_top + 1), known.lft_top, LFT_NO_PORT});
}

static void note_lft_block(Verification *verification, Node *node, unsigned block, const SmpData *found)
{
    SmpData planned = lft_planned_block(node->sw, block);
    unsigned count = 0, first = 0;

    for (unsigned i = 0; i < LFT_BLOCK_LIDS; i++) {
        uint16_t lid = (uint16_t)(block * LFT_BLOCK_LIDS + i);

        if (found->bytes[i] == planned.bytes[i])
            continue;
        first = count++ ? first : i;
        add_detour(verification, (Detour){node->info.guid, lid, lid, found->bytes[i]});
    }
    note(verification, node->ports, "unicast block %u: LID %u goes to port %u, not %u (differing entries: %u)", block,
         block * LFT_BLOCK_LIDS + first, found->bytes[first], planned.bytes[first], count);
}

static void note_port(Verification *verification, Port *port, const PortInfo *found)
{
    static const char *const states[] = {"unknown", "Down", "Init", "Armed", "Active"};
    const PortSettings *known = &port->info.settings;

    if (found->state != port->info.state)
        note(verification, port, "the port is %s, not %s", states[found->state], states[port->info.state]);
    else if (found->settings.lid != known->lid)
        note(verification, port, "the LID is %u, not %u", found->settings.lid, known->lid);
    else if (found->settings.sm_lid != known->sm_lid)
        note(verification, port, "the SM's LID is %u, not %u", found->settings.sm_lid, known->sm_lid);
    else
        note(verification, port, "the port's settings differ");
}

static void check_port(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    Verification *verification = sm->errands.verification;
    PortInfo found = port_info_decode(answer, false);

    if (audit_objects(sm, port, request, answer))
        note_port(verification, port, &found);
    if (port->peer && found.state != PORT_ACTIVE) {
        PortName name = port_name(port);

        g_array_append_val(verification->dead_ports, name);
    }
}

static void answered(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    Verification *verification = sm->errands.verification;
    uint16_t attribute = request->attribute;

    if (!answer && !is_mute(port))
        note(verification, port, "the device refuses to show attribute 0x%x, modifier 0x%x", attribute,
             request->modifier);
    else if (answer && attribute == UMAD_SM_ATTR_SWITCH_INFO)
        check_switch(verification, port->node, answer);
    else if (answer && attribute == UMAD_SM_ATTR_PORT_INFO)
        check_port(sm, port, request, answer);
    else if (!answer || !audit_objects(sm, port, request, answer))
        return;
    else if (attribute == UMAD_SM_ATTR_LINEAR_FT)
        note_lft_block(verification, port->node, request->modifier, answer);
    else if (attribute == UMAD_SM_ATTR_MCAST_FT)
        note(verification, port, "multicast block %u differs", mft_modifier_block(request->modifier));
    else
        note(verification, port, "the %s differ", attribute == UMAD_SM_ATTR_PKEY_TABLE ? "P_Keys" : "QoS tables");
}

static void follow_detour(RouteTables *tables, Node *node, Detour detour)
{
    for (uint32_t lid = detour.first_lid; lid <= detour.last_lid && lid / ROUTE_PAGE_LIDS < tables->page_count; lid++)
        route_set_entry(tables, node_notes(node)->index, lid, detour.port);
}

/* Nothing crosses a link with a port that is not Active. `port` is a switch's. */
static void block_exit(const Layout *layout, RouteTables *tables, Port *port)
{
    const Port *far = port->peer;

    layout->graph.switches[node_notes(port->node)->index].links[port->number].peer = ROUTE_NO_SWITCH;
    if (far->lid)
        follow_detour(tables, port->node,
                      (Detour){0, far->lid, (uint16_t)(far->lid + (1U << far->lmc) - 1), LFT_NO_PORT});
}

static Appraisal judge(Sm *sm, const Verification *verification)
{
    Layout *layout = layout_new(sm->fabric, NULL);
    g_autoptr(RouteTables) tables = layout_tables(layout, sm->lft_top);

    layout_take_lids(layout);
    for (unsigned i = verification->detours->len; i-- > 0;) { /* A switch's top was read first, and overrules. */
        Detour detour = g_array_index(verification->detours, Detour, i);
        Node *node = fabric_node(sm->fabric, detour.guid);

        if (node && node->sw)
            follow_detour(tables, node, detour);
    }
    for (unsigned i = 0; i < verification->dead_ports->len; i++) {
        const PortName *name = &g_array_index(verification->dead_ports, PortName, i);
        Node *node = fabric_node(sm->fabric, name->node_guid);
        Port *port = node && name->number <= node->info.port_count ? &node->ports[name->number] : NULL;

        if (!port || !port->peer)
            continue;
        if (node->sw)
            block_exit(layout, tables, port);
        if (port->peer->node->sw)
            block_exit(layout, tables, port->peer);
    }
    Appraisal appraisal = appraisal_of_verdict(&layout->graph, layout->switches, route_judge(&layout->graph, tables));

    layout_free(layout);
    return appraisal;
}

static void drained(Sm *sm)
{
    Verification *verification = sm->errands.verification;

    for (unsigned i = 0; i < verification->reading->len; i++) {
        Node *node = fabric_node(sm->fabric, g_array_index(verification->reading, uint64_t, i));

        FOR_EACH_PORT (port, node)
            if (port->guid && is_mute(port))
                note(verification, port, "it does not answer, so what it holds is unknown");
    }
    verification->nodes += verification->reading->len;
    g_array_set_size(verification->reading, 0);
    if (verification->unread->len)
        return;
    verification->routes = judge(sm, verification);
    verification->is_done = true;
    if (verification->difference_count) {
        sm->wants_plan = true; /* Another job may have stored the marks, and then the survey would see no reason. */
        sm_request_sweep(sm);
    }
    g_clear_pointer(&sm->errands.verification, verification_unref);
}

const Step step_verify = {begin, visit, answered, drained};
