/* fabric/hardware/link.h: the state and the rate of a link. */
#pragma once
#include "fabric/hardware/devices.h"

void fab_link_drop(FabPort *port);  /* Both ends go Down. */
void fab_link_train(FabPort *port); /* If it is Down and able, it is on its way to Init. */
void fab_link_reinitialise(FabPort *port);
void fab_port_enter_state(FabPort *port, FabPortState state);
FabSpeed fab_link_speed(const FabPort *port);
unsigned fab_link_width(const FabPort *port);
