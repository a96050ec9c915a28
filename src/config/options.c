#include "config/options.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "config/cluster_list.h"
#include "config/number.h"

typedef enum { SCOPE_LOCAL, SCOPE_POLICY } Scope;

typedef enum {
    KIND_NUMBER, /* uint32_t */
    KIND_HEX,    /* uint64_t, in hex even without 0x, as OpenSM's flags take it. */
    KIND_SECRET, /* The same, and never shown. */
    KIND_TEXT,
    KIND_SWITCH,
} Kind;

typedef struct {
    const char *key;  /* As in opensm.conf. NULL if it is a flag only. */
    const char *flag; /* NULL if it has none. */
    char letter;
    Scope scope;
    size_t field;
    Kind kind;
    const char *placeholder, *fallback; /* The default is text, read like any other value. */
    uint32_t min, max;
    const char *help;
} Option;

#define LOCAL(field) SCOPE_LOCAL, offsetof(Options, field)
#define POLICY(field) SCOPE_POLICY, offsetof(Options, fabric.field)
#define NUMBER(placeholder, fallback, min, max) KIND_NUMBER, placeholder, #fallback, min, max
#define HEX(placeholder, fallback) KIND_HEX, placeholder, fallback, 0, 0
#define SECRET(fallback) KIND_SECRET, "KEY", #fallback, 0, 0
#define TEXT(placeholder, fallback) KIND_TEXT, placeholder, fallback, 0, 0
#define SWITCH KIND_SWITCH, NULL, NULL, 0, 0

static const Option table[] = {
    {"sm_priority", "priority", 'p', LOCAL(sm_priority), NUMBER("N", 0, 0, 15), "Rank in the election; higher wins"},
    {"guid", "guid", 'g', LOCAL(guid), HEX("GUID", NULL), "The local port (default: the first with a link)"},
    {"ca_name", "ca", 0, LOCAL(ca_name), TEXT("NAME", NULL), "The local adapter, such as mlx5_0"},
    {"ca_port", "port", 0, LOCAL(ca_port), NUMBER("NUMBER", 0, 0, 254), "The port on that adapter; 0 is any"},
    {"partition_config_file", "Pconfig", 'P', LOCAL(partition_file), TEXT("FILE", NULL),
     "The partitions (default: partitions.conf in /etc/opensm or /etc/rdma)"},
    {"transaction_timeout", "timeout", 't', LOCAL(transaction_timeout), NUMBER("MS", 200, 1, 600000),
     "How long an SMP waits for its answer"},
    {"transaction_retries", "retries", 0, LOCAL(transaction_retries), NUMBER("N", 3, 0, 1000),
     "How often an SMP is sent again"},
    {"max_wire_smps", "maxsmps", 'n', LOCAL(max_wire_smps), NUMBER("N", 32, 0, INT32_MAX),
     "SMPs that may await an answer; 0 is no limit"},
    {"max_switch_smps", "max-switch-smps", 0, LOCAL(max_switch_smps), NUMBER("N", 4, 0, INT32_MAX),
     "The same for any one switch"},
    {"member_name", "name", 0, LOCAL(member_name), TEXT("NAME", NULL),
     "This member (default: the short host name, or \"local\" if alone)"},
    {"cluster", "cluster", 0, LOCAL(member_list), TEXT("NAME=HOST:PORT,...", NULL),
     "All members, with IPv6 addresses in brackets (default: run alone)"},
    {"key_file", "key-file", 0, LOCAL(key_file), TEXT("FILE", NULL), "The cluster key, from qsmctl keygen"},
    {"data_dir", "data-dir", 0, LOCAL(data_dir), TEXT("DIR", "/var/lib/quorumsm"), "The log and the snapshots"},
    {"socket", "socket", 0, LOCAL(socket), TEXT("PATH", DEFAULT_SOCKET), "Where qsmctl connects"},
    {NULL, "verbose", 'v', LOCAL(is_verbose), SWITCH, "Log details too"},
    {NULL, "version", 0, LOCAL(wants_version), SWITCH, "Print the version and exit"},

    {"subnet_prefix", "subnet_prefix", 0, POLICY(subnet_prefix), HEX("PREFIX", "0xfe80000000000000"),
     "The upper half of every GID"},
    {"m_key", NULL, 0, POLICY(m_key), SECRET(0), "The key that guards each port's management"},
    {"sm_key", "smkey", 'k', POLICY(sm_key), SECRET(1), "The key that subnet managers show each other"},
    {"sa_key", NULL, 0, POLICY(sa_key), SECRET(1), "The key of trusted SA requests"},
    {"lmc", "lmc", 'l', POLICY(lmc), NUMBER("N", 0, 0, 7), "Each end port gets 2^N LIDs"},
    {"sm_sl", "sm_sl", 0, POLICY(sm_sl), NUMBER("SL", 0, 0, 15), "The service level on which hosts reach the SA"},
    {"subnet_timeout", NULL, 0, POLICY(subnet_timeout), NUMBER("N", 18, 0, 31),
     "A packet crosses the subnet in 4.096 us x 2^N"},
    {"packet_life_time", NULL, 0, POLICY(packet_life_time), NUMBER("N", 18, 0, 31),
     "A packet may stay in a switch for 4.096 us x 2^N; above 19 is for ever"},
    {"head_of_queue_lifetime", NULL, 0, POLICY(head_of_queue_lifetime), NUMBER("N", 18, 0, 31),
     "The same at the head of a queue toward a switch"},
    {"leaf_head_of_queue_lifetime", NULL, 0, POLICY(leaf_head_of_queue_lifetime), NUMBER("N", 16, 0, 31),
     "The same toward an end port"},
    {"sweep_interval", "sweep", 's', POLICY(sweep_interval), NUMBER("SECONDS", 10, 0, 1000000),
     "Time between light sweeps; 0 turns them off"},
    {"sminfo_polling_timeout", NULL, 0, POLICY(sminfo_polling_timeout), NUMBER("MS", 10000, 1, INT32_MAX),
     "Time between polls of a foreign master"},
    {"polling_retry_number", NULL, 0, POLICY(polling_retry_number), NUMBER("N", 4, 1, 1000),
     "Unanswered polls after which a foreign master counts as dead"},
};
enum { OPTIONS = G_N_ELEMENTS(table) };

