#include "sm/vendor_features.h"

#include "db/imports.h"
#include "mad/vendor.h"
#include "model/port_list.h"
#include "sm/plan.h"
#include "sm/preview.h"
#include "sm/steps.h"

typedef enum { ADAPTIVE_ROUTING, VIRTUAL_PORTS, VIRTUAL_LID, FEATURES } Feature;

static const struct {
    FaultKind fault;
    const char *finding, *remedy;
} features[FEATURES] = {
    [ADAPTIVE_ROUTING] = {FAULT_ADAPTIVE_ROUTING, "adaptive routing is on, and would not follow new routes",
                          "stop qsmd, and have the former manager turn it off with routing_engine updn"},
    [VIRTUAL_PORTS] = {FAULT_VIRTUAL_PORTS, "virtual ports are in use, and would lose their service",
                       "stop the guests, and remove the host's virtual functions"},
    [VIRTUAL_LID] = {FAULT_VIRTUAL_LIDS,
                     "it is sent the traffic of a LID that guid2lid gives to another GUID, as for a virtual port, "
                     "which would be cut off",
                     "stop the guests, and have the former manager drop them with virt_enabled 1; or, if that GUID is "
                     "gone, remove its line and start again with empty data folders"},
};

/* Later, the fabric depends on this cluster, and no host may keep a new master from managing it. */
static bool is_first_takeover(const Sm *sm)
{
    return !sm->sweep_number;
}

static bool has(Port *port, Feature feature)
{
    return port_notes(port)->vendor_features >> feature & 1;
}

static void note(Port *port, Feature feature)
{
    port_notes(port)->vendor_features |= (uint8_t)(1U << feature);
}

static bool is_live_host(const Port *port)
{
    return port && !port->node->sw && port->info.state == PORT_ACTIVE;
}

static void begin_asking(Sm *sm)
{
    if (!is_first_takeover(sm))
        return;
    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node)
            port_notes(port)->vendor_features = 0;
        /* A switch with no table in effect has had no manager since it started. */
        if (node_info_is_mellanox(&node->answer) && (!node->sw || node->sw->info.settings.lft_top))
            step_queue(sm, node);
    }
}

static bool visit_to_ask(Sm *sm, Node *node)
{
    Port *port = step_next_port(node);

    if (!port || !port->guid || is_mute(port))
        return port && !node->sw;
    if (node->sw)
        step_get(sm, port, ATTRIBUTE_ADAPTIVE_ROUTING, 0);
    else if (is_live_host(port) && port_info_offers_virtualization(&port->answer))
        step_get(sm, port, ATTRIBUTE_VIRTUALIZATION, 0);
    else if (is_live_host(port))
        step_get(sm, port, ATTRIBUTE_GENERAL_INFO, GENERAL_INFO_CAPABILITIES);
    return !node->sw;
}

/* A refusal or silence means that the device lacks the feature, but for the states of ports that are known to exist. */
static void take_answer(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    if (request->attribute == ATTRIBUTE_VIRTUAL_PORT_STATES && (!answer || virtual_port_states_show_guest(answer)))
        note(port, VIRTUAL_PORTS);
    if (!answer)
        return;
    if (request->attribute == ATTRIBUTE_ADAPTIVE_ROUTING && adaptive_routing_is_enabled(answer))
        note(port, ADAPTIVE_ROUTING);
    if (request->attribute == ATTRIBUTE_GENERAL_INFO && general_info_offers_virtualization(answer))
        step_get(sm, port, ATTRIBUTE_VIRTUALIZATION, 0);
    if (request->attribute != ATTRIBUTE_VIRTUALIZATION || !virtualization_is_enabled(answer))
        return;
    unsigned top = virtualization_top_index(answer);

    if (top >= VIRTUAL_PORTS_IN_BLOCK) /* How to ask for a later block is not public. */
        note(port, VIRTUAL_PORTS);
    else if (top)
        step_get(sm, port, ATTRIBUTE_VIRTUAL_PORT_STATES, 0);
}

const Step step_ask_features = {begin_asking, visit_to_ask, take_answer, NULL};

