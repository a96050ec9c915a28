#include "route/hops.h"

#include <glib.h>

uint32_t *route_hops(const RouteGraph *graph, const uint32_t *sources, uint32_t count)
{
    uint32_t *hops = g_new(uint32_t, graph->switch_count);
    uint32_t *queue = g_new(uint32_t, graph->switch_count);

    for (uint32_t at = 0; at < graph->switch_count; at++)
        hops[at] = UINT32_MAX;
    for (uint32_t i = 0; i < count; i++) {
        queue[i] = sources[i];
        hops[sources[i]] = 0;
    }
    for (uint32_t head = 0; head < count && count < graph->switch_count; head++) {
        uint32_t at = queue[head];

        for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
            uint32_t peer = route_neighbour(graph, at, port);

            if (peer != ROUTE_NO_SWITCH && hops[peer] == UINT32_MAX) {
                hops[peer] = hops[at] + 1;
                queue[count++] = peer;
            }
        }
    }
    g_free(queue);
    return hops;
}

static uint32_t part_of(uint32_t *parts, uint32_t at)
{
    while (parts[at] != at)
        at = parts[at] = parts[parts[at]];
    return at;
}

static void join_parts(RouteGraph *graph, uint32_t *parts, bool by_shunned_links)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
            RouteLink *link = &graph->switches[at].links[port];

            if (link->peer == ROUTE_NO_SWITCH || link->is_shunned != by_shunned_links ||
                part_of(parts, at) == part_of(parts, link->peer))
                continue;
            parts[part_of(parts, at)] = part_of(parts, link->peer);
            link->is_shunned = graph->switches[link->peer].links[link->peer_port].is_shunned = false;
        }
    }
}

void route_keep_connected(RouteGraph *graph)
{
    uint32_t *parts = g_new(uint32_t, graph->switch_count);

    for (uint32_t at = 0; at < graph->switch_count; at++)
        parts[at] = at;
    join_parts(graph, parts, false);
    join_parts(graph, parts, true);
    g_free(parts);
}

uint32_t route_fastest_rate(const RouteGraph *graph)
{
    uint32_t fastest = 0;

    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++)
            if (route_neighbour(graph, at, port) != ROUTE_NO_SWITCH)
                fastest = MAX(fastest, graph->switches[at].links[port].rate_mbps);
    return fastest;
}
