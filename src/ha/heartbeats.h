/* ha/heartbeats.h: what members tell each other over Ethernet, and the rounds of the lease. */
#pragma once
#include "ha/state.h"

/* Asks for grants and sends heartbeats, as far as they are due. Returns when the next are. */
int64_t heartbeats_run(Role *role);
void heartbeats_clear(Role *role);
