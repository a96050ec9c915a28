/* Default routes: one for each pair of switches, spread over the candidates by the ranks of both. If all switches took
 * the same way to a destination, one failed link could change a block in each of them. */
#include "route/stages.h"

/* Scans the links from `first` to `end` in a circle. */
static inline uint8_t scan(const RouteMesh *mesh, const Reach *row, uint32_t at, uint32_t first, uint32_t end,
                           uint32_t turn)
{
    if (first == end)
        return ROUTE_NO_PORT;

    const MeshLink *links = mesh->links, *start = &links[first + turn % (end - first)];
    const Reach here = row[at];

    for (const MeshLink *link = start; link < &links[end]; link++)
        if (reach_allows(here, link, row[link->peer]))
            return link->port;
    for (const MeshLink *link = &links[first]; link < start; link++)
        if (reach_allows(here, link, row[link->peer]))
            return link->port;
    return ROUTE_NO_PORT;
}

static inline uint8_t default_port(const Routing *routing, uint32_t at, uint32_t target, uint32_t shift)
{
    const RouteMesh *mesh = routing->mesh;
    const Reach *row = routing_row(routing, target);
    const MeshSpan *span = &mesh->spans[at];
    uint32_t turn = mesh->order[at].rank + mesh->order[target].rank + shift;
    uint8_t port = row[at] & REACH_CLIMBS ? scan(mesh, row, at, span->first_up, span->end, turn) : ROUTE_NO_PORT;

    /* Closing the pivot can leave a switch that climbs with only down candidates. */
    return port != ROUTE_NO_PORT ? port : scan(mesh, row, at, span->first, span->first_up, turn);
}

uint8_t routing_default_port(const Routing *routing, uint32_t at, uint32_t target, uint32_t shift)
{
    return default_port(routing, at, target, shift);
}

/* A row for each switch with a port for each destination switch, and a last one for unused LIDs. */
static uint8_t *default_ports(const Routing *routing)
{
    const RouteMesh *mesh = routing->mesh;
    size_t size = mesh->switch_count;
    uint8_t *ports = g_malloc0_n(size, size + 1);

    for (uint32_t target = 0; target < size; target++) {
        for (uint32_t at = 0; at < size; at++)
            ports[at * (size + 1) + target] = default_port(routing, at, target, 0);
        ports[target * (size + 1) + size] = ROUTE_NO_PORT;
    }
    return ports;
}

void routing_fill_defaults(Routing *routing)
{
    RouteTables *tables = routing->tables;
    const uint32_t lid_count = tables->page_count * ROUTE_PAGE_LIDS, size = tables->switch_count;
    const RouteEnd *last = routing->ends + routing->end_count;
    uint8_t *ports = default_ports(routing);
    uint32_t *targets = g_new(uint32_t, lid_count);

    for (uint32_t lid = 0; lid < lid_count; lid++)
        targets[lid] = size;
    for (const RouteEnd *end = routing->ends; end != last; end++) {
        g_assert(end->lid + route_lid_count(end) <= lid_count);
        for (uint32_t offset = 0; offset < route_lid_count(end); offset++)
            targets[end->lid + offset] = end->at;
    }
    for (uint32_t page = 0; page < tables->page_count; page++) {
        for (uint32_t at = 0; at < size; at++) {
            const uint8_t *port_to = &ports[at * (size + (size_t)1)];
            uint8_t *entries = route_tables_edit(tables, at, page);

#pragma GCC unroll 8
            for (uint32_t i = 0; i < ROUTE_PAGE_LIDS; i++)
                entries[i] = port_to[targets[page * ROUTE_PAGE_LIDS + i]];
        }
    }
    for (const RouteEnd *end = routing->ends; end != last; end++)
        for (uint32_t offset = 0; offset < route_lid_count(end); offset++)
            route_set_entry(tables, end->at, end->lid + offset, end->port);
    g_free(ports);
    g_free(targets);
}
