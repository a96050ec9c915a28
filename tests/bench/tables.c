/* How long a table of all NodeRecords takes, and the longest that a path query waits during each. */
#include <inttypes.h>

#include "bench/caller.h"
#include "bench/commands.h"

static struct {
    Caller lister, bystander;
    unsigned left, records;
    int64_t longest_us; /* Of the paths that were asked for during this table. */
    GArray *tables_us, *longest_paths_us, *paths_us;
} run;

static void got_path(Caller *caller, const struct umad_sa_packet *answer G_GNUC_UNUSED, size_t length G_GNUC_UNUSED)
{
    int64_t took_us = g_get_monotonic_time() - caller->asked_us;

    g_array_append_val(run.paths_us, took_us);
    run.longest_us = MAX(run.longest_us, took_us);
    if (run.left)
        caller_ask_path(caller, &run.lister, got_path);
}

static void ask_table(void);

static void got_table(Caller *caller, const struct umad_sa_packet *answer, size_t length)
{
    enum { NODE_RECORD_BYTES = 112 };
    int64_t took_us = g_get_monotonic_time() - caller->asked_us;

    g_array_append_val(run.tables_us, took_us);
    g_array_append_val(run.longest_paths_us, run.longest_us);
    run.records =
        answer->mad_hdr.status ? 0 : (unsigned)((length - offsetof(struct umad_sa_packet, data)) / NODE_RECORD_BYTES);
    if (--run.left)
        ask_table();
}

static void ask_table(void)
{
    run.longest_us = 0;
    caller_ask(&run.lister, UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0, "", 0, got_table);
}

bool tables_start(Command *command)
{
    static const char *const names[] = {"count", NULL};
    uint64_t count = 1;

    if (!read_fields(command, names, 1000, &count))
        return false;
    caller_init(&run.lister, command->fab, fab_end_port(command->fab, "h1"), 1);
    caller_init(&run.bystander, command->fab, fab_end_port(command->fab, "h2"), 1);
    run.left = (unsigned)MAX(count, 1);
    run.tables_us = g_array_new(FALSE, FALSE, sizeof(int64_t));
    run.longest_paths_us = g_array_new(FALSE, FALSE, sizeof(int64_t));
    run.paths_us = g_array_new(FALSE, FALSE, sizeof(int64_t));
    ask_table();
    caller_ask_path(&run.bystander, &run.lister, got_path);
    return true;
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median(GArray *times)
{
    g_array_sort(times, compare);
    return g_array_index(times, int64_t, times->len / 2);
}

bool tables_show_timings(Command *command)
{
    if (run.paths_us && run.paths_us->len && !run.left)
        g_string_append_printf(command->output,
                               "timings records=%u table_us=%" PRId64 " path_us=%" PRId64 " longest_path_us=%" PRId64
                               "\n",
                               run.records, median(run.tables_us), median(run.paths_us), median(run.longest_paths_us));
    return true;
}
