/* fabric/outside.h: a port whose host runs a real kernel, where the others run the model's. */
#pragma once
#include "fabric/state.h"

struct FabOutsideKernel {
    void (*receive)(void *user, FabPacket *packet); /* A MAD for the host. It takes the packet. */
    void (*notify)(void *user, FabHostEvent event);
    void *user;
};

/* The port keeps the pointer. NULL gives it the model's kernel again. */
static inline void fab_port_attach_kernel(FabPort *port, const FabOutsideKernel *kernel)
{
    port->end->outside = kernel;
}
