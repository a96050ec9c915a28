/* The verbs that show and change the policy as a whole. */
#include <inttypes.h>

#include "api/cluster/backup.h"
#include "api/policy/changes.h"
#include "api/policy/export.h"
#include "base/error.h"
#include "config/number.h"
#include "config/option_table.h"
#include "config/partitions.h"
#include "config/partitions_text.h"
#include "config/setting.h"
#include "db/history.h"

static bool put_partitions(DbBatch *batch, const char *name, GBytes *text, GError **error)
{
    g_autoptr(GPtrArray) partitions = text ? partitions_parse(name, text, error) : partitions_default();

    for (unsigned i = 0; partitions && i < partitions->len; i++)
        if (!edit_check_size(g_ptr_array_index(partitions, i), error))
            return false;
    if (partitions)
        db_partitions_put(batch, partitions);
    return partitions != NULL;
}

bool edit_put_file(DbBatch *batch, PolicyFile file, const char *name, GBytes *text, GError **error)
{
    g_autoptr(GBytes) given = text ? g_bytes_ref(text) : g_bytes_new("", 0);

    if (file == FILE_PARTITIONS)
        return put_partitions(batch, name, text, error);
    if (file == FILE_QOS) {
        db_qos_policy_put(batch, given);
        return policy_files_check_qos(name, given, error);
    }
    g_autoptr(Options) options = options_parse_text(name, given, error);

    if (options)
        db_options_put(batch, db_policy_revision(batch->view), &options->fabric);
    return options != NULL;
}

static bool replace_parts(Edit *edit, GError **error)
{
    bool has_file = false;

    if (request_text(edit->request, OFFERED_BY))
        return edit_weigh_offer(edit, false, error);
    for (PolicyFile file = 0; file < POLICY_FILES; file++) {
        const char *name = request_text(edit->request, policy_file_names[file]);
        g_autoptr(GBytes) text = request_data(edit->request, policy_file_names[file]);

        if (text && !edit_put_file(edit->batch, file, name, text, error))
            return false;
        has_file |= text != NULL;
    }
    return has_file || error_set(error, "The request has no file; name one with -F, -P or -Y.");
}

/* A file that lacks such a line looks harmless, and would open the fabric to its hosts, or shut out a manager. */
static bool check_guards_kept(const Edit *edit, GError **error)
{
    static const char *const guards[] = {"m_key", "m_key_protection_level", "sm_key", "sa_key", "allowed_sm_guids"};
    FabricOptions defaults = fabric_options_default(), after = defaults;
    g_autoptr(GString) lost = g_string_new(NULL);

    db_options_get(edit->batch->view, &after);
    for (size_t i = 0; i < G_N_ELEMENTS(guards); i++) {
        const Option *option = setting_find(guards[i]);

        if (option_is_equal(option, &after, &defaults) && !option_is_equal(option, &edit->policy->options, &defaults))
            g_string_append_printf(lost, "%s%s", lost->len ? ", " : "", option->key);
    }
    return !lost->len ||
           error_set(error,
                     "Refused: the options would reset %s to the default; give the file the lines that qsmctl export "
                     "writes, or add --force.",
                     lost->str);
}

static bool apply(Edit *edit, GError **error)
{
    bool may_disarm = request_text(edit->request, "force") || request_text(edit->request, ONLY_COMPARE);

    return replace_parts(edit, error) && (may_disarm || check_guards_kept(edit, error));
}

static bool set(Edit *edit, GError **error)
{
    char **words = edit->request->operands;
    FabricOptions options = edit->policy->options;

    if (edit->request->n_operands % 2)
        return error_set(error, "The last option has no value; write KEY VALUE for each.");
    for (size_t i = 0; i < edit->request->n_operands; i += 2)
        if (!setting_change(&options, words[i], words[i + 1], error))
            return false;
    if (!settings_settle(&options, error))
        return false;
    db_options_put(edit->batch, edit->policy->revision, &options);
    return true;
}

static bool offer(Edit *edit, GError **error)
{
    return edit_weigh_offer(edit, request_text(edit->request, ONLY_RECORD), error);
}

