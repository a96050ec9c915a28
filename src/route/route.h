/* route/route.h: unicast routes, up/down over a total order of switches. A graph in, forwarding tables out.
 * Everything in route/ is a pure function of its arguments, and any thread may call it. */
#pragma once
#include "route/tables.h"

#define ROUTE_NO_SWITCH UINT32_MAX

typedef struct {
    uint32_t peer;      /* The switch at the far end, or ROUTE_NO_SWITCH. It may be this switch. */
    uint32_t rate_mbps; /* 0 if it is unknown: it then counts as the fastest. */
    uint8_t peer_port;
    bool is_shunned; /* It forwards, but gets no route. */
} RouteLink;

typedef struct {
    uint64_t guid;
    uint8_t port_count;
    RouteLink *links; /* By port number, 0 to port_count. */
    bool is_root;     /* A hint that it is no leaf, whatever is attached to it. */
} RouteSwitch;

/* Hints for finding the leaves. If any host is a compute node, only those make a leaf. An I/O node never does. */
typedef enum { ROUTE_ROLE_UNKNOWN, ROUTE_ROLE_COMPUTE, ROUTE_ROLE_IO } RouteRole;

/* A port with LIDs, and where its switch delivers them: port 0 for the switch's own. */
typedef struct {
    uint32_t at;
    uint8_t port;
    uint8_t lmc;
    uint16_t lid; /* 0 if it has none. */
    bool is_host; /* Not a switch or an aggregation node. */
    uint8_t role; /* A RouteRole. */
} RouteEnd;

/* The switches are sorted by GUID, and connected by links that are not shunned. Each link is listed by both its
 * switches, and the two agree. The ends are sorted by switch and port, and share no LID. */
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

static inline uint32_t route_lid_count(const RouteEnd *end)
{
    return end->lid ? 1U << end->lmc : 0;
}

/* Takes back as few shunned links as connect the switches. */
void route_keep_connected(RouteGraph *graph);

/* Needs no LIDs, so that new ones can be numbered by it. Free the result with g_free(). */
RoutePlace *route_order(const RouteGraph *graph);

/* Fills every entry of `tables`, which have room for every end's LIDs. */
void route_compute(const RouteGraph *graph, const RoutePlace *order, RouteTables *tables);
