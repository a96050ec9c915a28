#include "qsmctl/help.h"

#define EXIT_STATUSES                                                                                                  \
    "\nExit status: 0 done or healthy, 1 refused or degraded, 2 no master, 3 no answer (it may be done),\n"            \
    "4 committed but not on all of the fabric, 64 wrong usage.\n"

static bool is_meant(const Command *command, char **words)
{
    g_auto(GStrv) own = g_strsplit(command->words, " ", -1);

    for (char **word = own; words && *words && *word; word++, words++)
        if (!g_str_equal(*word, *words))
            return false;
    return true;
}

static void append_examples(GString *text, const Command *command)
{
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);

    for (char **example = examples; *example; example++)
        g_string_append_printf(text, "  qsmctl %s\n", *example);
}

void help_print(GOptionContext *context, const GPtrArray *commands, char **words)
{
    g_autoptr(GString) summary = g_string_new("Commands:"), examples = g_string_new("Examples:\n");
    const Command *last = NULL;
    unsigned count = 0;

    for (unsigned i = 0; i < commands->len; i++) {
        const Command *command = g_ptr_array_index(commands, i);

        if (!is_meant(command, words))
            continue;
        g_string_append_printf(summary, "\n  %s%s%s\n      %s", command->words, *command->usage ? " " : "",
                               command->usage, command->help);
        append_examples(examples, command);
        last = command;
        count++;
    }
    g_string_append(examples, EXIT_STATUSES);
    if (!last) {
        help_print(context, commands, NULL);
    } else if (count == 1) {
        printf("Usage:\n  qsmctl [--socket PATH] [--json] [--timeout SECONDS] %s%s%s\n\n%s.\nIt gives up after %u "
               "s.\n\n%s",
               last->words, *last->usage ? " " : "", last->usage, last->help, last->timeout_s, examples->str);
    } else {
        g_option_context_set_summary(context, summary->str);
        g_option_context_set_description(context, examples->str);

        g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);

        g_print("%s", help);
    }
}
