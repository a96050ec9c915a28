/* route/hops.h: plain hop counts between switches, whatever the order. Private to route/; any thread. */
#pragma once
#include "route/route.h"

/* The other switch that `port` leads to, or ROUTE_NO_SWITCH: a self-loop or a shunned link carries no route. */
static inline uint32_t route_neighbour(const RouteGraph *graph, uint32_t at, unsigned port)
{
    const RouteLink *link = &graph->switches[at].links[port];

    return link->peer == at || link->is_shunned ? ROUTE_NO_SWITCH : link->peer;
}

/* By switch, the hops to the nearest of `sources`, which are distinct. Free the result with g_free(). */
uint32_t *route_hops(const RouteGraph *graph, const uint32_t *sources, uint32_t count);

uint32_t route_fastest_rate(const RouteGraph *graph); /* Of links that carry routes. 0 if none is known. */
