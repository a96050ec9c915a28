/* qsm-bridge: makes the model the fabric of a guest's kernel. docs/kernel-bed.md describes the bed. */
#include "base/error.h"
#include "kernel/bridge.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* The time is that of the kernel's own log. */
static void log_line(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level, const char *message,
                     G_GNUC_UNUSED void *user)
{
    fprintf(stderr, "[%.3f] %s\n", (double)g_get_monotonic_time() / G_USEC_PER_SEC, message);
}

static bool run(int argc, char **argv, GError **error)
{
    g_autofree char *on_plug = NULL, *topology = NULL;
    int port = 0;
    const GOptionEntry options[] = {
        {"console", 0, 0, G_OPTION_ARG_INT, &port, "Take console commands on this port of 127.0.0.1", "PORT"},
        {"on-plug", 0, 0, G_OPTION_ARG_FILENAME, &on_plug, "Run this with its host when an adapter appears", "PROGRAM"},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("FILE HOST...");

    g_option_context_set_summary(context, "Simulates the fabric in FILE, and gives each HOST's adapter to the kernel.");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc < 3 || port < 1 || port > UINT16_MAX)
        return error_set(error, "something is missing; give --console PORT, a topology file and at least one host");
    if (!g_file_get_contents(argv[1], &topology, NULL, error))
        return false;
    Fab *fab = fab_new_from_text(topology, argv[1], 1, error);
    g_autoptr(Bridge) bridge = fab ? bridge_new(fab, argv + 2, on_plug, (uint16_t)port, error) : NULL;

    if (bridge)
        bridge_run(bridge);
    return bridge != NULL;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    g_log_set_default_handler(log_line, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT}, NULL);
    if (run(argc, argv, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "qsm-bridge: %s\n", error->message);
    return EXIT_FAILURE;
}
