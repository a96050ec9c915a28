/* fabric/outside.h: a port whose host runs a real kernel, where the others run the model's. The model is still its
 * firmware, and answers the SMPs for that by itself. */
#pragma once
#include "fabric/state.h"

struct FabOutsideKernel {
    void (*receive)(void *user, FabPacket *packet); /* A MAD for the host. It takes the packet. */
    void (*notify)(void *user, FabHostEvent event);
    void (*remove)(void *user); /* The host loses its adapter, as by a reboot. fab_node_device() tells its return. */
    void *user;
};

/* The port keeps the pointer. NULL gives it the model's kernel again. */
void fab_port_attach_kernel(FabPort *port, const FabOutsideKernel *kernel);
bool fab_port_has_outside_kernel(const FabPort *port);

/* A real kernel takes the first and the last step of a directed route, and the model takes them all. These two put the
 * HopPointer where the other expects it. The first takes the packet. */
void fab_outside_send(FabPacket *packet);
void fab_outside_adapt(FabPacket *received);

void fab_port_change_capabilities(FabPort *port, uint32_t set, uint32_t clear);
bool fab_port_firmware_is_busy(const FabPort *port);
/* The end ports that a data packet with `bytes` of payload reaches, once for each copy. Switches check the P_Key and
 * the size of unicast only. The caller frees it. */
GPtrArray *fab_data_reach(const FabPort *from, uint16_t lid, uint16_t pkey, unsigned bytes);
