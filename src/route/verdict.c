#include "route/verdict.h"

#include "route/hops.h"

enum { WORD_BITS = 64, PORT_WORDS = (UINT8_MAX + 1) / WORD_BITS };

/* One direction of a link. Each port of each switch has one. */
typedef struct {
    uint64_t turns[PORT_WORDS]; /* The ports by which its packets leave the next switch. */
    uint64_t routes;
    enum { UNSEEN, OPEN, DONE } mark;
} Channel;

/* A switch, for the LID in hand. */
typedef struct {
    uint32_t next;
    uint32_t feeders; /* The switches that send to it and are not in the queue yet. */
    uint32_t flow;
    uint8_t port;
    bool delivers;
} Hop;

struct RouteJudge {
    const RouteGraph *graph;
    const RouteTables *tables;
    uint32_t *first_channel, *hosts, *queue; /* By switch. */
    Channel *channels;
    Hop *hops;
    uint32_t next_end;
    RouteVerdict verdict;
};

static Channel *channel_of(const RouteJudge *judge, uint32_t at, unsigned port)
{
    return &judge->channels[judge->first_channel[at] + port];
}

static void read_hops(RouteJudge *judge, const RouteEnd *end, uint32_t lid)
{
    const RouteGraph *graph = judge->graph;
    Hop *hops = judge->hops;

    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint8_t port =
            lid / ROUTE_PAGE_LIDS < judge->tables->page_count ? route_entry(judge->tables, at, lid) : ROUTE_NO_PORT;
        bool exists = port > 0 && port <= graph->switches[at].port_count;

        hops[at] = (Hop){.next = exists ? graph->switches[at].links[port].peer : ROUTE_NO_SWITCH,
                         .flow = end->is_host && lid == end->lid ? judge->hosts[at] : 0,
                         .port = port,
                         .delivers = at == end->at && port == end->port};
    }
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        Hop *next = hops[at].next == ROUTE_NO_SWITCH ? NULL : &hops[hops[at].next];

        if (next)
            next->feeders++;
        if (next && next->next != ROUTE_NO_SWITCH)
            channel_of(judge, at, hops[at].port)->turns[next->port / WORD_BITS] |= UINT64_C(1)
                                                                                   << next->port % WORD_BITS;
    }
}

/* Queues each switch before its next hop. Those on a forwarding loop are left out. */
static uint32_t sort_hops(RouteJudge *judge)
{
    uint32_t count = 0;

    for (uint32_t at = 0; at < judge->graph->switch_count; at++)
        if (judge->hops[at].feeders == 0)
            judge->queue[count++] = at;
    for (uint32_t head = 0; head < count; head++) {
        const Hop *hop = &judge->hops[judge->queue[head]];

        if (hop->next == ROUTE_NO_SWITCH)
            continue;
        judge->hops[hop->next].flow += hop->flow;
        if (--judge->hops[hop->next].feeders == 0)
            judge->queue[count++] = hop->next;
    }
    return count;
}

static void follow_lid(RouteJudge *judge, const RouteEnd *end, uint32_t lid)
{
    RouteVerdict *verdict = &judge->verdict;

    read_hops(judge, end, lid);
    for (uint32_t left = sort_hops(judge); left > 0; left--) {
        uint32_t at = judge->queue[left - 1];
        Hop *hop = &judge->hops[at];

        if (hop->next != ROUTE_NO_SWITCH)
            hop->delivers = judge->hops[hop->next].delivers;
        if (hop->next != ROUTE_NO_SWITCH && hop->delivers && hop->flow)
            channel_of(judge, at, hop->port)->routes += hop->flow;
    }
    for (uint32_t at = 0; at < judge->graph->switch_count; at++) {
        if (judge->hops[at].delivers)
            continue;
        if (verdict->lost_routes++ == 0) {
            verdict->first_lost_at = at;
            verdict->first_lost_lid = (uint16_t)lid;
        }
        verdict->lost_host_routes += end->is_host && judge->hosts[at];
    }
}

typedef struct {
    uint32_t at;
    uint16_t port, next_port;
} Visit;

