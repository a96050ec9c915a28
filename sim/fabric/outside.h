/* fabric/outside.h: a port whose host runs a real kernel, where the others run the model's. The model is still its
 * firmware, and answers the SMPs for that by itself. */
#pragma once
#include "fabric/firmware/firmware.h"
#include "fabric/hardware/forward.h"

/* The port keeps the pointer. NULL gives it the model's kernel again. */
void fab_port_attach_kernel(FabPort *port, const FabKernel *kernel);
bool fab_port_has_outside_kernel(const FabPort *port);

/* A real kernel takes the first and the last step of a directed route, and the model takes them all. These two put the
 * HopPointer where the other expects it. The first takes the packet. */
void fab_outside_send(FabPacket *packet);
void fab_outside_adapt(FabPacket *received);

void fab_port_change_capabilities(FabPort *port, uint32_t set, uint32_t clear);
/* The end ports that a data packet with `bytes` of payload reaches, once for each copy. Switches check the P_Key and
 * the size of unicast only. The caller frees it. */
GPtrArray *fab_data_reach(const FabPort *from, uint16_t lid, uint16_t pkey, unsigned bytes);
