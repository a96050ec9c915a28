#include "sm/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "db/m_keys.h"
#include "sm/absences.h"
#include "sm/key_hold.h"
#include "sm/m_keys.h"
#include "sm/paths.h"
#include "sm/pkeys.h"
#include "sm/quarantine.h"
#include "sm/shared_faults.h"
#include "sm/strangers.h"
#include "sm/traps.h"
#include "sm/vendor_features.h"

#define NO_FAULT FAULT_KINDS

static bool has_manager(const Sm *sm, const Port *port)
{
    return is_members_port(sm, port) || port->info.capabilities & CAPABILITY_IS_SM;
}

/* Told at one end only. */
static bool is_slow(const Port *port)
{
    const Port *far = port->peer;

    return far && port->node->info.guid <= far->node->info.guid && port->info.rate_mbps &&
           port->info.rate_mbps <
               port_info_best_rate(&port->answer, port_capabilities(port) & CAPABILITY_EXTENDED_SPEEDS, &far->answer,
                                   port_capabilities(far) & CAPABILITY_EXTENDED_SPEEDS);
}

static bool lacks_keys(const Sm *sm, Port *port)
{
    return port && pkey_blocks(sm, port) &&
           (!port->has_pkeys || port_notes(port)->lacks_pkey_room || port_notes(port)->drops_pkeys ||
            port_notes(port)->awaits_pkey);
}

/* A port shows only the first of its faults. */
static FaultKind fault_of_port(const Sm *sm, Port *port)
{
    static const FaultKind link_faults[] = {
        [LINK_UNANSWERED] = FAULT_FAR_END_SILENT,   [LINK_DUPLICATE_GUID] = FAULT_DUPLICATE_GUID,
        [LINK_BAD_NODE_INFO] = FAULT_BAD_NODE_INFO, [LINK_SMALL_TABLE] = FAULT_SMALL_TABLE,
        [LINK_REFUSED] = FAULT_PORT_INFO_REFUSED,   [LINK_TOO_FAR] = FAULT_TOO_FAR,
    };
    const PortNotes *notes = port_notes(port);

    if (notes->fault != LINK_FINE)
        return link_faults[notes->fault];
    if (notes->is_mute)
        return port_info_may_hide_m_key(&port->answer) ? FAULT_UNKNOWN_M_KEY : FAULT_PORT_SILENT;
    if (notes->would_lose_pkey)
        return FAULT_WOULD_LOSE_KEY;
    if (!sm->is_up)
        return NO_FAULT;
    if (port->guid && !port->lid)
        return FAULT_NO_LID;
    if (notes->is_shunned && quarantine_is_isolated(sm, port))
        return FAULT_LINK_ISOLATED;
    if (notes->is_shunned && quarantine_is_flapping(sm, port))
        return FAULT_LINK_FLAPS;
    if (traps_flood_from(sm, port))
        return FAULT_TRAP_FLOOD;
    if (is_slow(port))
        return FAULT_LINK_SLOW;
    if (notes->awaits_pkey)
        return FAULT_KEY_AWAITED;
    if (notes->drops_pkeys)
        return FAULT_KEYS_DROPPED;
    if (port->peer && port->info.state != PORT_ACTIVE && !is_mute(port) && !is_mute(port->peer))
        return FAULT_LINK_INACTIVE;
    return NO_FAULT;
}

char *port_sentence(const Port *port, const char *text)
{
    g_autofree char *name = text_printable(port->node->description);

    return g_strdup_printf("0x%016" PRIx64 " \"%s\" port %u: %s", port->node->info.guid, name, port->number, text);
}

static void add_fault(const Sm *sm, FabricReport *report, Port *port)
{
    FaultKind kind = fault_of_port(sm, port);

    if (kind != NO_FAULT)
        fault_raise_at(report->faults, kind, port, NULL);
}

static void add_key_difference(FabricReport *report, Port *port)
{
    if (!keys_differ(port_notes(port)->unapplied))
        return;
    g_autofree char *difference = key_difference_text(port_notes(port)->unapplied);

    fault_raise_at(report->faults, FAULT_KEYS_DIFFER, port, difference, NULL);
}

static void add_if_manager(Sm *sm, FabricReport *report, Port *port)
{
    if (!port->guid || port == sm->self || !has_manager(sm, port) || !path_exists(sm, port))
        return;
    ManagerPort manager = {port->guid, port->info.settings.lid, port->info.capabilities & CAPABILITY_IS_SM,
                           path_to(sm, port)};

    manager.route.m_key = m_key_of(sm, port);
    g_array_append_val(report->managers, manager);
}

static void add_managers(Sm *sm, FabricReport *report)
{
    FOR_EACH_NODE (node, sm->fabric) {
        if (node->sw)
            add_if_manager(sm, report, node->ports);
        else
            FOR_EACH_PORT (port, node)
                add_if_manager(sm, report, port);
    }
}