/* What the command line said about one option. */
typedef struct {
    char *text;
    gboolean is_on;
    char *help;
} Given;

static bool option_set(const Option *option, const char *text, Options *options, GError **error)
{
    void *field = G_STRUCT_MEMBER_P(options, option->field);
    uint64_t value = 0;

    switch (option->kind) {
    case KIND_NUMBER:
        if (!number_parse(text, 10, option->min, option->max, &value))
            return error_set(error, "\"%s\" is not allowed; use a number from %u to %u%s", text, option->min,
                             option->max, number_hint(text));
        *(uint32_t *)field = (uint32_t)value;
        break;
    case KIND_HEX:
    case KIND_SECRET:
        if (!number_parse(text, 16, 0, UINT64_MAX, field))
            return error_set(error, "\"%s\" is not allowed; use up to 16 hex digits, as in 0x0002c90300a1b2c3",
                             option->kind == KIND_SECRET ? "..." : text);
        break;
    case KIND_TEXT:
        if (!*text)
            return error_set(error, "the value is empty; give %s, or leave the option out", option->placeholder);
        *(char **)field = g_strdup(text);
        break;
    case KIND_SWITCH:
        *(bool *)field = true;
        break;
    }
    return true;
}

static char *option_help(const Option *option)
{
    if (option->kind == KIND_NUMBER && option->max < 1000)
        return g_strdup_printf("%s (%u to %u, default: %s)", option->help, option->min, option->max, option->fallback);
    if (option->fallback)
        return g_strdup_printf("%s (default: %s)", option->help, option->fallback);
    return g_strdup(option->help);
}

