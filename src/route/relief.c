/* Relief: lowers the greatest load in steps, by moving the routes that feed the busiest links. */
#include "route/stages.h"

enum { FIRST_STEP = 8, LAST_STEP = 64 }; /* A step lowers the limit by the greatest load divided by this. */

/* True of a perfect tree, where no move can help. */
static bool is_even(const Routing *routing)
{
    const RouteMesh *mesh = routing->mesh;

    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        uint32_t previous = MESH_NO_LINK;

        for (uint32_t link = mesh->spans[at].first; link < mesh->spans[at].end; link++) {
            int rise = mesh->order[mesh->links[link].peer].height - mesh->order[at].height;

            if (rise < 0)
                continue;
            if (rise == 0 || (previous != MESH_NO_LINK && routing->loads[previous] != routing->loads[link]))
                return false;
            previous = link;
        }
    }
    return true;
}

static bool relieve_link(Routing *routing, uint32_t link, uint64_t limit)
{
    Feeder *feeders = routing->feeders;
    const MeshLink *links = routing->mesh->links;
    uint32_t root = links[links[link].back].peer;

    for (uint32_t i = 0; i < routing->host_count && routing->loads[link] > limit; i++) {
        const RouteEnd *host = &routing->hosts[i];

        if (route_entry(routing->tables, root, host->lid) != links[link].port)
            continue;
        for (uint32_t left = routing_list_feeders(routing, root, host); left > 0 && routing->loads[link] > limit;) {
            const Feeder feeder = feeders[--left];

            /* A path within the limit avoids the link, so a flow that moves leaves all the other feeders. */
            if (feeder.flow > 0 && !routing_reseat(routing, feeder.at, host, feeder.flow, limit))
                feeders[feeder.parent].flow += feeder.flow;
        }
    }
    return routing->loads[link] <= limit;
}

static bool lower_greatest_load(Routing *routing, uint32_t step)
{
    uint64_t greatest = routing_greatest_load(routing);

    if (greatest == 0)
        return false;

    uint64_t limit = greatest - MAX(greatest / step, 1);

    for (uint32_t link = 0; link < routing->mesh->link_count; link++)
        if (!relieve_link(routing, link, limit))
            return false;
    return true;
}

void routing_relieve(Routing *routing)
{
    if (is_even(routing))
        return;
    for (uint32_t step = FIRST_STEP; step <= LAST_STEP;)
        if (!lower_greatest_load(routing, step))
            step *= 2;
}
