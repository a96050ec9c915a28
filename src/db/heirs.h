/* db/heirs.h: which new port is to have which absent port's LID. The editor writes these records and the sweep reads
 * them, so the LID records keep their one writer. Any thread. */
#pragma once
#include "db/view.h"

typedef struct {
    uint64_t old_guid, new_guid;
    uint16_t lid;         /* 0 if the old port had none. */
    uint16_t interim_lid; /* What the new port had when it was named, or 0. */
    bool is_due;          /* The old port still holds the LID, and has not been back since. */
} Heir;

GArray *db_heirs(const DbView *view); /* Of Heir. */
/* Also passes on what was due to the old port, and drops the records that have had their effect. */
void db_heir_put(DbBatch *batch, uint64_t old_guid, uint64_t new_guid, uint16_t interim_lid);
uint64_t db_heirs_digest(const DbView *view);
