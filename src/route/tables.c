#include "route/tables.h"

#include <string.h>

RouteTables *route_tables_new(uint32_t switch_count, uint32_t lid_count)
{
    RouteTables *tables = g_new(RouteTables, 1);
    uint32_t page_count = (lid_count + ROUTE_PAGE_LIDS - 1) / ROUTE_PAGE_LIDS;
    size_t count = (size_t)switch_count * page_count;

    *tables = (RouteTables){.switch_count = switch_count,
                            .page_count = page_count,
                            .pages = g_new(const uint8_t *, count),
                            .is_own = g_new0(bool, count),
                            .empty_page = memset(g_malloc(ROUTE_PAGE_LIDS), ROUTE_NO_PORT, ROUTE_PAGE_LIDS)};
    for (size_t i = 0; i < count; i++)
        tables->pages[i] = tables->empty_page;
    return tables;
}

RouteTables *route_tables_borrow(const RouteTables *lender)
{
    RouteTables *tables = route_tables_new(lender->switch_count, lender->page_count * ROUTE_PAGE_LIDS);

    for (size_t i = 0; i < (size_t)tables->switch_count * tables->page_count; i++)
        tables->pages[i] = lender->pages[i];
    return tables;
}

void route_tables_free(RouteTables *tables)
{
    for (size_t i = 0; i < (size_t)tables->switch_count * tables->page_count; i++)
        if (tables->is_own[i])
            g_free((uint8_t *)tables->pages[i]);
    g_free(tables->pages);
    g_free(tables->is_own);
    g_free(tables->empty_page);
    g_free(tables);
}

void route_tables_lend(RouteTables *tables, uint32_t at, uint32_t page, const uint8_t *ports)
{
    g_assert(!route_tables_own(tables, at, page));
    tables->pages[route_page_index(tables, at, page)] = ports;
}

uint8_t *route_tables_edit(RouteTables *tables, uint32_t at, uint32_t page)
{
    size_t index = route_page_index(tables, at, page);

    if (!tables->is_own[index])
        tables->pages[index] = g_memdup2(tables->pages[index], ROUTE_PAGE_LIDS);
    tables->is_own[index] = true;
    return (uint8_t *)tables->pages[index];
}

uint8_t *route_tables_take(RouteTables *tables, uint32_t at, uint32_t page)
{
    uint8_t *ports = route_tables_edit(tables, at, page);

    tables->is_own[route_page_index(tables, at, page)] = false;
    return ports;
}
