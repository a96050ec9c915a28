#include "sm/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "sm/paths.h"
#include "sm/pkeys.h"

enum { MAX_FAULTS = 100 };

static bool has_manager(const Sm *sm, const Port *port)
{
    for (unsigned i = 0; i < sm->member_guids->len; i++)
        if (g_array_index(sm->member_guids, uint64_t, i) == port->guid)
            return true;
    return port->info.capabilities & CAPABILITY_IS_SM;
}

static const char *fault_of(Port *port)
{
    static const char *const link_faults[] = {
        [LINK_UNANSWERED] = "the link is up but the far end does not answer; check that node",
        [LINK_DUPLICATE_GUID] =
            "the far end has a GUID that is in use elsewhere, and is left out; replace or reflash it",
        [LINK_BAD_NODE_INFO] =
            "the far end gives a GUID of 0 or an impossible port, and is left out; check its firmware",
        [LINK_TOO_FAR] = "the far end is beyond the 63 hops of a directed route, and is left out",
    };
    const PortNotes *notes = port_notes(port);

    if (notes->fault != LINK_FINE)
        return link_faults[notes->fault];
    if (notes->is_mute)
        return "does not answer; it keeps its LID and routes, and is asked again with each sweep";
    if (port->guid && !port->lid)
        return "no LID is left for it; lower the LMC or remove the switch with the smallest table";
    if (notes->lacks_pkey_room)
        return "its P_Key table, or its switch port's, is too small for its partitions, so it lacks some";
    if (port->peer && port->info.state != PORT_ACTIVE && !is_mute(port) && !is_mute(port->peer))
        return "the link is up but could not be made Active; see the log for refused SMPs";
    return NULL;
}

static void add_fault(FabricReport *report, Port *port)
{
    const char *fault = fault_of(port);

    report->pkey_shortfalls += port_notes(port)->lacks_pkey_room || (pkey_capacity(port) && !port->has_pkeys);
    if (!fault || report->faults->len > MAX_FAULTS)
        return;
    g_autofree char *name = text_printable(port->node->description);

    g_ptr_array_add(report->faults, report->faults->len == MAX_FAULTS
                                        ? g_strdup("more faults are not listed")
                                        : g_strdup_printf("0x%016" PRIx64 " \"%s\" port %u: %s", port->node->info.guid,
                                                          name, port->number, fault));
}

void report_send(Sm *sm)
{
    g_autoptr(FabricReport) report = fabric_report_new();

    report->epoch = sm->has_started ? sm->epoch : 0;
    report->surveys = sm->surveys_done;
    report->sweeps = sm->sweep_number;
    report->revision = sm->written_revision;
    report->is_up = sm->is_up && sm->is_surveyed;
    report->switches = sm->fabric->switches->len;
    report->end_ports = fabric_end_ports(sm->fabric);
    if (sm->has_started && !sm->is_surveyed)
        g_ptr_array_add(report->faults, g_strdup("this member's own link is down or its switch does not answer"));
    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node) {
            if (report->is_up)
                add_fault(report, port);
            if (!port->guid || port == sm->self || !has_manager(sm, port) || !path_exists(sm, port))
                continue;
            ManagerPort manager = {port->guid, port->info.settings.lid, port->info.capabilities & CAPABILITY_IS_SM,
                                   path_to(sm, port)};

            manager.route.m_key = sm->policy.options.m_key;
            g_array_append_val(report->managers, manager);
        }
    }
    sm->hooks.report(sm->hooks.user, report);
}
