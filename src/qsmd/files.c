#include "qsmd/files.h"

#include "api/backup.h"
#include "api/guid2lid.h"
#include "config/guid_table.h"
#include "config/option_table.h"
#include "config/partitions.h"
#include "config/text_file.h"
#include "qsmd/background.h"

GPtrArray *files_first_partitions(const PolicyFiles *files)
{
    GBytes *text = files->texts[FILE_PARTITIONS];

    return text ? partitions_parse(files->paths[FILE_PARTITIONS], text, NULL) : partitions_default();
}

static GArray *parse_m_keys(const char *name, GBytes *text, GPtrArray *warnings)
{
    g_autoptr(GArray) keys = guid_table_parse(name, text, 1, UINT64_MAX, warnings);
    GArray *m_keys = g_array_new(FALSE, FALSE, sizeof(GuidKey));

    for (unsigned i = 0; i < keys->len; i++) {
        GuidRow row = g_array_index(keys, GuidRow, i);

        g_array_append_val(m_keys, ((GuidKey){row.guid, row.values[0]}));
    }
    return m_keys;
}

/* NULL without the file. */
static GArray *read_cache(const Options *options, const char *name,
                          GArray *(*parse)(const char *name, GBytes *text, GPtrArray *warnings))
{
    g_autofree char *path = g_build_filename(options->import_dir, name, NULL);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = text_file_is_absent(path) ? NULL : text_file_read(path, GUID_TABLE_MAX_BYTES, &error);
    GArray *rows = text ? parse(path, text, warnings) : NULL;

    if (error || warnings->len)
        g_warning("import incomplete reason=\"%s\"", error ? error->message : (char *)warnings->pdata[0]);
    return rows;
}

Heritage files_heritage(const PolicyFiles *files, const Options *options)
{
    return (Heritage){.qos_policy = files->texts[FILE_QOS] ? g_bytes_ref(files->texts[FILE_QOS]) : NULL,
                      .lids = read_cache(options, "guid2lid", guid2lid_parse),
                      .m_keys = read_cache(options, "guid2mkey", parse_m_keys),
                      .time_s = files->read_at_s};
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
