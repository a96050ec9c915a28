/* fabric/linux/linux.h: the model's kernel behind each end port. fabric/client.h is what it gives to programs. */
#pragma once
#include "fabric/hardware/devices.h"

void fab_linux_install(FabNode *node); /* For each node in turn. */
const FabKernel *fab_linux_on(const FabPort *port);
/* Passes the port's events on to a part of the kernel, such as IPoIB. A port has one listener, or with NULL none. */
void fab_linux_listen(const FabPort *port, void (*listener)(void *user, FabHostEvent event), void *user);
