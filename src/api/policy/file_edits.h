/* api/policy/file_edits.h: tells a new edit of a member's file from an echo of one that another member has reloaded.
 *
 * Sites make one edit in every member's file, and some members read theirs much later, with several edits at once. Only
 * the first reload may apply an edit, or a later one would bring back what a command has removed in between. So each
 * member's record keeps the last edit of each item, with a number that orders that item's edits among all members. */
#pragma once
#include "api/policy/merge.h"
#include "db/cluster.h"

typedef struct {
    GPtrArray *all; /* Pb__AcceptedFiles__Edit: what the member's record holds once the file is accepted. */
    GArray *echoes; /* The ids of the items whose change is not new, sorted. */
    bool has_new;
} FileEdits;

/* `last` is the member's record of that file, and `changes` comes from merge_changes(). */
FileEdits file_edits_find(const DbView *view, PolicyFile file, const Pb__AcceptedFiles__File *last,
                          const GArray *changes);
void file_edits_clear(FileEdits *edits);
