/* The order of switches: leaves, heights, the pivot, and growth from the pivot. */
#include "route/order.h"

#include "route/hops.h"

typedef struct {
    uint32_t hosts;       /* Those that can make it a leaf. */
    uint32_t links;       /* To other switches. */
    uint64_t remoteness;  /* One more than the sum of hops to all hosts, or 0 until it is needed. */
    uint32_t climbed_by;  /* One more than the last leaf that climbed here. */
    uint32_t level_links; /* To ordered switches of its own height. */
    uint32_t seen;        /* When it came beside an ordered switch, from 1. */
    uint64_t urgency;
} Facts;

typedef struct {
    const RouteGraph *graph;
    Facts *facts;
    RoutePlace *order;
    uint8_t top_height;
    bool heeds_hints;
} Ordering;

static bool is_no_root(Ordering *ordering, uint32_t at)
{
    return !ordering->heeds_hints || !ordering->graph->switches[at].is_root;
}

static void count_cables(Ordering *ordering)
{
    const RouteGraph *graph = ordering->graph;
    bool has_compute_nodes = false;

    for (uint32_t i = 0; i < graph->end_count; i++)
        has_compute_nodes |= graph->ends[i].role == ROUTE_ROLE_COMPUTE;
    for (uint32_t i = 0; i < graph->end_count; i++) {
        const RouteEnd *end = &graph->ends[i];

        if (end->is_host && is_no_root(ordering, end->at))
            ordering->facts[end->at].hosts +=
                !ordering->heeds_hints || end->role == (has_compute_nodes ? ROUTE_ROLE_COMPUTE : ROUTE_ROLE_UNKNOWN);
    }
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++)
            ordering->facts[at].links += route_neighbour(graph, at, port) != ROUTE_NO_SWITCH;
}

static uint64_t remoteness(Ordering *ordering, uint32_t at)
{
    Facts *facts = ordering->facts;

    if (!facts[at].remoteness) {
        g_autofree uint32_t *hops = route_hops(ordering->graph, &at, 1);

        facts[at].remoteness = 1;
        for (uint32_t other = 0; other < ordering->graph->switch_count; other++)
            facts[at].remoteness += (uint64_t)hops[other] * facts[other].hosts;
    }
    return facts[at].remoteness;
}

static bool is_any_switch(G_GNUC_UNUSED Ordering *ordering, G_GNUC_UNUSED uint32_t at)
{
    return true;
}

static bool has_hosts(Ordering *ordering, uint32_t at)
{
    return ordering->facts[at].hosts > 0;
}

/* A spine with a few hosts of its own is no leaf: many of its links lead away from the bulk of the hosts. */
static bool has_hosts_at_the_edge(Ordering *ordering, uint32_t at)
{
    const Facts *facts = &ordering->facts[at];
    uint32_t outward = 0;

    if (!has_hosts(ordering, at))
        return false;
    if (2 * facts->hosts >= facts->links)
        return true;
    for (unsigned port = 1; port <= ordering->graph->switches[at].port_count; port++) {
        uint32_t peer = route_neighbour(ordering->graph, at, port);

        outward += peer != ROUTE_NO_SWITCH && remoteness(ordering, peer) > remoteness(ordering, at);
    }
    return 4 * outward <= facts->links;
}

/* The leaves are the switches that pass the first of these tests that any switch passes. */
static void measure_heights(Ordering *ordering)
{
    static bool (*const leaf_tests[])(Ordering *, uint32_t) = {has_hosts_at_the_edge, has_hosts, is_no_root,
                                                               is_any_switch};
    const RouteGraph *graph = ordering->graph;
    uint32_t *leaves = g_new(uint32_t, graph->switch_count);
    uint32_t count = 0;

    for (size_t test = 0; test < G_N_ELEMENTS(leaf_tests) && count == 0; test++)
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (leaf_tests[test](ordering, at))
                leaves[count++] = at;

    g_autofree uint32_t *hops = route_hops(graph, leaves, count);

    g_free(leaves);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        ordering->order[at].height = (uint8_t)MIN(hops[at], UINT8_MAX);
}

/* Counts `at` and the switches above it that this climb from `leaf` has not met yet. */
static uint32_t climb(Ordering *ordering, uint32_t leaf, uint32_t at)
{
    uint8_t height = ordering->order[at].height;
    uint32_t count = 1;

    ordering->facts[at].climbed_by = leaf + 1;
    if (height == ordering->top_height)
        return count;
    for (unsigned port = 1; port <= ordering->graph->switches[at].port_count; port++) {
        uint32_t peer = route_neighbour(ordering->graph, at, port);

        if (peer != ROUTE_NO_SWITCH && ordering->order[peer].height > height &&
            ordering->facts[peer].climbed_by != leaf + 1)
            count += climb(ordering, leaf, peer);
    }
    return count;
}

