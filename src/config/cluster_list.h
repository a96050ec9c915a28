/* config/cluster_list.h: the values of --name, --cluster and --http. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "model/cluster.h"

/* `list` is NAME=HOST:PORT,... or NULL for a lone member. `name` is this member's, or NULL for the default. */
bool cluster_list_parse(const char *list, const char *name, Cluster *cluster, GError **error);
/* The value of --http, into the host and port of `place`. It takes no DNS name: qsmd must start while DNS is down. */
bool http_address_parse(const char *address, ClusterMember *place, GError **error);
