/* The commands that can do without a daemon. */
#include <errno.h>
#include <stdlib.h>

#include "api/cluster/stored_log.h"
#include "api/policy/export.h"
#include "api/policy/offers.h"
#include "api/policy/opensm_cache.h"
#include "base/error.h"
#include "config/policy_files.h"
#include "config/text_file.h"
#include "peer/key.h"
#include "qsmctl/commands.h"

#define EXPORT_MARK "# Written by qsmctl export"

static Result run_keygen(const Invocation *invocation)
{
    const char *path = invocation->request->operands[0];
    g_autoptr(GError) error = NULL;

    if (!cluster_key_create(path, &error))
        return result_new(EXIT_FAILURE, "%s", error->message);
    return result_new(EXIT_SUCCESS, "Wrote a new cluster key to %s. Copy it to every member, and keep it secret.",
                      path);
}

static Options *parse_as_qsmd(const Pb__Request *request, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add(builder, "qsmd");
    for (size_t i = 0; i < request->n_arguments; i++) {
        char flag[] = {'-', request->arguments[i]->name[0], '\0'};

        g_strv_builder_add_many(builder, flag, request->arguments[i]->text, NULL);
    }
    for (size_t i = 0; i < request->n_operands; i++)
        if (i > 0 || !g_str_equal(request->operands[i], "--"))
            g_strv_builder_add(builder, request->operands[i]);

    g_auto(GStrv) arguments = g_strv_builder_end(builder);

    return options_parse(arguments, error);
}

static Result run_check(const Invocation *invocation)
{
    const char *qos = request_text(invocation->request, "Y");
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) options = parse_as_qsmd(invocation->request, &error);
    g_auto(PolicyFiles) files = {0}, named = {0};

    /* A QoS policy that is named here is checked even if qos is off. */
    if (!options || !policy_files_read(&files, options, &error) || !offers_fit(&files, &error) ||
        !opensm_cache_check(options, &error) ||
        (options->key_file && !cluster_key_read(options->key_file, &(ClusterKey){0}, &error)) ||
        (qos && !policy_files_add(&named, FILE_QOS, qos, &error)))
        return result_new(EXIT_FAILURE, "%s", error->message);
    const char *paths[] = {options->config_file, options->partition_file,
                           qos                   ? qos
                           : options->fabric.qos ? files.paths[FILE_QOS]
                                                 : NULL};
    g_autoptr(GString) list = g_string_new(NULL);
    json_t *warnings = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i])
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", paths[i]);
    for (unsigned i = 0; i < options->warnings->len; i++)
        json_array_append_new(warnings, json_text(g_ptr_array_index(options->warnings, i)));

    Result result = result_new(EXIT_SUCCESS, "qsmd would accept %s.%s", list->len ? list->str : "its defaults",
                               options->partition_file ? ""
                                                       : " With no partitions file, a new cluster makes every port a "
                                                         "full member of the default partition.");

    result.details = json_pack("{so}", "warnings", warnings);
    return result;
}

static void print_check(const Result *result)
{
    print_strings("warning: ", json_object_get(result->details, "warnings"));
    result_print_message(result);
}

/* A site's own opensm.conf has local options, which the cluster does not know. */
static bool prepare_folder(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "opensm.conf", NULL), *text = NULL;

    if (g_mkdir_with_parents(folder, 0700) != 0)
        return error_set(error, "cannot make %s: %s; name another folder", folder, g_strerror(errno));
    return text_file_is_absent(path) ||
           (g_file_get_contents(path, &text, NULL, NULL) && g_str_has_prefix(text, EXPORT_MARK)) ||
           error_set(error, "%s is not from an earlier export, and would be lost; name another folder", path);
}

static bool write_file(const char *folder, const char *name, const json_t *files, json_int_t revision, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GString) text = g_string_new(json_string_value(json_object_get(files, name)));

    if (g_str_equal(name, "opensm.conf")) {
        g_autofree char *head = g_strdup_printf(EXPORT_MARK ", at revision %" JSON_INTEGER_FORMAT ".\n", revision);

        g_string_prepend(text, head);
        g_string_append_printf(text, "\npartition_config_file %s/partitions.conf\n", folder);
        if (json_object_get(files, "qos-policy.conf"))
            g_string_append_printf(text, "qos_policy_file %s/qos-policy.conf\n", folder);
    }
    return text_file_write(path, text->str, error);
}

/* The result names the files, and does not hold their texts: those have the keys. */
static Result write_export(const char *given, const json_t *export)
{
    static const char *const names[] = {"partitions.conf", "qos-policy.conf", "guid2lid", "guid2mkey", "opensm.conf"};
    const json_t *files = json_object_get(export, "files");
    json_int_t revision = json_integer_value(json_object_get(export, "revision"));
    g_autofree char *folder = g_canonicalize_filename(given, NULL);
    g_autoptr(GError) error = NULL;
    json_auto_t *written = json_array();

    prepare_folder(folder, &error);
    for (size_t i = 0; !error && i < G_N_ELEMENTS(names); i++)
        if (json_object_get(files, names[i]) && write_file(folder, names[i], files, revision, &error))
            json_array_append_new(written, json_string(names[i]));
    if (error)
        return result_new(EXIT_FAILURE, "%s", error->message);
    Result result = result_new(EXIT_SUCCESS, "Wrote revision %" JSON_INTEGER_FORMAT " to %s. The files hold keys.",
                               revision, folder);

    result.details = json_pack("{sI sO}", "revision", revision, "files", written);
    return result;
}

static Result run_export(const Invocation *invocation)
{
    const char *data_dir = request_text(invocation->request, "data-dir"), *folder = invocation->request->operands[0];
    g_autoptr(GError) error = NULL;

    if (!data_dir) {
        g_auto(Result) answer = command_ask(invocation);

        if (answer.exit_status == EXIT_SUCCESS && *answer.message)
            print_line(stderr, answer.message);
        if (answer.exit_status == EXIT_SUCCESS)
            return write_export(folder, answer.details);
        return result_new(answer.exit_status, "%s%s", answer.message,
                          answer.details ? "" : "; or read a stopped member's folder with --data-dir");
    }
    g_autoptr(DbView) view = stored_log_read(data_dir, &error);
    json_auto_t *export = view ? export_files(view) : NULL;

    return view ? write_export(folder, export) : result_new(EXIT_FAILURE, "%s", error->message);
}

const Command offline_commands[] = {
    {"check", "[-F FILE] [-P FILE] [-Y FILE] [QSMD-FLAG...]", 60, run_check, print_check,
     "Tell whether qsmd would accept the files, and its flags after --; needs no daemon",
     "check -F /etc/opensm/opensm.conf"},
    {"export", "[--data-dir DIR] DIR", 60, run_export, NULL,
     "Write the policy, guid2lid and guid2mkey for OpenSM; with --data-dir, from a stopped member",
     "export /root/back-to-opensm"},
    {"keygen", "FILE", 60, run_keygen, NULL, "Make a cluster key; needs no daemon", "keygen cluster.key"},
    {0},
};
