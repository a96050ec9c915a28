/* ha/rivals.h: the SMInfo state machine, by which the member that holds the claim faces foreign subnet managers. */
#pragma once
#include "ha/state.h"

/* With `carries_on` the cluster was master a moment ago, so there is nothing to discover first. */
void rivals_start(Role *role, bool carries_on);
void rivals_resume(Role *role, SmDuty duty); /* As master, from the start of that duty. */
void rivals_stop(Role *role);
int64_t rivals_run(Role *role); /* Returns when the next poll is due. */

void rivals_take_handover(Role *role, const SmInfo *from);
void rivals_discover(Role *role);
void rivals_check_own_port(Role *role); /* It has just been polled. */
uint64_t rivals_sm_key(const Role *role);
