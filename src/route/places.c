/* Which order a repair uses. It changes as seldom as it can, since a change interrupts the routes that it outlaws. */
#include "route/history.h"
#include "route/hops.h"
#include "route/order.h"

/* One of the history's two orders. */
typedef struct {
    RouteHistory *history;
    const RouteGraph *graph;
    RouteRecord *const *records;
    bool is_home;
} Places;

static RoutePlace *place_in(const Places *places, RouteRecord *record)
{
    return places->is_home ? &record->home : &record->present;
}

static RoutePlace *place_of(const Places *places, uint32_t at)
{
    return place_in(places, places->records[at]);
}

static RouteRecord *record_at(const Places *places, uint32_t index)
{
    return &g_array_index(places->history->records, RouteRecord, index);
}

/* Just after its first neighbour and all that are not lower, so that it can carry transit between the lower ones.
 * ROUTE_UNPLACED if no neighbour has a place. */
static uint32_t rank_for(const Places *places, uint32_t at)
{
    uint32_t first = ROUTE_UNPLACED, last_above = 0;

    for (unsigned port = 1; port <= places->graph->switches[at].port_count; port++) {
        uint32_t peer = route_neighbour(places->graph, at, port);
        const RoutePlace *there = peer == ROUTE_NO_SWITCH ? NULL : place_of(places, peer);

        if (!there || there->rank == ROUTE_UNPLACED)
            continue;
        first = MIN(first, there->rank);
        if (there->height >= place_of(places, at)->height)
            last_above = MAX(last_above, there->rank);
    }
    return first == ROUTE_UNPLACED ? first : MAX(first, last_above) + 1;
}

/* Places the highest switch that lacks a place and can have one. False if there is none. */
static bool place_next(const Places *places)
{
    uint32_t best = ROUTE_NO_SWITCH;

    for (uint32_t at = 0; at < places->graph->switch_count; at++)
        if (place_of(places, at)->rank == ROUTE_UNPLACED &&
            (best == ROUTE_NO_SWITCH || place_of(places, at)->height > place_of(places, best)->height) &&
            rank_for(places, at) != ROUTE_UNPLACED)
            best = at;
    if (best == ROUTE_NO_SWITCH)
        return false;
    uint32_t rank = rank_for(places, best);

    for (uint32_t i = 0; i < places->history->records->len; i++) {
        RoutePlace *place = place_in(places, record_at(places, i));

        place->rank += place->rank >= rank && place->rank != ROUTE_UNPLACED;
    }
    place_of(places, best)->rank = rank;
    return true;
}

/* Fills in `order`, and says whether it holds. */
static bool try_order(const Places *places, RoutePlace *order)
{
    while (place_next(places))
        continue;
    for (uint32_t at = 0; at < places->graph->switch_count; at++)
        order[at] = *place_of(places, at);
    return route_order_holds(places->graph, order);
}

static void measure_new_switches(const RouteGraph *graph, RouteRecord *const *records)
{
    g_autofree RoutePlace *fresh = NULL;

    for (uint32_t at = 0; at < graph->switch_count; at++) {
        if (records[at]->home.rank != ROUTE_UNPLACED)
            continue;
        if (!fresh)
            fresh = route_order_unhinted(graph);
        records[at]->home.height = records[at]->present.height = fresh[at].height;
    }
}

static void regrow(const Places *places, RoutePlace *order)
{
    uint32_t pivot = ROUTE_NO_SWITCH;

    for (uint32_t at = 0; at < places->graph->switch_count; at++)
        if (places->records[at]->home.rank == 0 || (order[at].rank == 0 && pivot == ROUTE_NO_SWITCH))
            pivot = at;
    route_order_regrow(places->graph, order, pivot);
    for (uint32_t i = 0; i < places->history->records->len; i++) {
        record_at(places, i)->present.rank = ROUTE_UNPLACED;
        record_at(places, i)->present.has_end_links = false;
    }
    for (uint32_t at = 0; at < places->graph->switch_count; at++)
        places->records[at]->present = order[at];
}

static int by_rank(const void *first, const void *second)
{
    uint32_t a = (*(RoutePlace *const *)first)->rank, b = (*(RoutePlace *const *)second)->rank;

    return (a > b) - (a < b);
}

static void close_gaps(RoutePlace *order, uint32_t count)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(count);

    for (uint32_t at = 0; at < count; at++)
        g_ptr_array_add(sorted, &order[at]);
    g_ptr_array_sort(sorted, by_rank);
    for (uint32_t rank = 0; rank < count; rank++)
        ((RoutePlace *)sorted->pdata[rank])->rank = rank;
}

RoutePlace *route_history_order(RouteHistory *history, const RouteGraph *graph, RouteRecord *const *records)
{
    const Places home = {history, graph, records, true}, present = {history, graph, records, false};
    RoutePlace *order = g_new(RoutePlace, graph->switch_count);

    measure_new_switches(graph, records);
    if (try_order(&home, order))
        for (uint32_t i = 0; i < history->records->len; i++)
            record_at(&home, i)->present = record_at(&home, i)->home;
    else if (!try_order(&present, order))
        regrow(&present, order);
    close_gaps(order, graph->switch_count);
    return order;
}
