/* fabric/firmware/firmware.h: what answers a node's SMPs. */
#pragma once
#include "fabric/fabric.h"

void fab_firmware_install(FabNode *node);
bool fab_port_firmware_is_busy(const FabPort *port);
