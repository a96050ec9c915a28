#include "cluster/census.h"

#include <inttypes.h>
#include <malloc.h>

#include "cluster/state.h"

enum { ANSWERED_WITHIN_MS = 1000, TRACE_LINES = 150, HEAP_SLACK_PERCENT = 5 };

/* AddressSanitizer's heap is not the C library's. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak)); /* NOLINT(*reserved-identifier,cert-dcl*) */

static uint64_t heap_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

/* The heap is shared with the model and the trace, which remember what has happened. */
static void forget_the_past(Sim *sim)
{
    fab_age_requests(sim->fab);
    sim_run_ms(sim, ANSWERED_WITHIN_MS);
    fab_age_requests(sim->fab);
    if (!sim->failure && sim->trace->len > TRACE_LINES)
        g_ptr_array_remove_range(sim->trace, 0, sim->trace->len - TRACE_LINES);
}

static void count_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    uint64_t *sizes = user;

    sizes[SIZE_RECORDS]++;
    sizes[SIZE_DATABASE] += sizeof *key + g_bytes_get_size(value);
}

void census_take(Sim *sim, ChurnPeriod *period)
{
    uint64_t sizes[SIZES] = {0};

    forget_the_past(sim);
    sizes[SIZE_HEAP] = heap_bytes() - files_memory_bytes();
    db_compare_all(NULL, journal_committed(sim->processes[0].member->journal), count_record, sizes);
    for (unsigned i = 0; i < sim->setup.members; i++)
        sizes[SIZE_FOLDER] = MAX(sizes[SIZE_FOLDER], disk_bytes(sim->processes[i].disk));
    for (SizeKind kind = 0; kind < SIZES; kind++) {
        period->least[kind] = period->least[kind] ? MIN(period->least[kind], sizes[kind]) : sizes[kind];
        period->most[kind] = MAX(period->most[kind], sizes[kind]);
    }
}

/* Sizes rise and fall, with the log and by chance. One grows if it never falls back to where it has been. The log is
 * in the heap too, and would hide a slow leak there, so for the heap the low points are compared. */
void census_judge(Sim *sim, const GArray *periods, unsigned slack_percent)
{
    static const char *const names[SIZES] = {"the heap", "the number of records", "the database", "the data folder"};
    const ChurnPeriod *early = &g_array_index(periods, ChurnPeriod, periods->len / 2);
    const ChurnPeriod *last = &g_array_index(periods, ChurnPeriod, periods->len - 1);

    for (SizeKind kind = 0; kind < SIZES; kind++) {
        uint64_t bound = kind == SIZE_HEAP ? early->least[kind] * (100 + HEAP_SLACK_PERCENT) / 100
                                           : early->most[kind] * (100 + slack_percent) / 100;

        if (last->least[kind] > bound)
            sim_fail(sim, "%s grows: it is at least %" PRIu64 " in the last period, and the middle one allows %" PRIu64,
                     names[kind], last->least[kind], bound);
    }
}
