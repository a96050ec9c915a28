/* route/loads.h: tables under construction, with the load that they put on each link: the number of pairs of hosts
 * routed over it. Private to route/; one thread owns a Routing. */
#pragma once
#include "route/distances.h"

/* The hosts of a switch that have LIDs. */
typedef struct {
    uint32_t first, count; /* In Routing.hosts. */
} HostSpan;

typedef struct {
    const RouteGraph *graph;
    RouteMesh *mesh;
    Reach *distances;
    RouteEnd *hosts; /* Those with LIDs, by their switch's rank and by port. */
    uint32_t host_count;
    HostSpan *hosts_at; /* By switch. */
    uint32_t *loads;    /* By link. Only base LIDs count. */
    uint8_t *const *tables;
    uint32_t lid_count;
} Routing;

/* Measures distances, and leaves the tables as they are and all loads at 0. The arguments must outlive the result. */
Routing *routing_new(const RouteGraph *graph, const RoutePlace *order, uint8_t *const *tables, uint32_t lid_count);
void routing_free(Routing *routing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Routing, routing_free)

static inline const Reach *routing_row(const Routing *routing, uint32_t target)
{
    return &routing->distances[(size_t)target * routing->mesh->switch_count];
}

/* Moves the entry of the switch `at` for `host`, and the `flow` hosts that send through it, to the candidate whose
 * path onward is cheapest. False, and nothing moves, if every path would then have a link with a load over `limit`. */
bool routing_reseat(Routing *routing, uint32_t at, const RouteEnd *host, uint32_t flow, uint32_t limit);
