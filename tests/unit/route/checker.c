#include "checker.h"

static uint32_t peer_at(const Subnet *subnet, uint32_t at, unsigned port)
{
    const RouteSwitch *node = &subnet->graph.switches[at];

    return port <= node->port_count ? node->links[port].peer : ROUTE_NO_SWITCH;
}

int trace(const Subnet *subnet, uint8_t *const *tables, uint32_t at, const RouteEnd *end, uint32_t lid,
          uint32_t *channels)
{
    for (uint32_t hops = 0; hops < subnet->graph.switch_count && at != ROUTE_NO_SWITCH; hops++) {
        uint8_t port = tables[at][lid];

        if (at == end->at && port == end->port)
            return (int)hops;
        channels[hops] = at * CHANNELS_PER_SWITCH + port;
        at = peer_at(subnet, at, port);
    }
    return PATH_LOST;
}

unsigned count_lost_routes(const Subnet *subnet, uint8_t *const *tables, uint8_t *const *working)
{
    uint32_t channels[PLAN_MAX_SWITCHES];
    unsigned lost = 0;

    for (uint32_t i = 0; i < subnet->graph.end_count; i++) {
        const RouteEnd *end = &subnet->graph.ends[i];

        for (uint32_t lid = end->lid; end->lid && lid < end->lid + (1U << end->lmc); lid++)
            for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
                lost += trace(subnet, tables, at, end, lid, channels) == PATH_LOST &&
                        (!working || trace(subnet, working, at, end, lid, channels) != PATH_LOST);
    }
    return lost;
}

typedef enum { UNSEEN, OPEN, DONE } Mark;

typedef struct {
    const Subnet *subnet;
    size_t width;
    bool *turns;    /* By switch, port, and the port that a packet takes at the next switch. */
    uint8_t *marks; /* By switch and port. */
} Waits;

static bool *turn(const Waits *waits, uint32_t at, unsigned port, unsigned next_port)
{
    return &waits->turns[(at * waits->width + port) * waits->width + next_port];
}

static void add_unicast_turns(const Waits *waits, uint8_t *const *tables)
{
    const Subnet *subnet = waits->subnet;

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++) {
        for (uint32_t lid = 0; lid < subnet->lid_count; lid++) {
            uint32_t next = peer_at(subnet, at, tables[at][lid]);

            if (next != ROUTE_NO_SWITCH && peer_at(subnet, next, tables[next][lid]) != ROUTE_NO_SWITCH)
                *turn(waits, at, tables[at][lid], tables[next][lid]) = true;
        }
    }
}

/* A multicast packet leaves by every port of the tree but the one it came in by. */
static void add_tree_turns(const Waits *waits, const GArray *tree)
{
    const RouteBranch *branches = (const RouteBranch *)tree->data;

    for (guint in = 0; in < tree->len; in++) {
        RouteLink far = waits->subnet->graph.switches[branches[in].at].links[branches[in].port];

        for (guint out = 0; out < tree->len; out++)
            if (branches[out].at == far.peer && branches[out].port != far.peer_port)
                *turn(waits, branches[in].at, branches[in].port, branches[out].port) = true;
    }
}

static bool reaches_circle(const Waits *waits, uint32_t at, unsigned port)
{
    uint8_t *mark = &waits->marks[at * waits->width + port];
    uint32_t next = peer_at(waits->subnet, at, port);

    if (*mark != UNSEEN || next == ROUTE_NO_SWITCH)
        return *mark == OPEN;
    *mark = OPEN;
    for (unsigned next_port = 1; next_port <= waits->subnet->graph.switches[next].port_count; next_port++)
        if (*turn(waits, at, port, next_port) && reaches_circle(waits, next, next_port))
            return true;
    *mark = DONE;
    return false;
}

bool has_credit_loop(const Subnet *subnet, uint8_t *const *tables, const GPtrArray *trees)
{
    const RouteGraph *graph = &subnet->graph;
    size_t width = 1;

    for (uint32_t at = 0; at < graph->switch_count; at++)
        width = MAX(width, graph->switches[at].port_count + 1U);

    size_t channels = graph->switch_count * width;
    Waits waits = {subnet, width, g_malloc0(channels * width + 1), g_malloc0(channels + 1)};
    bool found = false;

    add_unicast_turns(&waits, tables);
    for (guint i = 0; trees && i < trees->len; i++)
        add_tree_turns(&waits, trees->pdata[i]);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++)
            found = found || reaches_circle(&waits, at, port);
    g_free(waits.turns);
    g_free(waits.marks);
    return found;
}

uint32_t *measure_loads(const Subnet *subnet)
{
    const RouteGraph *graph = &subnet->graph;
    uint32_t *loads = g_new0(uint32_t, (size_t)graph->switch_count * CHANNELS_PER_SWITCH);
    uint32_t senders[PLAN_MAX_SWITCHES] = {0}, channels[PLAN_MAX_SWITCHES];

    for (uint32_t i = 0; i < graph->end_count; i++)
        senders[graph->ends[i].at] += graph->ends[i].is_host;
    for (const RouteEnd *end = graph->ends; end < graph->ends + graph->end_count; end++)
        for (uint32_t at = 0; end->is_host && at < graph->switch_count; at++)
            for (int hop = trace(subnet, subnet->tables, at, end, end->lid, channels); hop-- > 0;)
                loads[channels[hop]] += senders[at];
    return loads;
}
