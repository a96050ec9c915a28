/* Times routing and repair on one fabric: tests/yardstick/gen-fabric ft3 36 | route-bench
 * Times are of this thread's processor time, the best of several runs. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "../planner.h"
#include "route/verdict.h"
#include "sm/layout.h"
#include "topology.h"

enum { RUNS = 3, PERMUTATIONS = 64, PORTS = 256 };

static double now_ms(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* Counts a flow on each link of its route, if `counts`, and returns the most flows on any of them. */
static unsigned follow(const RouteGraph *graph, const RouteTables *tables, const RouteEnd *from, const RouteEnd *to,
                       uint16_t *flows, bool counts)
{
    unsigned most = 1;

    for (uint32_t at = from->at; at != to->at;) {
        uint8_t port = route_entry(tables, at, to->lid);

        flows[at * PORTS + port] += counts;
        most = MAX(most, flows[at * PORTS + port]);
        at = graph->switches[at].links[port].peer;
    }
    return most;
}

/* The mean share of a link that a flow gets in random permutations. */
static double random_bandwidth(const RouteGraph *graph, const RouteTables *tables)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    double sum = 0;

    for (uint32_t i = 0; i < graph->end_count; i++)
        if (graph->ends[i].is_host)
            g_ptr_array_add(hosts, &graph->ends[i]);
    for (unsigned round = 0; round < PERMUTATIONS; round++) {
        g_autofree uint16_t *flows = g_new0(uint16_t, (size_t)graph->switch_count * PORTS);
        g_autofree RouteEnd **partners = g_new0(RouteEnd *, hosts->len);

        for (unsigned i = 0; i < hosts->len; i++) {
            int other = g_rand_int_range(random, 0, (int)i + 1);

            partners[i] = partners[other];
            partners[other] = hosts->pdata[i];
        }
        for (unsigned i = 0; i < hosts->len; i++)
            follow(graph, tables, hosts->pdata[i], partners[i], flows, true);
        for (unsigned i = 0; i < hosts->len; i++)
            sum += 1.0 / follow(graph, tables, hosts->pdata[i], partners[i], flows, false);
    }
    return sum / PERMUTATIONS / MAX(hosts->len, 1);
}

typedef struct {
    double ms;
    unsigned sets;
} Cost;

static Cost sweep(Sm *sm, const RouteGraph *graph)
{
    planner_survey(sm, graph);
    double start = now_ms();

    planner_plan(sm);
    unsigned sets = planner_write(sm);
    Cost cost = {now_ms() - start, sets};

    planner_finish(sm);
    return cost;
}

static void report(const Sm *sm, const char *event, Cost cost)
{
    g_autoptr(RouteTables) tables = layout_tables(sm->layout, sm->lft_top);
    RouteVerdict verdict = route_judge(&sm->layout->graph, tables);

    printf("%-22s %8.1f %9u %9" PRIu64 " %9.4f%s\n", event, cost.ms, cost.sets, verdict.busiest_routes,
           verdict.lost_routes ? 0 : random_bandwidth(&sm->layout->graph, tables),
           verdict.lost_routes || verdict.has_credit_loop ? "  FAULTY" : "");
}

static void time_computation(const Sm *sm)
{
    double best = G_MAXDOUBLE;

    for (unsigned run = 0; run < RUNS; run++) {
        double start = now_ms();
        g_autoptr(RouteTables) tables = route_tables_new(sm->layout->graph.switch_count, sm->lft_top + 1U);
        g_autofree RoutePlace *order = route_order(&sm->layout->graph);

        route_compute(&sm->layout->graph, order, tables);
        best = MIN(best, now_ms() - start);
    }
    printf("%-22s %8.1f\n", "full computation alone", best);
}

static void time_outage(Sm *sm, const RouteGraph *whole, const RouteGraph *damaged, const char *what)
{
    Cost best[] = {{G_MAXDOUBLE, 0}, {G_MAXDOUBLE, 0}};

    for (unsigned step = 0; step < 2 * RUNS; step++) {
        Cost cost = sweep(sm, step % 2 ? whole : damaged);
        g_autofree char *event = g_strconcat(what, step % 2 ? " up" : " down", NULL);

        best[step % 2] = (Cost){MIN(best[step % 2].ms, cost.ms), cost.sets};
        if (step / 2 == RUNS - 1)
            report(sm, event, best[step % 2]);
    }
}

