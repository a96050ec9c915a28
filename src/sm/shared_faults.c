#include "sm/shared_faults.h"

#include "sm/key_hold.h"
#include "sm/lft.h"
#include "sm/pkeys.h"
#include "sm/report.h"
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

/* One host that is not Active is a faulty port, even if it is the only host. */
static void report_inactive(const SharedFaults *shared, FabricReport *report)
{
    if (!shared->has_active_host && shared->inactive_hosts.count > 1) {
        g_autofree char *hosts = port_list_text(&shared->inactive_hosts);

        fabric_report_raise(report, (Fault){FAULT_NO_ACTIVE_HOST, .severity = SEVERITY_CRITICAL, .holds_up = true},
                            "%s: no host could be made Active; see the master's log for refused SMPs", hosts);
    } else if (shared->is_own_port_inactive) {
        fabric_report_raise(report, (Fault){FAULT_OWN_PORT_INACTIVE, .severity = SEVERITY_CRITICAL, .holds_up = true},
                            "the master's own port could not be made Active, so no host reaches the SA; see its log "
                            "for refused SMPs, or run qsmctl failover");
    }
}

static void report_held_back(const SharedFaults *shared, FabricReport *report)
{
    g_autofree char *ports = port_list_text(&shared->held_back);

    fabric_report_raise(
        report,
        (Fault){FAULT_KEYS_HELD_BACK, .holds_up = true,
                .severity = shared->has_held_back_host ? SEVERITY_CRITICAL : SEVERITY_WARNING},
        "%s: P_Keys are withheld, since this master's policy may be out of date; restore the quorum, or "
        "run qsmctl recover --trust-policy",
        ports);
}

static void report_key_hold(const PortList *differing, const Sm *sm, FabricReport *report)
{
    g_autofree char *ports = port_list_text(differing);

    fabric_report_raise(report, (Fault){FAULT_KEYS_AS_FOUND, .severity = SEVERITY_CRITICAL, .holds_up = true},
                        "%s: P_Keys are left as they were found, since the running fabric did not match %s run qsmctl "
                        "recover --trust-policy",
                        differing->count ? ports : "no port differs from the policy any more",
                        sm->view->holdover.is_policy_presumed
                            ? "this lone member's policy; restore the quorum, or"
                            : "this new cluster's files; correct the policy if need be, and then");
}

/* One port that lacks room is a faulty port. Several mean that the policy does not fit the fabric. */
static void report_lack_of_room(const PortList *list, FabricReport *report)
{
    g_autofree char *text =
        list->count > 1 ? port_list_text(list)
                        : port_sentence(list->named[0], "its P_Key table, or its switch port's, is too small for its "
                                                        "partitions, so it lacks some; take it out of some partitions");

    if (list->count == 1)
        fabric_report_add_fault(report, SEVERITY_WARNING, text);
    else
        fabric_report_raise(
            report, (Fault){FAULT_KEYS_LACK_ROOM, .severity = SEVERITY_CRITICAL, .holds_up = true},
            "%s: P_Keys are withheld, since these ports' tables, or their switch ports', are too small for "
            "their partitions; take them out of some partitions",
            text);
}

/* One host that refuses is a faulty port. A switch without its tables cuts off all that it serves. */
static void report_refusals(const SharedFaults *shared, FabricReport *report)
{
    g_autofree char *hosts = port_list_text(&shared->refusing), *switches = port_list_text(&shared->without_tables);
    bool are_several = shared->refusing.count > 1;

    if (shared->refusing.count)
        fabric_report_raise(report,
                            (Fault){FAULT_HOSTS_REFUSE_SETS, .holds_up = are_several,
                                    .severity = are_several ? SEVERITY_CRITICAL : SEVERITY_WARNING},
                            "%s: the P_Keys, the SA's address or a ClientReregister have not been taken; see the "
                            "master's log for refused SMPs, and check the firmware",
                            hosts);
    if (shared->without_tables.count)
        fabric_report_raise(report,
                            (Fault){FAULT_SWITCHES_LACK_TABLES, .severity = SEVERITY_CRITICAL, .holds_up = true},
                            "%s: unicast or multicast routes have not been taken; see the master's log for refused "
                            "SMPs, and check the firmware",
                            switches);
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
