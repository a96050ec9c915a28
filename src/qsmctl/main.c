/* qsmctl: the operator's tool. It asks one member's qsmd, which forwards what is not its own to answer. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "qsmctl/invocation.h"

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_auto(Invocation) invocation = {0};
    g_autoptr(GError) error = NULL;

    setlocale(LC_CTYPE, "");

    bool is_understood = invocation_parse(argv, &invocation, &error);
    g_auto(Result) result =
        is_understood ? invocation.command->run(&invocation) : result_new(EXIT_USAGE, "%s", error->message);

    if (invocation.wants_json)
        result_print_json(&result);
    else if (result.details && invocation.command->print)
        invocation.command->print(&result);
    else
        result_print_text(&result);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return result.exit_status;
    fprintf(stderr, "cannot write the output: %s; check where it goes\n", g_strerror(errno));
    return result.exit_status == EXIT_SUCCESS ? EXIT_FAILURE : result.exit_status;
}
