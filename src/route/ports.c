/* Port choice by load, one host at a time. Flows to one host never compete in a permutation, so they should share
 * links: one cheap path is the trunk, and other switches join it where they can. */
#include "route/stages.h"

typedef struct {
    uint32_t link, next;
    uint16_t weight;
    uint8_t port;
} Candidate;

/* A switch's way to the host that is being routed. */
typedef struct {
    uint64_t cost;
    Candidate way;
    uint32_t flow, hosts;
    uint32_t priced; /* The seat holds for as long as this is at least Chooser.pass. */
} Seat;

/* A switch's candidates towards one destination switch, listed when they are first needed. */
typedef struct {
    uint32_t target;
    uint32_t count;
} Listing;

/* A link that climbs to the switch in whose list it is. */
typedef struct {
    uint32_t from, index;
    MeshLink link;
} Climb;

typedef struct {
    Routing *routing;
    const RouteMesh *mesh;
    uint32_t *senders; /* The switches with hosts, by rank. */
    uint32_t sender_count, sample;

    uint32_t target;
    const Reach *row;
    Listing *listings;
    Candidate *candidates; /* A switch's list starts where its links do. */
    Climb *climbs;
    uint32_t *first_climb; /* By switch, and one more for the end. */

    Seat *seats;
    uint32_t pass;   /* Rises whenever prices go stale. */
    uint32_t fixed;  /* The value of Seat.priced that marks a final choice for this host. */
    uint32_t *queue; /* The fixed switches, each after its next hop. */
    uint32_t queue_count, fixed_senders;
    uint32_t *trunk; /* By distance. */
} Chooser;

G_GNUC_NO_INLINE static void list_candidates(Chooser *chooser, uint32_t at)
{
    const RouteMesh *mesh = chooser->mesh;
    const MeshSpan span = mesh->spans[at];
    const Reach *row = chooser->row, here = row[at];
    uint32_t count = 0;

    for (uint32_t i = span.first; i < span.end; i++) {
        const MeshLink *link = &mesh->links[i];

        if (reach_allows(here, link, row[link->peer]))
            chooser->candidates[span.first + count++] = (Candidate){i, link->peer, link->weight, link->port};
    }
    chooser->listings[at] = (Listing){chooser->target, count};
}

/* Most switches that are priced are at the top of a tree, and have one way down. False if `at` needs a search. */
static inline bool price_only_way(Chooser *chooser, uint32_t at)
{
    if (chooser->listings[at].target != chooser->target || chooser->listings[at].count != 1)
        return false;
    const Candidate *way = &chooser->candidates[chooser->mesh->spans[at].first];
    Seat *seats = chooser->seats;

    if (seats[way->next].priced < chooser->pass)
        return false;
    seats[at].cost = seats[way->next].cost + chooser->routing->loads[way->link];
    seats[at].way = *way;
    seats[at].priced = chooser->pass;
    return true;
}

/* Finds the cheapest path from `at` that keeps to the choices of fixed switches. */
static void price(Chooser *chooser, uint32_t at)
{
    const uint64_t *loads = chooser->routing->loads;
    const uint32_t pass = chooser->pass;
    Seat *seats = chooser->seats;
    const Candidate *candidates = &chooser->candidates[chooser->mesh->spans[at].first];
    uint32_t best = 0;
    uint64_t least = UINT64_MAX;

    if (chooser->listings[at].target != chooser->target)
        list_candidates(chooser, at);
    for (uint32_t i = 0, count = chooser->listings[at].count; i < count; i++) {
        const Seat *onward = &seats[candidates[i].next];

        if (onward->priced < pass && !price_only_way(chooser, candidates[i].next))
            price(chooser, candidates[i].next);
        uint64_t cost = onward->cost + loads[candidates[i].link];

        best = cost < least ? i : best;
        least = MIN(cost, least);
    }
    seats[at].cost = least;
    seats[at].way = candidates[best];
    seats[at].priced = pass;
}

static void fix(Chooser *chooser, uint32_t at)
{
    chooser->seats[at].priced = chooser->fixed;
    chooser->seats[at].flow = chooser->seats[at].hosts;
    chooser->fixed_senders += chooser->seats[at].hosts > 0;
    chooser->queue[chooser->queue_count++] = at;
}

