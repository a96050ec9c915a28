#include "sm/layout.h"

#include <xxhash.h>

bool is_host(const Port *end_port)
{
    return !end_port->node->sw && !strstr(end_port->node->description, "Aggregation Node");
}

static int by_guid(const void *a, const void *b)
{
    uint64_t first = (*(Node *const *)a)->info.guid, second = (*(Node *const *)b)->info.guid;

    return (first > second) - (first < second);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    value = GUINT64_TO_LE(value);
    return XXH3_64bits_withSeed(&value, sizeof value, hash);
}

static void add_switch(Layout *layout, uint32_t at)
{
    Node *node = layout->switches[at];
    RouteGraph *graph = &layout->graph;
    RouteLink *links = g_new(RouteLink, node->info.port_count + 1U);

    graph->switches[at] = (RouteSwitch){node->info.guid, node->info.port_count, links};
    layout->wiring = mix(layout->wiring, node->info.guid);
    FOR_EACH_PORT (port, node) {
        Port *far = port->number ? port->peer : port;

        links[port->number] = (RouteLink){.peer = ROUTE_NO_SWITCH};
        if (far && far->guid) {
            layout->ends[graph->end_count] = far;
            graph->ends[graph->end_count++] = (RouteEnd){.at = at, .port = port->number, .is_host = is_host(far)};
        } else if (far) {
            uint32_t peer = node_notes(far->node)->index;

            links[port->number] = (RouteLink){peer, far->number};
            layout->wiring = mix(layout->wiring, (uint64_t)peer << 16 | (unsigned)far->number << 8 | port->number);
        }
    }
}

Layout *layout_new(Fabric *fabric)
{
    Layout *layout = g_new0(Layout, 1);
    uint32_t count = fabric->switches->len;
    size_t port_count = 0;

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
        add_switch(layout, at);
    return layout;
}

void layout_take_lids(Layout *layout)
{
    for (uint32_t i = 0; i < layout->graph.end_count; i++) {
        layout->graph.ends[i].lid = layout->ends[i]->lid;
        layout->graph.ends[i].lmc = layout->ends[i]->lmc;
    }
}

void layout_free(Layout *layout)
{
    for (uint32_t at = 0; at < layout->graph.switch_count; at++)
        g_free(layout->graph.switches[at].links);
    g_free(layout->graph.switches);
    g_free(layout->graph.ends);
    g_free(layout->switches);
    g_free(layout->ends);
    g_free(layout->order);
    g_free(layout);
}
