/* api/fabric/node_names.h: the names that this host's ib-node-name-map gives to nodes. It blocks. */
#pragma once
#include <glib.h>

/* As name_map_parse(). With no `path`, from where infiniband-diags looks. A bad file gives no names, and an error. */
GHashTable *node_names_of_host(const char *path, GError **error);
