/* config/cluster_list.h: the values of --name and --cluster. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "model/cluster.h"

/* `list` is NAME=HOST:PORT,... or NULL for a lone member. `name` is this member's, or NULL for the default. */
bool cluster_list_parse(const char *list, const char *name, Cluster *cluster, GError **error);
