/* route/stages.h: the stages of a computation. Private to route/.
 * `is_new`, by base LID, limits a stage to some ends. NULL stands for all. */
#pragma once
#include "route/loads.h"

/* All stages, in the order below. */
Routing *routing_compute(const RouteGraph *graph, const RoutePlace *order, RouteTables *tables);

/* Fills the tables with legal routes that ignore load. LIDs that are not a host's keep them. */
void routing_fill_defaults(Routing *routing);
/* The default of the switch `at`, or with a `shift` one of its other candidates. */
uint8_t routing_default_port(const Routing *routing, uint32_t at, uint32_t target, uint32_t shift);

/* Routes each host's base LID by the loads that the hosts before it left, and adds its own. */
void routing_choose_ports(Routing *routing, const bool *is_new);

/* Moves routes off the busiest links for as long as that lowers the greatest load. */
void routing_relieve(Routing *routing);

/* The port of another switch, `at`, for a further LID of Routing.hosts[host]. The base LIDs have theirs. */
uint8_t routing_offset_port(const Routing *routing, uint32_t at, uint32_t host, uint32_t offset);
