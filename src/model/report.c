#include "model/report.h"

const char *finding_kind_name(FindingKind kind)
{
    static const char *const names[] = {"lids", "pkeys", "enforcement", "sls", "routes", "settings", "features"};

    G_STATIC_ASSERT(G_N_ELEMENTS(names) == FINDING_KINDS);
    return names[kind];
}

FabricReport *fabric_report_new(void)
{
    FabricReport *report = g_atomic_rc_box_new0(FabricReport);

    report->managers = g_array_new(FALSE, FALSE, sizeof(ManagerPort));
    report->faults = faults_new();
    report->pending_ports = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (unsigned kind = 0; kind < FINDING_KINDS; kind++)
        report->findings[kind].examples = g_ptr_array_new_with_free_func(g_free);
    return report;
}

static void add_faults_of(FabricReport *report, const FabricReport *other)
{
    for (unsigned i = 0; i < other->faults->len; i++)
        faults_add(report->faults, other->faults->pdata[i]);
}

FabricReport *fabric_report_join(FabricReport *of_sweep, const FabricReport *of_sa)
{
    if (!of_sweep->epoch || of_sweep->epoch != of_sa->epoch)
        return fabric_report_ref(of_sweep);
    FabricReport *report = g_atomic_rc_box_dup(sizeof *report, of_sweep);

    g_array_ref(report->managers);
    g_array_ref(report->pending_ports);
    for (unsigned kind = 0; kind < FINDING_KINDS; kind++)
        g_ptr_array_ref(report->findings[kind].examples);
    report->groups_revision = of_sa->groups_revision;
    report->lacks_groups = of_sa->lacks_groups;
    report->faults = faults_new();
    add_faults_of(report, of_sa); /* First, since each stands for many hosts. */
    add_faults_of(report, of_sweep);
    return report;
}

FabricReport *fabric_report_ref(FabricReport *report)
{
    return g_atomic_rc_box_acquire(report);
}

static void clear_report(void *data)
{
    FabricReport *report = data;

    g_array_unref(report->managers);
    g_ptr_array_unref(report->faults);
    g_array_unref(report->pending_ports);
    for (unsigned kind = 0; kind < FINDING_KINDS; kind++)
        g_ptr_array_unref(report->findings[kind].examples);
}

void fabric_report_unref(FabricReport *report)
{
    g_atomic_rc_box_release_full(report, clear_report);
}

const ManagerPort *fabric_report_manager(const FabricReport *report, uint64_t guid)
{
    for (unsigned i = 0; i < report->managers->len; i++)
        if (g_array_index(report->managers, ManagerPort, i).guid == guid)
            return &g_array_index(report->managers, ManagerPort, i);
    return NULL;
}
