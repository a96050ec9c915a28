/* Judges the tables that are really in the switches. Hosts are ranked by GUID. */
#include <stdio.h>
#include <stdlib.h>

#include "probe.h"

enum { PATTERNS = 64, PORT_ACTIVE = 4, NO_ROUTE = 255 };

static Fabric *fabric;
static Endpoint *hosts;
static int host_count;

/* Fills `channels` with the links from `source` to `target`; -1 if the packet is lost or loops. */
static int trace(const Endpoint *source, const Endpoint *target, int *channels)
{
    int at = source->node, out = source->port;

    for (int hops = 0; hops < MAX_HOPS; hops++) {
        Node *node = &fabric->nodes[at];

        if (at == target->node && (node->is_switch || out == target->port))
            return !node->is_switch || (target->lid <= node->lft_top && !node->lft[target->lid]) ? hops : -1;
        if (node->is_switch)
            out = target->lid <= node->lft_top ? node->lft[target->lid] : NO_ROUTE;
        else if (hops)
            return -1;
        if (out > node->port_count || node->ports[out].peer < 0)
            return -1;
        channels[hops] = node->ports[out].channel;
        at = node->ports[out].peer;
        out = node->ports[out].peer_port;
    }
    return -1;
}

/* The channel dependency graph on one virtual lane. */
typedef struct {
    int count, *next;
    enum { UNSEEN, OPEN, DONE } mark;
} Waits;

static void add_wait(Waits *waits, int next)
{
    for (int i = 0; i < waits->count; i++)
        if (waits->next[i] == next)
            return;
    waits->next = g_renew(int, waits->next, (size_t)waits->count + 1);
    waits->next[waits->count++] = next;
}

static bool reaches_cycle(Waits *graph, int channel)
{
    if (graph[channel].mark != UNSEEN)
        return graph[channel].mark == OPEN;
    graph[channel].mark = OPEN;
    for (int i = 0; i < graph[channel].count; i++)
        if (reaches_cycle(graph, graph[channel].next[i]))
            return true;
    graph[channel].mark = DONE;
    return false;
}

static bool has_cycle(Waits *graph)
{
    for (int channel = 0; channel < fabric->channel_count; channel++)
        if (reaches_cycle(graph, channel))
            return true;
    return false;
}

static void free_graph(Waits *graph)
{
    for (int channel = 0; channel < fabric->channel_count; channel++)
        g_free(graph[channel].next);
    g_free(graph);
}

/* Follows every route. The hosts of one switch share their routes, so the switch stands for them. */
static void report_routes(void)
{
    Waits *between_hosts = g_new0(Waits, (size_t)fabric->channel_count);
    Waits *between_all = g_new0(Waits, (size_t)fabric->channel_count);
    long *routes = g_new0(long, (size_t)fabric->channel_count);
    long lost_hosts = 0, lost_management = 0, lost_switches = 0, busiest = 0;
    int longest = 0, channels[MAX_HOPS];

    for (Endpoint *from = fabric->ends; from < fabric->ends + fabric->end_count; from++) {
        Node *node = &fabric->nodes[from->node];
        int senders = 0;

        if (!node->is_switch)
            continue;
        for (int p = 1; p <= node->port_count; p++)
            senders += node->ports[p].peer >= 0 && fabric->nodes[node->ports[p].peer].is_host;
        for (Endpoint *to = fabric->ends; to < fabric->ends + fabric->end_count; to++) {
            bool to_host = fabric->nodes[to->node].is_host, is_data = senders && to_host;
            int hops = trace(from, to, channels);

            if (hops < 0)
                ++*(is_data ? &lost_hosts : senders || to_host ? &lost_management : &lost_switches);
            if (is_data && hops > longest)
                longest = hops;
            for (int i = 0; i + 1 < hops; i++) {
                add_wait(&between_all[channels[i]], channels[i + 1]);
                if (!is_data)
                    continue;
                add_wait(&between_hosts[channels[i]], channels[i + 1]);
                routes[channels[i]] += senders;
            }
        }
    }
    for (int channel = 0; channel < fabric->channel_count; channel++)
        busiest = MAX(busiest, routes[channel]);
    printf("\"lost_host_routes\":%ld,\"lost_host_switch_routes\":%ld,\"lost_switch_switch_routes\":%ld,"
           "\"credit_loop\":%d,\"credit_loop_with_switch_lids\":%d,\"most_switches_crossed\":%d,"
           "\"busiest_link_routes\":%ld,",
           lost_hosts, lost_management, lost_switches, has_cycle(between_hosts), has_cycle(between_all), longest,
           busiest);
    free_graph(between_hosts);
    free_graph(between_all);
    g_free(routes);
}

