/* ha/beacons.h: what members tell each other over Ethernet, and the rounds of the lease. */
#pragma once
#include "ha/state.h"

/* Asks for grants and sends beacons, as far as they are due. Returns when the next are. */
int64_t beacons_run(Role *role);
void beacons_clear(Role *role);
