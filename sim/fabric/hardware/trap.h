/* fabric/hardware/trap.h: the traps of an end port. fab_port_raise_trap() starts one. */
#pragma once
#include "fabric/hardware/devices.h"

void fab_trap_repress(FabPort *port, uint64_t tid);
void fab_traps_reset(FabPort *port);
