/* fabric/firmware/activation.h: what must be in place before a port carries data. A device checks none of this, so
 * nothing is refused. */
#pragma once
#include "fabric/client.h"

/* Records what is wrong with making this port Active now. */
void fab_check_activation(FabProcess *process, const FabPort *port);
/* As fab_port_set_lid(). Records a clash with another LID that the same writer gave in its subnet. */
void fab_give_lid(FabProcess *blamed, FabPort *port, uint16_t lid, uint8_t lmc, const FabProcess *writer);
