#include "sm/layout.h"

G_STATIC_ASSERT((int)LFT_PAGE_LIDS == (int)ROUTE_PAGE_LIDS && (int)LFT_NO_PORT == (int)ROUTE_NO_PORT);

bool is_host(const Port *end_port)
{
    return !end_port->node->sw && !strstr(end_port->node->description, "Aggregation Node");
}

static int by_guid(const void *a, const void *b)
{
    uint64_t first = (*(Node *const *)a)->info.guid, second = (*(Node *const *)b)->info.guid;

    return (first > second) - (first < second);
}

static bool is_shunned_here(Port *port)
{
    const NodeNotes *notes = node_notes(port->node);

    return notes->ports[port->number].is_shunned || notes->ports[0].is_shunned;
}

bool link_is_shunned(Port *port)
{
    return is_shunned_here(port) || (port->peer && is_shunned_here(port->peer));
}

static unsigned count_hosts(Node *node)
{
    unsigned count = 0;

    FOR_EACH_PORT (port, node)
        count += port->peer && is_host(port->peer);
    return count;
}

/* A leaf, or a switch with hosts and one neighbour: shunning its links would only crowd its own hosts onto one. */
static bool serves_own_hosts(Node *node)
{
    unsigned hosts = count_hosts(node);
    const Node *neighbour = NULL;
    bool has_most = true, has_several = false;

    FOR_EACH_PORT (port, node) {
        if (!port->peer || !port->peer->node->sw || port->peer->node == node)
            continue;
        has_several |= neighbour && neighbour != port->peer->node;
        has_most &= hosts > count_hosts(port->peer->node);
        neighbour = port->peer->node;
    }
    return hosts && (has_most || !has_several);
}

static bool is_avoided_here(Port *port)
{
    return is_shunned_here(port) && (port_notes(port)->is_shunned || !serves_own_hosts(port->node));
}

/* True if it has a shunned link. */
static bool add_switch(Layout *layout, uint32_t at)
{
    bool shuns = false;
    Node *node = layout->switches[at];
    RouteGraph *graph = &layout->graph;
    RouteLink *links = g_new(RouteLink, node->info.port_count + 1U);

    graph->switches[at] = (RouteSwitch){.guid = node->info.guid, .port_count = node->info.port_count, .links = links};
    node_prefetch(node);
    FOR_EACH_PORT (port, node) {
        Port *far = port->number ? port->peer : port;

        links[port->number] = (RouteLink){.peer = ROUTE_NO_SWITCH};
        if (far && far->guid) {
            layout->ends[graph->end_count] = far;
            graph->ends[graph->end_count++] = (RouteEnd){.at = at, .port = port->number, .is_host = is_host(far)};
        } else if (far && far->node->sw) {
            uint32_t here = port->info.rate_mbps, there = far->info.rate_mbps;

            links[port->number] = (RouteLink){.peer = node_notes(far->node)->index,
                                              .rate_mbps = here && there ? MIN(here, there) : MAX(here, there),
                                              .peer_port = far->number,
                                              .is_shunned = is_avoided_here(port) || is_avoided_here(far)};
            shuns |= links[port->number].is_shunned;
        }
    }
    return shuns;
}

void trial_clear(Trial *trial)
{
    g_clear_pointer(&trial->judge, route_judge_free);
    g_clear_pointer(&trial->tables, route_tables_free);
    trial->is_computed = false;
}

Layout *layout_new(Fabric *fabric, Layout *last)
{
    Layout *layout = g_new0(Layout, 1);
    bool shuns = false;
    uint32_t count = fabric->switches->len;
    size_t port_count = 0;

    layout->unicast = last ? g_steal_pointer(&last->unicast) : g_new0(Unicast, 1);
    trial_clear(&layout->unicast->trial);
    g_clear_pointer(&last, layout_free);
    layout->switches = g_memdup2(fabric->switches->pdata, count * sizeof(Node *));
    if (count)
        qsort(layout->switches, count, sizeof(Node *), by_guid);
    for (uint32_t at = 0; at < count; at++) {
        node_notes(layout->switches[at])->index = at;
        port_count += layout->switches[at]->info.port_count + 1U;
    }
    layout->ends = g_new(Port *, port_count);
    layout->graph =
        (RouteGraph){.switches = g_new(RouteSwitch, count), .switch_count = count, .ends = g_new(RouteEnd, port_count)};
    for (uint32_t at = 0; at < count; at++)
        shuns |= add_switch(layout, at);
    if (shuns)
        route_keep_connected(&layout->graph);
    return layout;
}

void layout_take_lids(Layout *layout)
{
    for (uint32_t i = 0; i < layout->graph.end_count; i++) {
        layout->graph.ends[i].lid = layout->ends[i]->lid;
        layout->graph.ends[i].lmc = layout->ends[i]->lmc;
    }
}

static bool is_listed(const RouteHints *hints, HintKind kind, const Port *port)
{
    return route_hints_have(hints, kind, port->guid) || route_hints_have(hints, kind, port->node->info.guid);
}

void layout_take_hints(Layout *layout, const RouteHints *hints)
{
    for (uint32_t i = 0; i < layout->graph.end_count; i++) {
        RouteEnd *end = &layout->graph.ends[i];
        const Port *port = layout->ends[i];

        /* As in OpenSM, a host in the list of roots stands for its switch. */
        layout->graph.switches[end->at].is_root |= is_listed(hints, HINT_ROOT, port);
        if (end->is_host && is_listed(hints, HINT_COMPUTE, port))
            end->role = ROUTE_ROLE_COMPUTE;
        else if (end->is_host && is_listed(hints, HINT_IO, port))
            end->role = ROUTE_ROLE_IO;
    }
}

RouteTables *layout_tables(const Layout *layout, uint16_t lft_top)
{
    RouteTables *tables = route_tables_new(layout->graph.switch_count, lft_top + 1U);

    for (uint32_t at = 0; at < tables->switch_count; at++) {
        for (uint32_t page = 0; page < tables->page_count; page++) {
            const uint8_t *ports = table_part(layout->switches[at]->sw->lft_pages, page);

            if (ports)
                route_tables_lend(tables, at, page, ports);
        }
    }
    return tables;
}

void layout_free(Layout *layout)
{
    for (uint32_t at = 0; at < layout->graph.switch_count; at++)
        g_free(layout->graph.switches[at].links);
    g_free(layout->graph.switches);
    g_free(layout->graph.ends);
    g_free(layout->switches);
    g_free(layout->ends);
    if (layout->unicast) {
        g_clear_pointer(&layout->unicast->engine, route_engine_free);
        trial_clear(&layout->unicast->trial);
    }
    g_free(layout->unicast);
    g_free(layout);
}
