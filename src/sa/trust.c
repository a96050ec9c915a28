#include "sa/trust.h"

#include "db/format.h"
#include "db/m_keys.h"
#include "db/policy.h"

static bool knows_secret_or_is_member(const Subnet *subnet, uint64_t port_guid)
{
    if (subnet->policy.options.sa_key != WELL_KNOWN_KEY)
        return true;
    g_autoptr(GArray) members = db_member_guids(subnet->view);

    for (unsigned i = 0; i < members->len; i++)
        if (g_array_index(members, uint64_t, i) == port_guid)
            return true;
    return false;
}

bool sa_key_counts_from(const Subnet *subnet, uint64_t port_guid)
{
    return !partitions_isolate(subnet->policy.partitions) || db_format(subnet->view) < FORMAT_WITH_HOST_CARE ||
           knows_secret_or_is_member(subnet, port_guid);
}

bool sa_key_unlocks_m_keys(const Subnet *subnet, uint64_t port_guid)
{
    return !db_key_secret_get(subnet->view).exists || knows_secret_or_is_member(subnet, port_guid);
}
