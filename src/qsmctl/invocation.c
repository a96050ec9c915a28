#include "qsmctl/invocation.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "config/options.h"
#include "qsmctl/help.h"

enum { TIMEOUT_MAX_S = 1000000 };

/* An option of some command, and what the command line says about it. */
typedef struct {
    char *flag, *name; /* With and without its dashes. */
    char **values;
    gboolean is_on;
} Flag;

static void flag_free(void *data)
{
    Flag *flag = data;

    g_free(flag->flag);
    g_strfreev(flag->values);
    g_free(flag);
}

/* Splits a usage into its options and operands, as "[--to NAME]" and "FILE". */
static char **usage_parts(const Command *command)
{
    return *command->usage ? g_regex_split_simple(" (?![^\\[]*\\])", command->usage, 0, 0) : g_new0(char *, 1);
}

static char *flag_of(const char *part)
{
    return g_str_has_prefix(part, "[-") ? g_strndup(part + 1, strcspn(part + 1, " ]")) : NULL;
}

static gboolean is_flag(const void *flag, const void *text)
{
    return g_str_equal(((const Flag *)flag)->flag, text);
}

static void add_flags(GOptionContext *context, const Command *command, GPtrArray *flags)
{
    g_auto(GStrv) parts = usage_parts(command);

    for (char **part = parts; *part; part++) {
        g_autofree char *text = flag_of(*part);

        if (!text || g_ptr_array_find_with_equal_func(flags, text, is_flag, NULL))
            continue;
        Flag *flag = g_new0(Flag, 1);
        bool has_value = strchr(*part, ' ');

        flag->flag = g_steal_pointer(&text);
        flag->name = flag->flag + strspn(flag->flag, "-");
        g_ptr_array_add(flags, flag);
        GOptionEntry entries[] = {{flag->name, flag->name[1] ? '\0' : flag->name[0], G_OPTION_FLAG_HIDDEN,
                                   has_value ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
                                   has_value ? (void *)&flag->values : (void *)&flag->is_on, NULL, NULL},
                                  G_OPTION_ENTRY_NULL};

        g_option_context_add_main_entries(context, entries, NULL);
    }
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

static bool take_flag(Invocation *invocation, char **parts, const Flag *flag, GError **error)
{
    for (char **part = parts; *part; part++) {
        g_autofree char *text = flag_of(*part);

        if (g_strcmp0(text, flag->flag) != 0)
            continue;
        if (flag->is_on)
            request_add(invocation->request, flag->name, "", NULL);
        for (char **value = flag->values; value && *value; value++) {
            if (!**value)
                return error_set(error, "%s is empty", flag->flag);
            if (!value[1] || g_str_has_suffix(*part, "...")) /* Unless it repeats, the last one counts. */
                request_add(invocation->request, flag->name, *value, NULL);
        }
        return true;
    }
    return error_set(error, "%s does not take %s", invocation->command->words, flag->flag);
}

static bool take_arguments(Invocation *invocation, char **operands, const GPtrArray *flags, GError **error)
{
    g_auto(GStrv) parts = usage_parts(invocation->command);

    invocation->request = request_new(invocation->command->words);
    for (unsigned i = 0; i < flags->len; i++) {
        const Flag *flag = g_ptr_array_index(flags, i);

        if ((flag->values || flag->is_on) && !take_flag(invocation, parts, flag, error))
            return false;
    }
    for (char **part = parts; *part; part++) {
        bool repeats = g_str_has_suffix(*part, **part == '[' ? "...]" : "...");

        if (g_str_has_prefix(*part, "[-"))
            continue;
        if (!*operands && **part != '[')
            return error_set(error, "%s is missing", *part);
        for (bool wants_more = true; wants_more && *operands; wants_more = repeats)
            request_add_operand(invocation->request, *operands++);
    }
    return !*operands || error_set(error, "unexpected argument \"%s\"", *operands);
}

static bool take_command(Invocation *invocation, const GPtrArray *commands, char **words, const GPtrArray *flags,
                         GError **error)
{
    if (!words)
        return error_set(error, "no command given; try qsmctl status, or qsmctl --help for the others");
    for (unsigned i = 0; i < commands->len; i++) {
        const Command *command = invocation->command = g_ptr_array_index(commands, i);
        char **operands = match_command(command, words);
        g_autoptr(GError) cause = NULL;

        if (operands)
            return take_arguments(invocation, operands, flags, &cause) ||
                   error_set(error, "%s; usage: qsmctl %s%s%s", cause->message, command->words,
                             *command->usage ? " " : "", command->usage);
    }

    g_autofree char *typed = g_strjoinv(" ", words), *family = g_strconcat(*words, " ", NULL);

    for (unsigned i = 0; i < commands->len; i++)
        if (g_str_has_prefix(((const Command *)g_ptr_array_index(commands, i))->words, family))
            return error_set(error, "\"%s\" is no command; qsmctl %s--help lists them", typed, family);
    return error_set(error, "\"%s\" is no command; qsmctl --help lists them", typed);
}

static bool take_timeout(Invocation *invocation, const char *flag, GError **error)
{
    const char *inherited = g_getenv("QSM_TIMEOUT"), *text = flag ? flag : inherited && *inherited ? inherited : NULL;
    char *end = NULL;
    double seconds = text ? g_ascii_strtod(text, &end) : invocation->command->timeout_s;

    if ((end && *end) || !(seconds >= 0.001 && seconds <= TIMEOUT_MAX_S))
        return error_set(error, "%s: \"%s\" is not allowed; use seconds from 0.001 to %d",
                         flag ? "--timeout" : "$QSM_TIMEOUT", text, TIMEOUT_MAX_S);
    invocation->timeout_ms = (int64_t)(seconds * 1000);
    return true;
}

bool invocation_parse(char **arguments, Invocation *invocation, GError **error)
{
    g_autoptr(GPtrArray) commands = commands_list(), flags = g_ptr_array_new_with_free_func(flag_free);
    g_autoptr(GOptionContext) context = g_option_context_new("COMMAND - operate a QuorumSM cluster");
    g_auto(GStrv) rest = g_strdupv(arguments);
    g_auto(GStrv) words = NULL;
    g_autofree char *timeout = NULL;
    g_autoptr(GError) cause = NULL;
    gboolean wants_version = FALSE, wants_help = FALSE;
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &invocation->socket,
         "qsmd's socket (default: $QSM_SOCKET, or " DEFAULT_SOCKET ")", "PATH"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &invocation->wants_json, "Print one JSON object, also for an error", NULL},
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout,
         "When to give up (default: $QSM_TIMEOUT, or as the command's --help says)", "SECONDS"},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &wants_help, "Describe the command, or all of them, and exit", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &wants_version, "Print the version and exit", NULL},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &words, NULL, NULL},
        G_OPTION_ENTRY_NULL,
    };

    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_help_enabled(context, FALSE);
    for (unsigned i = 0; i < commands->len; i++)
        add_flags(context, g_ptr_array_index(commands, i), flags);
    if (!g_option_context_parse_strv(context, &rest, &cause)) {
        invocation->wants_json = g_strv_contains((const char *const *)arguments, "--json");
        return error_set(error, "%s; qsmctl --help lists the options", cause->message);
    }
    bool has_help_word = words && g_str_equal(*words, "help");

    if (wants_help || has_help_word) {
        help_print(context, commands, has_help_word ? words + 1 : words);
        exit(EXIT_SUCCESS);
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
    return take_command(invocation, commands, words, flags, error) && take_timeout(invocation, timeout, error);
}

void invocation_clear(Invocation *invocation)
{
    message_clear(&invocation->request);
    g_free(invocation->socket);
}
