/* db/cluster.h: the list of members, and what else is recorded under a member's name. */
#pragma once
#include "db/view.h"
#include "model/cluster.h"

bool db_cluster_get(const DbView *view, Cluster *cluster); /* False while the founders' list stands. */
void db_cluster_put(DbBatch *batch, const Cluster *cluster);

DbKey db_accepted_files_key(const char *name);
void db_accepted_files_delete(DbBatch *batch, const char *name);
