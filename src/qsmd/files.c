#include "qsmd/files.h"

#include "api/cluster/backup.h"
#include "api/policy/opensm_cache.h"
#include "config/option_table.h"
#include "config/partitions.h"
#include "config/text_file.h"
#include "qsmd/background.h"

GPtrArray *files_first_partitions(const PolicyFiles *files)
{
    GBytes *text = files->texts[FILE_PARTITIONS];

    return text ? partitions_parse(files->paths[FILE_PARTITIONS], text, NULL) : partitions_default();
}

bool files_read_heritage(const PolicyFiles *files, const Options *options, Heritage *heritage, GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);

    heritage->qos_policy = files->texts[FILE_QOS] ? g_bytes_ref(files->texts[FILE_QOS]) : NULL;
    heritage->time_s = files->read_at_s;
    if (!opensm_cache_read(options, heritage, warnings, error))
        return false;
    for (unsigned i = 0; i < warnings->len; i++)
        g_warning("import incomplete reason=\"%s\"", (char *)warnings->pdata[i]);
    return true;
}

bool files_read_backup(const Options *options, Heritage *heritage, GError **error)
{
    g_autofree char *path = g_build_filename(options->data_dir, BACKUP_SEED, NULL);

    if (text_file_is_absent(path))
        return true;
    g_autoptr(GBytes) file = text_file_read(path, BACKUP_MAX_BYTES, error);

    heritage->backup = file ? backup_decode(path, file, error) : NULL;
    return heritage->backup != NULL;
}

Options *files_reread(char **arguments, PolicyFiles *files, GError **error)
{
    g_autoptr(Options) fresh = options_parse(arguments, error);

    if (fresh)
        background_settle(fresh);
    return fresh && policy_files_read(files, fresh, error) ? g_steal_pointer(&fresh) : NULL;
}

void files_log_warnings(const Options *options)
{
    for (unsigned i = 0; i < options->warnings->len; i++)
        g_warning("option not followed reason=\"%s\"", (char *)g_ptr_array_index(options->warnings, i));
}

static _Atomic bool has_local_changes;

bool files_have_local_changes(void)
{
    return has_local_changes;
}

void files_log_local_changes(const Options *running, const Options *fresh)
{
    bool has_any = false;

    FOR_EACH_OPTION (option, honoured_options) {
        bool is_reread =
            option->field == offsetof(Options, partition_file) || option->field == offsetof(Options, qos_policy_file);

        if (option->scope == SCOPE_LOCAL && option->key && option->help && !is_reread &&
            !option_is_equal(option, running, fresh)) {
            g_warning("option not followed reason=\"a new %s takes effect at the next start\"", option->key);
            has_any = true;
        }
    }
    has_local_changes = has_any;
}
