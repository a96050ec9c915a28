#include <inttypes.h>

#include "api/cluster/backup.h"
#include "api/policy/changes.h"
#include "api/policy/edit.h"
#include "base/error.h"
#include "db/fabric.h"
#include "db/history.h"
#include "db/imports.h"
#include "db/kinds.h"
#include "db/retired_pkeys.h"

typedef struct {
    uint64_t id;
    Pb__Request *request;
    uint64_t epoch; /* When it came. Another master may have made later changes before the next. */
} Waiting;

/* A policy, and the view that it was decoded from. */
typedef struct {
    Policy policy;
    DbView *view;
} Decoded;

struct Editor {
    EditorHooks hooks;
    FabricOptions options;
    GPtrArray *first_partitions;
    const Heritage *heritage;
    DbView *view;
    Decoded current, proposed;
    Fabric *fabric; /* As of `current`. */
    uint64_t epoch;
    GQueue waiting;
    bool is_committing;
    EditResult *awaited; /* Of the commit in flight. */
};

void edit_result_free(EditResult *result)
{
    g_free(result->message);
    json_decref(result->json);
    free(result->bulk);
    g_clear_pointer(&result->concerned, g_array_unref);
    g_free(result);
}

GBytes *edit_result_reply(const EditResult *result, ExitStatus status, const char *format, ...)
{
    Pb__Reply reply = PB__REPLY__INIT;
    char *rest = json_dumps(result->json, JSON_COMPACT | JSON_EMBED);
    g_autofree char *json = g_strconcat("{", result->bulk, *result->bulk && *rest ? "," : "", rest, "}", NULL);
    va_list arguments;

    free(rest);
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reply.exit_status = status;
    reply.message = message;
    reply.json = json;
    return message_pack(&reply.base);
}

/* Nobody reads the details of an offer that no operator waits for. */
static void seal(EditResult *result, const Pb__Request *request)
{
    json_auto_t *bulk = g_steal_pointer(&result->json);

    result->json = json_object();
    for (const char **key = (const char *[]){"changed", "changes", NULL}; *key; key++) {
        json_object_set(result->json, *key, json_object_get(bulk, *key));
        json_object_del(bulk, *key);
    }
    if (offers_is_unattended(request))
        json_object_clear(bulk);
    result->bulk = json_dumps(bulk, JSON_COMPACT | JSON_EMBED);
}

void heritage_clear(Heritage *heritage)
{
    g_clear_pointer(&heritage->qos_policy, g_bytes_unref);
    g_clear_pointer(&heritage->lids, g_array_unref);
    g_clear_pointer(&heritage->m_keys, g_array_unref);
    g_clear_pointer(&heritage->backup, db_view_unref);
}

static void waiting_free(void *data)
{
    message_clear(&((Waiting *)data)->request);
    g_free(data);
}

static void decode(Decoded *decoded, const DbView *view)
{
    db_policy_follow_as_written(&decoded->policy, decoded->view, view);
    db_view_unref(decoded->view);
    decoded->view = db_view_new(view);
}

Editor *editor_new(const FabricOptions *options, GPtrArray *partitions, const Heritage *heritage,
                   const EditorHooks *hooks)
{
    Editor *editor = g_new(Editor, 1);

    *editor = (Editor){.hooks = *hooks,
                       .options = *options,
                       .first_partitions = partitions,
                       .heritage = heritage,
                       .view = db_view_new(NULL),
                       .current = {{.options = *options, .partitions = partitions_new()}, db_view_new(NULL)},
                       .proposed = {{.options = *options, .partitions = partitions_new()}, db_view_new(NULL)},
                       .fabric = fabric_new(NULL)};
    return editor;
}

void editor_free(Editor *editor)
{
    g_clear_pointer(&editor->first_partitions, g_ptr_array_unref);
    g_clear_pointer(&editor->awaited, edit_result_free);
    g_queue_clear_full(&editor->waiting, waiting_free);
    policy_clear(&editor->current.policy);
    policy_clear(&editor->proposed.policy);
    db_view_unref(editor->current.view);
    db_view_unref(editor->proposed.view);
    db_view_unref(editor->view);
    fabric_free(editor->fabric);
    g_free(editor);
}

void editor_follow(Editor *editor, DbView *view)
{
    db_view_unref(editor->view);
    editor->view = db_view_ref(view);
}

void editor_catch_up(Editor *editor)
{
    if (editor->current.view->digest == editor->view->digest)
        return;
    db_fabric_follow(editor->fabric, editor->current.view, editor->view);
    decode(&editor->current, editor->view);
}

void editor_serve(Editor *editor, uint64_t epoch)
{
    editor->epoch = epoch;
}

