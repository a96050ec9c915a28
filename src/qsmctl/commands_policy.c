/* The commands that show and change the policy. */
#include <stdlib.h>

#include "api/policy/offers.h"
#include "base/error.h"
#include "qsmctl/commands.h"
#include "qsmctl/table.h"

enum { PORTS_SHOWN = 40 };

#define FILES "[-F FILE] [-P FILE] [-Y FILE]"
#define MAY_ISOLATE "[--dry-run] [--without MEMBER]... "

static Result send_change(const Invocation *invocation, PolicyFiles *files)
{
    files->read_at_s = g_get_real_time() / G_USEC_PER_SEC;
    offers_attach(invocation->request, files, NULL);
    return command_ask(invocation);
}

static Result run_change(const Invocation *invocation)
{
    return send_change(invocation, &(PolicyFiles){0});
}

static Result run_partition_apply(const Invocation *invocation)
{
    g_auto(PolicyFiles) files = {0};
    g_autoptr(GError) error = NULL;

    if (!policy_files_add(&files, FILE_PARTITIONS, invocation->request->operands[0], &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return send_change(invocation, &files);
}

static bool add_options(PolicyFiles *files, const char *path, GError **error)
{
    g_autoptr(Options) options = options_parse((char *[]){"qsmd", "-F", (char *)path, NULL}, error);

    if (!options)
        return false;
    if (!options->has_settings)
        return error_set(error, "%s has no option; to return to the defaults, write one of them, such as lmc 0", path);
    for (unsigned i = 0; i < options->warnings->len; i++)
        print_line(stderr, g_ptr_array_index(options->warnings, i));
    policy_files_add_options(files, options);
    return true;
}

static Result run_policy_apply(const Invocation *invocation)
{
    const char *options = request_text(invocation->request, "F"), *partitions = request_text(invocation->request, "P");
    const char *qos = request_text(invocation->request, "Y");
    g_auto(PolicyFiles) files = {0};
    g_autoptr(GError) error = NULL;

    if ((options && !add_options(&files, options, &error)) ||
        (partitions && !policy_files_add(&files, FILE_PARTITIONS, partitions, &error)) ||
        (qos && !policy_files_add(&files, FILE_QOS, qos, &error)))
        return result_new(EXIT_FAILURE, "%s", error->message);
    if (!options && !partitions && !qos)
        request_add(invocation->request, OWN_FILES, "", NULL);
    return send_change(invocation, &files);
}

static Result run_reload(const Invocation *invocation)
{
    request_add(invocation->request, OWN_FILES, "", NULL);
    return run_change(invocation);
}

static Result run_policy_diff(const Invocation *invocation)
{
    Pb__Request *request = invocation->request;

    if (!request->n_arguments)
        return command_ask(invocation);
    if (request->n_operands)
        return result_new(EXIT_USAGE, "files are compared with the current policy; leave out the revision");
    g_free(request->verb);
    request->verb = g_strdup("policy apply");
    request_add(request, "dry-run", "", NULL);
    request_add(request, ONLY_COMPARE, "", NULL);
    return run_policy_apply(invocation);
}

static void append_keys(GString *line, const char *verb, const json_t *keys)
{
    for (size_t i = 0; i < json_array_size(keys); i++)
        g_string_append_printf(line, "%s %s", i ? "," : verb, json_string_value(json_array_get(keys, i)));
}

static void print_port(const json_t *port)
{
    const char *node = json_string_value(json_object_get(port, "node"));
    const char *index0 = json_string_value(json_object_get(port, "index0"));
    g_autoptr(GString) line = g_string_new(NULL);

    g_string_printf(line, "  %s (%s)", json_string_value(json_object_get(port, "guid")), node ? node : "absent");
    append_keys(line, " gains", json_object_get(port, "added"));
    append_keys(line, " loses", json_object_get(port, "removed"));
    if (index0)
        g_string_append_printf(line, " with %s at index 0", index0);
    print_line(stdout, line->str);
}

static void print_rest(const json_t *ports)
{
    if (json_array_size(ports) > PORTS_SHOWN)
        printf("  and %zu more ports, which --json lists\n", json_array_size(ports) - PORTS_SHOWN);
}

/* Those that lose a key come first, so that a long list of gains does not hide them. */
static void print_ports(const json_t *ports)
{
    size_t shown = 0;

    for (int loses = true; loses >= 0; loses--)
        for (size_t i = 0; i < json_array_size(ports); i++)
            if ((json_array_size(json_object_get(json_array_get(ports, i), "removed")) > 0) == loses &&
                shown++ < PORTS_SHOWN)
                print_port(json_array_get(ports, i));
    print_rest(ports);
}

static void print_resolved(const json_t *resolved)
{
    for (size_t i = 0; i < json_array_size(resolved); i++) {
        const json_t *port = json_array_get(resolved, i);
        g_autofree char *line = g_strdup_printf("%s is port %s (%s)", json_string_value(json_object_get(port, "name")),
                                                json_string_value(json_object_get(port, "guid")),
                                                json_string_value(json_object_get(port, "node")));

        print_line(stdout, line);
    }
}

static void print_change(const Result *result)
{
    const json_t *ports = json_object_get(result->details, "ports");
    const json_t *pending = json_object_get(result->details, "pending_ports");

    print_resolved(json_object_get(result->details, "resolved"));
    print_strings("not in the partition: ", json_object_get(result->details, "unmatched"));
    print_strings("", json_object_get(result->details, "changes"));
    print_ports(ports);
    for (size_t i = 0; i < MIN(json_array_size(pending), PORTS_SHOWN); i++)
        printf("  %s is pending\n", json_string_value(json_array_get(pending, i)));
    print_rest(pending);
    print_lines(json_string_value(json_object_get(result->details, "difference")));
    result_print_message(result);
}

static void print_partitions(const Result *result)
{
    table_print(json_object_get(result->details, "partitions"),
                (const char *[]){"name", "pkey", "ipoib", "indx0", "sl", "guids", "groups", "classes", NULL});
    result_print_message(result);
}

static void print_partition(const Result *result)
{
    print_lines(json_string_value(json_object_get(result->details, "rule")));
    table_print(json_object_get(result->details, "members"),
                (const char *[]){"guid", "membership", "state", "node", NULL});
    result_print_message(result);
}

static void print_policy(const Result *result)
{
    json_t *options = json_object_get(result->details, "options"), *value = NULL;
    const char *qos = json_string_value(json_object_get(result->details, "qos_policy")), *key = NULL;

    if (options) {
        printf("# Revision %" JSON_INTEGER_FORMAT "\n\n# Options\n",
               json_integer_value(json_object_get(result->details, "revision")));
        json_object_foreach(options, key, value) printf("%s %s\n", key, json_string_value(value));
        puts("\n# Partitions");
        print_lines(json_string_value(json_object_get(result->details, "partitions")));
        puts(qos ? "\n# QoS policy" : "\n# No QoS policy");
        print_lines(qos);
    }
    result_print_message(result);
}

static void print_history(const Result *result)
{
    table_print(json_object_get(result->details, "revisions"),
                (const char *[]){"revision", "time", "author", "command", "summary", NULL});
    result_print_message(result);
}

const Command policy_commands[] = {
    {"partition list", "", 60, command_ask, print_partitions, "List the partitions", "partition list"},
    {"partition show", "NAME", 60, command_ask, print_partition, "Show one, and whether its ports have its key",
     "partition show blue"},
    {"partition add", MAY_ISOLATE "NAME[=PKEY][,FLAG] [PORT...]", 60, run_change, print_change,
     "Add a partition, with flags and ports as in partitions.conf; ports are full members unless told",
     "partition add blue=0x10,ipoib 0x0002c90300a1b2c3\npartition add storage=0x20,mtu=5 ALL_CAS=limited"},
    {"partition set", "[--dry-run] NAME FLAG...", 60, run_change, print_change,
     "Change a partition's flags, and keep its ports; no-ipoib and no-indx0 take those away",
     "partition set blue ipoib mtu=5\npartition set blue no-indx0"},
    {"partition remove", "[--dry-run] NAME", 60, run_change, print_change, "Remove a partition",
     "partition remove blue"},
    {"partition grant", MAY_ISOLATE "NAME PORT...", 60, run_change, print_change,
     "Add ports to a partition; PORT=limited or PORT=both gives another membership than full",
     "partition grant blue 0x0002c90300a1b2c4 0x0002c90300a1b2c5=limited\npartition grant blue node17"},
    {"partition revoke", MAY_ISOLATE "NAME PORT...", 60, run_change, print_change, "Take ports out of a partition",
     "partition revoke blue 0x0002c90300a1b2c4"},
    {"partition apply", MAY_ISOLATE "FILE", 60, run_partition_apply, print_change,
     "Replace the partitions; returns when the fabric has them",
     "partition apply --dry-run partitions.conf\npartition apply partitions.conf"},
    {"port replace", "[--dry-run] [--force] OLD NEW", 60, run_change, print_change,
     "Give a new adapter's port the LID, partitions and QoS of an absent one; --force if it is Active",
     "port replace 0x0002c90300a1b2c3 0x0002c90300d4e5f6"},
    {"policy show", "[REVISION]", 60, command_ask, print_policy, "Show the options, the partitions and the QoS policy",
     "policy show"},
    {"policy history", "", 60, command_ask, print_history, "List the recent revisions", "policy history"},
    {"policy diff", "[--files] " FILES " [FROM] [TO]", 60, run_policy_diff, print_change,
     "Compare revisions (default: the last two), or the policy with the member's files or with those given",
     "policy diff 3\npolicy diff --files"},
    {"policy set", "[--dry-run] KEY VALUE...", 60, run_change, print_change,
     "Change options of the fabric, each as KEY VALUE, and keep the others",
     "policy set sweep_interval 30\npolicy set qos TRUE sm_sl 1"},
    {"policy apply", MAY_ISOLATE "[--force] " FILES, 60, run_policy_apply, print_change,
     "Replace the options, partitions or QoS policy in one step (default: with the member's own files); only "
     "--force resets a key",
     "policy apply\npolicy apply --dry-run -F opensm.conf"},
    {VERB_OFFER, "[--dry-run] [--without MEMBER]...", 60, run_reload, print_change,
     "Apply what has been edited in this member's files, and no more; a conflict with a command changes nothing",
     "reload --dry-run\nreload"},
    {"policy rollback", "[--dry-run] [REVISION]", 60, run_change, print_change,
     "Make an earlier revision (default: the one before) the newest", "policy rollback\npolicy rollback 3"},
    {0},
};
