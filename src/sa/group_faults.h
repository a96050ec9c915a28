/* sa/group_faults.h: the SA's faults: one for each cause that keeps hosts out of groups, or holds them at a bound.
 *
 * A fault is critical only if hosts lack the IPoIB that the policy gives them. What the policy gives is read from the
 * policy, so nothing that a host merely asks for can make it so. */
#pragma once
#include "sa/refusals.h"
#include "sa/upkeep.h"

/* The upkeep must have run on the subnet's policy. */
void group_faults_report(const Subnet *subnet, const Upkeep *upkeep, Ledger *ledger, Refusals *refusals, int64_t now_ms,
                         FabricReport *report);
