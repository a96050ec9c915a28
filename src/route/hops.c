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
