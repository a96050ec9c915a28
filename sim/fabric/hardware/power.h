/* fabric/hardware/power.h: switching devices on and off. */
#pragma once
#include "fabric/hardware/devices.h"

void fab_node_reset(FabNode *node);
void fab_port_reset(FabPort *port);
