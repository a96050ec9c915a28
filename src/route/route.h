/* route/route.h: unicast routes, up/down over a total order of switches. A graph in, forwarding tables out.
 * Everything in route/ is a pure function of its arguments, and any thread may call it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { ROUTE_NO_PORT = 255, ROUTE_BLOCK_LIDS = 64 };
#define ROUTE_NO_SWITCH UINT32_MAX

typedef struct {
    uint32_t peer; /* The switch at the far end, or ROUTE_NO_SWITCH. It may be this switch. */
    uint8_t peer_port;
} RouteLink;

typedef struct {
    uint64_t guid;
    uint8_t port_count;
    RouteLink *links; /* By port number, 0 to port_count. */
} RouteSwitch;

/* A port with LIDs, and where its switch delivers them: port 0 for the switch's own. */
typedef struct {
    uint32_t at;
    uint8_t port;
    uint8_t lmc;
    uint16_t lid; /* 0 if it has none. */
    bool is_host; /* Not a switch or an aggregation node. */
} RouteEnd;

/* The switches are connected, and sorted by GUID. Each link is listed by both its switches, and the two agree.
 * The ends are sorted by switch and port. */
typedef struct {
    RouteSwitch *switches;
    uint32_t switch_count;
    RouteEnd *ends;
    uint32_t end_count;
} RouteGraph;

/* A switch's place in the order. An order is an array of these, by switch. It is replicated. */
typedef struct {
    uint32_t rank; /* 0 is the pivot. A step to a lower rank is up. */
    uint8_t height;
    bool has_end_links; /* Its links to the pivot carry no transit. */
} RoutePlace;

/* Needs no LIDs, so that new ones can be numbered by it. Free the result with g_free(). */
RoutePlace *route_order(const RouteGraph *graph);

/* Fills tables[switch][lid] for every LID below `lid_count`, a multiple of ROUTE_BLOCK_LIDS above every end's LIDs. */
void route_compute(const RouteGraph *graph, const RoutePlace *order, uint8_t *const *tables, uint32_t lid_count);
