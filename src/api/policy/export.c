#include "api/policy/export.h"

#include <inttypes.h>

#include "config/option_text.h"
#include "config/partitions_text.h"
#include "db/imports.h"
#include "db/m_keys.h"
#include "db/policy.h"

/* OpenSM's reader wants an empty line after each entry. */
static char *format_lids(const DbView *view)
{
    g_autoptr(GArray) rows = db_export_lids(view);
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < rows->len; i++) {
        const GuidLids *row = &g_array_index(rows, GuidLids, i);

        g_string_append_printf(text, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n", row->guid, row->first, row->last);
    }
    return g_string_free(text, FALSE);
}

static char *format_m_keys(const DbView *view)
{
    g_autoptr(GArray) rows = db_export_m_keys(view);
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < rows->len; i++)
        g_string_append_printf(text, "0x%016" PRIx64 " 0x%016" PRIx64 "\n\n", g_array_index(rows, GuidKey, i).guid,
                               g_array_index(rows, GuidKey, i).m_key);
    return g_string_free(text, FALSE);
}

char *export_qos_policy(const Policy *policy)
{
    GBytes *text = policy->qos_policy;

    return text ? g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text)) : NULL;
}

/* Takes the text, which is NULL for a file that is not needed. */
static void add_file(json_t *files, const char *name, char *text)
{
    if (text)
        json_object_set_new(files, name, json_document(text));
    g_free(text);
}

json_t *export_files(const DbView *view)
{
    g_autoptr(GArray) member_guids = db_member_guids(view);
    Policy policy = {.partitions = partitions_new()};
    json_t *files = json_object();

    db_policy_follow_as_written(&policy, NULL, view);
    FabricOptions for_opensm = db_options_without_auto(view, &policy);

    add_file(files, "opensm.conf", fabric_options_format_for_both(&policy.options, &for_opensm));
    add_file(files, "partitions.conf", partitions_format(policy.partitions, member_guids));
    add_file(files, "qos-policy.conf", export_qos_policy(&policy));
    add_file(files, "guid2lid", format_lids(view));
    add_file(files, "guid2mkey", format_m_keys(view));
    policy_clear(&policy);
    return json_pack("{sI so}", "revision", (json_int_t)policy.revision, "files", files);
}
