#include "api/policy/opensm_cache.h"

#include "api/fabric/guid2lid.h"
#include "base/error.h"
#include "config/guid_table.h"
#include "config/text_file.h"
#include "raft/folder.h"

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

static bool read_table(const char *folder, const char *name,
                       GArray *(*parse)(const char *name, GBytes *text, GPtrArray *warnings), GArray **rows,
                       GPtrArray *warnings, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) cause = NULL;
    unsigned earlier = warnings->len;

    if (text_file_is_absent(path))
        return true;
    g_autoptr(GBytes) text = text_file_read(path, GUID_TABLE_MAX_BYTES, &cause);

    *rows = text ? parse(path, text, warnings) : NULL;
    if (*rows && ((*rows)->len || warnings->len == earlier))
        return true;
    return error_set(error, "%s. A new cluster needs that file; to go without, set import_dir to an empty folder",
                     cause ? cause->message : (char *)warnings->pdata[earlier]);
}

bool opensm_cache_read(const Options *options, Heritage *heritage, GPtrArray *warnings, GError **error)
{
    return read_table(options->import_dir, "guid2lid", guid2lid_parse, &heritage->lids, warnings, error) &&
           read_table(options->import_dir, "guid2mkey", parse_m_keys, &heritage->m_keys, warnings, error);
}

bool opensm_cache_check(const Options *options, GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_auto(Heritage) heritage = {0};

    return !log_folder_is_empty(options->data_dir) || opensm_cache_read(options, &heritage, warnings, error);
}
