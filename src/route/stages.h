/* route/stages.h: the stages of a full computation, in the order in which they run. Private to route/. */
#pragma once
#include "route/loads.h"

/* Fills the tables with legal routes that ignore load. LIDs that are not a host's keep them. */
void routing_fill_defaults(Routing *routing);

/* Routes each host's base LID by the loads that the hosts before it left, and adds its own. */
void routing_choose_ports(Routing *routing);

/* Moves routes off the busiest links for as long as that lowers the greatest load. */
void routing_relieve(Routing *routing);
