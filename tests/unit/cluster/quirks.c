#include "quirks.h"

void quirks_set(Sim *sim, const char *nodes, const char *assignments)
{
    g_auto(GStrv) words = g_strsplit(assignments, " ", 0);
    Fab *fab = sim_fabric(sim);
    unsigned matches = 0;

    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        FabNode *node = fab_node_at(fab, i);
        FabLimits limits = fab_node_limits(node);

        if (!g_pattern_match_simple(nodes, fab_node_name(node)))
            continue;
        for (char **word = words; *word; word++)
            assert_true(fab_limits_assign(&limits, *word, NULL));
        assert_true(fab_node_set_limits(node, &limits, NULL));
        matches++;
    }
    assert_true(matches > 0);
}

static uint16_t broadcast_mlid(const FabPort *port)
{
    static const uint8_t all_ones[] = {0xff, 0xff, 0xff, 0xff};
    FabHostView view = fab_host_view(fab_port_host(port));

    for (unsigned i = 0; view.has_carrier && i < view.join_count; i++)
        if (view.joins[i].is_held && memcmp(view.joins[i].mgid + 12, all_ones, sizeof all_ones) == 0)
            return view.joins[i].mlid;
    return 0;
}

bool quirks_hosts_work(Sim *sim)
{
    for (unsigned host = 0; host < sim_host_count(sim); host++) {
        FabPort *from = sim_host(sim, host);
        g_autoptr(GPtrArray) reached = fab_multicast_reach(from, broadcast_mlid(from));

        for (unsigned other = 0; other < sim_host_count(sim); other++) {
            FabPort *to = sim_host(sim, other);

            if (to != from && (!reached || !g_ptr_array_find(reached, to, NULL) ||
                               fab_trace(from, fab_port_view(to).lid, 0xffff, NULL) != to))
                return false;
        }
    }
    return true;
}

int64_t quirks_await_hosts(Sim *sim, int64_t most_ms)
{
    int64_t start_ms = sim_now_ms(sim);

    while (!quirks_hosts_work(sim)) {
        assert_null(sim_failure(sim));
        assert_true(sim_now_ms(sim) - start_ms < most_ms);
        sim_run_ms(sim, 10);
    }
    return sim_now_ms(sim) - start_ms;
}

uint64_t quirks_reregisters(Sim *sim)
{
    uint64_t count = 0;

    for (unsigned host = 0; host < sim_host_count(sim); host++)
        count += fab_host_view(fab_port_host(sim_host(sim, host))).reregisters;
    return count;
}
