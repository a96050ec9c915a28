#include "sa/mlids.h"

#include "mad/attributes.h"
#include "sa/bounds.h"
#include "sa/mgid.h"

enum { SHARING_PERCENT = 50, WARNING_PERCENT = 80, CALM_PERCENT = 70, HOLDOVER_GAP_MLIDS = 64 };

/* For partitions that are added later: a broadcast group and the sure ones for four of them, in a table of any size
 * that is sixteen times as large. */
enum { SPARE_MLIDS = 4 * (1 + SA_SURE_PARTITION_MLIDS), SPARE_FRACTION = 16 };

void mlids_init(Mlids *mlids)
{
    *mlids = (Mlids){.groups = tally_new(), .made = tally_new(), .solicited = tally_new(), .first_free = MLID_FIRST};
}

void mlids_clear(Mlids *mlids)
{
    g_hash_table_unref(mlids->groups);
    g_hash_table_unref(mlids->made);
    g_hash_table_unref(mlids->solicited);
}

static unsigned sure_held(const Mlids *mlids, uint16_t pkey)
{
    unsigned held = tally_size(mlids->made, pkey);

    return MIN(held, SA_SURE_PARTITION_MLIDS);
}

void mlids_count(Mlids *mlids, const Group *group, int change)
{
    uint16_t pkey = group->parameters.pkey & PKEY_BASE;

    tally_add(mlids->groups, group->mlid, group->parameters.mgid, change);
    if (change < 0)
        mlids->first_free = MIN(mlids->first_free, group->mlid);
    if (group->is_configured) {
        mlids->configured += (unsigned)change;
        return;
    }
    mlids->sure_total -= sure_held(mlids, pkey);
    tally_add(mlids->made, pkey, (Gid){.id = group->mlid}, change);
    mlids->sure_total += sure_held(mlids, pkey);
    if (mgid_is_solicited_node(group->parameters.mgid))
        tally_add(mlids->solicited, pkey, (Gid){.id = group->mlid}, change);
}

unsigned mlids_used(const Mlids *mlids)
{
    return g_hash_table_size(mlids->groups);
}

uint16_t mlids_lowest_free(Mlids *mlids, const Subnet *subnet)
{
    while (tally_size(mlids->groups, mlids->first_free))
        mlids->first_free++;
    return mlids->first_free < MLID_FIRST + subnet->mlid_count ? mlids->first_free : 0;
}

static bool uses_percent(const Mlids *mlids, const Subnet *subnet, unsigned percent)
{
    return mlids_used(mlids) * 100 >= subnet->mlid_count * percent;
}

/* What a partition that has had its sure MLIDs must leave free. */
static unsigned reserve(const Mlids *mlids, const Subnet *subnet)
{
    unsigned promised = subnet->policy.partitions->len * SA_SURE_PARTITION_MLIDS;

    /* The promise cannot be kept, and trying to would hold every partition to a few groups in an empty table. */
    if (mlids->configured + promised > subnet->mlid_count)
        return (subnet->mlid_count - MIN(subnet->mlid_count, mlids->configured)) / 2;
    return promised - MIN(promised, mlids->sure_total) + MIN(SPARE_MLIDS, subnet->mlid_count / SPARE_FRACTION);
}

static bool may_take_another(const Mlids *mlids, const Subnet *subnet, uint16_t pkey)
{
    unsigned kept = mlids->awaited + (sure_held(mlids, pkey) < SA_SURE_PARTITION_MLIDS ? 0 : reserve(mlids, subnet));

    return !kept || mlids_used(mlids) + kept < subnet->mlid_count;
}

/* A master with a quorum gives out the lowest free MLIDs. One without keeps above those, in a stripe of its own. */
static uint16_t new_mlid(Mlids *mlids, const Subnet *subnet)
{
    const Holdover *holdover = &subnet->view->holdover;

    for (unsigned i = mlids_used(mlids) + HOLDOVER_GAP_MLIDS; holdover->stripes && i < subnet->mlid_count; i++)
        if (i % holdover->stripes == holdover->stripe && !tally_size(mlids->groups, MLID_FIRST + i))
            return (uint16_t)(MLID_FIRST + i);
    return mlids_lowest_free(mlids, subnet);
}

uint16_t mlids_choose(Mlids *mlids, const Subnet *subnet, const GroupParameters *group)
{
    uint16_t pkey = group->pkey & PKEY_BASE;
    bool may_take = may_take_another(mlids, subnet, pkey);
    bool shares = mgid_is_solicited_node(group->mgid) && (!may_take || uses_percent(mlids, subnet, SHARING_PERCENT)) &&
                  tally_size(mlids->solicited, pkey);

    /* In turn, so that no MLID gathers every host. */
    for (unsigned tried = 0; shares && tried < subnet->mlid_count; tried++) {
        mlids->last_shared = (mlids->last_shared + 1) % subnet->mlid_count;
        if (tally_count(mlids->solicited, pkey, (Gid){.id = MLID_FIRST + mlids->last_shared}))
            return (uint16_t)(MLID_FIRST + mlids->last_shared);
    }
    return may_take ? new_mlid(mlids, subnet) : 0;
}

void mlids_warn(Mlids *mlids, const Subnet *subnet)
{
    bool was_short = mlids->is_short;

    mlids->is_short = uses_percent(mlids, subnet, was_short ? CALM_PERCENT : WARNING_PERCENT);
    if (mlids->is_short && !was_short)
        g_warning("multicast tables nearly full used=%u mlids=%u reason=\"no group can be created once the smallest "
                  "switch's table is full; see what creates them with saquery -g\"",
                  mlids_used(mlids), subnet->mlid_count);
}
