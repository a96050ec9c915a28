#include "model/report.h"

#include <inttypes.h>

const char *finding_kind_name(FindingKind kind)
{
    static const char *const names[] = {"lids", "pkeys", "enforcement", "sls", "routes", "settings", "features"};

    G_STATIC_ASSERT(G_N_ELEMENTS(names) == FINDING_KINDS);
    return names[kind];
}

static void start_faults(FabricReport *report)
{
    report->faults = g_ptr_array_new_with_free_func(g_free);
    report->marks = g_array_new(FALSE, FALSE, sizeof(FaultMark));
    memset(report->fault_counts, 0, sizeof report->fault_counts);
}

FabricReport *fabric_report_new(void)
{
    FabricReport *report = g_atomic_rc_box_new0(FabricReport);

    report->managers = g_array_new(FALSE, FALSE, sizeof(ManagerPort));
    start_faults(report);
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

void fabric_report_add_marked(FabricReport *report, FaultMark mark, const char *sentence)
{
    enum { MAX_FAULTS = 100 };
    unsigned earlier = report->fault_counts[mark.severity]++;

    if (earlier > MAX_FAULTS)
        return;
    char *text = earlier < MAX_FAULTS
                     ? g_strdup(sentence)
                     : g_strdup_printf("more faults of the severity %s are not listed", severity_name(mark.severity));

    if (earlier == MAX_FAULTS)
        mark.id = fault_id_of(text);
    g_ptr_array_add(report->faults, text);
    g_array_append_val(report->marks, mark);
}

void fabric_report_add_fault(FabricReport *report, Severity severity, const char *sentence)
{
    fabric_report_add_marked(report, (FaultMark){.id = fault_id_of(sentence), .severity = severity}, sentence);
}

void fabric_report_raise(FabricReport *report, Fault fault, const char *format, ...)
{
    /* Acknowledgements store ids, so these names never change. */
    static const char *const names[] = {[FAULT_NO_ACTIVE_HOST] = "no_active_host",
                                        [FAULT_ADAPTIVE_ROUTING] = "adaptive_routing",
                                        [FAULT_VIRTUAL_PORTS] = "virtual_ports",
                                        [FAULT_VIRTUAL_LIDS] = "virtual_lids",
                                        [FAULT_OWN_PORT_INACTIVE] = "own_port_inactive",
                                        [FAULT_KEYS_HELD_BACK] = "keys_held_back",
                                        [FAULT_KEYS_AS_FOUND] = "keys_as_found",
                                        [FAULT_KEYS_LACK_ROOM] = "keys_lack_room",
                                        [FAULT_NO_BROADCAST_GROUP] = "no_broadcast_group",
                                        [FAULT_JOIN_RATE] = "join_rate",
                                        [FAULT_JOIN_MTU] = "join_mtu",
                                        [FAULT_JOIN_PARAMETERS] = "join_parameters",
                                        [FAULT_JOIN_PORT_LIMIT] = "join_port_limit",
                                        [FAULT_JOIN_SA_LIMIT] = "join_sa_limit",
                                        [FAULT_SERVICE_PORT_LIMIT] = "service_port_limit",
                                        [FAULT_SERVICE_SA_LIMIT] = "service_sa_limit",
                                        [FAULT_SUBSCRIPTION_LIMIT] = "subscription_limit",
                                        [FAULT_MLIDS_RESERVED] = "mlids_reserved",
                                        [FAULT_MULTICAST_TABLES_FULL] = "multicast_tables_full",
                                        [FAULT_GROUPS_NOT_CREATED] = "groups_not_created",
                                        [FAULT_HOSTS_REFUSE_SETS] = "hosts_refuse_sets",
                                        [FAULT_SWITCHES_LACK_TABLES] = "switches_lack_tables"};
    va_list arguments;

    G_STATIC_ASSERT(G_N_ELEMENTS(names) == FAULT_KINDS);
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    g_autofree char *identity =
        g_strdup_printf("%s %" PRIx64 " %s", names[fault.kind], fault.place, severity_name(fault.severity));

    va_end(arguments);
    fabric_report_add_marked(report, (FaultMark){fault_id_of(identity), fault.severity, fault.holds_up}, sentence);
}

static void add_faults_of(FabricReport *report, const FabricReport *other)
{
    for (unsigned i = 0; i < other->marks->len; i++)
        fabric_report_add_marked(report, g_array_index(other->marks, FaultMark, i), other->faults->pdata[i]);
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
    start_faults(report);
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
