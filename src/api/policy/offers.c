#include "api/policy/offers.h"

#include <inttypes.h>
#include <xxhash.h>

#include "api/policy/edit.h"
#include "api/policy/file_edits.h"
#include "base/error.h"
#include "db/cluster.h"
#include "db/kinds.h"

#define RECONCILE "give both the same, by a command or from the files of qsmctl export, and reload again"

typedef Pb__AcceptedFiles__File FileRecord;

void offers_attach(Pb__Request *request, const PolicyFiles *files, const char *author)
{
    g_autofree char *time = g_strdup_printf("%" PRId64, files->read_at_s);

    for (PolicyFile file = 0; file < POLICY_FILES; file++)
        if (files->texts[file])
            request_add(request, policy_file_names[file], files->paths[file] ? files->paths[file] : "",
                        files->texts[file]);
    if (author && !request_text(request, "author"))
        request_add(request, "author", author, NULL);
    if (!request_text(request, "time"))
        request_add(request, "time", time, NULL);
}

Pb__Request *offers_new(const PolicyFiles *files, const char *member)
{
    Pb__Request *request = request_new(VERB_OFFER);

    offers_attach(request, files, member);
    request_add(request, OFFERED_BY, member, NULL);
    return request;
}

bool offers_is_ordered_reload(const Pb__Request *request)
{
    return g_str_equal(request->verb, VERB_OFFER) && request_text(request, OWN_FILES);
}

bool offers_is_unattended(const Pb__Request *request)
{
    return g_str_equal(request->verb, VERB_OFFER) && !request_text(request, OWN_FILES);
}

bool offers_fit(const PolicyFiles *files, GError **error)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) batch = db_batch_new(empty);

    for (PolicyFile file = 0; file < POLICY_FILES; file++)
        if (!edit_put_file(batch, file, files->paths[file], files->texts[file], error))
            return false;
    return db_batch_fits(batch, error);
}

static const char *source_of(const FileRecord *record, PolicyFile file)
{
    if (record->has_vanished)
        return "the file is gone or empty";
    return record->path && *record->path ? record->path : file == FILE_QOS ? "none" : "from flags";
}

/* It never advises `policy apply`, which would discard whatever commands have done. */
char *offers_difference(const DbView *view, const char *member)
{
    DbKey key = db_accepted_files_key(member);
    scoped_message Pb__AcceptedFiles *files = db_get_message(view, &key, &pb__accepted_files__descriptor);
    g_autoptr(GString) list = g_string_new(NULL);
    bool has_edit = false;

    for (PolicyFile file = 0; files && file < MIN(files->n_files, POLICY_FILES); file++) {
        const FileRecord *record = files->files[file];

        if (!record->is_given || record->offered == db_policy_digest(view, file))
            continue;
        g_string_append_printf(list, "%s%s (%s)", list->len ? " and " : "", policy_file_names[file],
                               source_of(record, file));
        has_edit |= record->offered != record->accepted && !record->has_vanished;
    }
    if (!list->len)
        return NULL;
    return g_strdup_printf(
        "The files of %s differ from the cluster's policy in %s; %s.", member, list->str,
        has_edit ? "they have an edit that is not adopted, and qsmctl reload there adopts it or says why not"
                 : "the policy stands, qsmctl policy diff --files there shows how they differ, and qsmctl export "
                   "writes current ones");
}

/* One file of an offer. */
typedef struct {
    PolicyFile file;
    const FileRecord *last; /* NULL for a member that joins. */
    FileRecord record;
    GArray *item_ids, *item_digests; /* What `record` points to, unless it keeps those of `last`. */
    DbBatch *trial;                  /* The policy with the whole file in it. */
    bool has_text, has_content;
    GArray *items, *base; /* MergeItem. There is no base unless the file has changed since its items were recorded. */
    FileEdits edits;      /* Since the base. */
} Weighing;

