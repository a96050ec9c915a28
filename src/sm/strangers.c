#include "sm/strangers.h"

#include "db/format.h"
#include "sm/m_keys.h"

/* An OpenSM ignores a master with another SM_Key, and writes to every port that lets it. */
static bool is_every_port_guarded(const Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->guid && !port->info.settings.m_key_protection)
                return false;
    return true;
}

static bool has_guarded_port(const Sm *sm)
{
    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->guid && m_key_is_derived(sm, port->guid, port->info.settings.m_key))
                return true;
    return false;
}

void strangers_describe(const Sm *sm, FabricReport *report)
{
    report->known_revision = sm->policy.revision;
    report->bars_strangers = partitions_isolate(sm->policy.partitions) && db_format(sm->view) >= FORMAT_WITH_HOST_CARE;
    report->has_guarded_port = m_keys_secret(sm)->exists && m_keys_are_per_port(sm) && has_guarded_port(sm);
    if (sm->policy.options.is_sm_key_auto && m_keys_secret(sm)->exists && m_keys_are_per_port(sm) &&
        is_every_port_guarded(sm))
        report->derived_sm_key = key_secret_sm_key(m_keys_secret(sm));
}

static void report_manager(const Sm *sm, FabricReport *report, const Port *port)
{
    bool is_barred = report->bars_strangers && !guid_list_has(&sm->policy.options.allowed_sm_guids, port->guid);

    fault_raise_at(report->faults, is_barred ? FAULT_FOREIGN_SM_BARRED : FAULT_FOREIGN_SM, port, NULL);
}

/* It is the operator's choice, and hosts can talk as the policy allows, so the cluster is healthy all the same. */
static void report_open_ports(const Sm *sm, FabricReport *report)
{
    const FabricOptions *options = &sm->policy.options;
    const char *remedy = "run qsmctl policy set m_key auto";

    if (!partitions_isolate(sm->policy.partitions) || (options->m_key && options->m_key_protection_level) ||
        (options->is_m_key_auto && m_keys_secret(sm)->exists))
        return;
    if (db_format(sm->view) < FORMAT_WITH_HOST_CARE)
        remedy = options->is_m_key_auto ? "run qsmctl upgrade finalize"
                                        : "run qsmctl upgrade finalize, and then qsmctl policy set m_key auto";
    else if (options->is_m_key_auto)
        remedy = "restore the quorum";
    fault_raise(report->faults, fault_of(FAULT_NO_M_KEY), remedy, NULL);
}

void strangers_report(const Sm *sm, FabricReport *report)
{
    if (!report->is_up)
        return;
    report_open_ports(sm, report);
    for (unsigned i = 0; i < report->managers->len; i++) {
        const Port *port = fabric_port(sm->fabric, g_array_index(report->managers, ManagerPort, i).guid);

        if (port && !is_members_port(sm, port))
            report_manager(sm, report, port);
    }
}