void editor_apply(Editor *editor, uint64_t id, GBytes *request)
{
    Waiting *waiting = g_new(Waiting, 1);

    *waiting = (Waiting){id, message_unpack(&pb__request__descriptor, request), editor->epoch};
    g_queue_push_tail(&editor->waiting, waiting);
}

void edit_say(Edit *edit, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_free(edit->result->message);
    edit->result->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void edit_give(Edit *edit, const char *key, json_t *value)
{
    json_object_set_new(edit->result->json, key, value);
}

const EditVerb *edit_verb_find(const Pb__Request *request)
{
    static const EditVerb *const families[] = {partition_edits, policy_edits, port_edits, isolation_edits,
                                               upgrade_edits};

    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const EditVerb *verb = families[i]; verb->name; verb++)
            if (g_str_equal(verb->name, request->verb) && request->n_operands >= verb->operands)
                return verb;
    return NULL;
}

bool edit_verb_writes(const EditVerb *verb, const Pb__Request *request)
{
    return verb->is_change && !request_text(request, "dry-run");
}

void editor_committed(Editor *editor, bool is_committed)
{
    EditResult *result = g_steal_pointer(&editor->awaited);

    editor->is_committing = false;
    if (!is_committed)
        editor->epoch = 0;
    if (result && !is_committed) {
        result->status = EXIT_UNKNOWN;
        result->awaits_members = false;
        json_object_set_new(result->json, "changed", json_null());
        edit_say(&(Edit){.result = result}, MASTER_CHANGED);
    }
    if (result)
        editor->hooks.done(editor->hooks.user, result);
}

static void commit(Editor *editor, DbBatch *batch)
{
    editor->is_committing = true;
    editor->hooks.commit(editor->hooks.user, editor->epoch, batch);
}

static void add_to_history(DbBatch *batch, const char *time, const char *author, const char *command,
                           const char *summary)
{
    Pb__Revision note = PB__REVISION__INIT;

    note.time_s = time ? g_ascii_strtoll(time, NULL, 10) : 0;
    note.author = (char *)author;
    note.command = (char *)command;
    note.summary = (char *)summary;
    db_history_add(batch, &note);
}

/* Makes a revision of what a verb has put into the batch. */
static bool finish_change(Editor *editor, Edit *edit, GError **error)
{
    const Pb__Request *request = edit->request;
    DbBatch *batch = edit->batch;
    json_t *changes = changes_describe(batch->base, batch->view);

    json_array_extend(changes, json_object_get(edit->result->json, "changes"));
    size_t count = json_array_size(changes);
    bool is_dry_run = request_text(request, "dry-run");
    FabricOptions options = editor->options;
    uint64_t revision = db_options_get(batch->view, &options) + (count > 0);

    edit_give(edit, "changes", changes);
    if (count)
        db_options_put(batch, revision, &options);
    decode(&editor->proposed, batch->view);
    if (!changes_forecast(edit, &editor->proposed.policy, error) ||
        !edit_guard_isolation(edit, &editor->proposed.policy, error))
        return false;
    if (count) {
        g_autofree char *summary = g_strdup_printf(count > 1 ? "%s, and %zu more" : "%s",
                                                   json_string_value(json_array_get(changes, 0)), count - 1);

        db_retired_pkeys_update(batch, edit->fabric, &editor->proposed.policy, edit->member_guids);
        add_to_history(batch, request_text(request, "time"), request_text(request, "author"), request->verb, summary);
    }
    edit->result->revision = is_dry_run ? 0 : revision;
    edit_give(edit, "changed", json_boolean(count && !is_dry_run));
    edit_give(edit, "revision", json_integer((json_int_t)(is_dry_run ? edit->policy->revision : revision)));
    if (edit->result->message)
        return true;
    if (count && !is_dry_run)
        edit_say(edit, "Applied as revision %" PRIu64 ".", revision);
    else
        edit_say(edit, count ? "Dry run: nothing was changed." : "Nothing to change: the policy is so already.");
    return true;
}

static void refuse(Edit *edit, ExitStatus status, const char *why)
{
    db_view_unref(edit->batch->view);
    edit->batch->view = db_view_new(edit->batch->base);
    if (status == EXIT_REFUSED && g_str_equal(edit->request->verb, VERB_OFFER))
        edit_weigh_offer(edit, true, NULL); /* So that `status` knows of the files. */
    if (json_is_true(json_object_get(edit->result->json, "changed"))) {
        edit_give(edit, "changed", json_false());
        edit_give(edit, "revision", json_integer((json_int_t)edit->policy->revision));
    }
    edit->result->status = status;
    edit_say(edit, "%s", why);
}