static uint32_t choose_pivot(Ordering *ordering)
{
    uint32_t pivot = 0;
    uint64_t best = 0;
    uint8_t lowest = UINT8_MAX;

    for (uint32_t at = 0; at < ordering->graph->switch_count; at++) {
        lowest = MIN(lowest, ordering->order[at].height);
        ordering->top_height = MAX(ordering->top_height, ordering->order[at].height);
    }
    for (uint32_t at = 0; at < ordering->graph->switch_count; at++) {
        const Facts *facts = &ordering->facts[at];

        if (ordering->order[at].height > lowest)
            continue;
        uint64_t merit = (uint64_t)climb(ordering, at, at) << 32 | facts->links << 16 | (UINT16_MAX - facts->hosts);

        /* A tie keeps the switch that was nearest the last pivot, and then the lower GUID. */
        if (merit > best || (merit == best && ordering->order[at].rank < ordering->order[pivot].rank)) {
            best = merit;
            pivot = at;
        }
    }
    return pivot;
}

static uint64_t urgency_of(const Ordering *ordering, uint32_t at)
{
    const Facts *facts = &ordering->facts[at];

    return (uint64_t)ordering->order[at].height << 48 | (uint64_t)facts->level_links << 32 | (UINT32_MAX - facts->seen);
}

static void grow(Ordering *ordering, uint32_t pivot)
{
    const RouteGraph *graph = ordering->graph;
    uint32_t *fringe = g_new(uint32_t, graph->switch_count + (size_t)1);
    uint32_t count = 0, seen = 0, rank = 0;

    for (uint32_t at = 0; at < graph->switch_count; at++)
        ordering->order[at] = (RoutePlace){.rank = ROUTE_UNPLACED, .height = ordering->order[at].height};
    fringe[count++] = pivot;
    while (count > 0) {
        uint32_t best = 0;
        uint64_t most = 0;

        for (uint32_t i = 0; i < count; i++) {
            uint64_t urgency = ordering->facts[fringe[i]].urgency;

            best = urgency > most ? i : best;
            most = MAX(most, urgency);
        }
        uint32_t at = fringe[best];

        fringe[best] = fringe[--count];
        ordering->order[at].rank = rank++;
        for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
            uint32_t peer = route_neighbour(graph, at, port);

            if (peer == ROUTE_NO_SWITCH || ordering->order[peer].rank != ROUTE_UNPLACED)
                continue;
            ordering->facts[peer].level_links += ordering->order[peer].height == ordering->order[at].height;
            if (!ordering->facts[peer].seen) {
                ordering->facts[peer].seen = ++seen;
                fringe[count++] = peer;
            }
            ordering->facts[peer].urgency = urgency_of(ordering, peer);
        }
    }
    g_free(fringe);
    g_assert(rank == graph->switch_count); /* The graph is connected. */
}

static bool has_earlier_neighbour_besides_pivot(const RouteGraph *graph, const RoutePlace *order, uint32_t at)
{
    for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
        uint32_t peer = route_neighbour(graph, at, port);

        if (peer != ROUTE_NO_SWITCH && order[peer].rank > 0 && order[peer].rank < order[at].rank)
            return true;
    }
    return false;
}

static void mark_end_links(const RouteGraph *graph, RoutePlace *order, uint32_t pivot)
{
    for (unsigned port = 1; port <= graph->switches[pivot].port_count; port++) {
        uint32_t peer = route_neighbour(graph, pivot, port);

        if (peer != ROUTE_NO_SWITCH && order[peer].height > order[pivot].height)
            order[peer].has_end_links = has_earlier_neighbour_besides_pivot(graph, order, peer);
    }
}

static void finish_order(Ordering *ordering, uint32_t pivot)
{
    if (pivot == ROUTE_NO_SWITCH)
        pivot = choose_pivot(ordering);
    grow(ordering, pivot);
    mark_end_links(ordering->graph, ordering->order, pivot);
    g_free(ordering->facts);
}

static RoutePlace *make_order(const RouteGraph *graph, bool heeds_hints)
{
    if (graph->switch_count == 0)
        return NULL;

    Ordering ordering = {.graph = graph,
                         .facts = g_new0(Facts, graph->switch_count),
                         .order = g_new0(RoutePlace, graph->switch_count),
                         .heeds_hints = heeds_hints};

    count_cables(&ordering);
    measure_heights(&ordering);
    finish_order(&ordering, ROUTE_NO_SWITCH);
    return ordering.order;
}

RoutePlace *route_order(const RouteGraph *graph)
{
    return make_order(graph, true);
}

RoutePlace *route_order_unhinted(const RouteGraph *graph)
{
    return make_order(graph, false);
}

void route_order_regrow(const RouteGraph *graph, RoutePlace *order, uint32_t pivot)
{
    Ordering ordering = {.graph = graph, .facts = g_new0(Facts, graph->switch_count), .order = order};

    count_cables(&ordering);
    finish_order(&ordering, pivot);
}

static bool has_way_up(const RouteGraph *graph, const RoutePlace *order, uint32_t at)
{
    for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
        uint32_t peer = route_neighbour(graph, at, port);

        if (peer != ROUTE_NO_SWITCH && order[peer].rank < order[at].rank &&
            (order[peer].rank > 0 || !order[at].has_end_links))
            return true;
    }
    return false;
}

bool route_order_holds(const RouteGraph *graph, const RoutePlace *order)
{
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (order[at].rank == ROUTE_UNPLACED || (order[at].rank > 0 && !has_way_up(graph, order, at)))
            return false;
    return true;
}