static bool is_pending(const Sm *sm, Port *port)
{
    return port->guid && (lacks_keys(sm, port) || keys_differ(port_notes(port)->unapplied) ||
                          (port->peer && !port->peer->guid && lacks_keys(sm, port->peer)));
}

static bool lacks_enforcement(const Sm *sm, const Port *port)
{
    const PortSettings *held = &port->info.settings;
    unsigned wanted = fabric_options_enforcement(&sm->policy.options);

    return port->node->sw && port->peer && port->peer->guid && port->info.state == PORT_ACTIVE &&
           ((wanted & ENFORCE_IN && !held->enforces_inbound) || (wanted & ENFORCE_OUT && !held->enforces_outbound));
}

static void add_faults(Sm *sm, FabricReport *report)
{
    unsigned wide_ports = 0, open_ports = 0;
    SharedFaults shared = {0};

    if (sm->has_started && !sm->is_surveyed)
        fault_raise(report->faults, fault_of(FAULT_OWN_LINK_DOWN), NULL);
    if (report->is_up)
        absences_report(sm, report);
    strangers_report(sm, report);
    vendor_features_report(sm, report);
    if (!report->is_up && !report->is_blocked && !report->is_observation)
        return;
    FOR_EACH_NODE (node, sm->fabric) {
        node_prefetch(node);
        FOR_EACH_PORT (port, node) {
            add_fault(sm, report, port);
            add_key_difference(report, port);
            shared_faults_count(&shared, sm, port);
            if (report->is_up && is_pending(sm, port))
                g_array_append_val(report->pending_ports, port->guid);
            wide_ports += port->peer && port->info.settings.vls > sm->policy.options.max_op_vls;
            open_ports += lacks_enforcement(sm, port);
        }
    }
    if (report->is_up)
        shared_faults_report(&shared, sm, report);
    if (report->is_up && open_ports && policy_needs_enforcement(&sm->policy) && !key_hold_spares_live_ports(sm))
        fault_raise(report->faults, fault_of(FAULT_NO_ENFORCEMENT), FAULT_NUMBER(open_ports), NULL);
    if (report->is_up && wide_ports)
        fault_raise(report->faults, fault_of(FAULT_TOO_MANY_VLS), FAULT_NUMBER(wide_ports), NULL);
    report->pkey_shortfalls = report->pending_ports->len;
}

static void describe(const Sm *sm, FabricReport *report)
{
    PortKeys own = db_m_keys_get(sm->view, sm->port_guid);

    report->epoch = sm->has_started ? sm->fence_token : 0;
    report->surveys = sm->surveys_done;
    report->sweeps = sm->sweep_number;
    report->revision = sm->written_revision;
    report->is_up = sm->is_up && sm->is_surveyed;
    report->is_blocked = sm->is_blocked;
    report->switches = sm->fabric->switches->len;
    report->end_ports = fabric_end_ports(sm->fabric);
    strangers_describe(sm, report);
    report->own_m_key = m_key_of_self(sm);
    if (own.previous)
        report->own_other_m_key = report->own_m_key == own.previous ? own.key : own.previous;
}

static void publish(Sm *sm, FabricReport *report)
{
    g_clear_pointer(&sm->report, fabric_report_unref);
    sm->report = report;
    sm->hooks.report(sm->hooks.user, report);
}

void report_send(Sm *sm)
{
    bool is_observation = sm->preview != NULL;
    FabricReport *report = is_observation ? g_steal_pointer(&sm->preview) : fabric_report_new();

    report->is_observation = is_observation;
    sm->reported_isolation = policy_needs_enforcement(&sm->policy);
    describe(sm, report);
    add_managers(sm, report);
    add_faults(sm, report);
    publish(sm, report);
}

/* With the faults of the last one. */
static FabricReport *amend_report(const Sm *sm)
{
    const FabricReport *last = sm->report;
    FabricReport *report = fabric_report_new();

    describe(sm, report);
    report->pkey_shortfalls = last->pkey_shortfalls;
    g_array_append_vals(report->pending_ports, last->pending_ports->data, last->pending_ports->len);
    g_ptr_array_unref(report->faults);
    report->faults = g_ptr_array_ref(last->faults);
    return report;
}

void report_send_managers(Sm *sm)
{
    if (!sm->report || !sm->report->is_up) {
        report_send(sm);
        return;
    }
    FabricReport *report = amend_report(sm);

    add_managers(sm, report);
    publish(sm, report);
}

void report_send_revision(Sm *sm)
{
    const FabricReport *last = sm->report;

    if (!last || !last->is_up || last->pkey_shortfalls ||
        sm->reported_isolation != policy_needs_enforcement(&sm->policy) || sm->has_failures || sm->has_pkey_shortfall) {
        report_send(sm);
        return;
    }
    FabricReport *report = amend_report(sm);

    g_array_append_vals(report->managers, last->managers->data, last->managers->len);
    publish(sm, report);
}