static void carry_out(Editor *editor, const Waiting *waiting)
{
    const Pb__Request *request = waiting->request;
    const EditVerb *verb = edit_verb_find(request);
    g_autoptr(DbBatch) batch = db_batch_new(editor->view);
    g_autoptr(GArray) member_guids = db_member_guids(editor->view);
    g_autoptr(GError) error = NULL;
    EditResult *result = g_memdup2(&(EditResult){.id = waiting->id, .json = json_object()}, sizeof *result);
    Edit edit = {request, &editor->current.policy, editor->fabric, member_guids, batch, result, NULL};
    bool writes = edit_verb_writes(verb, request);

    editor_catch_up(editor);
    if (verb->is_change)
        edit_give(&edit, "changed", json_false());
    if (writes && (!editor->epoch || waiting->epoch != editor->epoch))
        refuse(&edit, EXIT_NO_MASTER, MASTER_CHANGED);
    else if (!edit.policy->revision && !g_str_equal(verb->name, VERB_OFFER))
        refuse(&edit, EXIT_REFUSED, "There is no policy yet; wait for the first master, and see its log.");
    else if (!verb->run(&edit, &error) || (verb->is_change && !finish_change(editor, &edit, &error)) ||
             !db_batch_fits(batch, &error))
        refuse(&edit, EXIT_REFUSED, error->message);
    g_clear_pointer(&edit.former_names, g_array_unref);
    seal(result, request);
    if (!writes || db_batch_is_empty(batch)) {
        editor->hooks.done(editor->hooks.user, result);
        return;
    }
    if (json_is_true(json_object_get(result->json, "changed")))
        g_message("policy changed revision=%" PRIu64 " by=\"%s\" command=\"%s\" changes=%zu", result->revision,
                  request_text(request, "author") ? request_text(request, "author") : "", verb->name,
                  json_array_size(json_object_get(result->json, "changes")));
    editor->awaited = result;
    commit(editor, g_steal_pointer(&batch));
}

static void import(DbBatch *batch, const Heritage *heritage)
{
    g_autoptr(GArray) conflicts = g_array_new(FALSE, FALSE, sizeof(GuidLids));
    unsigned lids = heritage->lids ? db_import_lids(batch, heritage->lids, conflicts) : 0;
    unsigned keys = heritage->m_keys ? db_import_m_keys(batch, heritage->m_keys) : 0;

    for (unsigned i = 0; i < conflicts->len; i++)
        g_warning("guid2lid entry left out guid=0x%016" PRIx64
                  " lid=%u reason=\"it is invalid, or clashes with another\"",
                  g_array_index(conflicts, GuidLids, i).guid, g_array_index(conflicts, GuidLids, i).first);
    if (lids || keys)
        g_message("imported from OpenSM lids=%u m_keys=%u", lids, keys);
}

bool editor_found(DbBatch *batch, const FabricOptions *options, const GPtrArray *partitions, const Heritage *heritage,
                  GError **error)
{
    g_autofree char *time = heritage ? g_strdup_printf("%" PRId64, heritage->time_s) : NULL;

    if (heritage && heritage->backup) {
        backup_restore(batch, heritage->backup);
        g_message("restoring from a backup");
        return db_batch_fits(batch, error);
    }
    for (unsigned i = 0; i < partitions->len; i++)
        if (!edit_check_size(g_ptr_array_index(partitions, i), error))
            return false;
    db_partitions_put(batch, partitions);
    db_options_put(batch, 1, options);
    if (heritage) {
        db_qos_policy_put(batch, heritage->qos_policy);
        import(batch, heritage);
    }
    add_to_history(batch, time, "the first master", VERB_OFFER, "the first policy");
    return db_batch_fits(batch, error);
}

static void propose_first_policy(Editor *editor)
{
    g_autoptr(DbBatch) batch = db_batch_new(editor->view);
    g_autoptr(GError) error = NULL;

    if (editor_found(batch, &editor->options, editor->first_partitions, editor->heritage, &error)) {
        commit(editor, g_steal_pointer(&batch));
    } else {
        g_warning("partitions refused reason=\"%s\"", error->message);
        g_clear_pointer(&editor->first_partitions, g_ptr_array_unref);
    }
}

void editor_run(Editor *editor)
{
    if (editor->first_partitions && db_get(editor->view, DB_KEY(DB_POLICY, 0)))
        g_clear_pointer(&editor->first_partitions, g_ptr_array_unref);
    if (editor->first_partitions && editor->epoch && !editor->is_committing)
        propose_first_policy(editor);
    for (GList *link = editor->waiting.head, *next; link; link = next) {
        Waiting *waiting = link->data;

        next = link->next;
        /* A commit may wait long for a quorum, and questions need none. */
        if (editor->is_committing && edit_verb_writes(edit_verb_find(waiting->request), waiting->request))
            continue;
        g_queue_delete_link(&editor->waiting, link);
        carry_out(editor, waiting);
        waiting_free(waiting);
    }
}
