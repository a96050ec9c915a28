#include "config/options.h"

#include <getopt.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "config/cluster_list.h"
#include "config/hint_file.h"
#include "config/number.h"
#include "config/option_table.h"
#include "config/scanner.h"
#include "config/text_file.h"

enum { FILE_MAX_BYTES = 1 << 20, MAX_UNKNOWN_KEYS = 100, FIRST_FLAG_CODE = 256 };

/* What a line or a flag says. */
typedef struct {
    const Option *option;
    char *name, *value;
    const char *at; /* In the file. NULL for a flag. */
} Setting;

typedef struct {
    Options *options;
    Scanner scanner;
    GTree *settings; /* By key, or else by flag: only the last word on each option counts. */
    GError **error;
} Reading;

static const Option *const tables[] = {honoured_options, other_options};

static void setting_free(void *data)
{
    Setting *setting = data;

    g_free(setting->name);
    g_free(setting->value);
    g_free(setting);
}

static void add_setting(Reading *reading, const Option *option, const char *name, const char *value, const char *at)
{
    const char *identity = at ? name : option->key ? option->key : option->flag;
    Setting *setting = g_new(Setting, 1);

    *setting = (Setting){option, g_strdup(name), g_strdup(value), at};
    if (at && g_tree_lookup(reading->settings, identity) &&
        !((Setting *)g_tree_lookup(reading->settings, identity))->at)
        setting_free(setting); /* A flag outranks the file. */
    else
        g_tree_insert(reading->settings, g_strdup(identity), setting);
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);

    for (const char *at = words; at && length && (at = strcasestr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static const Option *find_key(const char *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        FOR_EACH_OPTION (option, tables[i])
            if (has_word(option->key, key))
                return option;
    return NULL;
}

/* Puts the place before the sentence, which it takes, and makes it the error or a warning. */
static bool complain(Reading *reading, const char *at, bool is_fatal, char *taken)
{
    g_autofree char *sentence = taken;
    g_autofree char *line = at ? scanner_sentence(&reading->scanner, at, sentence) : text_printable(sentence);

    if (is_fatal)
        return error_set(reading->error, "%s", line);
    g_ptr_array_add(reading->options->warnings, g_steal_pointer(&line));
    return true;
}

static char *unquote(char *value)
{
    size_t length = strlen(value);

    if (length < 2 || !strchr("\"'", value[0]) || value[length - 1] != value[0])
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool read_lines(Reading *reading, const char *name, GBytes *text)
{
    Scanner *scanner = &reading->scanner;
    unsigned unknown = 0;

    if (!scanner_start(scanner, name, text, reading->error))
        return false;
    for (scanner_skip(scanner, "\n"); scanner_peek(scanner); scanner_skip(scanner, "\n")) {
        const char *at = scanner->at;
        g_autofree char *word = scanner_field(scanner, false), *value = scanner_field(scanner, true);
        /* What follows a stray sign may be a key, so it is never shown. */
        g_autofree char *key = g_ascii_strdown(word, (gssize)strcspn(word, "=:"));
        const Option *option = find_key(key);

        reading->options->has_settings = true;
        if (option && strlen(key) < strlen(word))
            return scanner_fail(scanner, at, "OpenSM would skip this line; write \"%s VALUE\", with a blank", key);
        if (option)
            add_setting(reading, option, key, unquote(value), at);
        else if (++unknown > MAX_UNKNOWN_KEYS)
            return scanner_fail(scanner, at, "more than %d unknown options; check that this is an opensm.conf",
                                MAX_UNKNOWN_KEYS);
        else
            complain(reading, at, false,
                     g_strdup_printf("\"%.40s\" is no option, and is ignored; check its spelling",
                                     g_ascii_isdigit(*key) ? "..." : key));
    }
    return true;
}

static void add_flag(Reading *reading, const Option *option, const char *value)
{
    g_autofree char *name = g_strconcat(option->flag[1] ? "--" : "-", option->flag, NULL);

    add_setting(reading, option, name, value ? value : g_strcmp0(option->fallback, "TRUE") ? "TRUE" : "FALSE", NULL);
    reading->options->has_policy_flags |= option->scope == SCOPE_POLICY;
}

/* By getopt_long_only(), as OpenSM: -p14, -priority 14 and --prio=14 all work. */
static bool read_flags(Reading *reading, char **arguments)
{
    int count = (int)g_strv_length(arguments);
    g_auto(GStrv) words = g_strdupv(arguments);
    g_autoptr(GArray) flags = g_array_new(TRUE, TRUE, sizeof(struct option));
    g_autoptr(GString) letters = g_string_new(":");
    g_autoptr(GHashTable) by_code = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        FOR_EACH_OPTION (option, tables[i]) {
            int code = option->letter ? option->letter : FIRST_FLAG_CODE + (int)flags->len;

            if (!option->flag)
                continue;
            g_array_append_val(flags, ((struct option){option->flag, option->placeholder != NULL, NULL, code}));
            g_hash_table_insert(by_code, GINT_TO_POINTER(code), (void *)option);
            if (option->letter)
                g_string_append_printf(letters, "%c%s", option->letter, option->placeholder ? ":" : "");
        }
    }
    optind = 0;
    for (int code; (code = getopt_long_only(count, words, letters->str, (struct option *)flags->data, NULL)) != -1;) {
        const Option *option = g_hash_table_lookup(by_code, GINT_TO_POINTER(code));
        g_autofree char *typed = code == '?' && optopt && optopt < FIRST_FLAG_CODE
                                     ? g_strdup_printf("-%c", optopt)
                                     : g_strndup(words[optind - 1], strcspn(words[optind - 1], "="));

        if (!option)
            return complain(reading, NULL, true,
                            g_strdup_printf("%s %s; qsmd --help lists the options",
                                            code == ':' ? "a value must follow" : "unknown or ambiguous flag", typed));
        add_flag(reading, option, optarg);
    }
    return optind >= count ||
           complain(reading, NULL, true,
                    g_strdup_printf("unexpected argument \"%s\"; qsmd --help lists the options", words[optind]));
}

static bool is_among(const char *silent, const char *value)
{
    g_auto(GStrv) words = g_strsplit(silent ? silent : "", " ", -1);
    uint64_t number = 0, other = 0;

    for (char **word = words; *word; word++)
        if (number_parse(value, 10, 0, UINT64_MAX, &number) && number_parse(*word, 10, 0, UINT64_MAX, &other) &&
            number == other)
            return true;
    return !*value || g_str_equal(value, OPTION_UNSET) || has_word(silent, value);
}

static bool weigh_ignored(Reading *reading, const Setting *setting)
{
    const Option *option = setting->option;
    bool is_missing = option->kind == KIND_PATH && text_file_is_absent(setting->value);
    g_autofree char *value =
        is_missing && *setting->value ? g_path_get_basename(setting->value) : g_strdup(setting->value);
    g_auto(GStrv) items = g_strsplit_set(value, option->kind == KIND_LIST ? ", \t" : "", -1);
    char **item = items;

    while (*item && is_among(option->fallback, *item))
        item++;
    if (!*item || option->scope == SCOPE_NEEDLESS)
        return true;
    if (option->scope == SCOPE_REFUSED && !is_missing) /* An observer is there to list such things. */
        return complain(
            reading, setting->at, !g_tree_lookup(reading->settings, "observe"),
            g_strdup_printf("%s is not supported: %s; remove it if you can do without", setting->name, option->help));
    g_autofree char *what =
        option->kind == KIND_LIST ? g_strdup_printf("%s %.40s", setting->name, *item) : g_strdup(setting->name);

    return complain(reading, setting->at, false,
                    g_strdup_printf("%s is not supported, and is ignored: %s", what,
                                    is_missing ? "the file that it names does not exist" : option->help));
}

static gboolean apply_setting(void *key G_GNUC_UNUSED, void *value, void *user)
{
    Reading *reading = user;
    const Setting *setting = value;
    const Option *option = setting->option;
    g_autoptr(GError) cause = NULL;

    if (option->scope > SCOPE_POLICY)
        return !weigh_ignored(reading, setting);
    if (!option_parse(option, setting->value, !setting->at, option_holder(option, reading->options), &cause))
        return !complain(reading, setting->at, true, g_strdup_printf("%s: %s", setting->name, cause->message));
    return FALSE;
}

/* A port whose lease runs out drops its guard, so sweeps must come more often. OpenSM adjusts the same way. */
static void fit_sweeps_to_lease(Reading *reading)
{
    FabricOptions *fabric = &reading->options->fabric;

    if ((!fabric->m_key_protection_level && !fabric->is_m_key_auto) || !fabric->m_key_lease_period ||
        (fabric->sweep_interval && fabric->sweep_interval < fabric->m_key_lease_period))
        return;
    fabric->sweep_interval =
        CLAMP(fabric->sweep_interval ? fabric->sweep_interval : fabric->m_key_lease_period - 1, 1, UINT16_MAX - 1);
    fabric->m_key_lease_period = fabric->sweep_interval + 1;
    complain(reading, NULL, false,
             g_strdup_printf("sweeps must come within the M_Key's lease, so sweep_interval is %u and "
                             "m_key_lease_period is %u",
                             fabric->sweep_interval, fabric->m_key_lease_period));
}

static char *find_usual_file(const char *name)
{
    static const char *const folders[] = {"/etc/opensm", "/etc/rdma"};

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(folders[i], name, NULL);

        if (!text_file_is_absent(path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* `opensm -c` writes the usual place of a file, below the prefix of its build, whether or not the file is there. */
static void settle_path(Reading *reading, const char *key, const char *usual_name, char **path)
{
    const Setting *setting = g_tree_lookup(reading->settings, key);
    g_autofree char *usual = g_strdup_printf("/etc/(opensm|rdma)/\\Q%s\\E$", usual_name);

    if (!setting)
        *path = find_usual_file(usual_name);
    else if (*path && setting->at && g_regex_match_simple(usual, *path, G_REGEX_RAW, 0) && text_file_is_absent(*path))
        g_clear_pointer(path, g_free);
}

/* The routes are right without a hint, so a bad file does not keep a fabric from its manager. */
static void read_hints(Reading *reading)
{
    Options *options = reading->options;

    for (HintKind kind = 0; kind < HINT_KINDS; kind++) {
        g_autoptr(GError) cause = NULL;

        if (options->hint_files[kind] && !hint_file_read(&options->hints, kind, options->hint_files[kind], &cause))
            complain(reading, NULL, false, g_strdup_printf("a file of routing hints is ignored: %s", cause->message));
    }
}

static bool complete(Reading *reading)
{
    Options *options = reading->options;
    const char *cache = g_getenv("OSM_CACHE_DIR");
    g_autoptr(GError) cause = NULL;

    settle_path(reading, "partition_config_file", "partitions.conf", &options->partition_file);
    settle_path(reading, "qos_policy_file", "qos-policy.conf", &options->qos_policy_file);
    read_hints(reading);
    if (!options->import_dir)
        options->import_dir = g_strdup(cache && *cache ? cache : "/var/cache/opensm");
    options->is_verbose |= options->log_flags > 3;
    if (!options->data_dir || !options->socket)
        return error_set(reading->error,
                         "data_dir and socket cannot be " OPTION_UNSET "; give paths, or leave them out");
    if (!cluster_list_parse(options->member_list, options->member_name, &options->cluster, &cause) ||
        (options->http && !http_address_parse(options->http, &(ClusterMember){0}, &cause)))
        return complain(reading, NULL, true, g_strdup(cause->message));
    if (options->member_list && !options->key_file)
        return error_set(reading->error, "--cluster needs --key-file; make a key with qsmctl keygen FILE and copy it "
                                         "to every member");
    return true;
}

static int compare_keys(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static Reading reading_new(GError **error)
{
    Options *options = g_new0(Options, 1);

    options->warnings = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_OPTION (option, honoured_options)
        if (option->fallback)
            option_parse(option, option->fallback, false, option_holder(option, options), NULL);
    return (Reading){options, .settings = g_tree_new_full(compare_keys, NULL, g_free, setting_free), .error = error};
}

static bool apply_settings(Reading *reading)
{
    g_tree_foreach(reading->settings, apply_setting, reading);
    fit_sweeps_to_lease(reading);
    return !*reading->error;
}

static Options *reading_finish(Reading *reading, GError **error)
{
    g_tree_unref(reading->settings);
    if (!*reading->error)
        return reading->options;
    g_propagate_error(error, *reading->error);
    options_free(reading->options);
    return NULL;
}

static void read_file_and_apply(Reading *reading)
{
    const Setting *named = g_tree_lookup(reading->settings, "config");
    bool only_asks = g_tree_lookup(reading->settings, "help") || g_tree_lookup(reading->settings, "version");
    g_autofree char *path = only_asks ? NULL : named ? g_strdup(named->value) : find_usual_file("opensm.conf");
    g_autoptr(GBytes) text = path ? text_file_read(path, FILE_MAX_BYTES, reading->error) : NULL;

    reading->options->config_file = g_strdup(path);
    if ((!path || (text && read_lines(reading, path, text))) && apply_settings(reading))
        complete(reading);
}

Options *options_parse(char **arguments, GError **error)
{
    GError *cause = NULL;
    Reading reading = reading_new(&cause);

    reading.options->arguments = g_strdupv(arguments);
    if (read_flags(&reading, arguments))
        read_file_and_apply(&reading);
    return reading_finish(&reading, error);
}

Options *options_parse_text(const char *name, GBytes *text, GError **error)
{
    GError *cause = NULL;
    Reading reading = reading_new(&cause);

    if (read_lines(&reading, name, text))
        apply_settings(&reading);
    return reading_finish(&reading, error);
}

void options_free(Options *options)
{
    FOR_EACH_OPTION (option, honoured_options)
        if (option->kind == KIND_TEXT)
            g_free(G_STRUCT_MEMBER(char *, options, option->field));
    route_hints_clear(&options->hints);
    g_strfreev(options->arguments);
    g_clear_pointer(&options->warnings, g_ptr_array_unref);
    g_free(options);
}

FabricOptions fabric_options_default(void)
{
    FabricOptions options = {0};

    FOR_EACH_POLICY_OPTION (option)
        if (option->fallback)
            option_parse(option, option->fallback, false, &options, NULL);
    return options;
}
