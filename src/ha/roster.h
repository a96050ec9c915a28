/* ha/roster.h: what this member concludes about the others and itself. Pure functions of the Role's state. */
#pragma once
#include "ha/state.h"

uint64_t roster_port_guid(const Role *role, unsigned member); /* 0 if it was never known to have a port. */
const ManagerPort *roster_port(const Role *role, unsigned member);

Pb__Beacon__Readiness own_readiness(const Role *role);
bool own_port_is_usable(const Role *role);
SmInfo own_sm_info(const Role *role);

/* Why the member that made the newest claim is no longer master, or NULL if it may be. */
const char *roster_vacancy(const Role *role);
/* The best of the members that can take the role, but for `excluded`. */
int roster_best(const Role *role, int excluded);
unsigned roster_rank(const Role *role); /* How many of those are better than this one. */
