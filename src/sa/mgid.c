#include "sa/mgid.h"

#include <infiniband/umad_sa_mcm.h>

enum { SIGNATURE_IPV4 = 0x401b, SIGNATURE_IPV6 = 0x601b, SIGNATURE_ASSIGNED = 0xa01b, FLAG_TRANSIENT = 1 };

static uint16_t signature(Gid mgid)
{
    return (uint16_t)(mgid.prefix >> 32);
}

static uint64_t transient_prefix(uint8_t scope, uint16_t with_signature)
{
    return (uint64_t)(0xff00 | FLAG_TRANSIENT << 4 | scope) << 48 | (uint64_t)with_signature << 32;
}

Gid mgid_of(SaGid gid)
{
    return (Gid){gid.prefix, gid.id};
}

bool mgid_is_multicast(Gid mgid)
{
    return mgid.prefix >> 56 == 0xff;
}

uint8_t mgid_scope(Gid mgid)
{
    return mgid.prefix >> 48 & 0xf;
}

bool mgid_may_be_created(Gid mgid, uint16_t pkey)
{
    if (!mgid_is_multicast(mgid))
        return false;
    if (mgid_is_ipoib(mgid)) /* Or one tenant could take the addresses of another's groups. */
        return !((mgid.prefix >> 16 ^ pkey) & PKEY_BASE);
    return (mgid.prefix >> 52 & 0xf) <= FLAG_TRANSIENT &&
           !(signature(mgid) == SIGNATURE_ASSIGNED && mgid_scope(mgid) == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
}

bool mgid_is_ipoib(Gid mgid)
{
    return signature(mgid) == SIGNATURE_IPV4 || signature(mgid) == SIGNATURE_IPV6;
}

bool mgid_is_broadcast(Gid mgid)
{
    Gid broadcast = mgid_broadcast(mgid_scope(mgid), (uint16_t)(mgid.prefix >> 16));

    return mgid.prefix == broadcast.prefix && mgid.id == broadcast.id;
}

bool mgid_is_solicited_node(Gid mgid)
{
    return signature(mgid) == SIGNATURE_IPV6 && !(uint16_t)mgid.prefix && mgid.id >> 24 == 0x1ff;
}

Gid mgid_broadcast(uint8_t scope, uint16_t pkey)
{
    return (Gid){transient_prefix(scope, SIGNATURE_IPV4) | (uint64_t)(pkey | PKEY_FULL) << 16, UINT32_MAX};
}

Gid mgid_assigned(uint8_t scope, uint64_t subnet_prefix, uint32_t number)
{
    return (Gid){transient_prefix(scope, SIGNATURE_ASSIGNED) | subnet_prefix >> 32, subnet_prefix << 32 | number};
}
