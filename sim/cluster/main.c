/* qsm-sim: runs random stories, one for each seed. */
#include <stdio.h>
#include <stdlib.h>

#include "cluster/chaos.h"

int main(int count, char **arguments)
{
    int first = 1, runs = 200;
    gboolean is_verbose = FALSE, is_brief = FALSE, is_wide = FALSE, changes_members = FALSE;
    const GOptionEntry entries[] = {
        {"seed", 's', 0, G_OPTION_ARG_INT, &first, "The first seed (default 1)", "N"},
        {"runs", 'n', 0, G_OPTION_ARG_INT, &runs, "How many seeds (default 200)", "N"},
        {"wide", 'w', 0, G_OPTION_ARG_NONE, &is_wide, "Add restarts, splits and more strangers", NULL},
        {"members", 'm', 0, G_OPTION_ARG_NONE, &changes_members, "Add and remove members instead", NULL},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &is_verbose, "Print the trace of runs that pass too", NULL},
        {"brief", 'b', 0, G_OPTION_ARG_NONE, &is_brief, "Print one line for a failure, without its trace", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("- simulate a cluster under random faults");
    g_autoptr(GError) error = NULL;
    int failures = 0;

    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &count, &arguments, &error) || count > 1) {
        fprintf(stderr, "qsm-sim: %s; see --help\n", error ? error->message : "it takes no operands");
        return 2;
    }
    for (int seed = first; seed < first + runs; seed++) {
        Sim *sim = (changes_members ? chaos_run_members : is_wide ? chaos_run_wide : chaos_run)((uint32_t)seed);

        failures += sim_failure(sim) != NULL;
        if (is_verbose || (sim_failure(sim) && !is_brief))
            sim_print_trace(sim);
        else if (sim_failure(sim))
            fprintf(stderr, "seed %d: %s\n", seed, sim_failure(sim));
        sim_free(sim);
    }
    printf("%d runs from seed %d, of which %d broke a promise\n", runs, first, failures);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
