/* Relief: lowers the greatest load in steps, by moving the routes that feed the busiest links. */
#include "route/stages.h"

enum { FIRST_STEP = 8, LAST_STEP = 64 }; /* A step lowers the limit by the greatest load divided by this. */

/* A switch whose route to one host crosses the link that is being relieved. */
typedef struct {
    uint32_t at;
    uint32_t parent; /* The feeder that is its next hop. */
    uint32_t flow;
} Feeder;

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

/* Lists `root` and the switches whose routes to `host` pass it, nearest first. */
static uint32_t list_feeders(const Routing *routing, uint32_t root, const RouteEnd *host, Feeder *feeders)
{
    const RouteMesh *mesh = routing->mesh;
    const Reach *row = routing_row(routing, host->at);
    uint32_t count = 0;

    feeders[count++] = (Feeder){.at = root, .flow = routing->hosts_at[root].count};
    for (uint32_t head = 0; head < count; head++) {
        uint32_t at = feeders[head].at;

        for (uint32_t i = mesh->spans[at].first; i < mesh->spans[at].end; i++) {
            uint32_t peer = mesh->links[i].peer;

            /* The distances are in cache and the tables are not, so test those first. */
            if (reach_distance(row[peer]) == reach_distance(row[at]) + 1 &&
                routing->tables[peer][host->lid] == mesh->links[mesh->links[i].back].port)
                feeders[count++] = (Feeder){.at = peer, .parent = head, .flow = routing->hosts_at[peer].count};
        }
    }
    return count;
}

static bool relieve_link(Routing *routing, uint32_t link, uint32_t limit, Feeder *feeders)
{
    const MeshLink *links = routing->mesh->links;
    uint32_t root = links[links[link].back].peer;

    for (uint32_t i = 0; i < routing->host_count && routing->loads[link] > limit; i++) {
        const RouteEnd *host = &routing->hosts[i];

        if (routing->tables[root][host->lid] != links[link].port)
            continue;
        for (uint32_t left = list_feeders(routing, root, host, feeders); left > 0 && routing->loads[link] > limit;) {
            const Feeder feeder = feeders[--left];

            /* A path within the limit avoids the link, so a flow that moves leaves all the other feeders. */
            if (feeder.flow > 0 && !routing_reseat(routing, feeder.at, host, feeder.flow, limit))
                feeders[feeder.parent].flow += feeder.flow;
        }
    }
    return routing->loads[link] <= limit;
}

static bool lower_greatest_load(Routing *routing, uint32_t step, Feeder *feeders)
{
    uint32_t greatest = 0;

    for (uint32_t link = 0; link < routing->mesh->link_count; link++)
        greatest = MAX(greatest, routing->loads[link]);
    if (greatest == 0)
        return false;

    uint32_t limit = greatest - MAX(greatest / step, 1);

    for (uint32_t link = 0; link < routing->mesh->link_count; link++)
        if (!relieve_link(routing, link, limit, feeders))
            return false;
    return true;
}

void routing_relieve(Routing *routing)
{
    if (is_even(routing))
        return;

    Feeder *feeders = g_new(Feeder, routing->mesh->switch_count);

    for (uint32_t step = FIRST_STEP; step <= LAST_STEP;)
        if (!lower_greatest_load(routing, step, feeders))
            step *= 2;
    g_free(feeders);
}
