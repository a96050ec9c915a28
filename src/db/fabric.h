/* db/fabric.h: a Fabric to and from its records. The sweep writes them. */
#pragma once
#include "db/view.h"
#include "model/fabric.h"

/* Brings a Fabric that matches `before` (NULL: an empty one) up to `after`, at the cost of what differs.
 * True if any node changed. */
bool db_fabric_follow(Fabric *fabric, const DbView *before, const DbView *after);
/* The same for the forwarding tables alone. The Fabric shares their bytes with the view. */
void db_tables_follow(Fabric *fabric, const DbView *before, const DbView *after);

void db_node_put(DbBatch *batch, const Node *node); /* With its ports and links, but not its tables. */
void db_held_blocks_put(DbBatch *batch, const Node *node);
void db_node_delete(DbBatch *batch, uint64_t guid); /* With its tables. */