/* The LIDs that are on record for a GUID which the survey has not found, and that no port shows as its own. */
static bool list_absent_lids(Sm *sm)
{
    g_autoptr(GArray) known = db_export_lids(sm->view);
    bool has_any = false;

    memset(sm->absent_lids, 0, sizeof sm->absent_lids);
    for (unsigned i = 0; i < known->len; i++) {
        const GuidLids *lids = &g_array_index(known, GuidLids, i);

        if (fabric_port(sm->fabric, lids->guid))
            continue;
        has_any = true;
        for (unsigned lid = lids->first; lid <= lids->last; lid++)
            bit_set(sm->absent_lids, lid, true);
    }
    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            const PortSettings *shown = &port->info.settings;

            for (unsigned i = 0; port->guid && i < 1U << shown->lmc && shown->lid + i <= LID_UNICAST_LAST; i++)
                bit_set(sm->absent_lids, shown->lid + i, false);
        }
    }
    return has_any;
}

static bool has_live_host(Node *node)
{
    FOR_EACH_PORT (port, node)
        if (is_live_host(port->peer))
            return true;
    return false;
}

static void begin_tracing(Sm *sm)
{
    if (!is_first_takeover(sm) || !list_absent_lids(sm))
        return;
    FOR_EACH_SWITCH (node, sm->fabric)
        if (!is_mute(node->ports) && has_live_host(node))
            step_queue(sm, node);
}

static unsigned last_routed_lid(const Node *node)
{
    return MIN(node->sw->info.settings.lft_top, LID_UNICAST_LAST);
}

static bool visit_to_trace(Sm *sm, Node *node)
{
    unsigned *lid = &node_notes(node)->cursor;

    while (*lid <= last_routed_lid(node) && !bit_is_set(sm->absent_lids, *lid))
        ++*lid;
    if (*lid > last_routed_lid(node))
        return false;
    unsigned block = *lid / LFT_BLOCK_LIDS;

    step_get(sm, node->ports, UMAD_SM_ATTR_LINEAR_FT, block);
    *lid = (block + 1) * LFT_BLOCK_LIDS;
    return true;
}

/* Only the last hop shows who gets a LID's traffic. */
static void take_block(Sm *sm, Port *port, const Smp *request, const SmpData *answer)
{
    Node *node = port->node;

    for (unsigned i = 0; answer && i < LFT_BLOCK_LIDS; i++) {
        unsigned lid = request->modifier * LFT_BLOCK_LIDS + i, out = answer->bytes[i];

        if (lid <= last_routed_lid(node) && bit_is_set(sm->absent_lids, lid) && out <= node->info.port_count &&
            is_live_host(node->ports[out].peer))
            note(node->ports[out].peer, VIRTUAL_LID);
    }
}

static PortList ports_with(const Sm *sm, Feature feature)
{
    PortList list = {0};

    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (has(port, feature))
                port_list_add(&list, port);
    return list;
}

static void tell_observer(Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            for (Feature feature = 0; feature < FEATURES; feature++)
                if (has(port, feature))
                    preview_note(sm, FINDING_FEATURE, port, "%s; %s", features[feature].finding,
                                 features[feature].remedy);
}

static void judge(Sm *sm)
{
    bool was_blocked = sm->is_blocked, blocks = false;

    if (!is_first_takeover(sm))
        return;
    if (sm->duty == SM_OBSERVE) {
        tell_observer(sm);
        return;
    }
    for (Feature feature = 0; feature < FEATURES; feature++) {
        unsigned count = ports_with(sm, feature).count;

        if (count && !was_blocked)
            g_warning("takeover stopped ports=%u reason=\"%s; qsmctl status names them\"", count,
                      features[feature].finding);
        blocks |= count > 0;
    }
    if (!blocks)
        return;
    sm->is_blocked = true;
    plan_forget_findings(sm);
    job_skip_to(sm, NULL);
}

const Step step_check_features = {begin_tracing, visit_to_trace, take_block, judge};

void vendor_features_report(const Sm *sm, FabricReport *report)
{
    for (Feature feature = 0; sm->is_blocked && sm->duty != SM_OBSERVE && feature < FEATURES; feature++) {
        PortList list = ports_with(sm, feature);
        g_autofree char *ports = port_list_text(&list);

        if (list.count)
            fault_raise(report->faults, fault_of(features[feature].fault), ports, features[feature].finding,
                        features[feature].remedy, NULL);
    }
}
