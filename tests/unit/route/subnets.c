#include "subnets.h"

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

Subnet *subnet_new(const Plan *plan)
{
    Subnet *subnet = g_new0(Subnet, 1);
    RouteGraph *graph = &subnet->graph;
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
        graph->switches[numbers[at]] =
            (RouteSwitch){.guid = 0x1000 + at, .port_count = plan->port_counts[at], .links = links};
        subnet->planned[numbers[at]] = at;
    }
    for (guint i = 0; i < 2 * plan->cables->len; i++) {
        const Cable *cable = &g_array_index(plan->cables, Cable, i / 2);
        unsigned near = i % 2, far = 1 - near;

        if (is_live(plan, cable) && numbers[cable->at[near]] != ROUTE_NO_SWITCH)
            graph->switches[numbers[cable->at[near]]].links[cable->port[near]] =
                (RouteLink){numbers[cable->at[far]], cable->rate_mbps, cable->port[far], cable->is_shunned};
    }
    for (guint i = 0; i < plan->ends->len; i++) {
        RouteEnd end = g_array_index(plan->ends, RouteEnd, i);

        end.at = numbers[end.at];
        if (end.at != ROUTE_NO_SWITCH)
            graph->ends[graph->end_count++] = end;
    }
    qsort(graph->ends, graph->end_count, sizeof(RouteEnd), compare_ends);
    route_keep_connected(graph);
    subnet->order = route_order(graph);
    subnet->lid_count = plan->lid_count;
    subnet->tables = tables_new(subnet);
    return subnet;
}

void subnet_route(Subnet *subnet)
{
    g_autoptr(RouteTables) pages = route_tables_new(subnet->graph.switch_count, subnet->lid_count);

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        memset(route_tables_edit(pages, at, 0), 1, ROUTE_PAGE_LIDS); /* Every entry must be filled. */
    route_compute(&subnet->graph, subnet->order, pages);
    tables_from_pages(subnet, subnet->tables, pages);
}

Subnet *subnet_routed(Plan *plan)
{
    if (plan->lid_count == 0)
        plan_assign_lids(plan, 0);

    Subnet *subnet = subnet_new(plan);

    plan_free(plan);
    subnet_route(subnet);
    return subnet;
}

void subnet_free(Subnet *subnet)
{
    tables_free(subnet, subnet->tables);
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        g_free(subnet->graph.switches[at].links);
    g_free(subnet->graph.switches);
    g_free(subnet->graph.ends);
    g_free(subnet->order);
    g_free(subnet);
}

uint8_t **tables_new(const Subnet *subnet)
{
    uint8_t **tables = g_new(uint8_t *, subnet->graph.switch_count);

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        tables[at] = memset(g_malloc(subnet->lid_count), ROUTE_NO_PORT, subnet->lid_count);
    return tables;
}

void tables_free(const Subnet *subnet, uint8_t **tables)
{
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        g_free(tables[at]);
    g_free(tables);
}

void tables_from_pages(const Subnet *subnet, uint8_t **tables, const RouteTables *pages)
{
    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        for (uint32_t lid = 0; lid < subnet->lid_count; lid += ROUTE_BLOCK_LIDS)
            memcpy(&tables[at][lid], route_entries(pages, at, lid), ROUTE_BLOCK_LIDS);
}

RouteTables *tables_to_pages(const Subnet *subnet, uint8_t *const *tables)
{
    RouteTables *pages = route_tables_new(subnet->graph.switch_count, subnet->lid_count);

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        for (uint32_t lid = 0; lid < subnet->lid_count; lid += ROUTE_BLOCK_LIDS)
            memcpy(route_tables_edit(pages, at, lid / ROUTE_PAGE_LIDS) + lid % ROUTE_PAGE_LIDS, &tables[at][lid],
                   ROUTE_BLOCK_LIDS);
    return pages;
}

uint8_t **tables_inherit(const Subnet *subnet, const Subnet *old)
{
    uint8_t **tables = tables_new(subnet);

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        for (uint32_t was = 0; was < old->graph.switch_count; was++)
            if (old->planned[was] == subnet->planned[at])
                memcpy(tables[at], old->tables[was], MIN(subnet->lid_count, old->lid_count));
    return tables;
}
