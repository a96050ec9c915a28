#include "fabrics.h"

#include <stdlib.h>
#include <string.h>

static bool is_live(const Plan *plan, const Cable *cable)
{
    return !cable->is_down && !plan->is_down[cable->at[0]] && !plan->is_down[cable->at[1]];
}

/* Numbers the switches of the largest connected part, and gives the others ROUTE_NO_SWITCH. */
static uint32_t number_switches(const Plan *plan, uint32_t numbers[PLAN_MAX_SWITCHES])
{
    uint32_t sizes[PLAN_MAX_SWITCHES] = {0}, parts[PLAN_MAX_SWITCHES] = {0}, largest = 0, count = 0;

    for (uint32_t at = 0; at < plan->switch_count; at++)
        parts[at] = at;
    for (bool merged = true; merged;) {
        merged = false;
        for (guint i = 0; i < plan->cables->len; i++) {
            const Cable *cable = &g_array_index(plan->cables, Cable, i);
            uint32_t *from = &parts[cable->at[0]], *to = &parts[cable->at[1]], least = MIN(*from, *to);

            if (is_live(plan, cable) && *from != *to) {
                *from = *to = least;
                merged = true;
            }
        }
    }
    for (uint32_t at = 0; at < plan->switch_count; at++)
        if (!plan->is_down[at] && ++sizes[parts[at]] > sizes[largest])
            largest = parts[at];
    for (uint32_t at = 0; at < plan->switch_count; at++)
        numbers[at] = parts[at] == largest && !plan->is_down[at] ? count++ : ROUTE_NO_SWITCH;
    return count;
}

static int compare_ends(const void *first, const void *second)
{
    const RouteEnd *a = first, *b = second;

    return a->at != b->at ? (int)a->at - (int)b->at : a->port - b->port;
}

Fabric *fabric_new(const Plan *plan)
{
    Fabric *fabric = g_new0(Fabric, 1);
    RouteGraph *graph = &fabric->graph;
    uint32_t numbers[PLAN_MAX_SWITCHES] = {0};

    graph->switch_count = number_switches(plan, numbers);
    graph->switches = g_new0(RouteSwitch, graph->switch_count);
    graph->ends = g_new0(RouteEnd, plan->ends->len + 1);
    for (uint32_t at = 0; at < plan->switch_count; at++) {
        if (numbers[at] == ROUTE_NO_SWITCH)
            continue;
        RouteLink *links = g_new(RouteLink, plan->port_counts[at] + 1U);

        for (unsigned port = 0; port <= plan->port_counts[at]; port++)
            links[port] = (RouteLink){.peer = ROUTE_NO_SWITCH};
        graph->switches[numbers[at]] = (RouteSwitch){0x1000 + at, plan->port_counts[at], links};
        fabric->planned[numbers[at]] = at;
    }
    for (guint i = 0; i < 2 * plan->cables->len; i++) {
        const Cable *cable = &g_array_index(plan->cables, Cable, i / 2);
        unsigned near = i % 2, far = 1 - near;

        if (is_live(plan, cable) && numbers[cable->at[near]] != ROUTE_NO_SWITCH)
            graph->switches[numbers[cable->at[near]]].links[cable->port[near]] =
                (RouteLink){numbers[cable->at[far]], cable->port[far]};
    }
    for (guint i = 0; i < plan->ends->len; i++) {
        RouteEnd end = g_array_index(plan->ends, RouteEnd, i);

        end.at = numbers[end.at];
        if (end.at != ROUTE_NO_SWITCH)
            graph->ends[graph->end_count++] = end;
    }
    qsort(graph->ends, graph->end_count, sizeof(RouteEnd), compare_ends);
    fabric->order = route_order(graph);
    fabric->lid_count = plan->lid_count;
    fabric->tables = tables_new(fabric);
    return fabric;
}

void fabric_route(Fabric *fabric)
{
    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        memset(fabric->tables[at], 1, fabric->lid_count); /* Every entry must be filled. */
    route_compute(&fabric->graph, fabric->order, fabric->tables, fabric->lid_count);
}

Fabric *fabric_routed(Plan *plan)
{
    if (plan->lid_count == 0)
        plan_assign_lids(plan, 0);

    Fabric *fabric = fabric_new(plan);

    plan_free(plan);
    fabric_route(fabric);
    return fabric;
}

void fabric_free(Fabric *fabric)
{
    tables_free(fabric, fabric->tables);
    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        g_free(fabric->graph.switches[at].links);
    g_free(fabric->graph.switches);
    g_free(fabric->graph.ends);
    g_free(fabric->order);
    g_free(fabric);
}

uint8_t **tables_new(const Fabric *fabric)
{
    uint8_t **tables = g_new(uint8_t *, fabric->graph.switch_count);

    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        tables[at] = memset(g_malloc(fabric->lid_count), ROUTE_NO_PORT, fabric->lid_count);
    return tables;
}

void tables_free(const Fabric *fabric, uint8_t **tables)
{
    for (uint32_t at = 0; at < fabric->graph.switch_count; at++)
        g_free(tables[at]);
    g_free(tables);
}