static void weighing_clear(Weighing *weighing)
{
    g_clear_pointer(&weighing->item_ids, g_array_unref);
    g_clear_pointer(&weighing->item_digests, g_array_unref);
    g_clear_pointer(&weighing->items, g_array_unref);
    g_clear_pointer(&weighing->base, g_array_unref);
    file_edits_clear(&weighing->edits);
    g_clear_pointer(&weighing->trial, db_batch_free);
}

static void find_edits(const Edit *edit, Weighing *weighing)
{
    const FileRecord *last = weighing->last;

    weighing->base = g_array_new(FALSE, FALSE, sizeof(MergeItem));
    for (size_t i = 0; i < MIN(last->n_item_ids, last->n_item_digests); i++)
        g_array_append_val(weighing->base, ((MergeItem){last->item_ids[i], last->item_digests[i]}));

    g_autoptr(GArray) changes = merge_changes(weighing->file, weighing->base, weighing->items);

    weighing->edits = file_edits_find(edit->batch->base, weighing->file, last, changes);
}

static bool read_file(Edit *edit, Weighing *weighing, bool replaces, GError **error)
{
    const char *name = policy_file_names[weighing->file], *path = request_text(edit->request, name);
    g_autoptr(GBytes) text = request_data(edit->request, name);
    FileRecord *record = &weighing->record;

    weighing->trial = db_batch_new(edit->batch->view);
    if (!edit_put_file(weighing->trial, weighing->file, path, text, error))
        return false;
    weighing->has_text = text != NULL;
    weighing->has_content = path && *path && g_bytes_get_size(text);
    *record = weighing->last ? *weighing->last : (FileRecord)PB__ACCEPTED_FILES__FILE__INIT;
    record->offered = db_policy_digest(weighing->trial->view, weighing->file);
    record->path = (char *)path;
    record->has_vanished = !replaces && record->was_file && !(path && *path);
    record->is_given = text || record->has_vanished;
    weighing->items = merge_items(weighing->trial->view, weighing->file);
    if (record->has_items && record->offered != record->accepted)
        find_edits(edit, weighing);
    return true;
}

/* The file as it is now becomes the base of the member's next reload. */
static void accept_file(Weighing *weighing)
{
    const GArray *items = weighing->items;
    FileRecord *record = &weighing->record;

    weighing->item_ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    weighing->item_digests = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (unsigned i = 0; i < items->len; i++) {
        g_array_append_val(weighing->item_ids, g_array_index(items, MergeItem, i).id);
        g_array_append_val(weighing->item_digests, g_array_index(items, MergeItem, i).digest);
    }
    if (weighing->base) {
        record->edits = (Pb__AcceptedFiles__Edit **)weighing->edits.all->pdata;
        record->n_edits = weighing->edits.all->len;
    }
    record->accepted = record->offered;
    record->was_file = weighing->has_content;
    record->has_items = true;
    record->item_ids = (uint64_t *)weighing->item_ids->data;
    record->item_digests = (uint64_t *)weighing->item_digests->data;
    record->n_item_ids = record->n_item_digests = items->len;
}

static bool merge_file(Edit *edit, const Weighing *weighing, GError **error)
{
    const char *source = source_of(&weighing->record, weighing->file);
    g_autoptr(GError) conflicts = NULL;

    if (!weighing->base)
        return error_set(error,
                         "Refused: both the policy and the %s (%s) have changed since an older version read "
                         "them; " RECONCILE ".",
                         policy_file_names[weighing->file], source);
    return merge_part(edit->batch, weighing->file, weighing->base, weighing->edits.echoes, weighing->trial->view,
                      &conflicts) ||
           error_set(error, "Refused: both the policy and the %s (%s) have changed %s; " RECONCILE ".",
                     policy_file_names[weighing->file], source, conflicts->message);
}

static void adopt_whole(Edit *edit, const Weighing *weighing)
{
    db_view_unref(edit->batch->view);
    edit->batch->view = db_view_new(weighing->trial->view);
}

