/* db/acknowledgements.h: the faults that operators have acknowledged. From format 3 each has a record of its own.
 * Until then they are part of the mastership's record, under the ids that a master of 0.2.0 looks for. */
#pragma once
#include "db/view.h"

typedef struct {
    uint32_t id, former_id; /* As in model/fault.h. */
    int64_t until_unix_ms;  /* 0 ends the acknowledgement. */
} Acknowledgement;

GHashTable *db_acknowledgements_get(const DbView *view, int64_t now_unix_ms); /* Those that have not run out. */
int64_t acknowledged_until(GHashTable *acknowledgements, uint32_t id, uint32_t former_id); /* 0 if it is not. */
bool db_acknowledgements_may_differ(const DbView *before, const DbView *after);

/* Also drops those that have run out. The batch's record of the mastership must be in its final form. */
void db_acknowledge(DbBatch *batch, Acknowledgement acknowledgement, int64_t now_unix_ms);
