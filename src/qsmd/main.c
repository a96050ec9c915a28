#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sysexits.h>

#include "base/text.h"
#include "config/option_text.h"
#include "config/text_file.h"
#include "qsmd/background.h"
#include "qsmd/daemon.h"
#include "qsmd/logging.h"
#include "qsmd/observer.h"
#include "qsmd/restart.h"
#include "raft/folder.h"

static int complain(const GError *error, int exit_status)
{
    g_autofree char *line = text_printable(error->message);

    fprintf(stderr, "qsmd: %s\n", line);
    return exit_status;
}

static bool create_config(const Options *options, GError **error)
{
    g_autofree char *text = options_format(options);

    for (unsigned i = 0; i < options->warnings->len; i++)
        fprintf(stderr, "qsmd: %s\n", (char *)g_ptr_array_index(options->warnings, i));
    return text_file_write(options->config_to_create, text, error);
}

static bool run(Options *options, GError **error)
{
    const Pb__Restart *handed_over = restart_take_handed_over();

    if (restart_is_check())
        return restart_answer_check(options, error);
    if (options->config_to_create)
        return create_config(options, error);
    background_settle(options);
    if (options->is_daemon && !options->is_observer && !handed_over && !background_fork(error))
        return false;
    options->keeps_log |= handed_over != NULL;
    logging_start(options);
    bool has_run = options->is_observer ? observer_run(options, error) : daemon_run(options, handed_over, error);

    logging_stop();
    return has_run;
}

int main(int count G_GNUC_UNUSED, char **arguments)
{
    /* Until the daemon handles them: logrotate must not end one that is starting. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    setlocale(LC_CTYPE, "");

    g_autoptr(GError) error = NULL;
    g_autoptr(Options) options = options_parse(arguments, &error);

    if (!options)
        return complain(error, EX_USAGE);
    if (options->wants_version || options->wants_help) {
        g_autofree char *help = options_help();

        fputs(options->wants_help ? help : "qsmd " QSM_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    if (run(options, &error))
        return EXIT_SUCCESS;
    return complain(error, error->domain == LOG_FOLDER_REMOVED ? EX_USAGE : EXIT_FAILURE);
}
