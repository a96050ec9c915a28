/* route/mesh.h: the links between switches, each with its direction in an order. Private to route/; immutable. */
#pragma once
#include <glib.h>

#include "route/route.h"

#define MESH_NO_LINK UINT32_MAX
enum { MESH_NO_SLOT = UINT8_MAX, MESH_UNIT_RATE = 1 << 26 };

/* One direction of a cable. */
typedef struct {
    uint32_t peer;
    uint32_t back;   /* The link of the other direction. */
    uint16_t weight; /* What one pair of hosts adds to its load: MESH_UNIT_RATE divided by its rate. */
    uint8_t port, peer_port;
    bool is_up;
    bool is_end; /* An end link: up from the pivot, down into it, and never part of a path through it. */
    bool binds;  /* It leads down or into the pivot, so a packet that takes it must not go up next. */
} MeshLink;

/* A switch's links are consecutive, in the order that breaks ties: down first, then by the peer's rank and by port. */
typedef struct {
    uint32_t first, first_up, end;
} MeshSpan;

typedef struct {
    RoutePlace *order;
    uint32_t switch_count, link_count;
    uint32_t *by_rank; /* The pivot is first. */
    MeshSpan *spans;
    MeshLink *links;
    uint8_t (*slots)[UINT8_MAX + 1]; /* By switch and port, the link's place in the span. */
} RouteMesh;

RouteMesh *route_mesh_new(const RouteGraph *graph, const RoutePlace *order);
void route_mesh_free(RouteMesh *mesh);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RouteMesh, route_mesh_free)

/* The direction of a link from `at` to `peer`. */
static inline MeshLink route_mesh_direct(const RoutePlace *order, uint32_t at, uint32_t peer)
{
    const RoutePlace *here = &order[at], *there = &order[peer];
    bool is_end = (here->rank == 0 && there->has_end_links) || (there->rank == 0 && here->has_end_links);
    bool is_up = (there->rank < here->rank) != is_end;

    return (MeshLink){.peer = peer, .is_up = is_up, .is_end = is_end, .binds = !is_up || !there->rank};
}

/* MESH_NO_LINK unless the port exists and leads to another switch. */
static inline uint32_t route_mesh_link(const RouteMesh *mesh, uint32_t at, uint8_t port)
{
    uint8_t slot = mesh->slots[at][port];

    return slot == MESH_NO_SLOT ? MESH_NO_LINK : mesh->spans[at].first + slot;
}
