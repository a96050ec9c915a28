/* kernel/port_copy.h: the kernel's copy of a port of the model, and the events that a change of it raises. */
#pragma once
#include "fabric/fabric.h"
#include "kernel/module/messages.h"

void port_copy_take(HcaPort *copy, const FabPort *port);
/* A bit for each HcaEvent. As with mlx5, a new LID of the SM raises none. */
uint32_t port_copy_events(const HcaPort *before, const HcaPort *after);
