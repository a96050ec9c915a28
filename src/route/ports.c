/* Port choice by load, one host at a time. Flows to one host never compete in a permutation, so they should share
 * links: one cheap path is the trunk, and other switches join it where they can. */
#include "route/stages.h"

/* A switch's way to the host that is being routed. */
typedef struct {
    uint64_t cost;
    uint32_t link, next;
    uint32_t flow;
    uint32_t priced; /* The seat holds for as long as this is at least Chooser.pass. */
    uint16_t weight;
    uint8_t port;
} Seat;

/* A switch's candidates towards one destination switch, listed when they are first needed. */
typedef struct {
    uint32_t target;
    uint32_t count;
} Listing;

typedef struct {
    uint32_t link, peer;
} Candidate;

typedef struct {
    Routing *routing;
    const RouteMesh *mesh;
    uint32_t *senders; /* The switches with hosts, by rank. */
    uint32_t sender_count, sample;

    uint32_t target;
    const Reach *row;
    Listing *listings;
    Candidate *candidates; /* A switch's list starts where its links do. */

    Seat *seats;
    uint32_t pass;   /* Rises whenever prices go stale. */
    uint32_t fixed;  /* The value of Seat.priced that marks a final choice for this host. */
    uint32_t *queue; /* The fixed switches, each after its next hop. */
    uint32_t queue_count;
    uint32_t *trunk; /* By distance. */
} Chooser;

static uint32_t list_candidates(Chooser *chooser, uint32_t at)
{
    const RouteMesh *mesh = chooser->mesh;
    Listing *listing = &chooser->listings[at];

    if (listing->target != chooser->target) {
        const MeshSpan span = mesh->spans[at];
        uint32_t count = 0;

        for (uint32_t link = span.first; link < span.end; link++)
            if (route_is_candidate(chooser->row, at, &mesh->links[link]))
                chooser->candidates[span.first + count++] = (Candidate){link, mesh->links[link].peer};
        *listing = (Listing){chooser->target, count};
    }
    return listing->count;
}

static void take_link(Chooser *chooser, Seat *seat, uint32_t link, uint64_t cost)
{
    seat->cost = cost;
    seat->link = link;
    seat->next = chooser->mesh->links[link].peer;
    seat->weight = chooser->mesh->links[link].weight;
    seat->port = chooser->mesh->links[link].port;
}

/* Finds the cheapest path from `at` that keeps to the choices of fixed switches. */
static void price(Chooser *chooser, uint32_t at)
{
    const Candidate *candidates = &chooser->candidates[chooser->mesh->spans[at].first];
    uint32_t count = list_candidates(chooser, at), best = 0;
    uint64_t least = UINT64_MAX;

    for (uint32_t i = 0; i < count; i++) {
        const Seat *onward = &chooser->seats[candidates[i].peer];

        if (onward->priced < chooser->pass)
            price(chooser, candidates[i].peer);
        uint64_t cost = onward->cost + chooser->routing->loads[candidates[i].link];

        best = cost < least ? candidates[i].link : best;
        least = MIN(cost, least);
    }
    take_link(chooser, &chooser->seats[at], best, least);
    chooser->seats[at].priced = chooser->pass;
}

static void fix(Chooser *chooser, uint32_t at)
{
    chooser->seats[at].priced = chooser->fixed;
    chooser->seats[at].flow = chooser->routing->hosts_at[at].count;
    chooser->queue[chooser->queue_count++] = at;
}

/* Lower switches for which `at` is a candidate take it, unless another fixed switch is cheaper. */
static void invite(Chooser *chooser, uint32_t at, uint32_t on_trunk)
{
    const RouteMesh *mesh = chooser->mesh;
    const MeshSpan span = mesh->spans[at];
    const uint8_t height = mesh->order[at].height;

    for (uint32_t i = span.first; i < span.end; i++) {
        uint32_t lower = mesh->links[i].peer, link = mesh->links[i].back;

        if (mesh->order[lower].height >= height || lower == on_trunk ||
            !reach_allows(chooser->row[lower], &mesh->links[link], chooser->row[at]))
            continue;
        Seat *seat = &chooser->seats[lower];
        uint64_t cost = chooser->seats[at].cost + chooser->routing->loads[link];

        if (seat->priced != chooser->fixed)
            fix(chooser, lower);
        else if (cost > seat->cost || (cost == seat->cost && link > seat->link))
            continue;
        take_link(chooser, seat, link, cost);
    }
}

/* Fixes the sample's path but for its first hop, and the switches that can climb to a fixed one, nearest first. */
static void join_trunk(Chooser *chooser, uint32_t sample)
{
    uint32_t length = reach_distance(chooser->row[sample]), head = 0;

    for (uint32_t at = sample, distance = length; distance > 0;) {
        at = chooser->seats[at].next;
        chooser->trunk[--distance] = at;
    }
    for (uint32_t distance = 1; head < chooser->queue_count; distance++) {
        uint32_t on_trunk = distance < length ? chooser->trunk[distance] : ROUTE_NO_SWITCH;
        uint32_t level_end = chooser->queue_count;

        if (on_trunk != ROUTE_NO_SWITCH)
            fix(chooser, on_trunk);
        for (; head < level_end; head++)
            if (chooser->mesh->order[chooser->queue[head]].height > 0)
                invite(chooser, chooser->queue[head], on_trunk);
    }
}

