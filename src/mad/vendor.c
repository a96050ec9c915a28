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

/* Bit 15 of the first 32-bit word. */
bool general_info_offers_virtualization(const SmpData *answer)
{
    return answer->bytes[2] & 0x80;
}

unsigned virtualization_top_index(const SmpData *answer)
{
    return (unsigned)answer->bytes[2] << 8 | answer->bytes[3];
}

/* Each index has four bits, and an even one has the high half of its byte. */
bool virtual_port_states_show_guest(const SmpData *first_block)
{
    enum { ACTIVE = 4 };

    for (unsigned index = 1; index < VIRTUAL_PORTS_IN_BLOCK; index++)
        if ((first_block->bytes[index / 2] >> (index % 2 ? 0 : 4) & 0xf) == ACTIVE)
            return true;
    return false;
}
