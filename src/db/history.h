/* db/history.h: the policy's recent revisions. Each keeps only the records that it replaced, so it costs what its
 * change did. */
#pragma once
#include "db/policy.h"

enum { HISTORY_REVISIONS = 32 };

/* Call once the batch has the new policy, which must be one revision after its base's. */
void db_history_add(DbBatch *batch, const Pb__Revision *note);
Pb__Revision *db_history_note(const DbView *view, uint64_t revision); /* NULL if it is not kept. */
/* A view whose policy is that of `revision`. NULL if that is not kept. */
DbView *db_history_view(const DbView *view, uint64_t revision);