/* A copy, which lasts until the program ends, without one link of the switch `at`, or with port 0 without any. */
static RouteGraph without(const RouteGraph *whole, uint32_t at, uint8_t port)
{
    RouteGraph graph = {g_new(RouteSwitch, whole->switch_count), 0, g_new(RouteEnd, whole->end_count), 0};
    uint32_t gone = port ? ROUTE_NO_SWITCH : at;

    for (uint32_t other = 0; other < whole->switch_count; other++) {
        RouteSwitch node = whole->switches[other];

        if (other == gone)
            continue;
        node.links = g_memdup2(node.links, (node.port_count + 1U) * sizeof(RouteLink));
        for (unsigned number = 1; number <= node.port_count; number++) {
            RouteLink *link = &node.links[number];

            if (link->peer == gone || (other == at && number == port) || (link->peer == at && link->peer_port == port))
                link->peer = ROUTE_NO_SWITCH;
            link->peer -= link->peer > gone && link->peer != ROUTE_NO_SWITCH;
        }
        graph.switches[graph.switch_count++] = node;
    }
    for (const RouteEnd *end = whole->ends; end < whole->ends + whole->end_count; end++) {
        graph.ends[graph.end_count] = *end;
        graph.ends[graph.end_count].at -= end->at > gone;
        graph.end_count += end->at != gone && (end->at != at || end->port != port);
    }
    return graph;
}

static uint8_t last_link(const RouteSwitch *node)
{
    uint8_t port = node->port_count;

    while (port > 0 && node->links[port].peer == ROUTE_NO_SWITCH)
        port--;
    return port;
}

static void time_addition(const RouteGraph *whole, uint32_t at, uint8_t port, const char *event)
{
    RouteGraph lacking = without(whole, at, port);
    Sm *sm = planner_new(0);

    sweep(sm, &lacking);
    report(sm, event, sweep(sm, whole));
    planner_free(sm);
}

static void time_events(Sm *sm, const RouteGraph *graph)
{
    const RouteEnd *host = &graph->ends[graph->end_count / 3];
    uint32_t pivot = 0;

    while (!host->is_host && host > graph->ends)
        host--;
    while (sm->layout->order[pivot].rank)
        pivot++;
    uint8_t uplink = last_link(&graph->switches[host->at]);
    uint32_t spine = graph->switches[host->at].links[uplink].peer;
    RouteGraph damaged[] = {without(graph, host->at, uplink), without(graph, pivot, last_link(&graph->switches[pivot])),
                            without(graph, spine, 0)};

    time_outage(sm, graph, &damaged[0], "leaf uplink");
    time_outage(sm, graph, &damaged[1], "pivot's uplink");
    time_outage(sm, graph, &damaged[2], "spine");
    planner_succeed(sm);
    report(sm, "successor's first plan", sweep(sm, graph));
    time_addition(graph, host->at, host->port, "new host");
    time_addition(graph, host->at, uplink, "new uplink");
    time_addition(graph, spine, 0, "new spine");
    time_addition(graph, host->at, 0, "new leaf");
}

int main(int argc, char **argv)
{
    g_autofree char *text = NULL;
    bool has_events = argc == 2 && g_str_equal(argv[1], "--events");
    struct rusage usage;

    if (argc > 1 + has_events || !g_file_get_contents("/dev/stdin", &text, NULL, NULL) || !strstr(text, "Switch\t")) {
        g_printerr("usage: tests/yardstick/gen-fabric SHAPE | route-bench [--events]\n"
                   "The events need a fabric that stays connected without any one link or spine.\n");
        return 2;
    }
    RouteGraph graph = topology_read(text);
    Sm *sm = planner_new(0);
    Cost cost = sweep(sm, &graph);

    getrusage(RUSAGE_SELF, &usage);
    printf("switches=%u lids=%u peak_mib=%ld\n", graph.switch_count, graph.end_count, usage.ru_maxrss / 1024);
    printf("%-22s %8s %9s %9s %9s\n", "event", "ms", "lft_sets", "busiest", "random");
    report(sm, "first plan", cost);
    time_computation(sm);
    if (has_events)
        time_events(sm, &graph);
    planner_free(sm);
    return 0;
}
