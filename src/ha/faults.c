#include "ha/faults.h"

#include "ha/state.h"

static int64_t unix_ms(const Role *role)
{
    return role->now_ms + role->setup.unix_offset_ms;
}

int64_t faults_acknowledged_until(const Role *role, uint32_t id)
{
    for (size_t i = 0; i < role->record->n_acknowledgements; i++) {
        const Pb__Mastership__Acknowledgement *entry = role->record->acknowledgements[i];

        if (entry->fault == id && entry->until_unix_ms > unix_ms(role))
            return entry->until_unix_ms;
    }
    return 0;
}

void faults_tell(const Role *role, ToldFaults *told, Pb__Heartbeat__Fabric *fabric)
{
    const FabricReport *report = role->report;
    g_autofree int64_t *untils = g_new(int64_t, report->marks->len);

    *told = (ToldFaults){0};
    for (unsigned i = 0; i < report->marks->len; i++) {
        FaultMark mark = g_array_index(report->marks, FaultMark, i);

        untils[i] = faults_acknowledged_until(role, mark.id);
        told->open[mark.severity] += !untils[i];
        told->acknowledged[mark.severity] += untils[i] != 0;
        fabric->acknowledged_faults += untils[i] != 0;
        if (mark.holds_up && !*fabric->shortfall)
            fabric->shortfall = report->faults->pdata[i];
    }
    for (unsigned rank = 0; rank <= SEVERITIES; rank++)
        for (unsigned i = 0; i < report->marks->len && fabric->n_faults < MAX_FAULTS_TOLD; i++) {
            FaultMark mark = g_array_index(report->marks, FaultMark, i);

            if (rank != (untils[i] ? SEVERITIES : mark.severity))
                continue;
            size_t at = fabric->n_faults++;

            pb__heartbeat__mark__init(&told->marks[at]);
            told->marks[at].id = mark.id;
            told->marks[at].severity = mark.severity;
            told->marks[at].acknowledged_until_unix_ms = untils[i];
            told->mark_pointers[at] = &told->marks[at];
            told->sentences[at] = report->faults->pdata[i];
        }
    fabric->faults = told->sentences;
    fabric->marks = told->mark_pointers;
    fabric->n_marks = fabric->n_faults;
    fabric->open_faults = told->open;
    fabric->acknowledged_by_severity = told->acknowledged;
    fabric->n_open_faults = fabric->n_acknowledged_by_severity = SEVERITIES;
}

bool faults_has_room(const Role *role, uint32_t id)
{
    unsigned others = 0;

    for (size_t i = 0; i < role->record->n_acknowledgements; i++)
        others += role->record->acknowledgements[i]->fault != id &&
                  role->record->acknowledgements[i]->until_unix_ms > unix_ms(role);
    return others < MAX_ACKNOWLEDGEMENTS;
}

bool faults_acknowledge(Role *role, uint32_t id, int64_t duration_ms, int64_t *until)
{
    if (role->orders.fault)
        return false;
    role->orders.fault = id;
    *until = role->orders.fault_until_unix_ms = duration_ms ? unix_ms(role) + duration_ms : 0;
    return true;
}

GPtrArray *faults_next_acknowledgements(const Role *role, Pb__Mastership__Acknowledgement *ordered)
{
    GPtrArray *next = g_ptr_array_new();

    for (size_t i = 0; i < role->record->n_acknowledgements; i++) {
        Pb__Mastership__Acknowledgement *entry = role->record->acknowledgements[i];

        if (entry->fault != role->orders.fault && entry->until_unix_ms > unix_ms(role))
            g_ptr_array_add(next, entry);
    }
    pb__mastership__acknowledgement__init(ordered);
    ordered->fault = role->orders.fault;
    ordered->until_unix_ms = role->orders.fault_until_unix_ms;
    if (ordered->until_unix_ms)
        g_ptr_array_add(next, ordered);
    return next;
}
