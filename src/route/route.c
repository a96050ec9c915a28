/* The full computation: its stages, and the further LIDs of hosts with an LMC. */
#include "route/route.h"

#include "route/stages.h"

static uint32_t next_candidate(const RouteMesh *mesh, const Reach *row, uint32_t at, uint32_t link)
{
    do
        link = link + 1 == mesh->spans[at].end ? mesh->spans[at].first : link + 1;
    while (!route_is_candidate(row, at, &mesh->links[link]));
    return link;
}

/* A host's further LIDs borrow the routes of the next hosts on its switch, so each offset is as balanced as the base.
 * Each time those run out, the ports move on by one candidate. */
uint8_t routing_offset_port(const Routing *routing, uint32_t at, uint32_t host, uint32_t offset)
{
    uint32_t target = routing->hosts[host].at;
    const EndSpan *span = &routing->hosts_at[target];
    const RouteEnd *lender = &routing->hosts[span->first + (host - span->first + offset) % span->count];
    uint32_t link = route_mesh_link(routing->mesh, at, route_entry(routing->tables, at, lender->lid));

    for (uint32_t rounds = offset / span->count; rounds > 0; rounds--)
        link = next_candidate(routing->mesh, routing_row(routing, target), at, link);
    return routing->mesh->links[link].port;
}

static void route_lid_offsets(Routing *routing)
{
    for (uint32_t i = 0; i < routing->host_count; i++) {
        const RouteEnd *host = &routing->hosts[i];

        for (uint32_t at = 0; host->lmc > 0 && at < routing->mesh->switch_count; at++)
            for (uint32_t offset = 1; at != host->at && offset < route_lid_count(host); offset++)
                routing_write(routing, at, host->lid + offset, routing_offset_port(routing, at, i, offset));
    }
}

Routing *routing_compute(const RouteGraph *graph, const RoutePlace *order, RouteTables *tables)
{
    Routing *routing = routing_new(graph, order);

    routing->distances = route_distances(routing->mesh);
    routing->tables = tables;
    routing_fill_defaults(routing);
    routing_choose_ports(routing, NULL);
    routing_relieve(routing);
    route_lid_offsets(routing);
    return routing;
}

void route_compute(const RouteGraph *graph, const RoutePlace *order, RouteTables *tables)
{
    if (graph->switch_count > 0)
        routing_free(routing_compute(graph, order, tables));
}
