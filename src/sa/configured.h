/* sa/configured.h: keeps a partition's multicast groups in line with what the policy configures for it, and has the
 * hosts told of whatever that takes from them. It has no state. */
#pragma once
#include "sa/ledger.h"
#include "sa/subnet.h"

/* Deletes the groups that the policy has given up: all of them, if the partition is gone. */
void configured_drop_groups(const Subnet *subnet, Ledger *ledger, uint16_t pkey);
/* Makes or changes its groups. Returns how many have to wait: for an MLID, or for another partition's MGID. */
unsigned configured_put_groups(const Subnet *subnet, Ledger *ledger, const Partition *partition);
/* Hosts need it most, and tools expect it at the first MLID, so it comes before all others. */
void configured_put_default_broadcast(const Subnet *subnet, Ledger *ledger);

/* The IPoIB groups that differ from their broadcast group, as format 2 leaves them. Any thread may call it. */
unsigned configured_count_strays(const DbView *view);