/* Puts what is adopted of the file into the batch. */
static bool weigh_file(Edit *edit, Weighing *weighing, bool only_records, GError **error)
{
    bool replaces = !g_str_equal(edit->request->verb, VERB_OFFER);

    if (!read_file(edit, weighing, replaces, error))
        return false;
    const FileRecord *record = &weighing->record;
    uint64_t policy = db_policy_digest(edit->batch->base, weighing->file);
    bool is_present = weighing->has_text && !record->has_vanished;
    bool is_forced = !only_records && (!edit->policy->revision || (replaces && weighing->has_text));
    bool has_echo = weighing->edits.echoes && weighing->edits.echoes->len;
    bool is_known =
        !record->has_vanished && (record->offered == record->accepted || (has_echo && !weighing->edits.has_new));
    bool has_edit = !is_forced && !replaces && weighing->last && record->offered != policy && !is_known;

    if (has_edit && (only_records || !is_present))
        return true;
    if (is_forced || (has_edit && !has_echo && record->accepted == policy))
        adopt_whole(edit, weighing);
    else if (has_edit && !merge_file(edit, weighing, error))
        return false;
    accept_file(weighing);
    return true;
}

/* A file that cannot be compared with its last version leaves the operator's purpose unknown. With `qos` off the QoS
 * policy is not read, which is no such case. */
static bool is_left_out(const Edit *edit, const Weighing *weighing)
{
    const FileRecord *record = &weighing->record;
    bool is_unread = weighing->file == FILE_QOS && weighing->has_text && !*record->path;

    return record->is_given && !is_unread && (record->has_vanished || !weighing->last) &&
           record->offered != db_policy_digest(edit->batch->view, weighing->file);
}

static void tell_outcome(Edit *edit, const Weighing *files, const char *member)
{
    g_autofree char *difference = offers_difference(edit->batch->view, member);
    bool has_changed = false, has_left_out = false;

    for (PolicyFile file = 0; file < POLICY_FILES; file++) {
        has_changed |= db_policy_digest(edit->batch->base, file) != db_policy_digest(edit->batch->view, file);
        has_left_out |= is_left_out(edit, &files[file]);
    }
    if (!difference)
        return;
    if (has_changed) {
        edit_give(edit, "difference", json_text(difference));
        return;
    }
    edit->result->status = has_left_out ? EXIT_REFUSED : EXIT_DONE;
    edit_say(edit, "%s%s", has_left_out ? "" : "Nothing to change: the files have no new edit. ", difference);
}

bool edit_weigh_offer(Edit *edit, bool only_records, GError **error)
{
    const char *member = request_text(edit->request, OFFERED_BY);

    if (!member)
        return error_set(error, "That offer names no member.");
    DbKey key = db_accepted_files_key(member);
    scoped_message Pb__AcceptedFiles *last = db_get_message(edit->batch->base, &key, &pb__accepted_files__descriptor);
    Pb__AcceptedFiles record = PB__ACCEPTED_FILES__INIT;
    Weighing files[POLICY_FILES] = {0};
    FileRecord *pointers[POLICY_FILES];
    bool is_weighed = true;

    for (PolicyFile file = 0; is_weighed && file < POLICY_FILES; file++) {
        files[file] = (Weighing){.file = file, .last = last && file < last->n_files ? last->files[file] : NULL};
        pointers[file] = &files[file].record;
        is_weighed = weigh_file(edit, &files[file], only_records, error);
    }
    record.files = pointers;
    record.n_files = POLICY_FILES;
    if (is_weighed)
        db_put_message(edit->batch, &key, &record.base);
    if (is_weighed && !only_records)
        tell_outcome(edit, files, member);
    for (PolicyFile file = 0; file < POLICY_FILES; file++)
        weighing_clear(&files[file]);
    return is_weighed;
}
