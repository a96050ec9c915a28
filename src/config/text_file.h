/* config/text_file.h: whole files, in and out. These block. */
#pragma once
#include <glib.h>
#include <stdbool.h>

GBytes *text_file_read(const char *path, size_t max_bytes, GError **error);
/* False for a file that may be there but cannot be examined: to overlook one could make everyone a full member. */
bool text_file_is_absent(const char *path);
/* Replaces the file in one step. Only its owner may read it, since it may hold keys. */
bool text_file_write(const char *path, const char *text, GError **error);