/* The policy at the revision in that operand, or `otherwise` if there is no such operand. */
static DbView *view_at(const Edit *edit, size_t operand, uint64_t otherwise, GError **error)
{
    const char *text = operand < edit->request->n_operands ? edit->request->operands[operand] : NULL;
    uint64_t revision = otherwise;
    DbView *view =
        !text || number_parse(text, 10, 1, UINT64_MAX, &revision) ? db_history_view(edit->batch->base, revision) : NULL;

    if (!view && text)
        error_set(error, "No revision \"%s\" is kept; qsmctl policy history lists them.", text);
    else if (!view)
        error_set(error, "There is no earlier revision; qsmctl policy history lists them.");
    return view;
}

static bool show(Edit *edit, GError **error)
{
    g_autoptr(DbView) view = view_at(edit, 0, edit->policy->revision, error);

    if (!view)
        return false;
    Policy policy = {.partitions = partitions_new()};
    json_t *options = json_object();

    db_policy_follow_as_written(&policy, NULL, view);
    FOR_EACH_POLICY_OPTION (option) {
        g_autofree char *value = option_show(option, &policy.options);

        json_object_set_new(options, option->key, json_string(value));
    }
    g_autofree char *partitions = partitions_format(policy.partitions, NULL), *qos = export_qos_policy(&policy);

    edit_give(edit, "revision", json_integer((json_int_t)policy.revision));
    edit_give(edit, "options", options);
    edit_give(edit, "partitions", json_document(partitions));
    edit_give(edit, "qos_policy", qos ? json_document(qos) : json_null());
    policy_clear(&policy);
    return true;
}

static bool history(Edit *edit, GError **error G_GNUC_UNUSED)
{
    json_t *revisions = json_array();

    for (uint64_t revision = edit->policy->revision;; revision--) {
        scoped_message Pb__Revision *note = db_history_note(edit->batch->base, revision);

        if (!note)
            break;
        json_array_append_new(revisions,
                              json_pack("{sI so so so so}", "revision", (json_int_t)revision, "time",
                                        json_time(note->time_s), "author", json_text(note->author), "command",
                                        json_text(note->command), "summary", json_text(note->summary)));
    }
    edit_give(edit, "revisions", revisions);
    return true;
}

static bool diff(Edit *edit, GError **error)
{
    g_autoptr(DbView) from = view_at(edit, 0, edit->policy->revision - 1, error);
    g_autoptr(DbView) to = from ? view_at(edit, 1, edit->policy->revision, error) : NULL;

    if (!to)
        return false;
    json_t *changes = changes_describe(from, to);

    edit_say(edit, "%s from revision %" PRIu64 " to %" PRIu64 ".",
             json_array_size(changes) ? "These are the changes" : "Nothing differs", db_policy_revision(from),
             db_policy_revision(to));
    edit_give(edit, "changes", changes);
    return true;
}

static bool rollback(Edit *edit, GError **error)
{
    g_autoptr(DbView) past = view_at(edit, 0, edit->policy->revision - 1, error);

    if (past)
        db_policy_copy(edit->batch, past);
    return past != NULL;
}

static bool export(Edit *edit, GError **error G_GNUC_UNUSED)
{
    json_object_update_new(edit->result->json, export_files(edit->batch->base));
    return true;
}

static bool backup(Edit *edit, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GBytes) file = backup_encode(edit->batch->base);
    g_autofree char *text = g_base64_encode(g_bytes_get_data(file, NULL), g_bytes_get_size(file));

    edit_give(edit, "backup", json_string(text));
    return true;
}

const EditVerb policy_edits[] = {
    {"policy show", 0, false, show},
    {"policy history", 0, false, history},
    {"policy diff", 0, false, diff},
    {"policy apply", 0, true, apply},
    {"partition apply", 0, true, apply},
    {"policy rollback", 0, true, rollback},
    {"export", 0, false, export},
    {"backup", 0, false, backup},
    {VERB_OFFER, 0, true, offer},
    {"policy set", 2, true, set},
    {0},
};
