#include "route/loads.h"

static bool is_listed(const RouteEnd *end, bool only_hosts)
{
    return end->lid != 0 && (end->is_host || !only_hosts);
}

static RouteEnd *list_ends(const RouteGraph *graph, const RouteMesh *mesh, bool only_hosts, EndSpan *spans,
                           uint32_t *count)
{
    RouteEnd *list = g_new(RouteEnd, graph->end_count + (size_t)1);

    for (uint32_t i = 0; i < graph->end_count; i++)
        spans[graph->ends[i].at].count += is_listed(&graph->ends[i], only_hosts);
    for (uint32_t rank = 0; rank < graph->switch_count; rank++) {
        EndSpan *span = &spans[mesh->by_rank[rank]];

        span->first = *count;
        *count += span->count;
        span->count = 0;
    }
    for (uint32_t i = 0; i < graph->end_count; i++) {
        EndSpan *span = &spans[graph->ends[i].at];

        if (is_listed(&graph->ends[i], only_hosts))
            list[span->first + span->count++] = graph->ends[i];
    }
    return list;
}

Routing *routing_new(const RouteGraph *graph, const RoutePlace *order)
{
    Routing *routing = g_new0(Routing, 1);

    routing->mesh = route_mesh_new(graph, order);
    routing->guids = g_new(uint64_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        routing->guids[at] = graph->switches[at].guid;
    routing->ends_at = g_new0(EndSpan, graph->switch_count);
    routing->hosts_at = g_new0(EndSpan, graph->switch_count);
    routing->ends = list_ends(graph, routing->mesh, false, routing->ends_at, &routing->end_count);
    routing->hosts = list_ends(graph, routing->mesh, true, routing->hosts_at, &routing->host_count);
    routing->loads = g_new0(uint64_t, routing->mesh->link_count);
    routing->feeders = g_new(Feeder, graph->switch_count);
    return routing;
}

void routing_free(Routing *routing)
{
    route_mesh_free(routing->mesh);
    g_free(routing->guids);
    g_free(routing->distances);
    g_free(routing->ends);
    g_free(routing->ends_at);
    g_free(routing->hosts);
    g_free(routing->hosts_at);
    g_free(routing->loads);
    g_free(routing->feeders);
    g_free(routing);
}

static inline uint32_t link_towards(const Routing *routing, uint32_t at, const RouteEnd *host)
{
    if (at == host->at)
        return MESH_NO_LINK;
    return route_mesh_link(routing->mesh, at, route_entry(routing->tables, at, host->lid));
}

static uint32_t link_after(const Routing *routing, uint32_t link, const RouteEnd *host)
{
    return link_towards(routing, routing->mesh->links[link].peer, host);
}

void routing_add_flow(Routing *routing, uint32_t at, const RouteEnd *host, int64_t flow)
{
    for (uint32_t link = link_towards(routing, at, host); link != MESH_NO_LINK; link = link_after(routing, link, host))
        routing->loads[link] += (uint64_t)(flow * routing->mesh->links[link].weight);
}

/* The hosts of one switch are counted together, since their entries lie side by side. `flows` has a row for each
 * switch, and is all 0 before and after, as is `is_fed`. Farthest first, each switch passes on what it has. */
static void count_loads_to(Routing *routing, uint32_t target, const uint32_t *by_distance, uint32_t *flows,
                           bool *is_fed)
{
    const RouteMesh mesh = *routing->mesh;
    const RouteTables tables = *routing->tables;
    const RouteEnd *hosts = &routing->hosts[routing->hosts_at[target].first];
    const size_t width = routing->hosts_at[target].count;

    for (uint32_t i = mesh.switch_count; i-- > 0;) {
        uint32_t at = by_distance[i], own = routing->hosts_at[at].count, *row = &flows[at * width];

        for (size_t host = 0; (own || is_fed[at]) && host < width; host++) {
            uint32_t flow = row[host] + own;
            uint32_t link = flow && at != target ? route_mesh_link(&mesh, at, route_entry(&tables, at, hosts[host].lid))
                                                 : MESH_NO_LINK;

            row[host] = 0;
            if (link == MESH_NO_LINK)
                continue;
            uint32_t peer = mesh.links[link].peer;

            routing->loads[link] += (uint64_t)flow * mesh.links[link].weight;
            flows[peer * width + host] += flow;
            is_fed[peer] = true;
        }
        is_fed[at] = false;
    }
}

void routing_count_loads(Routing *routing)
{
    uint32_t count = routing->mesh->switch_count;
    g_autofree uint32_t *by_distance = g_new(uint32_t, count), *flows = g_new0(uint32_t, (size_t)count * UINT8_MAX);
    g_autofree bool *is_fed = g_new0(bool, count);

    for (uint32_t target = 0; target < count; target++) {
        if (!routing->hosts_at[target].count)
            continue;
        route_sort_by_distance(routing_row(routing, target), count, by_distance);
        count_loads_to(routing, target, by_distance, flows, is_fed);
    }
}

uint64_t routing_greatest_load(const Routing *routing)
{
    uint64_t greatest = 0;

    for (uint32_t link = 0; link < routing->mesh->link_count; link++)
        greatest = MAX(greatest, routing->loads[link]);
    return greatest;
}

uint32_t routing_list_feeders(Routing *routing, uint32_t root, const RouteEnd *host)
{
    const RouteMesh *mesh = routing->mesh;
    const Reach *row = routing_row(routing, host->at);
    Feeder *feeders = routing->feeders;
    uint32_t count = 0;

    feeders[count++] = (Feeder){.at = root, .flow = routing->hosts_at[root].count};
    for (uint32_t head = 0; head < count; head++) {
        uint32_t at = feeders[head].at;

        for (uint32_t i = mesh->spans[at].first; i < mesh->spans[at].end; i++) {
            uint32_t peer = mesh->links[i].peer;

            /* The distances are in cache and the tables are not, so test those first. */
            if (reach_distance(row[peer]) == reach_distance(row[at]) + 1 &&
                route_entry(routing->tables, peer, host->lid) == mesh->links[i].peer_port)
                feeders[count++] = (Feeder){.at = peer, .parent = head, .flow = routing->hosts_at[peer].count};
        }
    }
    return count;
}

uint32_t routing_flow_through(Routing *routing, uint32_t at, const RouteEnd *host)
{
    uint32_t flow = 0;

    for (uint32_t left = routing_list_feeders(routing, at, host); left > 0; left--)
        flow += routing->feeders[left - 1].flow;
    return flow;
}

/* The cost of the path that starts with `link` once `flow` is on it, or `bound` if that is more or breaks `limit`. */
static uint64_t path_cost(const Routing *routing, uint32_t link, const RouteEnd *host, uint32_t flow, uint64_t limit,
                          uint64_t bound)
{
    uint64_t cost = 0;

    for (; link != MESH_NO_LINK; link = link_after(routing, link, host)) {
        uint64_t load = routing->loads[link] + (uint64_t)flow * routing->mesh->links[link].weight;

        cost += load;
        if (load > limit || cost >= bound)
            return bound;
    }
    return cost;
}

bool routing_reseat(Routing *routing, uint32_t at, const RouteEnd *host, uint32_t flow, uint64_t limit)
{
    const RouteMesh *mesh = routing->mesh;
    const Reach *row = routing_row(routing, host->at);
    uint64_t best = UINT64_MAX;
    uint8_t port = route_entry(routing->tables, at, host->lid);

    routing_add_flow(routing, at, host, -(int64_t)flow);
    for (uint32_t link = mesh->spans[at].first; link < mesh->spans[at].end; link++) {
        if (!route_is_candidate(row, at, &mesh->links[link]))
            continue;
        uint64_t cost = path_cost(routing, link, host, flow, limit, best);

        if (cost < best) {
            best = cost;
            port = mesh->links[link].port;
        }
    }
    routing_write(routing, at, host->lid, port);
    routing_add_flow(routing, at, host, flow);
    return best != UINT64_MAX;
}
