#include "sm/appraisal.h"

static bool is_trunk(const RouteGraph *graph, uint32_t at, unsigned port)
{
    uint32_t peer = graph->switches[at].links[port].peer;

    return peer != ROUTE_NO_SWITCH && peer != at;
}

Appraisal appraisal_of_verdict(const RouteGraph *graph, Node *const *switches, RouteVerdict verdict)
{
    Appraisal appraisal = {.switches = graph->switch_count, .verdict = verdict};

    for (uint32_t i = 0; i < graph->end_count; i++)
        appraisal.hosts += graph->ends[i].is_host;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++)
            appraisal.links += is_trunk(graph, at, port) && graph->switches[at].links[port].peer > at;
    if (verdict.busiest_at != ROUTE_NO_SWITCH)
        appraisal.busiest = port_name(&switches[verdict.busiest_at]->ports[verdict.busiest_port]);
    if (verdict.lost_routes)
        appraisal.first_lost_at = port_name(switches[verdict.first_lost_at]->ports);
    if (verdict.has_credit_loop)
        appraisal.loop = port_name(&switches[verdict.loop_at]->ports[verdict.loop_port]);
    return appraisal;
}

/* The links that all hosts' routes to `end` cross, in tables that are sound. Each switch is followed once. */
static uint64_t crossings_to(const RouteGraph *graph, const RouteTables *tables, const RouteEnd *end,
                             const uint32_t *hosts)
{
    g_autofree uint32_t *depths = g_new0(uint32_t, graph->switch_count); /* 1 more than the hops. 0: not known. */
    g_autofree uint32_t *trail = g_new(uint32_t, graph->switch_count);
    uint64_t crossings = 0;

    depths[end->at] = 1;
    for (uint32_t start = 0; start < graph->switch_count; start++) {
        uint32_t at = start, length = 0;

        if (!hosts[start])
            continue;
        for (; !depths[at]; at = graph->switches[at].links[route_entry(tables, at, end->lid)].peer)
            trail[length++] = at;
        for (uint32_t i = 0; i < length; i++)
            depths[trail[i]] = depths[at] + length - i;
        crossings += (uint64_t)hosts[start] * (depths[start] - 1);
    }
    return crossings;
}

/* How many links like `unit` the fabric's capacity amounts to. A link of unknown rate counts as the fastest. */
static double capacity_in(const RouteGraph *graph, const RouteLink *unit)
{
    uint64_t total = 0, unknown = 0, fastest = 1;

    for (uint32_t at = 0; at < graph->switch_count; at++) {
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
            uint32_t rate = graph->switches[at].links[port].rate_mbps;

            if (!is_trunk(graph, at, port))
                continue;
            total += rate;
            unknown += rate == 0;
            fastest = MAX(fastest, rate);
        }
    }
    return (double)(total + unknown * fastest) / (double)(unit->rate_mbps ? unit->rate_mbps : fastest);
}

Appraisal appraisal_of_tables(const RouteGraph *graph, Node *const *switches, const RouteTables *tables)
{
    RouteVerdict verdict = route_judge(graph, tables);
    Appraisal appraisal = appraisal_of_verdict(graph, switches, verdict);

    if (!appraisal_is_sound(&appraisal) || verdict.busiest_at == ROUTE_NO_SWITCH)
        return appraisal;
    g_autofree uint32_t *hosts = g_new0(uint32_t, graph->switch_count);
    uint64_t crossings = 0;

    for (uint32_t i = 0; i < graph->end_count; i++)
        hosts[graph->ends[i].at] += graph->ends[i].is_host && graph->ends[i].lid;
    for (uint32_t i = 0; i < graph->end_count; i++)
        if (graph->ends[i].is_host && graph->ends[i].lid)
            crossings += crossings_to(graph, tables, &graph->ends[i], hosts);
    appraisal.mean_routes =
        (double)crossings / capacity_in(graph, &graph->switches[verdict.busiest_at].links[verdict.busiest_port]);
    return appraisal;
}

bool appraisal_is_sound(const Appraisal *appraisal)
{
    return !appraisal->verdict.lost_routes && !appraisal->verdict.has_credit_loop;
}
