/* takeover.h: the end of a takeover that cannot point every port at this master. */
#pragma once
#include "sm/sweep.h"

/* Ports that the replica shows with this master's LID are read by the sweep, since another may have had them. */
void takeover_leave_to_sweep(Sm *sm);
