/* route/hops.h: plain hop counts between switches, whatever the order. Private to route/; any thread. */
#pragma once
#include "route/route.h"

/* The other switch that `port` leads to, or ROUTE_NO_SWITCH: a self-loop cable carries no route. */
static inline uint32_t route_neighbour(const RouteGraph *graph, uint32_t at, unsigned port)
{
    uint32_t peer = graph->switches[at].links[port].peer;

    return peer == at ? ROUTE_NO_SWITCH : peer;
}

/* By switch, the hops to the nearest of `sources`, which are distinct. Free the result with g_free(). */
uint32_t *route_hops(const RouteGraph *graph, const uint32_t *sources, uint32_t count);