static bool read_flags(char **arguments, Given given[OPTIONS], GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new("- an InfiniBand subnet manager that runs as a cluster");
    g_auto(GStrv) rest = g_strdupv(arguments);
    g_autoptr(GError) cause = NULL;

    g_option_context_set_description(
        context, "Options marked [policy] hold for the whole fabric: a new cluster takes its first master's.\n\n"
                 "Examples:\n"
                 "  qsmd\n"
                 "  qsmd -p 14 --name sm1 --cluster sm1=a:7471,sm2=b:7471,sm3=c:7471 --key-file cluster.key\n");
    for (size_t i = 0; i < OPTIONS; i++) {
        const Option *option = &table[i];
        bool is_switch = option->kind == KIND_SWITCH;
        g_autofree char *help = option_help(option);

        given[i].help = g_strconcat(help, option->scope == SCOPE_POLICY ? " [policy]" : "", NULL);
        /* A "file name" is any bytes, whatever the locale. An entry without a flag ends its list at once. */
        GOptionEntry entries[] = {
            {option->flag, option->letter, 0, is_switch ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME,
             is_switch ? (void *)&given[i].is_on : (void *)&given[i].text, given[i].help, option->placeholder},
            G_OPTION_ENTRY_NULL};

        g_option_context_add_main_entries(context, entries, NULL);
    }
    if (!g_option_context_parse_strv(context, &rest, &cause))
        return error_set(error, "%s; qsmd --help lists the options", cause->message);
    if (rest[0] && rest[1])
        return error_set(error, "unexpected argument \"%s\"; qsmd --help lists the options", rest[1]);
    return true;
}

static bool apply_flags(const Given given[OPTIONS], Options *options, GError **error)
{
    options->fabric = (FabricOptions){.part_enforce = ENFORCE_BOTH,
                                      .max_op_vls = 5,
                                      .vl_stall_count = 7,
                                      .leaf_vl_stall_count = 7,
                                      .local_phy_errors_threshold = 8,
                                      .overrun_errors_threshold = 8,
                                      .force_link_speed = 15,
                                      .force_link_speed_ext = 31,
                                      .force_link_width = 255,
                                      .sweep_on_trap = true};
    for (QosPortKind kind = 0; kind < QOS_PORT_KINDS; kind++)
        options->fabric.qos_options[kind].high_limit = -1;
    for (size_t i = 0; i < OPTIONS; i++) {
        const char *text = given[i].is_on ? "" : given[i].text ? given[i].text : table[i].fallback;

        if (text && !option_set(&table[i], text, options, error)) {
            g_prefix_error(error, "--%s: ", table[i].flag);
            return false;
        }
    }
    return true;
}

/* A file that may be there but cannot be examined counts: to overlook it would make everyone a full member. */
static char *find_partition_file(void)
{
    static const char *const places[] = {"/etc/opensm/partitions.conf", "/etc/rdma/partitions.conf"};
    struct stat status;

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (lstat(places[i], &status) == 0 || (errno != ENOENT && errno != ENOTDIR))
            return g_strdup(places[i]);
    return NULL;
}

static bool complete(Options *options, GError **error)
{
    if (!options->partition_file)
        options->partition_file = find_partition_file();
    if (!cluster_list_parse(options->member_list, options->member_name, &options->cluster, error))
        return false;
    if (options->member_list && !options->key_file)
        return error_set(error, "--cluster needs --key-file; make a key with qsmctl keygen FILE and copy it to "
                                "every member");
    return true;
}

Options *options_parse(char **arguments, GError **error)
{
    g_autoptr(Options) options = g_new0(Options, 1);
    g_autoptr(GError) cause = NULL;
    Given given[OPTIONS] = {0};
    bool is_valid =
        read_flags(arguments, given, &cause) && apply_flags(given, options, &cause) && complete(options, &cause);

    for (size_t i = 0; i < OPTIONS; i++) {
        g_free(given[i].text);
        g_free(given[i].help);
    }
    if (is_valid)
        return g_steal_pointer(&options);

    g_autofree char *line = text_printable(cause->message);

    error_set(error, "%s", line);
    return NULL;
}

void options_free(Options *options)
{
    for (size_t i = 0; i < OPTIONS; i++)
        if (table[i].kind == KIND_TEXT)
            g_free(G_STRUCT_MEMBER(char *, options, table[i].field));
    g_free(options);
}

FabricOptions fabric_options_default(void)
{
    g_autoptr(Options) options = g_new0(Options, 1);

    apply_flags((Given[OPTIONS]){0}, options, NULL);
    return options->fabric;
}
