/* ha/apartness.h: a standby that hears the master over Ethernet but not over the fabric looks at its own side. */
#pragma once
#include "ha/state.h"

void apartness_run(Role *role); /* For a member that holds no claim. */
/* It has been apart for a hold-down, and its side is the larger, with no manager of its own. */
bool apartness_reaches_more(const Role *role, const Pb__Heartbeat *master);
