/* route/tables.h: the forwarding tables of a graph's switches, in pages. A page is borrowed until it is first written,
 * so a repair copies only what it changes, and the pages that it owns are all that can differ. One owner. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { ROUTE_NO_PORT = 255, ROUTE_BLOCK_LIDS = 64, ROUTE_PAGE_LIDS = 1024 };

typedef struct {
    uint32_t switch_count, page_count;
    const uint8_t **pages; /* By page and then switch, since routes are followed from switch to switch. */
    bool *is_own;
    uint8_t *empty_page;
} RouteTables;

RouteTables *route_tables_new(uint32_t switch_count, uint32_t lid_count); /* With no routes. */
RouteTables *route_tables_borrow(const RouteTables *lender); /* All its pages, none of which it owns yet. */
void route_tables_free(RouteTables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RouteTables, route_tables_free)

/* `ports` must last as long as the tables are read. */
void route_tables_lend(RouteTables *tables, uint32_t at, uint32_t page, const uint8_t *ports);
uint8_t *route_tables_edit(RouteTables *tables, uint32_t at, uint32_t page);
/* Hands over a page that the tables own, to be freed with g_free(). They go on borrowing it. */
uint8_t *route_tables_take(RouteTables *tables, uint32_t at, uint32_t page);

static inline size_t route_page_index(const RouteTables *tables, uint32_t at, uint32_t page)
{
    return (size_t)page * tables->switch_count + at;
}

static inline bool route_tables_own(const RouteTables *tables, uint32_t at, uint32_t page)
{
    return tables->is_own[route_page_index(tables, at, page)];
}

/* The entries from `lid` to the end of its page. */
static inline const uint8_t *route_entries(const RouteTables *tables, uint32_t at, uint32_t lid)
{
    return tables->pages[route_page_index(tables, at, lid / ROUTE_PAGE_LIDS)] + lid % ROUTE_PAGE_LIDS;
}

static inline uint8_t route_entry(const RouteTables *tables, uint32_t at, uint32_t lid)
{
    return *route_entries(tables, at, lid);
}

static inline void route_set_entry(RouteTables *tables, uint32_t at, uint32_t lid, uint8_t port)
{
    if (route_tables_own(tables, at, lid / ROUTE_PAGE_LIDS))
        *(uint8_t *)route_entries(tables, at, lid) = port;
    else if (route_entry(tables, at, lid) != port)
        route_tables_edit(tables, at, lid / ROUTE_PAGE_LIDS)[lid % ROUTE_PAGE_LIDS] = port;
}
