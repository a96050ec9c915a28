/* Default routes: one for each pair of switches, spread over the candidates by the destination's rank. */
#include "route/stages.h"

/* Scans the links from `first` to `end` in a circle. */
static uint8_t scan(const RouteMesh *mesh, const Reach *row, uint32_t at, uint32_t first, uint32_t end, uint32_t turn)
{
    if (first == end)
        return ROUTE_NO_PORT;

    uint32_t start = first + turn % (end - first), link = start;

    do {
        if (route_is_candidate(row, at, &mesh->links[link]))
            return mesh->links[link].port;
        link = link + 1 == end ? first : link + 1;
    } while (link != start);
    return ROUTE_NO_PORT;
}

static uint8_t default_port(const RouteMesh *mesh, const Reach *row, uint32_t at, uint32_t turn)
{
    const MeshSpan *span = &mesh->spans[at];
    uint8_t port = row[at] & REACH_CLIMBS ? scan(mesh, row, at, span->first_up, span->end, turn) : ROUTE_NO_PORT;

    /* Closing the pivot can leave a switch that climbs with only down candidates. */
    return port != ROUTE_NO_PORT ? port : scan(mesh, row, at, span->first, span->first_up, turn);
}

/* A row for each switch with a port for each destination switch, and a last one for unused LIDs. */
static uint8_t *default_ports(const Routing *routing)
{
    const RouteMesh *mesh = routing->mesh;
    size_t size = mesh->switch_count;
    uint8_t *ports = g_malloc0_n(size, size + 1);

    for (uint32_t target = 0; target < size; target++) {
        const Reach *row = routing_row(routing, target);

        for (uint32_t at = 0; at < size; at++)
            ports[at * (size + 1) + target] = default_port(mesh, row, at, mesh->order[target].rank);
        ports[target * (size + 1) + size] = ROUTE_NO_PORT;
    }
    return ports;
}

static uint32_t lids_of(const RouteEnd *end)
{
    return end->lid ? 1U << end->lmc : 0;
}

void routing_fill_defaults(Routing *routing)
{
    const RouteGraph *graph = routing->graph;
    const uint32_t lid_count = routing->lid_count;
    uint8_t *ports = default_ports(routing);
    uint32_t *targets = g_new(uint32_t, lid_count);

    for (uint32_t lid = 0; lid < lid_count; lid++)
        targets[lid] = graph->switch_count;
    for (const RouteEnd *end = graph->ends; end != graph->ends + graph->end_count; end++) {
        g_assert(end->lid + lids_of(end) <= lid_count);
        for (uint32_t offset = 0; offset < lids_of(end); offset++)
            targets[end->lid + offset] = end->at;
    }
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const uint8_t *port_to = &ports[at * (graph->switch_count + (size_t)1)];
        uint8_t *table = routing->tables[at];

        for (uint32_t lid = 0; lid < lid_count; lid++)
            table[lid] = port_to[targets[lid]];
    }
    for (const RouteEnd *end = graph->ends; end != graph->ends + graph->end_count; end++)
        for (uint32_t offset = 0; offset < lids_of(end); offset++)
            routing->tables[end->at][end->lid + offset] = end->port;
    g_free(ports);
    g_free(targets);
}
