#include "sm/shared_faults.h"

#include "sm/key_hold.h"
#include "sm/lft.h"
#include "sm/pkeys.h"
#include "sm/settings.h"

static bool has_refused_keys(const Sm *sm, Port *port)
{
    return port && pkey_blocks(sm, port) && !port->has_pkeys && !is_mute(port);
}

/* It answers, and the sweep is over, yet its host lacks its keys, the SA's address or a ClientReregister. */
static bool has_refused_sets(const Sm *sm, Port *end_port)
{
    if (!sm->is_up || !sm->self || !end_port->lid || is_mute(end_port))
        return false;
    if (has_refused_keys(sm, end_port) || has_refused_keys(sm, end_port->peer))
        return true;
    return !end_port->node->sw && end_port->info.state == PORT_ACTIVE && !sm->wants_plan && !sm->wants_reregister &&
           (end_port->must_reregister || end_port->info.settings.sm_lid != sm->self->lid);
}

static bool has_refused_tables(const Sm *sm, Node *node)
{
    return sm->is_up && !sm->wants_plan && !is_mute(node->ports) &&
           (!lft_is_written(sm, node) ||
            (!sm->wants_trees && !holds_blocks(node->sw->mft_held, mft_blocks(sm, node->sw))));
}

static void count_end_port(SharedFaults *shared, const Sm *sm, Port *end_port)
{
    const PortNotes *notes = port_notes(end_port);

    if (keys_differ(notes->unapplied))
        port_list_add(&shared->as_found, end_port);
    if (notes->is_held_back)
        port_list_add(&shared->held_back, end_port);
    else if (notes->lacks_pkey_room)
        port_list_add(&shared->without_room, end_port);
    if (has_refused_sets(sm, end_port))
        port_list_add(&shared->refusing, end_port);
    if (end_port->node->sw && has_refused_tables(sm, end_port->node))
        port_list_add(&shared->without_tables, end_port);
    if (end_port->node->sw || !end_port->peer)
        return;
    bool is_active = end_port->info.state == PORT_ACTIVE && end_port->peer->info.state == PORT_ACTIVE;

    shared->has_held_back_host |= notes->is_held_back;
    if (end_port == sm->self)
        shared->is_own_port_inactive = !is_active;
    else if (shared->has_active_host || is_members_port(sm, end_port))
        return;
    else if (is_active)
        shared->has_active_host = true;
    else
        port_list_add(&shared->inactive_hosts, end_port);
}

void shared_faults_count(SharedFaults *shared, const Sm *sm, Port *port)
{
    if (port->guid)
        count_end_port(shared, sm, port);
    else if (port_notes(port)->fault != LINK_FINE && port->info.state != PORT_ACTIVE)
        port_list_add(&shared->inactive_hosts, port);
}

static void raise_for(FabricReport *report, Fault fault, const PortList *list)
{
    g_autofree char *ports = port_list_text(list);

    fault_raise(report->faults, fault, ports, NULL);
}

/* One host that is not Active is a faulty port, even if it is the only host. */
static void report_inactive(const SharedFaults *shared, FabricReport *report)
{
    if (!shared->has_active_host && shared->inactive_hosts.count > 1)
        raise_for(report, fault_of(FAULT_NO_ACTIVE_HOST), &shared->inactive_hosts);
    else if (shared->is_own_port_inactive)
        fault_raise(report->faults, fault_of(FAULT_OWN_PORT_INACTIVE), NULL);
}

static void report_held_back(const SharedFaults *shared, FabricReport *report)
{
    Fault fault = fault_of(FAULT_KEYS_HELD_BACK);

    if (!shared->has_held_back_host)
        fault.severity = SEVERITY_WARNING;
    raise_for(report, fault, &shared->held_back);
}

static void report_key_hold(const PortList *differing, const Sm *sm, FabricReport *report)
{
    g_autofree char *ports = port_list_text(differing);

    fault_raise(report->faults, fault_of(FAULT_KEYS_AS_FOUND),
                differing->count ? ports : "no port differs from the policy any more",
                sm->view->holdover.is_policy_presumed
                    ? "this lone member's policy; restore the quorum, or"
                    : "this new cluster's files; correct the policy if need be, and then",
                NULL);
}

/* One port that lacks room is a faulty port. Several mean that the policy does not fit the fabric. */
static void report_lack_of_room(const PortList *list, FabricReport *report)
{
    if (list->count == 1)
        fault_raise_at(report->faults, FAULT_PORT_LACKS_KEY_ROOM, list->named[0], NULL);
    else
        raise_for(report, fault_of(FAULT_KEYS_LACK_ROOM), list);
}

/* One host that refuses is a faulty port. A switch without its tables cuts off all that it serves. */
static void report_refusals(const SharedFaults *shared, FabricReport *report)
{
    Fault of_hosts = fault_of(FAULT_HOSTS_REFUSE_SETS);

    if (shared->refusing.count > 1) {
        of_hosts.severity = SEVERITY_CRITICAL;
        of_hosts.holds_up = true;
    }
    if (shared->refusing.count)
        raise_for(report, of_hosts, &shared->refusing);
    if (shared->without_tables.count)
        raise_for(report, fault_of(FAULT_SWITCHES_LACK_TABLES), &shared->without_tables);
}

void shared_faults_report(const SharedFaults *shared, const Sm *sm, FabricReport *report)
{
    report_inactive(shared, report);
    report_refusals(shared, report);
    if (key_hold_of(sm) == KEY_HOLD_ON)
        report_key_hold(&shared->as_found, sm, report);
    else if (shared->held_back.count)
        report_held_back(shared, report);
    if (shared->without_room.count)
        report_lack_of_room(&shared->without_room, report);
}
