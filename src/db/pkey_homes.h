/* db/pkey_homes.h: for each port GUID, the key that each index of its P_Key table last held. A device forgets its table
 * when it loses power, and an absent port has no other record. The sweep writes them, and they last as long as the LID.
 */
#pragma once
#include "db/view.h"

/* Fills `size` entries. False if there is no record, and then `homes` is left as it is. */
bool db_pkey_homes_get(const DbView *view, uint64_t port_guid, uint16_t *homes, unsigned size);
/* A table that has only the default key, at index 0, needs no record and gets none. */
void db_pkey_homes_put(DbBatch *batch, uint64_t port_guid, const uint16_t *homes, unsigned size);
void db_pkey_homes_prune(DbBatch *batch); /* Of the ports whose LIDs the batch gives to others. */
