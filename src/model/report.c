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
    report->faults = g_ptr_array_new_with_free_func(g_free);
    report->marks = g_array_new(FALSE, FALSE, sizeof(FaultMark));
    report->pending_ports = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (unsigned kind = 0; kind < FINDING_KINDS; kind++)
        report->findings[kind].examples = g_ptr_array_new_with_free_func(g_free);
    return report;
}

const char *severity_name(Severity severity)
{
    static const char *const names[] = {"critical", "warning", "info"};

    return names[severity];
}

uint32_t fault_id_of(const char *sentence)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, sentence, -1);

    digest[2 * sizeof(uint32_t)] = 0;
    return MAX(fault_id_parse(digest), 1);
}

uint32_t fault_id_parse(const char *text)
{
    guint64 id;

    return g_ascii_string_to_unsigned(text, 16, 1, UINT32_MAX, &id, NULL) ? (uint32_t)id : 0;
}

void fabric_report_add_fault(FabricReport *report, Severity severity, const char *sentence)
{
    enum { MAX_FAULTS = 100 };
    unsigned earlier = report->fault_counts[severity]++;

    if (earlier > MAX_FAULTS)
        return;
    char *text = earlier < MAX_FAULTS
                     ? g_strdup(sentence)
                     : g_strdup_printf("more faults of the severity %s are not listed", severity_name(severity));

    g_ptr_array_add(report->faults, text);
    g_array_append_val(report->marks, ((FaultMark){fault_id_of(text), severity}));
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
    g_array_unref(report->marks);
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
