/* db/lapses.h: for each port, a stamp of the last time that the SA dropped or changed something on which its host
 * relies. The SA stamps a lapse in the commit that makes it, and the sweep tells the host of each stamp that it has not
 * seen, so a change of master between the two loses none. */
#pragma once
#include "db/groups.h"

uint64_t db_lapse_get(const DbView *view, uint64_t port_guid); /* 0 if there has been none. */
void db_lapse_put(DbBatch *batch, uint64_t port_guid);
void db_lapse_put_members(DbBatch *batch, const DbView *view, const Group *group); /* Those that it has in `view`. */
