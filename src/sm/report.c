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

typedef struct {
    Severity severity;
    const char *text; /* NULL if nothing is wrong. */
} PortFault;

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

static PortFault fault_of(const Sm *sm, Port *port)
{
    static const char *const link_faults[] = {
        [LINK_UNANSWERED] =
            "the link is up but the far end does not answer; check that node, or for an M_Key that is not known here",
        [LINK_DUPLICATE_GUID] =
            "the far end has a GUID that is in use elsewhere, and is left out; replace or reflash it",
        [LINK_BAD_NODE_INFO] =
            "the far end gives a GUID of 0 or an impossible port, and is left out; check its firmware",
        [LINK_SMALL_TABLE] = "the switch at the far end has too small a table for the LIDs in use, and is left out",
        [LINK_REFUSED] = "the switch refuses to tell of this port, so its link is not used; check the firmware",
        [LINK_TOO_FAR] = "the far end is beyond the 63 hops of a directed route, and is left out",
    };
    const PortNotes *notes = port_notes(port);

    if (notes->fault != LINK_FINE)
        return (PortFault){notes->fault == LINK_UNANSWERED ? SEVERITY_WARNING : SEVERITY_CRITICAL,
                           link_faults[notes->fault]};
    if (notes->is_mute && port_info_may_hide_m_key(&port->answer))
        return (PortFault){
            SEVERITY_WARNING,
            "has an M_Key that is not known here; it is adopted when the key's lease ends, or after a reboot"};
    if (notes->is_mute)
        return (PortFault){SEVERITY_WARNING,
                           "does not answer; it keeps its LID and routes, and is asked again with each sweep"};
    if (notes->would_lose_pkey)
        return (PortFault){
            SEVERITY_CRITICAL,
            "would lose a P_Key that it uses, since its table or its switch port's is too small, so the takeover "
            "has "
            "stopped; take it out of some partitions, or set part_enforce off"};
    if (!sm->is_up)
        return (PortFault){0};
    if (port->guid && !port->lid)
        return (PortFault){SEVERITY_CRITICAL,
                           "no LID is left for it; lower the LMC or remove the switch with the smallest table"};
    if (notes->is_shunned && quarantine_fault(sm, port))
        return (PortFault){quarantine_is_isolated(sm, port) ? SEVERITY_INFO : SEVERITY_WARNING,
                           quarantine_fault(sm, port)};
    if (traps_flood_from(sm, port))
        return (PortFault){SEVERITY_WARNING, "sends a flood of traps; check its cables and error counters"};
    if (is_slow(port))
        return (PortFault){
            SEVERITY_WARNING,
            "the link runs below the speed or width that both ends have enabled; reseat or replace the cable"};
    if (notes->awaits_pkey)
        return (PortFault){SEVERITY_WARNING,
                           "waits for a P_Key that a port of a removed partition may still hold; mend or "
                           "unplug the ports that do not take their keys"};
    if (notes->drops_pkeys)
        return (PortFault){SEVERITY_WARNING, "accepts P_Keys but does not keep them all; check its firmware"};
    if (port->peer && port->info.state != PORT_ACTIVE && !is_mute(port) && !is_mute(port->peer))
        return (PortFault){SEVERITY_WARNING,
                           "the link is up but could not be made Active; see the log for refused SMPs"};
    return (PortFault){0};
}

char *port_sentence(const Port *port, const char *text)
{
    g_autofree char *name = text_printable(port->node->description);

    return g_strdup_printf("0x%016" PRIx64 " \"%s\" port %u: %s", port->node->info.guid, name, port->number, text);
}

static void add_fault(const Sm *sm, FabricReport *report, Port *port)
{
    PortFault fault = fault_of(sm, port);
    g_autofree char *sentence = fault.text ? port_sentence(port, fault.text) : NULL;

    if (sentence)
        fabric_report_add_marked(
            report, (FaultMark){fault_id_of(sentence), fault.severity, port_notes(port)->would_lose_pkey}, sentence);
}

static void add_key_difference(FabricReport *report, Port *port)
{
    if (!keys_differ(port_notes(port)->unapplied))
        return;
    g_autofree char *text = key_difference_text(port_notes(port)->unapplied), *sentence = port_sentence(port, text);

    fabric_report_add_fault(report, SEVERITY_WARNING, sentence);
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
    static const char cut_off[] = "this member's own link is down or its switch does not answer";
    unsigned wide_ports = 0, open_ports = 0;
    SharedFaults shared = {0};

    if (sm->has_started && !sm->is_surveyed)
        fabric_report_add_marked(report, (FaultMark){fault_id_of(cut_off), SEVERITY_CRITICAL, .holds_up = true},
                                 cut_off);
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
    if (report->is_up && open_ports && policy_needs_enforcement(&sm->policy) && !key_hold_spares_live_ports(sm)) {
        g_autofree char *sentence = g_strdup_printf(
            "%u switch ports do not enforce partitions, so only their hosts' own adapters do; check the firmware",
            open_ports);

        fabric_report_add_fault(report, SEVERITY_WARNING, sentence);
    }
    report->pkey_shortfalls = report->pending_ports->len;
    if (report->is_up && wide_ports) {
        g_autofree char *sentence =
            g_strdup_printf("%u ports run more VLs than max_op_vls allows, since a change would cut their "
                            "traffic; reset their links when that suits",
                            wide_ports);

        fabric_report_add_fault(report, SEVERITY_INFO, sentence);
    }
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
    for (unsigned i = 0; i < last->faults->len; i++)
        fabric_report_add_marked(report, g_array_index(last->marks, FaultMark, i), last->faults->pdata[i]);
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
