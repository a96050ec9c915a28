/* mad/vendor.h: optional attributes, which show features that another subnet manager has turned on. */
#pragma once
#include "mad/smp.h"

enum {
    ATTRIBUTE_GENERAL_INFO = 0xff17,
    ATTRIBUTE_ADAPTIVE_ROUTING = 0xff20,
    ATTRIBUTE_VIRTUALIZATION = 0xffb0,
    ATTRIBUTE_VIRTUAL_PORT_STATES = 0xffb3,
};

enum { GENERAL_INFO_CAPABILITIES = 4 }; /* A modifier. */
enum { VIRTUAL_PORTS_IN_BLOCK = 128 };

/* A device may refuse or ignore these and be in good order. */
static inline bool attribute_is_optional(uint16_t attribute)
{
    return attribute == ATTRIBUTE_ADAPTIVE_ROUTING || attribute == ATTRIBUTE_VIRTUALIZATION ||
           attribute == ATTRIBUTE_GENERAL_INFO || attribute == ATTRIBUTE_VIRTUAL_PORT_STATES;
}

bool node_info_is_mellanox(const SmpData *node_info); /* Another vendor may mean something else by the same number. */
bool port_info_offers_virtualization(const SmpData *port_info);
bool general_info_offers_virtualization(const SmpData *answer); /* Some adapters say so only here. */

bool adaptive_routing_is_enabled(const SmpData *answer);
bool virtualization_is_enabled(const SmpData *answer);
unsigned virtualization_top_index(const SmpData *answer);        /* Index 0 is the physical port itself. */
bool virtual_port_states_show_guest(const SmpData *first_block); /* An index other than 0 is Active. */
