#include "qsmctl/invocation.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "config/options.h"

enum { TIMEOUT_MAX_S = 1000000 };

static char *command_usage(const Command *command)
{
    return g_strconcat(command->words, command->takes & TAKES_TO ? " [--to NAME]" : "",
                       command->takes & TAKES_DRY_RUN ? " [--dry-run]" : "", command->operand ? " " : "",
                       command->operand, NULL);
}

static void describe_commands(GOptionContext *context)
{
    g_autoptr(GString) summary = g_string_new("Commands:");
    g_autoptr(GString) examples = g_string_new("Examples:\n");

    for (const Command *command = commands; command->words; command++) {
        g_autofree char *usage = command_usage(command);

        g_string_append_printf(summary, "\n  %-34s%s", usage, command->help);
        g_string_append_printf(examples, "  qsmctl %s\n", command->example);
    }
    g_string_append(examples, "\nExit status: 0 done or healthy, 1 failed or degraded, 2 no master, 3 no answer, "
                              "64 wrong usage.\n");
    g_option_context_set_summary(context, summary->str);
    g_option_context_set_description(context, examples->str);
}

/* Returns the words after the command's own, or NULL if they do not start with those. */
static char **match_command(const Command *command, char **words)
{
    g_auto(GStrv) wanted = g_strsplit(command->words, " ", -1);

    for (char **word = wanted; *word; word++, words++)
        if (g_strcmp0(*word, *words) != 0)
            return NULL;
    return words;
}

static bool take_operands(Invocation *invocation, char **operands, GError **error)
{
    const Command *command = invocation->command;
    g_autofree char *usage = command_usage(command);
    unsigned given = (invocation->to ? TAKES_TO : 0) | (invocation->is_dry_run ? TAKES_DRY_RUN : 0);
    unsigned stray = given & ~command->takes;

    if (stray)
        return error_set(error, "%s does not take %s; usage: qsmctl %s", command->words,
                         stray & TAKES_TO ? "--to" : "--dry-run", usage);
    if (invocation->to && !*invocation->to)
        return error_set(error, "--to is empty; name a member, or leave it out for the best standby");
    if (command->operand && !*operands)
        return error_set(error, "%s is missing; usage: qsmctl %s", command->operand, usage);
    if (command->operand)
        invocation->operand = g_strdup(*operands++);
    return !*operands || error_set(error, "unexpected argument \"%s\"; usage: qsmctl %s", *operands, usage);
}

static bool take_command(Invocation *invocation, char **words, GError **error)
{
    if (!words)
        return error_set(error, "no command given; try qsmctl status, or qsmctl --help for the others");
    for (invocation->command = commands; invocation->command->words; invocation->command++) {
        char **operands = match_command(invocation->command, words);

        if (operands)
            return take_operands(invocation, operands, error);
    }

    g_autofree char *typed = g_strjoinv(" ", words);

    return error_set(error, "\"%s\" is no command; qsmctl --help lists them", typed);
}

static bool take_timeout(Invocation *invocation, const char *text, GError **error)
{
    char *end = NULL;
    double seconds = text ? g_ascii_strtod(text, &end) : invocation->command->timeout_s;

    if ((end && *end) || !(seconds >= 0.001 && seconds <= TIMEOUT_MAX_S))
        return error_set(error, "--timeout: \"%s\" is not allowed; use seconds from 0.001 to %d", text, TIMEOUT_MAX_S);
    invocation->timeout_ms = (int64_t)(seconds * 1000);
    return true;
}

bool invocation_parse(char **arguments, Invocation *invocation, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new("COMMAND - operate a QuorumSM cluster");
    g_auto(GStrv) rest = g_strdupv(arguments);
    g_auto(GStrv) words = NULL;
    g_autofree char *timeout = NULL;
    g_autoptr(GError) cause = NULL;
    gboolean wants_version = FALSE;
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &invocation->socket,
         "qsmd's socket (default: $QSM_SOCKET, or " DEFAULT_SOCKET ")", "PATH"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &invocation->wants_json, "Print one JSON object, also for an error", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout, "When to give up (default: status 5, wait-up 300, else 60)",
         "SECONDS"},
        {"to", 0, 0, G_OPTION_ARG_STRING, &invocation->to, "The next master (default: the best standby)", "NAME"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &invocation->is_dry_run, "Only show what would change", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &wants_version, "Print the version and exit", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL, NULL},
        G_OPTION_ENTRY_NULL,
    };

    g_option_context_add_main_entries(context, entries, NULL);
    describe_commands(context);
    if (!g_option_context_parse_strv(context, &rest, &cause)) {
        invocation->wants_json = g_strv_contains((const char *const *)arguments, "--json");
        return error_set(error, "%s; qsmctl --help lists the options", cause->message);
    }
    if (wants_version) {
        puts("qsmctl " QSM_VERSION);
        exit(EXIT_SUCCESS);
    }
    if (invocation->socket && !*invocation->socket)
        return error_set(error, "--socket is empty; give a path, or leave it out");
    if (!invocation->socket) {
        const char *inherited = g_getenv("QSM_SOCKET");

        invocation->socket = g_strdup(inherited && *inherited ? inherited : DEFAULT_SOCKET);
    }
    return take_command(invocation, words, error) && take_timeout(invocation, timeout, error);
}

void invocation_clear(Invocation *invocation)
{
    g_free(invocation->operand);
    g_free(invocation->socket);
    g_free(invocation->to);
}
