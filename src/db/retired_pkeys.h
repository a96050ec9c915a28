/* db/retired_pkeys.h: the P_Keys of removed partitions, each with the ports that may still hold it. A port that does
 * not answer keeps its table, and would meet the next tenant that gets the key. The editor writes these records. */
#pragma once
#include "db/view.h"
#include "model/fabric.h"
#include "model/policy.h"

/* Call once the batch has the change. `after` is the policy that it leads to. */
void db_retired_pkeys_update(DbBatch *batch, const Fabric *fabric, const Policy *after, const GArray *member_guids);
/* A port whose Active link may still pass the key for a partition that is gone, or NULL. */
const Port *db_retired_pkey_holder(const DbView *view, const Fabric *fabric, const FabricOptions *options,
                                   uint16_t pkey);
