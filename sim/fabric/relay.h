/* fabric/relay.h: directed SMPs that the firmware of each switch on the way must pass on, through its VL15 buffer.
 * That costs an event for each hop, so it is done only where forward.c is built with RELAYS_IN_FIRMWARE. */
#pragma once
#include "fabric/state.h"

/* The hops that it has taken, if it stands at a switch between its ends. Otherwise 0. */
static inline unsigned fab_relayed_hops(const FabPacket *packet)
{
    const uint8_t *mad = packet->mad;

    return mad[AT_CLASS] == CLASS_DIRECTED && mad[AT_HOP_POINTER] < mad[AT_HOP_COUNT] ? mad[AT_HOP_POINTER] : 0;
}
