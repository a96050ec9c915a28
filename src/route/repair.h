/* route/repair.h: brings tables into line with a changed fabric. Private to route/.
 *
 * An entry takes its home port if that is a candidate, or else keeps its port if that is one, or else is reseated.
 * The result depends only on the fabric, the order, the tables and their home. */
#pragma once
#include "route/loads.h"

/* `routing` is fresh from routing_new(), with its tables and home. Ends that are new, by base LID, have no entries yet.
 *
 * `last` may be NULL. Otherwise it describes these tables, with the same ends but for the new ones and those of
 * switches that have come or gone, and only the entries near a change are looked at. It is then good only for
 * routing_free(). */
void routing_repair(Routing *routing, Routing *last, const bool *is_new);
