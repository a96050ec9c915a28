#include "api/editor.h"

#include <inttypes.h>
#include <xxhash.h>

#include "api/partition_changes.h"
#include "api/request.h"
#include "base/error.h"
#include "base/message.h"
#include "config/partitions.h"
#include "db/policy.h"

typedef struct {
    uint64_t id;
    GBytes *request;
} Edit;

struct Editor {
    EditorHooks hooks;
    FabricOptions options;
    GPtrArray *first_partitions;
    DbView *view;
    uint64_t epoch;
    GQueue edits;
    bool is_committing;
    EditResult *awaited; /* Of the commit in flight. */
};

void edit_result_free(EditResult *result)
{
    g_free(result->message);
    g_ptr_array_unref(result->changes);
    g_free(result);
}

static void edit_free(void *data)
{
    Edit *edit = data;

    g_bytes_unref(edit->request);
    g_free(edit);
}

Editor *editor_new(const FabricOptions *options, GPtrArray *partitions, const EditorHooks *hooks)
{
    Editor *editor = g_new0(Editor, 1);

    editor->hooks = *hooks;
    editor->options = *options;
    editor->first_partitions = partitions;
    editor->view = db_view_new(NULL);
    return editor;
}

void editor_free(Editor *editor)
{
    g_clear_pointer(&editor->first_partitions, g_ptr_array_unref);
    g_clear_pointer(&editor->awaited, edit_result_free);
    g_queue_clear_full(&editor->edits, edit_free);
    db_view_unref(editor->view);
    g_free(editor);
}

void editor_follow(Editor *editor, DbView *view)
{
    db_view_unref(editor->view);
    editor->view = db_view_ref(view);
}

void editor_serve(Editor *editor, uint64_t epoch)
{
    editor->epoch = epoch;
}

void editor_apply(Editor *editor, uint64_t id, GBytes *request)
{
    Edit *edit = g_new(Edit, 1);

    *edit = (Edit){id, g_bytes_ref(request)};
    g_queue_push_tail(&editor->edits, edit);
}

static void conclude(EditResult *result, ExitStatus status, char *message)
{
    g_free(result->message);
    result->status = status;
    result->message = message;
}

void editor_committed(Editor *editor, bool is_committed)
{
    editor->is_committing = false;
    if (!is_committed)
        editor->epoch = 0;
    if (editor->awaited && !is_committed)
        conclude(editor->awaited, EXIT_UNKNOWN, g_strdup("The master changed meanwhile; run the command again."));
    if (editor->awaited)
        editor->hooks.done(editor->hooks.user, g_steal_pointer(&editor->awaited));
}

static bool put_partitions(Editor *editor, DbBatch *batch, const GPtrArray *partitions, GError **error)
{
    FabricOptions options = editor->options;
    uint64_t revision = db_options_get(editor->view, &options);

    for (unsigned i = 0; i < partitions->len; i++) {
        const Partition *partition = g_ptr_array_index(partitions, i);

        if (partition->members->len > PARTITION_MAX_MEMBERS || partition->groups->len > PARTITION_MAX_GROUPS)
            return error_set(error, "partition 0x%04x has more than %u GUIDs or %u groups; use ALL, or split it",
                             partition->pkey, PARTITION_MAX_MEMBERS, PARTITION_MAX_GROUPS);
    }
    db_partitions_put(batch, partitions);
    if (!db_batch_is_empty(batch))
        db_options_put(batch, revision + 1, &options);
    return true;
}

/* Sites write the same file to every host and restart. So a member's file is adopted only if it has changed since the
 * cluster last accepted it, and nobody has changed the policy meanwhile: a stale file never undoes anything. */
static bool weigh_offer(Editor *editor, DbBatch *batch, const Pb__Request *offer, GError **error)
{
    const DbKey *key = DB_KEY(
        DB_ACCEPTED_FILES, XXH3_64bits(request_text(offer, "offered-by"), strlen(request_text(offer, "offered-by"))));
    scoped_message Pb__AcceptedFiles *last = db_get_message(editor->view, key, &pb__accepted_files__descriptor);
    Pb__AcceptedFiles record = PB__ACCEPTED_FILES__INIT;
    uint64_t policy = db_partitions_digest(editor->view);

    record.partitions = db_partitions_digest(batch->view);
    bool is_adopted = record.partitions == policy || (last && last->partitions == policy);

    if (!is_adopted) {
        db_view_unref(batch->view);
        batch->view = db_view_new(batch->base);
    }
    if (is_adopted || !last)
        db_put_message(batch, key, &record.base);
    return is_adopted || error_set(error,
                                   "%s differs from the cluster's partitions, which may be newer; to adopt it, run "
                                   "qsmctl partition apply %s",
                                   request_text(offer, "partitions"), request_text(offer, "partitions"));
}

static void commit(Editor *editor, DbBatch *batch)
{
    editor->is_committing = true;
    editor->hooks.commit(editor->hooks.user, editor->epoch, batch);
}

static void judge(Editor *editor, DbBatch *batch, const Pb__Request *request, EditResult *result)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = request_data(request, "partitions");
    g_autoptr(GPtrArray) partitions = partitions_parse(request_text(request, "partitions"), text, &error);

    if (!partitions || !put_partitions(editor, batch, partitions, &error) ||
        (request_text(request, "offered-by") && !weigh_offer(editor, batch, request, &error))) {
        conclude(result, EXIT_REFUSED, g_strdup(error->message));
        return;
    }
    partition_changes_describe(batch->base, batch->view, result->changes);
    result->revision = request_text(request, "dry-run") ? 0 : db_options_get(batch->view, &(FabricOptions){0});
    if (!result->changes->len)
        conclude(result, EXIT_DONE, g_strdup("The partitions are already as the file says."));
    else if (request_text(request, "dry-run"))
        conclude(result, EXIT_DONE, g_strdup("Dry run: nothing was changed."));
    else
        conclude(result, EXIT_DONE, g_strdup_printf("Applied as revision %" PRIu64 ".", result->revision));
}

static void make_edit(Editor *editor, const Edit *edit)
{
    scoped_message Pb__Request *request = message_unpack(&pb__request__descriptor, edit->request);
    g_autoptr(DbBatch) batch = db_batch_new(editor->view);
    EditResult *result = g_new0(EditResult, 1);

    result->id = edit->id;
    result->changes = g_ptr_array_new_with_free_func(g_free);
    if (editor->epoch)
        judge(editor, batch, request, result);
    else
        conclude(result, EXIT_NO_MASTER, g_strdup("The master changed meanwhile; run the command again."));
    if (db_batch_is_empty(batch) || request_text(request, "dry-run")) {
        editor->hooks.done(editor->hooks.user, result);
        return;
    }
    editor->awaited = result;
    commit(editor, g_steal_pointer(&batch));
}

static void propose_first_policy(Editor *editor)
{
    g_autoptr(DbBatch) batch = db_batch_new(editor->view);
    g_autoptr(GError) error = NULL;

    if (put_partitions(editor, batch, editor->first_partitions, &error)) {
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
    while (!editor->is_committing && editor->edits.length) {
        Edit *edit = g_queue_pop_head(&editor->edits);

        make_edit(editor, edit);
        edit_free(edit);
    }
}
