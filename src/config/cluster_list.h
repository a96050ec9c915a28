/* config/cluster_list.h: the values of --name, --cluster and --http. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "model/cluster.h"

/* `list` is NAME=HOST:PORT,... or NULL for a lone member. `name` is this member's, or NULL for the default. */
bool cluster_list_parse(const char *list, const char *name, Cluster *cluster, GError **error);
/* One NAME=HOST:PORT, and whether it can be added. Errors begin with `source`. */
bool cluster_entry_parse(const char *source, const char *entry, ClusterMember *member, GError **error);
bool cluster_has_room(const char *source, const Cluster *cluster, const ClusterMember *member, GError **error);
/* The value of --http, into the host and port of `place`. It takes no DNS name: qsmd must start while DNS is down. */
bool http_address_parse(const char *address, ClusterMember *place, GError **error);
