/* api/node_names.h: the names that a site gives its nodes, in the ib-node-name-map format of infiniband-diags. */
#pragma once
#include <glib.h>

enum { NODE_NAMES_MAX_BYTES = 8 << 20 };

/* Both give a table from a node's GUID, a uint64_t, to its name. `file` is for messages. */
GHashTable *node_names_parse(const char *file, GBytes *text, GError **error);
/* From where infiniband-diags looks. It blocks. A missing file gives no names; so does a bad one, with `error` set. */
GHashTable *node_names_of_host(GError **error);
