#include "config/policy_files.h"

#include <string.h>

#include "config/option_text.h"
#include "config/partitions.h"
#include "config/qos_policy.h"
#include "config/text_file.h"

const char *const policy_file_names[POLICY_FILES] = {"options", "partitions", "qos-policy"};

bool policy_files_check_qos(const char *name, GBytes *text, GError **error)
{
    g_autoptr(QosPolicy) policy = qos_policy_parse(name, text, error);

    return policy != NULL;
}

static void add(PolicyFiles *files, PolicyFile file, const char *path, GBytes *taken)
{
    files->texts[file] = taken;
    files->paths[file] = g_strdup(path);
    files->read_at_s = g_get_real_time() / G_USEC_PER_SEC;
}

bool policy_files_add(PolicyFiles *files, PolicyFile file, const char *path, GError **error)
{
    bool is_qos = file == FILE_QOS;
    g_autoptr(GBytes) text = text_file_read(path, is_qos ? QOS_POLICY_MAX_BYTES : PARTITIONS_MAX_BYTES, error);
    g_autoptr(GPtrArray) partitions = text && !is_qos ? partitions_parse(path, text, error) : NULL;

    if (!text || (is_qos ? !policy_files_check_qos(path, text, error) : !partitions))
        return false;
    add(files, file, path, g_steal_pointer(&text));
    return true;
}

void policy_files_add_options(PolicyFiles *files, const Options *options)
{
    char *text = fabric_options_format(&options->fabric);

    add(files, FILE_OPTIONS, options->has_settings ? options->config_file : NULL, g_bytes_new_take(text, strlen(text)));
}

bool policy_files_read(PolicyFiles *files, const Options *options, GError **error)
{
    const char *qos_path = options->qos_policy_file;

    files->read_at_s = g_get_real_time() / G_USEC_PER_SEC;
    if (options->partition_file && !policy_files_add(files, FILE_PARTITIONS, options->partition_file, error))
        return false;
    if (options->has_settings || options->has_policy_flags)
        policy_files_add_options(files, options);
    if (!options->fabric.qos && files->texts[FILE_OPTIONS])
        add(files, FILE_QOS, NULL, g_bytes_new("", 0));
    if (!options->fabric.qos || !qos_path)
        return true;
    if (!text_file_is_absent(qos_path))
        return policy_files_add(files, FILE_QOS, qos_path, error);
    g_ptr_array_add(options->warnings, g_strdup_printf("qos_policy_file is ignored: %s does not exist", qos_path));
    return true;
}

void policy_files_clear(PolicyFiles *files)
{
    for (PolicyFile file = 0; file < POLICY_FILES; file++) {
        g_clear_pointer(&files->texts[file], g_bytes_unref);
        g_clear_pointer(&files->paths[file], g_free);
    }
}
