/* db/lapses.h: for each port, how often the SA has dropped or changed something that its host relies on. The SA counts
 * a lapse in the commit that makes it, and the sweep tells the host, so a change of master between the two loses none.
 */
#pragma once
#include "db/view.h"

uint64_t db_lapses_get(const DbView *view, uint64_t port_guid);
void db_lapses_add(DbBatch *batch, uint64_t port_guid); /* Once for each batch, however often it is called. */