static void fix_path(Chooser *chooser, uint32_t at)
{
    if (chooser->seats[chooser->seats[at].next].priced != chooser->fixed)
        fix_path(chooser, chooser->seats[at].next);
    fix(chooser, at);
}

static void route_other_senders(Chooser *chooser)
{
    for (uint32_t i = 0; i < chooser->sender_count; i++) {
        uint32_t at = chooser->senders[i];

        if (chooser->seats[at].priced == chooser->fixed)
            continue;
        if (chooser->seats[at].priced < chooser->pass)
            price(chooser, at);
        fix_path(chooser, at);
    }
}

static void write_entries(Chooser *chooser, uint16_t lid)
{
    Routing *routing = chooser->routing;
    uint64_t *loads = routing->loads;
    const uint32_t *queue = chooser->queue;
    Seat *seats = chooser->seats;

    for (uint32_t i = chooser->queue_count - 1; i > 0; i--) {
        const Seat seat = seats[queue[i]];

        loads[seat.link] += (uint64_t)seat.flow * seat.weight;
        seats[seat.next].flow += seat.flow;
        routing_write(routing, queue[i], lid, seat.port);
    }
}

static void route_host(Chooser *chooser, uint16_t lid, uint32_t sample)
{
    chooser->pass = chooser->fixed + 1;
    chooser->fixed += 3;
    chooser->queue_count = 0;
    chooser->seats[chooser->target].cost = 0;
    fix(chooser, chooser->target);
    price(chooser, sample);
    join_trunk(chooser, sample);
    chooser->pass++; /* Switches that joined may have left their cheapest paths. */
    route_other_senders(chooser);
    write_entries(chooser, lid);
}

/* The distance from the target at which most other hosts lie. */
static unsigned usual_distance(const Chooser *chooser)
{
    uint32_t *hosts = g_new0(uint32_t, chooser->mesh->switch_count);
    unsigned usual = 0;

    for (uint32_t i = 0; i < chooser->sender_count; i++) {
        uint32_t at = chooser->senders[i];
        unsigned distance = reach_distance(chooser->row[at]);

        hosts[distance] += distance > 0 ? chooser->routing->hosts_at[at].count : 0;
        if (hosts[distance] > hosts[usual])
            usual = distance;
    }
    g_free(hosts);
    return usual;
}

static uint32_t next_sample(Chooser *chooser, unsigned distance)
{
    do
        chooser->sample = chooser->sample + 1 == chooser->sender_count ? 0 : chooser->sample + 1;
    while (reach_distance(chooser->row[chooser->senders[chooser->sample]]) != distance);
    return chooser->senders[chooser->sample];
}

static void route_hosts_of(Chooser *chooser, uint32_t target, const bool *is_new)
{
    const Routing *routing = chooser->routing;
    const EndSpan *span = &routing->hosts_at[target];
    unsigned distance = 0;

    chooser->target = target;
    chooser->row = routing_row(routing, target);
    for (const RouteEnd *host = &routing->hosts[span->first]; host < &routing->hosts[span->first + span->count];
         host++) {
        if (is_new && !is_new[host->lid])
            continue;
        distance = distance ? distance : usual_distance(chooser);
        route_host(chooser, host->lid, next_sample(chooser, distance));
    }
}

void routing_choose_ports(Routing *routing, const bool *is_new)
{
    const RouteMesh *mesh = routing->mesh;
    Chooser chooser = {.routing = routing,
                       .mesh = mesh,
                       .senders = g_new(uint32_t, mesh->switch_count),
                       .listings = g_new0(Listing, mesh->switch_count),
                       .candidates = g_new0(Candidate, mesh->link_count),
                       .seats = g_new0(Seat, mesh->switch_count),
                       .queue = g_new0(uint32_t, mesh->switch_count),
                       .trunk = g_new0(uint32_t, mesh->switch_count)};

    for (uint32_t rank = 0; rank < mesh->switch_count; rank++) {
        chooser.listings[rank].target = ROUTE_NO_SWITCH;
        if (routing->hosts_at[mesh->by_rank[rank]].count > 0)
            chooser.senders[chooser.sender_count++] = mesh->by_rank[rank];
    }
    if (chooser.sender_count > 1)
        for (uint32_t i = 0; i < chooser.sender_count; i++)
            route_hosts_of(&chooser, chooser.senders[i], is_new);
    g_free(chooser.senders);
    g_free(chooser.listings);
    g_free(chooser.candidates);
    g_free(chooser.seats);
    g_free(chooser.queue);
    g_free(chooser.trunk);
}
