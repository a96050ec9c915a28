/* config/name_map.h: the names that a site gives its nodes, in the ib-node-name-map format of infiniband-diags. */
#pragma once
#include <glib.h>

enum { NAME_MAP_MAX_BYTES = 8 << 20 };

/* Both give a table from a node's GUID, a uint64_t, to its name. `file` is for messages. */
GHashTable *name_map_new(void);
GHashTable *name_map_parse(const char *file, GBytes *text, GError **error);
