#include "route/loads.h"

static bool is_routed_host(const RouteEnd *end)
{
    return end->is_host && end->lid != 0;
}

static void list_hosts(Routing *routing)
{
    const RouteGraph *graph = routing->graph;

    for (uint32_t i = 0; i < graph->end_count; i++)
        routing->hosts_at[graph->ends[i].at].count += is_routed_host(&graph->ends[i]);
    for (uint32_t rank = 0; rank < graph->switch_count; rank++) {
        HostSpan *span = &routing->hosts_at[routing->mesh->by_rank[rank]];

        span->first = routing->host_count;
        routing->host_count += span->count;
        span->count = 0;
    }
    routing->hosts = g_new(RouteEnd, routing->host_count);
    for (uint32_t i = 0; i < graph->end_count; i++) {
        HostSpan *span = &routing->hosts_at[graph->ends[i].at];

        if (is_routed_host(&graph->ends[i]))
            routing->hosts[span->first + span->count++] = graph->ends[i];
    }
}

Routing *routing_new(const RouteGraph *graph, const RoutePlace *order, uint8_t *const *tables, uint32_t lid_count)
{
    Routing *routing = g_new0(Routing, 1);

    routing->graph = graph;
    routing->mesh = route_mesh_new(graph, order);
    routing->distances = route_distances(routing->mesh);
    routing->hosts_at = g_new0(HostSpan, graph->switch_count);
    routing->loads = g_new0(uint32_t, routing->mesh->link_count);
    routing->tables = tables;
    routing->lid_count = lid_count;
    list_hosts(routing);
    return routing;
}

void routing_free(Routing *routing)
{
    route_mesh_free(routing->mesh);
    g_free(routing->distances);
    g_free(routing->hosts);
    g_free(routing->hosts_at);
    g_free(routing->loads);
    g_free(routing);
}

static uint32_t link_towards(const Routing *routing, uint32_t at, const RouteEnd *host)
{
    return at == host->at ? MESH_NO_LINK : route_mesh_link(routing->mesh, at, routing->tables[at][host->lid]);
}

static uint32_t link_after(const Routing *routing, uint32_t link, const RouteEnd *host)
{
    return link_towards(routing, routing->mesh->links[link].peer, host);
}

static void add_flow(Routing *routing, uint32_t at, const RouteEnd *host, int64_t flow)
{
    for (uint32_t link = link_towards(routing, at, host); link != MESH_NO_LINK; link = link_after(routing, link, host))
        routing->loads[link] = (uint32_t)(routing->loads[link] + flow);
}

/* The cost of the path that starts with `link`, or `bound` if it costs more or has a link with a load over `room`. */
static uint64_t path_cost(const Routing *routing, uint32_t link, const RouteEnd *host, int64_t room, uint64_t bound)
{
    uint64_t cost = 0;

    for (; link != MESH_NO_LINK; link = link_after(routing, link, host)) {
        cost += routing->loads[link];
        if (routing->loads[link] > room || cost >= bound)
            return bound;
    }
    return cost;
}

bool routing_reseat(Routing *routing, uint32_t at, const RouteEnd *host, uint32_t flow, uint32_t limit)
{
    const RouteMesh *mesh = routing->mesh;
    const Reach *row = routing_row(routing, host->at);
    uint64_t best = UINT64_MAX;
    uint8_t port = routing->tables[at][host->lid];

    add_flow(routing, at, host, -(int64_t)flow);
    for (uint32_t link = mesh->spans[at].first; link < mesh->spans[at].end; link++) {
        if (!route_is_candidate(row, at, &mesh->links[link]))
            continue;
        uint64_t cost = path_cost(routing, link, host, (int64_t)limit - flow, best);

        if (cost < best) {
            best = cost;
            port = mesh->links[link].port;
        }
    }
    routing->tables[at][host->lid] = port;
    add_flow(routing, at, host, flow);
    return best != UINT64_MAX;
}
