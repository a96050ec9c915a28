/* sa/mlids.h: which MLIDs are in use, which one a new group gets, and how many are kept for the partitions that have
 * few. The Ledger owns it. */
#pragma once
#include "db/groups.h"
#include "sa/subnet.h"
#include "sa/tally.h"

typedef struct {
    Tally *groups; /* By MLID. */
    /* By P_Key, with the MLID as the id of a GID: the groups that hosts have made, and the solicited-node ones. */
    Tally *made, *solicited;
    unsigned configured;  /* The policy's groups that exist. */
    unsigned awaited;     /* Those that do not. They come before any that a host asks for. */
    unsigned sure_total;  /* The MLIDs in `made` that are among their partition's first SA_SURE_PARTITION_MLIDS. */
    uint16_t first_free;  /* None below it is free. */
    unsigned last_shared; /* Counted from the first MLID. */
    bool is_short;
} Mlids;

void mlids_init(Mlids *mlids);
void mlids_clear(Mlids *mlids);
void mlids_count(Mlids *mlids, const Group *group, int change); /* 1 when it comes, and -1 when it goes. */

unsigned mlids_used(const Mlids *mlids);
uint16_t mlids_lowest_free(Mlids *mlids, const Subnet *subnet); /* Or 0. */
/* For a group that a host creates. 0 if none is free, or those that are free are kept for others. Once half are in use,
 * the solicited-node groups of a partition share theirs. */
uint16_t mlids_choose(Mlids *mlids, const Subnet *subnet, const GroupParameters *group);
void mlids_warn(Mlids *mlids, const Subnet *subnet); /* Once, when 80% are in use. */
