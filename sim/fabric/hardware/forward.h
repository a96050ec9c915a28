/* fabric/hardware/forward.h: packets, and their way through the fabric. */
#pragma once
#include "fabric/hardware/devices.h"

struct FabPacket {
    FabTimer timer;
    FabPort *origin;
    FabPort *at;        /* The port that it enters its last node by. */
    FabProcess *sender; /* NULL for a device or a kernel. */
    int64_t sent_us;
    uint16_t slid, dlid, pkey;
    uint8_t sl;
    uint32_t source_qp, target_qp;
    bool has_grh, is_rmpp, is_garbled;
    bool is_blameless; /* Noise delayed or copied it, so its sender is not to blame for what it meets. */
    uint8_t source_gid[16], target_gid[16];
    size_t length;
    uint8_t mad[];
};

FabPacket *fab_packet_new(FabPort *origin, const uint8_t *mad, size_t length);
FabPacket *fab_packet_copy(const FabPacket *packet);
void fab_packet_send(FabPacket *packet);   /* Takes the packet, like the next two. */
void fab_packet_answer(FabPacket *packet); /* Its MAD, now a response, goes back where it came from. */
void fab_packet_pass_to_host(FabPacket *packet);

/* The hops that it has taken, if it stands at a switch between its ends. Otherwise 0. Relaying a directed
 * SMP through each firmware costs an event for each hop, so forward.c does it only with RELAYS_IN_FIRMWARE. */
static inline unsigned fab_relayed_hops(const FabPacket *packet)
{
    const uint8_t *mad = packet->mad;

    return mad[AT_CLASS] == CLASS_DIRECTED && mad[AT_HOP_POINTER] < mad[AT_HOP_COUNT] ? mad[AT_HOP_POINTER] : 0;
}
