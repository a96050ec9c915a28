/* The full computation: its stages, and the further LIDs of hosts with an LMC. */
#include "route/route.h"

#include "route/stages.h"

/* A host's further LIDs borrow the routes of the next hosts on its switch, so each offset is as balanced as the base.
 */
static void route_lid_offsets(const Routing *routing, uint32_t at)
{
    uint8_t *table = routing->tables[at];

    for (uint32_t i = 0; i < routing->host_count; i++) {
        const RouteEnd *host = &routing->hosts[i];
        const HostSpan *span = &routing->hosts_at[host->at];

        if (host->at == at)
            continue;
        for (uint32_t offset = 1; offset < 1U << host->lmc; offset++)
            table[host->lid + offset] =
                table[routing->hosts[span->first + (i - span->first + offset) % span->count].lid];
    }
}

static bool has_lid_offsets(const Routing *routing)
{
    for (uint32_t i = 0; i < routing->host_count; i++)
        if (routing->hosts[i].lmc > 0)
            return true;
    return false;
}

void route_compute(const RouteGraph *graph, const RoutePlace *order, uint8_t *const *tables, uint32_t lid_count)
{
    if (graph->switch_count == 0)
        return;

    g_autoptr(Routing) routing = routing_new(graph, order, tables, lid_count);

    routing_fill_defaults(routing);
    routing_choose_ports(routing);
    routing_relieve(routing);
    if (has_lid_offsets(routing))
        for (uint32_t at = 0; at < graph->switch_count; at++)
            route_lid_offsets(routing, at);
}
