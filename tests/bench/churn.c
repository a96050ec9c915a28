/* qsm-churn: a week of ordinary change in the cluster simulation, and what the cluster holds on each day. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cluster/churn.h"

enum { HOUR_MS = 3600000, DAY_HOURS = 24, ENTRIES_IN_AN_HOUR = 170, PERIODS = 7, PAUSE_MS = 20000, LIDS = 128 };

static void print_period(const ChurnPeriod *period, void *number)
{
    printf("%6u%8" PRIu64, ++*(unsigned *)number, period->events);
    for (SizeKind kind = 0; kind < SIZES; kind++) {
        unsigned unit = kind == SIZE_RECORDS ? 1 : 1024;

        printf("%9" PRIu64 " -%6" PRIu64, period->least[kind] / unit, period->most[kind] / unit);
    }
    printf("\n");
    fflush(stdout);
}

int main(int count, char **arguments)
{
    int seed = 1, hours = DAY_HOURS;
    unsigned number = 0;
    const GOptionEntry entries[] = {
        {"seed", 's', 0, G_OPTION_ARG_INT, &seed, "The seed (default 1)", "N"},
        {"hours", 0, 0, G_OPTION_ARG_INT, &hours, "The length of each of seven periods (default 24)", "N"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("- simulate a cluster through a week of change");
    g_autoptr(GError) error = NULL;

    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &count, &arguments, &error) || count > 1 || hours < 1) {
        fprintf(stderr, "qsm-churn: %s; see --help\n",
                error ? error->message : "it takes no operands, and at least an hour");
        return 2;
    }
    /* A period must hold a few snapshots, so shorter ones than a day take them more often than the daemon. */
    unsigned snapshot_entries = hours < DAY_HOURS ? (unsigned)hours * ENTRIES_IN_AN_HOUR : 0;
    Sim *sim = sim_new(&(SimSetup){.seed = (uint32_t)seed, .snapshot_entries = snapshot_entries});

    printf("simulated: periods of %d hours, with the least and the most in each\n%6s%8s%17s%17s%17s%17s\n", hours,
           "period", "events", "heap, KiB", "records", "database, KiB", "folder, KiB");
    churn_run(sim, &(ChurnSetup){(int64_t)hours * HOUR_MS, PERIODS, PAUSE_MS, LIDS, NULL, print_period, &number, 0});
    int status = sim_failure(sim) ? EXIT_FAILURE : EXIT_SUCCESS;

    if (status)
        sim_print_trace(sim);
    sim_free(sim);
    return status;
}
