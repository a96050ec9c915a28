/* db/former_names.h: what an absent port's node was called, so that no other host can pass for it. That is kept with
 * the port's LID, and so goes when the port returns or the LID is given away. */
#pragma once
#include "db/view.h"

typedef struct {
    uint64_t port_guid, node_guid;
    char *description;
} FormerName;

void db_former_names_note(DbBatch *batch, uint64_t node_guid); /* Before that node's record is deleted. */
GArray *db_former_names(const DbView *view);                   /* FormerName */
