/* sa/trace.h: follows the committed forwarding tables from one end port to another. */
#pragma once
#include "sa/subnet.h"

/* The least that any link on the way can carry. */
typedef struct {
    uint32_t rate_mbps; /* UINT32_MAX if no link tells. */
    uint8_t mtu;
} Bottleneck;

/* Narrows `bottleneck` by the route to `lid`, which is one of `to`'s. False, and no change, if it does not arrive. */
bool trace_route(const Port *from, const Port *to, uint16_t lid, Bottleneck *bottleneck);
