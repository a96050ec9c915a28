#include "route/engine.h"

#include "route/history.h"
#include "route/repair.h"
#include "route/stages.h"

/* Home is computed afresh when it has gained more than this part of its hosts or links. Since the steps grow with the
 * fabric, one that boots piece by piece sees few full computations. */
enum { HOST_GROWTH = 8, LINK_GROWTH = 16 };
/* Additions that worsen the balance by more than the first part bring relief, and then by the second, a full one. */
enum { RELIEF_SLACK = 8, FULL_SLACK = 4, IMBALANCE_UNIT = 256 };

struct RouteEngine {
    RouteHistory history;
    Routing *routing; /* Of the last update. */
};

RouteEngine *route_engine_new(void)
{
    RouteEngine *engine = g_new0(RouteEngine, 1);

    engine->history.records = g_array_new(FALSE, FALSE, sizeof(RouteRecord));
    g_array_set_clear_func(engine->history.records, route_history_clear_record);
    return engine;
}

void route_engine_free(RouteEngine *engine)
{
    g_clear_pointer(&engine->routing, routing_free);
    g_array_unref(engine->history.records);
    g_free(engine);
}

RouteHistory *route_engine_history(RouteEngine *engine)
{
    return &engine->history;
}

const RoutePlace *route_engine_order(const RouteEngine *engine)
{
    return engine->routing ? engine->routing->mesh->order : NULL;
}

/* No routing can do better than to spread what each switch's own hosts send over all its links. */
static uint32_t measure_imbalance(const Routing *routing)
{
    const RouteMesh *mesh = routing->mesh;
    uint64_t least = 1;

    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        uint64_t hosts = routing->hosts_at[at].count, rate = 0;

        for (uint32_t link = mesh->spans[at].first; hosts && link < mesh->spans[at].end; link++)
            rate += (uint64_t)MESH_UNIT_RATE / mesh->links[link].weight;
        if (rate)
            least = MAX(least, hosts * (routing->host_count - hosts) * MESH_UNIT_RATE / rate);
    }
    uint64_t imbalance = routing_greatest_load(routing) * IMBALANCE_UNIT / least;

    return (uint32_t)CLAMP(imbalance, IMBALANCE_UNIT, UINT32_MAX);
}

/* What damage and mending do to the balance is no reason to move other routes. */
static void excuse_imbalance(RouteEngine *engine)
{
    RouteHistory *history = &engine->history;
    int64_t blame = (int64_t)history->imbalance - history->fair_imbalance;

    history->imbalance = measure_imbalance(engine->routing);
    history->fair_imbalance = (uint32_t)CLAMP(history->imbalance - blame, IMBALANCE_UNIT, UINT32_MAX);
}

static bool has_lost_balance(RouteEngine *engine, uint32_t slack)
{
    uint64_t fair = engine->history.fair_imbalance;

    engine->history.imbalance = measure_imbalance(engine->routing);
    return engine->history.imbalance > fair + fair / slack;
}

static void compute(RouteEngine *engine, const RouteGraph *graph, RouteTables *tables)
{
    RouteHistory *history = &engine->history;
    g_autofree RoutePlace *order = route_order(graph);

    g_clear_pointer(&engine->routing, routing_free);
    g_array_set_size(history->records, 0);
    g_auto(RouteNews) news = route_history_learn(history, graph, tables->page_count * ROUTE_PAGE_LIDS);

    for (uint32_t at = 0; at < graph->switch_count; at++)
        news.records[at]->home = news.records[at]->present = order[at];
    engine->routing = routing_compute(graph, order, tables);
    *history = (RouteHistory){.records = history->records, .hosts = news.new_hosts, .links = news.new_links};
    excuse_imbalance(engine);
}

static void void_entries(RouteTables *tables, const GArray *ends)
{
    for (uint32_t i = 0; i < ends->len; i++) {
        const RouteEnd *end = &g_array_index(ends, RouteEnd, i);

        for (uint32_t at = 0; at < tables->switch_count; at++)
            for (uint32_t offset = 0; offset < route_lid_count(end); offset++)
                route_set_entry(tables, at, end->lid + offset, ROUTE_NO_PORT);
    }
}

static RouteOutcome repair(RouteEngine *engine, const RouteGraph *graph, RouteTables *tables, RouteTables *home)
{
    RouteHistory *history = &engine->history;
    g_auto(RouteNews) news = route_history_learn(history, graph, tables->page_count * ROUTE_PAGE_LIDS);

    history->new_hosts += news.new_hosts;
    history->new_links += news.new_links;
    if (history->new_hosts > history->hosts / HOST_GROWTH || history->new_links > history->links / LINK_GROWTH)
        return ROUTE_GROWN;
    if (news.has_other_ends)
        g_clear_pointer(&engine->routing, routing_free);

    g_autofree RoutePlace *order = route_history_order(history, graph, news.records);
    g_autoptr(Routing) before = engine->routing;
    RouteGraph remembered = {graph->switches, graph->switch_count, (RouteEnd *)news.ends->data, news.ends->len};

    void_entries(tables, news.void_ends);
    void_entries(home, news.void_ends);
    engine->routing = routing_new(&remembered, order);
    engine->routing->tables = tables;
    engine->routing->home = home;
    routing_repair(engine->routing, before, news.is_new);
    if (!news.new_links && !news.new_hosts) {
        excuse_imbalance(engine);
        return ROUTE_REPAIRED;
    }
    if (!news.new_links && !has_lost_balance(engine, RELIEF_SLACK))
        return ROUTE_REPAIRED;
    routing_relieve(engine->routing);
    return has_lost_balance(engine, FULL_SLACK) ? ROUTE_UNBALANCED : ROUTE_REPAIRED;
}

RouteOutcome route_engine_update(RouteEngine *engine, const RouteGraph *graph, RouteTables *tables, RouteTables *home,
                                 bool wants_full)
{
    RouteOutcome outcome = wants_full ? ROUTE_ASKED : ROUTE_FIRST;

    if (graph->switch_count == 0) {
        RouteNews news = route_history_learn(&engine->history, graph, tables->page_count * ROUTE_PAGE_LIDS);

        route_news_clear(&news);
        g_clear_pointer(&engine->routing, routing_free);
        return ROUTE_REPAIRED;
    }
    if (!wants_full && engine->history.records->len > 0)
        outcome = repair(engine, graph, tables, home);
    if (outcome != ROUTE_REPAIRED)
        compute(engine, graph, tables);
    return outcome;
}