/* Depth first, with a stack of its own: a chain of waits can be as long as there are links. */
static void seek_loop(RouteJudge *judge, GArray *stack, uint32_t at, unsigned port)
{
    g_array_append_val(stack, ((Visit){at, (uint16_t)port, 0}));
    while (stack->len && !judge->verdict.has_credit_loop) {
        Visit *visit = &g_array_index(stack, Visit, stack->len - 1);
        Channel *channel = channel_of(judge, visit->at, visit->port);
        uint32_t peer = judge->graph->switches[visit->at].links[visit->port].peer;
        uint16_t turn = ++visit->next_port;

        channel->mark = OPEN;
        if (turn > judge->graph->switches[peer].port_count) {
            channel->mark = DONE;
            g_array_set_size(stack, stack->len - 1);
        } else if (!(channel->turns[turn / WORD_BITS] >> turn % WORD_BITS & 1)) {
            continue;
        } else if (channel_of(judge, peer, turn)->mark == UNSEEN) {
            g_array_append_val(stack, ((Visit){peer, turn, 0}));
        } else if (channel_of(judge, peer, turn)->mark == OPEN) {
            judge->verdict.has_credit_loop = true;
            judge->verdict.loop_at = peer;
            judge->verdict.loop_port = (uint8_t)turn;
        }
    }
}

static void judge_channels(RouteJudge *judge)
{
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(Visit));
    RouteVerdict *verdict = &judge->verdict;
    uint64_t fastest = MAX(route_fastest_rate(judge->graph), 1), busiest_rate = 1;

    for (uint32_t at = 0; at < judge->graph->switch_count; at++) {
        for (unsigned port = 1; port <= judge->graph->switches[at].port_count; port++) {
            const RouteLink *link = &judge->graph->switches[at].links[port];
            const Channel *channel = channel_of(judge, at, port);
            uint64_t rate = link->rate_mbps ? link->rate_mbps : fastest;

            if (link->peer != ROUTE_NO_SWITCH && channel->mark == UNSEEN && !verdict->has_credit_loop)
                seek_loop(judge, stack, at, port);
            if (channel->routes * busiest_rate > verdict->busiest_routes * rate) {
                busiest_rate = rate;
                verdict->busiest_routes = channel->routes;
                verdict->busiest_at = at;
                verdict->busiest_port = (uint8_t)port;
            }
        }
    }
}

RouteJudge *route_judge_new(const RouteGraph *graph, const RouteTables *tables)
{
    uint32_t size = graph->switch_count;
    RouteJudge *judge = g_new(RouteJudge, 1);

    *judge = (RouteJudge){.graph = graph,
                          .tables = tables,
                          .first_channel = g_new0(uint32_t, size + (size_t)1),
                          .hosts = g_new0(uint32_t, size),
                          .queue = g_new(uint32_t, size),
                          .hops = g_new(Hop, size),
                          .verdict = {.busiest_at = ROUTE_NO_SWITCH}};
    for (uint32_t at = 0; at < size; at++)
        judge->first_channel[at + 1] = judge->first_channel[at] + graph->switches[at].port_count + 1U;
    judge->channels = g_new0(Channel, judge->first_channel[size]);
    for (uint32_t i = 0; i < graph->end_count; i++)
        judge->hosts[graph->ends[i].at] += graph->ends[i].is_host && graph->ends[i].lid;
    return judge;
}

void route_judge_free(RouteJudge *judge)
{
    g_free(judge->first_channel);
    g_free(judge->hosts);
    g_free(judge->queue);
    g_free(judge->hops);
    g_free(judge->channels);
    g_free(judge);
}

bool route_judge_advance(RouteJudge *judge, uint64_t entries, RouteVerdict *verdict)
{
    const RouteGraph *graph = judge->graph;

    for (uint64_t followed = 0; judge->next_end < graph->end_count; judge->next_end++) {
        const RouteEnd *end = &graph->ends[judge->next_end];

        if (followed >= entries)
            return false;
        for (uint32_t offset = 0; offset < route_lid_count(end); offset++)
            follow_lid(judge, end, end->lid + offset);
        followed += (uint64_t)route_lid_count(end) * graph->switch_count;
    }
    judge_channels(judge);
    *verdict = judge->verdict;
    return true;
}

RouteVerdict route_judge(const RouteGraph *graph, const RouteTables *tables)
{
    RouteJudge *judge = route_judge_new(graph, tables);
    RouteVerdict verdict;

    route_judge_advance(judge, UINT64_MAX, &verdict);
    route_judge_free(judge);
    return verdict;
}
