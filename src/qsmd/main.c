#include <locale.h>
#include <stdio.h>
#include <sysexits.h>

#include "base/text.h"
#include "qsmd/daemon.h"
#include "qsmd/logging.h"

static int complain(const GError *error, int exit_status)
{
    g_autofree char *line = text_printable(error->message);

    fprintf(stderr, "qsmd: %s\n", line);
    return exit_status;
}

int main(int count G_GNUC_UNUSED, char **arguments)
{
    setlocale(LC_CTYPE, "");

    g_autoptr(GError) error = NULL;
    g_autoptr(Options) options = options_parse(arguments, &error);

    if (!options)
        return complain(error, EX_USAGE);
    if (options->wants_version) {
        puts("qsmd " QSM_VERSION);
        return EXIT_SUCCESS;
    }
    logging_start(options->is_verbose);
    bool has_run = daemon_run(options, &error);

    logging_stop();
    return has_run ? EXIT_SUCCESS : complain(error, EXIT_FAILURE);
}
