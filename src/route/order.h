/* route/order.h: keeps an order in use while the fabric changes. Private to route/; any thread. */
#pragma once
#include "route/route.h"

#define ROUTE_UNPLACED UINT32_MAX /* As a rank. */

/* Whether the pivot is there and each other switch has an earlier neighbour, end links aside. Ranks may have gaps. */
bool route_order_holds(const RouteGraph *graph, const RoutePlace *order);
/* Ranks the switches again, at the heights that they have. With ROUTE_NO_SWITCH it chooses the pivot. */
void route_order_regrow(const RouteGraph *graph, RoutePlace *order, uint32_t pivot);
/* For repairs. Like route_order_regrow(), it ignores hints: a successor may have others, and must repair alike. */
RoutePlace *route_order_unhinted(const RouteGraph *graph);
