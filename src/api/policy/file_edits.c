#include "api/policy/file_edits.h"

#include "base/message.h"

typedef Pb__AcceptedFiles__Edit ItemEdit;

typedef struct {
    PolicyFile file;
    GHashTable *newest; /* ItemEdit, by id. */
} Search;

static ItemEdit *item_edit_new(uint64_t id, uint64_t digest, uint64_t number)
{
    ItemEdit edit = PB__ACCEPTED_FILES__EDIT__INIT;

    edit.id = id;
    edit.digest = digest;
    edit.number = number;
    return g_memdup2(&edit, sizeof edit);
}

static void note_newest(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    const Search *search = user;
    scoped_message Pb__AcceptedFiles *files = message_unpack(&pb__accepted_files__descriptor, value);
    const Pb__AcceptedFiles__File *record = files && search->file < files->n_files ? files->files[search->file] : NULL;

    for (size_t i = 0; record && i < record->n_edits; i++) {
        const ItemEdit *edit = record->edits[i], *known = g_hash_table_lookup(search->newest, &edit->id);

        if (known && known->number >= edit->number)
            continue;
        ItemEdit *copy = item_edit_new(edit->id, edit->digest, edit->number);

        g_hash_table_replace(search->newest, &copy->id, copy);
    }
}

FileEdits file_edits_find(const DbView *view, PolicyFile file, const Pb__AcceptedFiles__File *last,
                          const GArray *changes)
{
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    FileEdits edits = {g_ptr_array_new_with_free_func(g_free), g_array_new(FALSE, FALSE, sizeof(uint64_t)), false};

    db_scan(view, DB_KEY(DB_ACCEPTED_FILES, 0), 0, note_newest, &(Search){file, newest});
    for (size_t i = 0; i < last->n_edits; i++) {
        const ItemEdit *edit = last->edits[i];

        if (!g_array_binary_search((GArray *)changes, &edit->id, guid_compare, NULL))
            g_ptr_array_add(edits.all, item_edit_new(edit->id, edit->digest, edit->number));
    }
    for (unsigned i = 0; i < changes->len; i++) {
        const MergeItem *change = &g_array_index(changes, MergeItem, i);
        const ItemEdit *known = g_hash_table_lookup(newest, &change->id);
        bool is_echo = known && known->digest == change->digest;

        g_ptr_array_add(edits.all, item_edit_new(change->id, change->digest, (known ? known->number : 0) + !is_echo));
        if (is_echo)
            g_array_append_val(edits.echoes, change->id);
        edits.has_new |= !is_echo;
    }
    return edits;
}

void file_edits_clear(FileEdits *edits)
{
    g_clear_pointer(&edits->all, g_ptr_array_unref);
    g_clear_pointer(&edits->echoes, g_array_unref);
}
