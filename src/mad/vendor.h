/* mad/vendor.h: optional attributes, which show features that another subnet manager has turned on. */
#pragma once
#include "mad/smp.h"

enum { ATTRIBUTE_ADAPTIVE_ROUTING = 0xff20, ATTRIBUTE_VIRTUALIZATION = 0xffb0 };

/* A device may refuse or ignore these and be in good order. */
static inline bool attribute_is_optional(uint16_t attribute)
{
    return attribute == ATTRIBUTE_ADAPTIVE_ROUTING || attribute == ATTRIBUTE_VIRTUALIZATION;
}

bool node_info_is_mellanox(const SmpData *node_info); /* Another vendor may mean something else by the same number. */
bool port_info_offers_virtualization(const SmpData *port_info);

bool adaptive_routing_is_enabled(const SmpData *answer);
bool virtualization_is_enabled(const SmpData *answer);
