#include "sm/forecast.h"

#include <string.h>

#include "base/error.h"
#include "sm/layout.h"
#include "sm/outage.h"

/* Leaves what a master in the largest part would see, and returns the hosts that are gone. */
static GArray *suffer(Fabric *fabric, const GPtrArray *losses)
{
    g_auto(Outage) outage = outage_of(fabric, losses, false);

    for (unsigned i = 0; i < losses->len; i++)
        port_unlink(losses->pdata[i]);
    for (unsigned i = 0; i < outage.switches->len; i++)
        fabric_remove_node(fabric, outage.switches->pdata[i]);
    return g_array_ref(outage.hosts);
}

static bool find_losses(const Fabric *fabric, const char *const *names, GPtrArray *losses, GError **error)
{
    for (; *names; names++) {
        Port *port = port_find(fabric, *names, NULL, error);

        if (!port)
            return false;
        if (port->number && !port->peer)
            return error_set(error, "\"%s\" has no cable; name a port that has one, or a switch", *names);
        g_ptr_array_add(losses, port);
    }
    return true;
}

/* To the ports that have none: hosts first, switch by switch, as a master numbers them. */
static bool give_lids(Fabric *fabric, Layout *layout, uint32_t *lid_count, GError **error)
{
    uint16_t next = 1;

    for (unsigned round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < layout->graph.end_count; i++) {
            Port *port = layout->ends[i];

            if (!port->lid && (round || is_host(port))) {
                while (fabric_port_by_lid(fabric, next))
                    next++;
                if (next > LID_UNICAST_LAST)
                    return error_set(error, "the fabric needs more than %d LIDs; split it into subnets",
                                     LID_UNICAST_LAST);
                fabric_set_lid(fabric, port, next, 0);
            }
            *lid_count = MAX(*lid_count, port->lid + (1U << port->lmc));
        }
    }
    layout_take_lids(layout);
    return true;
}

/* Has the engine route `layout`, starting from what its switches' tables hold, and puts the result there. Returns how
 * many blocks that changed. */
static uint64_t route(RouteEngine *engine, const Layout *layout, uint32_t lid_count, Appraisal *appraisal)
{
    g_autoptr(RouteTables) before = layout_tables(layout, (uint16_t)(lid_count - 1));
    g_autoptr(RouteTables) tables = route_tables_borrow(before), home = route_tables_borrow(before);
    uint64_t blocks = 0;

    route_engine_update(engine, &layout->graph, tables, home, false);
    *appraisal = appraisal_of_tables(&layout->graph, layout->switches, tables);
    for (uint32_t at = 0; at < tables->switch_count; at++) {
        for (uint32_t lid = 0; lid < lid_count; lid += ROUTE_BLOCK_LIDS)
            blocks += memcmp(route_entries(before, at, lid), route_entries(tables, at, lid), ROUTE_BLOCK_LIDS) != 0;
        for (uint32_t page = 0; page < tables->page_count; page++) {
            if (route_tables_own(tables, at, page)) {
                g_autoptr(GBytes) ports = g_bytes_new_take(route_tables_take(tables, at, page), ROUTE_PAGE_LIDS);

                table_set_part(layout->switches[at]->sw->lft_pages, page, ports);
            }
        }
    }
    return blocks;
}

bool forecast_make(Forecast *forecast, Fabric *fabric, const RouteHints *hints, const char *const *loss_names,
                   GError **error)
{
    g_autoptr(GPtrArray) losses = g_ptr_array_new();
    uint32_t lid_count = 1;

    *forecast = (Forecast){.unconnected = suffer(fabric, losses)};
    if (!fabric->switches->len)
        return error_set(error, "the fabric has no switch, so there is nothing to route");
    Layout *layout = layout_new(fabric, NULL);
    bool is_good = find_losses(fabric, loss_names, losses, error) && give_lids(fabric, layout, &lid_count, error);
    RouteEngine *engine = route_engine_new();

    layout_take_hints(layout, hints);
    if (is_good)
        route(engine, layout, lid_count, &forecast->whole);
    if (is_good && losses->len) {
        forecast->cut_off = suffer(fabric, losses);
        layout = layout_new(fabric, layout);
        layout_take_lids(layout);
        layout_take_hints(layout, hints);
        forecast->blocks = route(engine, layout, lid_count, &forecast->damaged);
    }
    route_engine_free(engine);
    layout_free(layout);
    return is_good;
}

void forecast_clear(Forecast *forecast)
{
    g_clear_pointer(&forecast->unconnected, g_array_unref);
    g_clear_pointer(&forecast->cut_off, g_array_unref);
}
