/* raft/folder_copy.h: a temporary copy of a data folder. Loading a log repairs and rewrites it, so a folder that is
 * in use, or that cannot be written, is loaded from a copy. These block. */
#pragma once
#include <glib.h>

char *folder_copy_new(const char *path, const char *place, GError **error); /* Returns its path, which is in `place`. */
void folder_copy_free(char *copy);                                          /* Removes it. */