/* Lower switches for which `at` is a candidate take it, unless another fixed switch is cheaper. */
static void invite(Chooser *chooser, uint32_t at, uint32_t on_trunk)
{
    const Climb *climb = &chooser->climbs[chooser->first_climb[at]],
                *end = &chooser->climbs[chooser->first_climb[at + 1]];

    if (climb == end)
        return;
    const uint64_t *loads = chooser->routing->loads, onward = chooser->seats[at].cost;
    const Reach *row = chooser->row, there = row[at];
    const uint32_t fixed = chooser->fixed;
    Seat *seats = chooser->seats;
    /* What fix() does is done here on copies, which the compiler can keep in registers. */
    uint32_t *queue = chooser->queue, queued = chooser->queue_count, senders = 0;

    for (; climb < end; climb++) {
        if (climb->from == on_trunk || !reach_allows(row[climb->from], &climb->link, there))
            continue;
        Seat *seat = &seats[climb->from];
        uint64_t cost = onward + loads[climb->index];

        if (seat->priced != fixed) {
            seat->priced = fixed;
            seat->flow = seat->hosts;
            senders += seat->hosts > 0;
            queue[queued++] = climb->from;
        } else if (cost > seat->cost || (cost == seat->cost && climb->index > seat->way.link)) {
            continue;
        }
        seat->cost = cost;
        seat->way = (Candidate){climb->index, at, climb->link.weight, climb->link.port};
    }
    chooser->queue_count = queued;
    chooser->fixed_senders += senders;
}

/* Fixes the sample's path but for its first hop, and the switches that can climb to a fixed one, nearest first. */
static void join_trunk(Chooser *chooser, uint32_t sample)
{
    uint32_t length = reach_distance(chooser->row[sample]), head = 0;

    for (uint32_t at = sample, distance = length; distance > 0;) {
        at = chooser->seats[at].way.next;
        chooser->trunk[--distance] = at;
    }
    for (uint32_t distance = 1; head < chooser->queue_count; distance++) {
        uint32_t on_trunk = distance < length ? chooser->trunk[distance] : ROUTE_NO_SWITCH;
        uint32_t level_end = chooser->queue_count;

        if (on_trunk != ROUTE_NO_SWITCH)
            fix(chooser, on_trunk);
        for (; head < level_end; head++)
            invite(chooser, chooser->queue[head], on_trunk);
    }
}

static void fix_path(Chooser *chooser, uint32_t at)
{
    if (chooser->seats[chooser->seats[at].way.next].priced != chooser->fixed)
        fix_path(chooser, chooser->seats[at].way.next);
    fix(chooser, at);
}

static void route_other_senders(Chooser *chooser)
{
    for (uint32_t i = 0; chooser->fixed_senders < chooser->sender_count; i++) {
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
    /* A full computation owns every page and has no home, and spends much of its time here. */
    const bool is_full = !routing->home;
    uint8_t *const *pages =
        (uint8_t *const *)&routing->tables->pages[route_page_index(routing->tables, 0, lid / ROUTE_PAGE_LIDS)];

    for (uint32_t i = chooser->queue_count - 1; i > 0; i--) {
        const Candidate way = seats[queue[i]].way;
        const uint32_t flow = seats[queue[i]].flow;

        loads[way.link] += (uint64_t)flow * way.weight;
        seats[way.next].flow += flow;
        if (is_full)
            pages[queue[i]][lid % ROUTE_PAGE_LIDS] = way.port;
        else
            routing_write(routing, queue[i], lid, way.port);
    }
}

static void route_host(Chooser *chooser, uint16_t lid, uint32_t sample)
{
    chooser->pass = chooser->fixed + 1;
    chooser->fixed += 3;
    chooser->queue_count = chooser->fixed_senders = 0;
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

static void list_climbs(Chooser *chooser)
{
    const RouteMesh *mesh = chooser->mesh;
    uint32_t count = 0;

    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        for (const MeshLink *link = &mesh->links[mesh->spans[at].first]; link < &mesh->links[mesh->spans[at].end];
             link++)
            if (mesh->order[link->peer].height < mesh->order[at].height)
                chooser->climbs[count++] = (Climb){link->peer, link->back, mesh->links[link->back]};
        chooser->first_climb[at + 1] = count;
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
                       .climbs = g_new(Climb, mesh->link_count),
                       .first_climb = g_new0(uint32_t, mesh->switch_count + (size_t)1),
                       .seats = g_new0(Seat, mesh->switch_count),
                       .queue = g_new0(uint32_t, mesh->switch_count),
                       .trunk = g_new0(uint32_t, mesh->switch_count)};

    for (uint32_t rank = 0; rank < mesh->switch_count; rank++) {
        uint32_t at = mesh->by_rank[rank];

        chooser.listings[at].target = ROUTE_NO_SWITCH;
        chooser.seats[at].hosts = routing->hosts_at[at].count;
        if (chooser.seats[at].hosts > 0)
            chooser.senders[chooser.sender_count++] = at;
    }
    list_climbs(&chooser);
    if (chooser.sender_count > 1)
        for (uint32_t i = 0; i < chooser.sender_count; i++)
            route_hosts_of(&chooser, chooser.senders[i], is_new);
    g_free(chooser.senders);
    g_free(chooser.listings);
    g_free(chooser.candidates);
    g_free(chooser.climbs);
    g_free(chooser.first_climb);
    g_free(chooser.seats);
    g_free(chooser.queue);
    g_free(chooser.trunk);
}
