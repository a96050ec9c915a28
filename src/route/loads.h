/* route/loads.h: tables under construction, with the load that they put on each link: the number of pairs of hosts
 * routed over it, times its weight. Private to route/; one thread owns a Routing.
 * Each entry is a candidate or ROUTE_NO_PORT. A route that meets the latter counts as far as it gets. */
#pragma once
#include "route/distances.h"

typedef struct {
    uint32_t first, count;
} EndSpan;

/* A switch whose route to one host passes another. */
typedef struct {
    uint32_t at;
    uint32_t parent; /* The feeder that is its next hop. */
    uint32_t flow;
} Feeder;

typedef struct {
    RouteMesh *mesh;
    uint64_t *guids; /* By switch, ascending. */
    Reach *distances;
    RouteEnd *ends, *hosts; /* Those with LIDs, by their switch's rank and by port. */
    uint32_t end_count, host_count;
    EndSpan *ends_at, *hosts_at; /* By switch. */
    uint64_t *loads;             /* By link. Only base LIDs count. */
    Feeder *feeders;             /* The last list. */
    RouteTables *tables, *home;  /* Borrowed for one computation. A full one has no `home`. */
} Routing;

/* With no distances or tables yet, and all loads at 0. */
Routing *routing_new(const RouteGraph *graph, const RoutePlace *order);
void routing_free(Routing *routing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Routing, routing_free)

static inline const Reach *routing_row(const Routing *routing, uint32_t target)
{
    return &routing->distances[(size_t)target * routing->mesh->switch_count];
}

/* An entry that was at home takes its home along. So does a missing one that has no home. */
static inline void routing_write(Routing *routing, uint32_t at, uint32_t lid, uint8_t port)
{
    if (routing->home && route_entry(routing->home, at, lid) == route_entry(routing->tables, at, lid))
        route_set_entry(routing->home, at, lid, port);
    route_set_entry(routing->tables, at, lid, port);
}

/* Adds `flow` hosts, or takes them off, on each link from the switch `at` to `host`. */
void routing_add_flow(Routing *routing, uint32_t at, const RouteEnd *host, int64_t flow);
/* Adds the loads of all the routes in the tables. */
void routing_count_loads(Routing *routing);
uint64_t routing_greatest_load(const Routing *routing);

/* Lists `root` and the switches whose routes to `host` pass it, nearest first, each with its own hosts as its flow. */
uint32_t routing_list_feeders(Routing *routing, uint32_t root, const RouteEnd *host);
uint32_t routing_flow_through(Routing *routing, uint32_t at, const RouteEnd *host);

/* Moves the entry of the switch `at` for `host`, and the `flow` hosts that send through it, to the candidate whose
 * path onward is cheapest. False, and nothing moves, if every path would then have a link with a load over `limit`. */
bool routing_reseat(Routing *routing, uint32_t at, const RouteEnd *host, uint32_t flow, uint64_t limit);
