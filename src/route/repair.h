/* route/repair.h: brings tables into line with a changed fabric. Private to route/.
 *
 * An entry takes its home port if that is a candidate, or else keeps its port if that is one, or else is reseated.
 * The result depends only on the fabric, the order, the tables and their home. */
#pragma once
#include "route/loads.h"

/* `routing` is fresh from routing_new(), with its tables and home. Ends that are new, by base LID, have no entries yet.
 *
 * `before` may be NULL. Otherwise it describes these tables on the same switches, with the same ends but for the new
 * ones, and only the entries near a change are looked at. It is good only for routing_free() afterwards. */
void routing_repair(Routing *routing, Routing *before, const bool *is_new);
