#include "api/offers.h"

#include <inttypes.h>
#include <xxhash.h>

#include "api/edit.h"
#include "base/error.h"
#include "db/cluster.h"

#define RESOLVE                                                                                                        \
    "qsmctl policy diff --files shows how, qsmctl policy apply there adopts them, and qsmctl export writes current "   \
    "ones"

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

/* NULL if none differs. */
static char *list_differing(const DbView *view, FileRecord *const *records, size_t count)
{
    GString *list = g_string_new(NULL);

    for (PolicyFile file = 0; file < MIN(count, POLICY_FILES); file++) {
        const FileRecord *record = records[file];

        if (!record->is_given || record->offered == db_policy_digest(view, file))
            continue;
        g_string_append_printf(list, "%s%s (%s)", list->len ? " and " : "", policy_file_names[file],
                               record->has_vanished            ? "the file is gone or empty"
                               : record->path && *record->path ? record->path
                               : file == FILE_QOS              ? "none"
                                                               : "from flags");
    }
    return g_string_free(list, list->len == 0);
}

char *offers_difference(const DbView *view, const char *member)
{
    DbKey key = db_accepted_files_key(member);
    scoped_message Pb__AcceptedFiles *record = db_get_message(view, &key, &pb__accepted_files__descriptor);
    g_autofree char *list = record ? list_differing(view, record->files, record->n_files) : NULL;

    return list
               ? g_strdup_printf("The files of %s differ from the cluster's policy, which may be newer, in %s; " RESOLVE
                                 ".",
                                 member, list)
               : NULL;
}

/* Fills in `record`, and puts the file into the batch if it is adopted. `last` is NULL for a member that joins. */
static bool weigh_file(Edit *edit, PolicyFile file, const FileRecord *last, FileRecord *record, bool only_records,
                       GError **error)
{
    const char *path = request_text(edit->request, policy_file_names[file]);
    g_autoptr(GBytes) text = request_data(edit->request, policy_file_names[file]);
    g_autoptr(DbBatch) trial = db_batch_new(edit->batch->view);
    bool is_new = !edit->policy->revision, is_ordered = !g_str_equal(edit->request->verb, VERB_OFFER);

    if (!edit_put_file(trial, file, path, text, error))
        return false;
    uint64_t policy = db_policy_digest(edit->batch->base, file), offered = db_policy_digest(trial->view, file);
    bool has_vanished = !is_ordered && last && last->was_file && !(path && *path);
    bool is_adopted =
        !only_records && (is_new || (text && (is_ordered || (!has_vanished && last && last->accepted == policy))));
    bool is_accepted = is_adopted || is_ordered || offered == policy || !last;

    *record = (FileRecord)PB__ACCEPTED_FILES__FILE__INIT;
    record->offered = offered;
    record->path = (char *)path;
    record->is_given = text || has_vanished;
    record->has_vanished = has_vanished;
    record->accepted = is_accepted ? offered : last->accepted;
    record->was_file = is_accepted ? path && *path && g_bytes_get_size(text) : last->was_file;
    if (is_adopted) {
        db_view_unref(edit->batch->view);
        edit->batch->view = db_view_new(trial->view);
    }
    return true;
}

bool edit_weigh_offer(Edit *edit, bool only_records, GError **error)
{
    const char *member = request_text(edit->request, OFFERED_BY);

    if (!member)
        return error_set(error, "That offer names no member.");
    DbKey key = db_accepted_files_key(member);
    scoped_message Pb__AcceptedFiles *last = db_get_message(edit->batch->base, &key, &pb__accepted_files__descriptor);
    Pb__AcceptedFiles record = PB__ACCEPTED_FILES__INIT;
    FileRecord files[POLICY_FILES], *pointers[POLICY_FILES];

    for (PolicyFile file = 0; file < POLICY_FILES; file++) {
        pointers[file] = &files[file];
        if (!weigh_file(edit, file, last && file < last->n_files ? last->files[file] : NULL, &files[file], only_records,
                        error))
            return false;
    }
    record.files = pointers;
    record.n_files = POLICY_FILES;
    db_put_message(edit->batch, &key, &record.base);

    g_autofree char *difference = only_records ? NULL : offers_difference(edit->batch->view, member);

    if (difference) {
        edit->result->status = EXIT_REFUSED;
        edit_say(edit, "%s", difference);
    }
    return true;
}