/* The mean share of a link that a flow gets when host i sends to host partner[i]. */
static double bandwidth(const int *partner)
{
    int *load = g_new0(int, (size_t)fabric->channel_count);
    int channels[MAX_HOPS];
    double sum = 0;

    for (int i = 0; i < host_count; i++)
        for (int hop = trace(&hosts[i], &hosts[partner[i]], channels); hop-- > 0;)
            load[channels[hop]]++;
    for (int i = 0; i < host_count; i++) {
        int hops = trace(&hosts[i], &hosts[partner[i]], channels), worst = 1;

        for (int hop = 0; hop < hops; hop++)
            worst = MAX(worst, load[channels[hop]]);
        sum += hops < 0 ? 0 : 1.0 / worst;
    }
    g_free(load);
    return sum / host_count;
}

static void report_bandwidth(void)
{
    int *partner = g_new0(int, (size_t)host_count);
    double shifts = 0, permutations = 0;

    for (int round = 0; round < PATTERNS && host_count > 1; round++) {
        int distance = 1 + (int)(random() % (host_count - 1));

        for (int i = 0; i < host_count; i++)
            partner[i] = (i + distance) % host_count;
        shifts += bandwidth(partner) / PATTERNS;
        for (int i = host_count - 1; i > 0; i--) {
            int j = (int)(random() % (i + 1)), swapped = partner[i];

            partner[i] = partner[j];
            partner[j] = swapped;
        }
        permutations += bandwidth(partner) / PATTERNS;
    }
    printf("\"shift_bandwidth\":%.4f,\"random_bandwidth\":%.4f,", shifts, permutations);
    g_free(partner);
}

static void report_ports(void)
{
    static bool taken[65536], sm_seen[65536];
    int inactive = 0, bad_lids = 0, sm_lids = 0;
    uint64_t lids = 1, lfts = 1;

    for (Node *node = fabric->nodes; node < fabric->nodes + fabric->node_count; node++)
        for (int p = 1; p <= node->port_count; p++)
            inactive += node->ports[p].peer >= 0 && field(node->ports[p].info, IB_PORT_STATE_F) != PORT_ACTIVE;
    for (Endpoint *end = fabric->ends; end < fabric->ends + fabric->end_count; end++) {
        Node *node = &fabric->nodes[end->node];
        int sm_lid = field(node->ports[end->port].info, IB_PORT_SMLID_F);

        bad_lids += !end->lid || end->lid >= FIRST_MLID || taken[end->lid];
        sm_lids += !sm_seen[sm_lid];
        taken[end->lid] = sm_seen[sm_lid] = true;
        lids = digest(lids, &end->lid, sizeof(end->lid));
        if (node->is_switch)
            lfts = digest(lfts, node->lft, (size_t)node->lft_top + 1);
    }
    printf("\"inactive_ports\":%d,\"bad_lids\":%d,\"distinct_sm_lids\":%d,\"lids\":\"%016" PRIx64 "\","
           "\"lfts\":\"%016" PRIx64 "\",\"pkeys\":\"%016" PRIx64 "\",\"mfts\":\"%016" PRIx64 "\"",
           inactive, bad_lids, sm_lids, lids, lfts, fabric->pkey_digest, fabric->mft_digest);
}

int run_check(int unused G_GNUC_UNUSED)
{
    int switch_count = 0;

    fabric = fabric_discover();
    fabric_read_tables(fabric);
    hosts = g_new0(Endpoint, (size_t)fabric->end_count);
    for (int i = 0; i < fabric->end_count; i++) {
        switch_count += fabric->nodes[fabric->ends[i].node].is_switch;
        if (fabric->nodes[fabric->ends[i].node].is_host)
            hosts[host_count++] = fabric->ends[i];
    }
    printf("{\"hosts\":%d,\"switches\":%d,\"mute_links\":%d,", host_count, switch_count, fabric->mute_links);
    report_routes();
    report_bandwidth();
    report_ports();
    puts("}");
    return 0;
}
