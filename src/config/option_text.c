#include "config/option_text.h"

#include "config/option_table.h"

static void append_setting(GString *text, const Option *option, const void *holder)
{
    g_autofree char *value = option_format(option, holder);
    /* For a file, "(null)" would mean none, rather than the one in the usual place. */
    bool is_unset = option->kind == KIND_TEXT && g_str_equal(value, OPTION_UNSET);

    g_string_append_printf(text, "\n# %s\n%s%s %s\n", option->help, is_unset ? "# " : "", option->key,
                           is_unset ? option->placeholder : value);
}

char *fabric_options_format(const FabricOptions *options)
{
    GString *text = g_string_new("# Options of the whole fabric.\n");

    FOR_EACH_POLICY_OPTION (option)
        append_setting(text, option, options);
    return g_string_free(text, FALSE);
}

char *fabric_options_format_for_both(const FabricOptions *options, const FabricOptions *for_opensm)
{
    g_autofree char *common = fabric_options_format(for_opensm);
    GString *text = g_string_new(common);

    FOR_EACH_POLICY_OPTION (option) {
        if (option_is_equal(option, options, for_opensm))
            continue;
        g_autofree char *key = g_ascii_strup(option->key, -1), *value = option_format(option, options);

        g_string_append_printf(text, "\n# For qsmd alone: OpenSM skips a key in capitals.\n%s %s\n", key, value);
    }
    return g_string_free(text, FALSE);
}

char *options_format(const Options *options)
{
    GString *text = g_string_new("# Options of this member.\n");
    g_autofree char *policy = fabric_options_format(&options->fabric);

    FOR_EACH_OPTION (option, honoured_options)
        if (option->scope == SCOPE_LOCAL && option->key && option->help)
            append_setting(text, option, options);
    g_string_append_printf(text, "\n%s", policy);
    return g_string_free(text, FALSE);
}

static char *flag_usage(const Option *option)
{
    GString *usage = g_string_new(NULL);

    if (option->letter)
        g_string_append_printf(usage, "-%c", option->letter);
    if (option->flag[1])
        g_string_append_printf(usage, "%s--%s", usage->len ? ", " : "", option->flag);
    if (option->placeholder)
        g_string_append_printf(usage, " %s", option->placeholder);
    return g_string_free(usage, FALSE);
}

static char *explain(const Option *option)
{
    if (!option->help)
        return g_strdup("Another name for the one above");
    if (option->kind == KIND_NUMBER && option->max < 1000)
        return g_strdup_printf("%s (%u to %u)", option->help, option->min, option->max);
    return g_strdup(option->help);
}

char *options_help(void)
{
    GString *text = g_string_new("Usage: qsmd [FLAG...]\n"
                                 "An InfiniBand subnet manager that runs as a cluster. It reads OpenSM's files.\n\n");

    FOR_EACH_OPTION (option, honoured_options) {
        if (!option->flag)
            continue;
        g_autofree char *usage = flag_usage(option), *help = explain(option);

        g_string_append_printf(text, "  %-30s %s", usage, help);
        if (option->fallback && option->placeholder)
            g_string_append_printf(text, " (default: %s)", option->fallback);
        g_string_append(text, option->scope == SCOPE_POLICY ? " [policy]\n" : "\n");
    }
    g_string_append(text,
                    "\nFlags marked [policy] hold for the whole fabric. OpenSM's other flags are read too: each is "
                    "needless,\nor gets a warning or a refusal. qsmd -c FILE writes every option with its "
                    "meaning.\n\n"
                    "Examples:\n"
                    "  qsmd --observe --once -F /etc/opensm/opensm.conf\n"
                    "  qsmd -p 14 --name sm1 --cluster sm1=a:7471,sm2=b:7471,sm3=c:7471 --key-file cluster.key\n");
    return g_string_free(text, FALSE);
}

static void append_cell(GString *text, const char *words, const char *delimiter)
{
    g_auto(GStrv) list = g_strsplit(words ? words : "", delimiter, -1);

    for (char **word = list; *word; word++)
        g_string_append_printf(text, "%s `%s`", word == list ? "" : ",", *word);
    g_string_append(text, " |");
}

char *options_reference(void)
{
    static const char *const sections[][3] = {
        [SCOPE_LOCAL] = {"Local to a member", "Default", "Meaning"},
        [SCOPE_POLICY] = {"Policy", "Default", "Meaning"},
        [SCOPE_NEEDLESS] = {"Needless", NULL, "Why"},
        [SCOPE_UNSUPPORTED] = {"Unsupported: a warning", "Silent at", "Why"},
        [SCOPE_REFUSED] = {"Unsupported: a refusal", "Silent at", "If it were ignored"},
    };
    GString *text = g_string_new(NULL);

    for (OptionScope scope = 0; scope < G_N_ELEMENTS(sections); scope++) {
        const char *value_title = sections[scope][1];

        g_string_append_printf(text, "\n## %s\n\n| Key | Flag |%s%s%s %s |\n|---|---|---|%s\n", sections[scope][0],
                               value_title ? " " : "", value_title ? value_title : "", value_title ? " |" : "",
                               sections[scope][2], value_title ? "---|" : "");
        FOR_EACH_OPTION (option, scope <= SCOPE_POLICY ? honoured_options : other_options) {
            if (option->scope != scope)
                continue;
            g_autofree char *usage = option->flag ? flag_usage(option) : NULL, *help = explain(option);

            g_string_append_c(text, '|');
            append_cell(text, option->key, " ");
            append_cell(text, usage, ", ");
            if (value_title)
                append_cell(text, option->key || option->placeholder ? option->fallback : NULL, " ");
            g_string_append_printf(text, " %c%s |\n", g_ascii_toupper(*help), help + 1);
        }
    }
    return g_string_free(text, FALSE);
}
