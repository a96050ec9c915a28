#include "mad/vendor.h"

#include <infiniband/mad.h>

enum { VENDOR_MELLANOX = 0x2c9, CAPABILITY_SECOND_MASK = 1 << 15, CAPABILITY2_VIRTUALIZATION = 1 << 2 };

bool node_info_is_mellanox(const SmpData *node_info)
{
    return mad_get_field((void *)node_info->bytes, 0, IB_NODE_VENDORID_F) == VENDOR_MELLANOX;
}

bool port_info_offers_virtualization(const SmpData *port_info)
{
    return mad_get_field((void *)port_info->bytes, 0, IB_PORT_CAPMASK_F) & CAPABILITY_SECOND_MASK &&
           mad_get_field((void *)port_info->bytes, 0, IB_PORT_CAPMASK2_F) & CAPABILITY2_VIRTUALIZATION;
}

/* The lowest bit of the first 32-bit word. */
bool adaptive_routing_is_enabled(const SmpData *answer)
{
    return answer->bytes[3] & 0x01;
}

/* The highest bit of the second. */
bool virtualization_is_enabled(const SmpData *answer)
{
    return answer->bytes[4] & 0x80;
}
