#include "writer.h"

#include <string.h>

#include "unit/testing.h"

RouteWaves *plan_waves(const Subnet *subnet, uint8_t *const *present, bool is_cutover)
{
    g_autoptr(RouteTables) wanted = tables_to_pages(subnet, subnet->tables);
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(RouteBlock));

    for (uint32_t at = 0; at < subnet->graph.switch_count; at++)
        for (uint32_t lid = 0; lid < subnet->lid_count; lid += ROUTE_BLOCK_LIDS)
            if (memcmp(&present[at][lid], &subnet->tables[at][lid], ROUTE_BLOCK_LIDS) != 0)
                g_array_append_val(blocks, ((RouteBlock){at, lid / ROUTE_BLOCK_LIDS, &present[at][lid]}));
    return route_waves_new(
        &(RouteChange){&subnet->graph, subnet->order, wanted, (RouteBlock *)blocks->data, blocks->len, is_cutover});
}

/* Whether a packet can come back to `start`. */
static bool circles(const Subnet *subnet, uint8_t *const *tables, uint32_t start, uint32_t lid)
{
    uint32_t at = start;

    for (uint32_t hops = 0; hops < subnet->graph.switch_count; hops++) {
        const RouteSwitch *node = &subnet->graph.switches[at];

        at = tables[at][lid] <= node->port_count ? node->links[tables[at][lid]].peer : ROUTE_NO_SWITCH;
        if (at == start || at == ROUTE_NO_SWITCH)
            break;
    }
    return at == start;
}

static void assert_cutover_block(const Subnet *subnet, uint8_t *const *tables, uint8_t *const *before, uint32_t at,
                                 uint32_t first)
{
    for (uint32_t lid = first; lid < first + ROUTE_BLOCK_LIDS; lid++) {
        assert_true(tables[at][lid] == before[at][lid] || tables[at][lid] == subnet->tables[at][lid]);
        assert_false(circles(subnet, tables, at, lid));
    }
}

unsigned write_in_waves(GRand *random, const Subnet *subnet, uint8_t **tables, Expectation expected)
{
    uint32_t switch_count = subnet->graph.switch_count, count = switch_count * subnet->lid_count / ROUTE_BLOCK_LIDS;
    g_autofree uint32_t *writes = g_new0(uint32_t, count);
    RouteWaves *waves = plan_waves(subnet, tables, expected.is_cutover);
    uint8_t **before = tables_new(subnet);
    unsigned written = 0;

    for (uint32_t at = 0; at < switch_count; at++)
        memcpy(before[at], tables[at], subnet->lid_count);
    for (unsigned wave = 0; wave < route_waves_count(waves); wave++) {
        unsigned earlier = written;

        shuffle(random, writes, count);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t at = writes[i] % switch_count, block = writes[i] / switch_count, lid = block * ROUTE_BLOCK_LIDS;

            if (!route_waves_advance(waves, wave, at, block, &subnet->tables[at][lid], &tables[at][lid]))
                continue;
            written++;
            if (!expected.may_loop && (wave > 0 || !expected.may_start_with_a_loop))
                assert_false(has_credit_loop(subnet, tables, NULL));
            if (expected.keeps_routes)
                assert_int_equal(count_lost_routes(subnet, tables, before), 0);
            if (expected.is_cutover)
                assert_cutover_block(subnet, tables, before, at, lid);
        }
        assert_int_not_equal(written, earlier);
    }
    for (uint32_t at = 0; at < switch_count; at++)
        assert_memory_equal(tables[at], subnet->tables[at], subnet->lid_count);
    route_waves_free(waves);
    tables_free(subnet, before);
    return written;
}
