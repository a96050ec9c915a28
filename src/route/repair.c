#include "route/repair.h"

#include <string.h>

#include "route/stages.h"

enum { WORD_BITS = 64 };

typedef struct {
    Routing *routing;
    Routing *last;   /* Of the last update, or NULL. */
    Routing *before; /* The same, unless a switch has come or gone. Its loads are then kept right and inherited. */
    uint32_t *was;   /* By switch, its place in `last`, or ROUTE_NO_SWITCH. */
    const bool *is_new;
    uint32_t size, words;
    uint64_t *open;     /* By destination switch, a bit for each switch that has lost an entry towards it. */
    uint32_t *checked;  /* By switch, one more than the last destination for which it was checked. */
    uint32_t *switches; /* The open ones of the destination in hand, nearest first. */
} Repair;

static uint64_t *open_word(const Repair *repair, uint32_t target, uint32_t at)
{
    return &repair->open[(size_t)target * repair->words + at / WORD_BITS];
}

static bool is_candidate_port(const Routing *routing, uint32_t target, uint32_t at, uint8_t port)
{
    uint32_t link = route_mesh_link(routing->mesh, at, port);

    return link != MESH_NO_LINK && route_is_candidate(routing_row(routing, target), at, &routing->mesh->links[link]);
}

static bool is_loaded(const RouteEnd *end, uint32_t lid)
{
    return end->is_host && lid == end->lid;
}

/* For an entry that is away from home or no candidate. */
static void review_entry(Repair *repair, uint32_t at, const RouteEnd *end, uint32_t lid)
{
    Routing *routing = repair->routing, *before = repair->before;
    uint8_t port = route_entry(routing->tables, at, lid), home = route_entry(routing->home, at, lid);
    bool goes_home = is_candidate_port(routing, end->at, at, home);

    if (!goes_home && is_candidate_port(routing, end->at, at, port))
        return;
    if (before && is_loaded(end, lid))
        routing_add_flow(before, at, end, -(int64_t)routing_flow_through(before, at, end));
    if (goes_home && !before) { /* There are no loads yet to keep right. */
        route_set_entry(routing->tables, at, lid, home);
        return;
    }
    route_set_entry(routing->tables, at, lid, ROUTE_NO_PORT);
    *open_word(repair, end->at, at) |= UINT64_C(1) << at % WORD_BITS;
}

static void check_switch(Repair *repair, uint32_t target, uint32_t at)
{
    const Routing *routing = repair->routing;
    const RouteEnd *first = &routing->ends[routing->ends_at[target].first],
                   *last = first + routing->ends_at[target].count;
    const RouteTables tables = *routing->tables, home = *routing->home;
    const MeshLink *links = &routing->mesh->links[routing->mesh->spans[at].first];
    const uint8_t *slots = routing->mesh->slots[at];
    const Reach *row = routing_row(routing, target);

    if (at == target || repair->checked[at] == target + 1)
        return;
    repair->checked[at] = target + 1;
    for (const RouteEnd *end = first; end < last; end++) {
        for (uint32_t lid = end->lid, stop = lid + (1U << end->lmc); lid < stop; lid++) {
            uint8_t port = route_entry(&tables, at, lid);
            bool is_settled = port == route_entry(&home, at, lid) && slots[port] != MESH_NO_SLOT &&
                              route_is_candidate(row, at, &links[slots[port]]);

            if (!is_settled && !repair->is_new[end->lid])
                review_entry(repair, at, end, lid);
        }
    }
}

static void clear_unused_lids(Routing *routing)
{
    uint32_t lid_count = routing->tables->page_count * ROUTE_PAGE_LIDS, count = 0;
    g_autofree bool *is_used = g_new0(bool, lid_count);
    g_autofree uint32_t *unused = g_new(uint32_t, lid_count);

    for (const RouteEnd *end = routing->ends; end < routing->ends + routing->end_count; end++)
        memset(&is_used[end->lid], true, route_lid_count(end));
    for (uint32_t lid = 0; lid < lid_count; lid++)
        if (!is_used[lid])
            unused[count++] = lid;
    for (uint32_t at = 0; at < routing->mesh->switch_count; at++)
        for (uint32_t i = 0; i < count; i++)
            route_set_entry(routing->tables, at, unused[i], ROUTE_NO_PORT);
}

static void check_everything(Repair *repair)
{
    Routing *routing = repair->routing;

    routing->distances = route_distances(routing->mesh);
    for (uint32_t rank = 0; rank < repair->size; rank++)
        for (uint32_t at = 0; at < repair->size; at++)
            check_switch(repair, routing->mesh->by_rank[rank], at);
}

/* True if the same switches are there. */
static bool match_switches(Repair *repair)
{
    const Routing *last = repair->last;
    uint32_t old = 0, matches = 0;

    for (uint32_t at = 0; at < repair->size; at++) {
        uint64_t guid = repair->routing->guids[at];

        while (old < last->mesh->switch_count && last->guids[old] < guid)
            old++;
        repair->was[at] = old < last->mesh->switch_count && last->guids[old] == guid ? old : ROUTE_NO_SWITCH;
        matches += repair->was[at] != ROUTE_NO_SWITCH;
    }
    return matches == repair->size && matches == last->mesh->switch_count;
}

static bool has_same_links(const Repair *repair, uint32_t at)
{
    const RouteMesh *mesh = repair->routing->mesh, *last = repair->last->mesh;
    const MeshSpan span = mesh->spans[at];
    uint32_t was = repair->was[at];

    if (was == ROUTE_NO_SWITCH || span.end - span.first != last->spans[was].end - last->spans[was].first)
        return false;
    for (const MeshLink *link = &mesh->links[span.first]; link < &mesh->links[span.end]; link++) {
        uint32_t index = route_mesh_link(last, was, link->port);
        const MeshLink *old = index == MESH_NO_LINK ? NULL : &last->links[index];

        if (!old || old->peer != repair->was[link->peer] || old->is_up != link->is_up || old->is_end != link->is_end ||
            old->binds != link->binds)
            return false;
    }
    return true;
}

static void check_around_changed_reaches(Repair *repair, uint32_t target)
{
    const RouteMesh *mesh = repair->routing->mesh;
    const uint32_t *was = repair->was;
    const Reach *row = routing_row(repair->routing, target);
    const Reach *old_row = was[target] == ROUTE_NO_SWITCH ? NULL : routing_row(repair->last, was[target]);

    if (repair->before && memcmp(row, routing_row(repair->before, target), repair->size * sizeof(*row)) == 0)
        return;
    for (uint32_t at = 0; at < repair->size; at++) {
        /* A new switch and its neighbours are checked for their links. */
        if (old_row && (was[at] == ROUTE_NO_SWITCH || row[at] == old_row[was[at]]))
            continue;
        check_switch(repair, target, at);
        for (uint32_t link = mesh->spans[at].first; old_row && link < mesh->spans[at].end; link++)
            check_switch(repair, target, mesh->links[link].peer);
    }
}

static void inherit_loads(Routing *routing, const Routing *before)
{
    const RouteMesh *mesh = routing->mesh;

    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        for (uint32_t link = mesh->spans[at].first; link < mesh->spans[at].end; link++) {
            uint32_t old = route_mesh_link(before->mesh, at, mesh->links[link].port);

            if (old == MESH_NO_LINK)
                continue;
            uint16_t weight = mesh->links[link].weight, old_weight = before->mesh->links[old].weight;

            routing->loads[link] = weight == old_weight ? before->loads[old] : before->loads[old] / old_weight * weight;
        }
    }
    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        uint32_t new_senders = routing->hosts_at[at].count - before->hosts_at[at].count;

        for (uint32_t i = 0; new_senders > 0 && i < routing->host_count; i++)
            routing_add_flow(routing, at, &routing->hosts[i], new_senders);
    }
}

static void check_changes(Repair *repair)
{
    Routing *routing = repair->routing;
    uint32_t count = 0;

    for (uint32_t at = 0; at < repair->size; at++)
        if (!has_same_links(repair, at))
            repair->switches[count++] = at;
    bool is_changed = count || !repair->before;

    routing->distances = is_changed ? route_distances(routing->mesh) : g_steal_pointer(&repair->last->distances);
    repair->last->tables = routing->tables;
    for (uint32_t target = 0; is_changed && target < repair->size; target++) {
        for (uint32_t i = 0; i < count; i++)
            check_switch(repair, target, repair->switches[i]);
        check_around_changed_reaches(repair, target);
    }
}

static int by_distance(const void *first, const void *second, void *data)
{
    const Reach *row = data;

    return (int)reach_distance(row[*(const uint32_t *)first]) - (int)reach_distance(row[*(const uint32_t *)second]);
}

static uint32_t list_open_switches(Repair *repair, uint32_t target)
{
    uint32_t count = 0;

    for (uint32_t first = 0; first < repair->size; first += WORD_BITS)
        for (uint64_t bits = *open_word(repair, target, first); bits; bits &= bits - 1)
            repair->switches[count++] = first + (uint32_t)__builtin_ctzll(bits);
    g_qsort_with_data(repair->switches, (int)count, sizeof(uint32_t), by_distance,
                      (void *)routing_row(repair->routing, target));
    return count;
}

typedef void (*Refill)(Routing *routing, uint32_t at, const RouteEnd *end, uint32_t lid);

static void refill_from_home(Routing *routing, uint32_t at, const RouteEnd *end, uint32_t lid)
{
    uint8_t home = route_entry(routing->home, at, lid);

    if (!is_candidate_port(routing, end->at, at, home))
        return;
    route_set_entry(routing->tables, at, lid, home);
    if (is_loaded(end, lid))
        routing_add_flow(routing, at, end, routing_flow_through(routing, at, end));
}

static void refill_by_load(Routing *routing, uint32_t at, const RouteEnd *end, uint32_t lid)
{
    if (end->is_host && lid != end->lid)
        return;
    uint32_t flow = end->is_host ? routing_flow_through(routing, at, end) : 0;

    if (flow > 0)
        routing_reseat(routing, at, end, flow, UINT64_MAX);
    else
        routing_write(routing, at, lid, routing_default_port(routing, at, end->at, end->port));
}

static void refill_offset(Routing *routing, uint32_t at, const RouteEnd *end, uint32_t lid)
{
    uint32_t host = routing->hosts_at[end->at].first;

    while (routing->hosts[host].lid != end->lid)
        host++;
    routing_write(routing, at, lid, routing_offset_port(routing, at, host, lid - end->lid));
}

static void refill_open_entries(Repair *repair, Refill refill)
{
    Routing *routing = repair->routing;
    uint32_t count = 0;

    for (uint32_t i = 0; i < routing->end_count; i++) {
        const RouteEnd *end = &routing->ends[i];

        if (i == routing->ends_at[end->at].first)
            count = list_open_switches(repair, end->at);
        for (uint32_t lid = end->lid; count && !repair->is_new[end->lid] && lid < end->lid + route_lid_count(end);
             lid++)
            for (const uint32_t *at = repair->switches; at < repair->switches + count; at++)
                if (route_entry(routing->tables, *at, lid) == ROUTE_NO_PORT)
                    refill(routing, *at, end, lid);
    }
}

/* New ends get defaults, which the choice of ports then replaces where hosts send. */
static bool begin_new_ends(Routing *routing, const bool *is_new)
{
    bool has_new_host = false;

    for (const RouteEnd *end = routing->ends; end < routing->ends + routing->end_count; end++) {
        uint32_t count = end->is_host ? 1 : route_lid_count(end);

        for (uint32_t offset = 0; offset < route_lid_count(end); offset++)
            routing_write(routing, end->at, end->lid + offset, end->port);
        if (!is_new[end->lid])
            continue;
        has_new_host |= end->is_host;
        for (uint32_t at = 0; at < routing->mesh->switch_count; at++)
            for (uint32_t offset = 0; at != end->at && offset < count; offset++)
                routing_write(routing, at, end->lid + offset, routing_default_port(routing, at, end->at, 0));
    }
    return has_new_host;
}

static void finish_new_hosts(Routing *routing, const bool *is_new)
{
    routing_choose_ports(routing, is_new);
    for (const RouteEnd *host = routing->hosts; host < routing->hosts + routing->host_count; host++)
        for (uint32_t at = 0; is_new[host->lid] && at < routing->mesh->switch_count; at++)
            for (uint32_t offset = 1; at != host->at && offset < route_lid_count(host); offset++)
                refill_offset(routing, at, host, host->lid + offset);
}

void routing_repair(Routing *routing, Routing *last, const bool *is_new)
{
    uint32_t size = routing->mesh->switch_count, words = (size + WORD_BITS - 1) / WORD_BITS;
    Repair repair = {.routing = routing,
                     .last = last,
                     .was = g_new(uint32_t, size),
                     .is_new = is_new,
                     .size = size,
                     .words = words,
                     .open = g_new0(uint64_t, (size_t)size * words),
                     .checked = g_new0(uint32_t, size),
                     .switches = g_new(uint32_t, size)};

    repair.before = last && match_switches(&repair) ? last : NULL;
    if (last)
        check_changes(&repair);
    else
        check_everything(&repair);
    if (repair.before) {
        inherit_loads(routing, last);
        refill_open_entries(&repair, refill_from_home);
    } else {
        clear_unused_lids(routing);
        routing_count_loads(routing);
    }
    refill_open_entries(&repair, refill_by_load);
    if (begin_new_ends(routing, is_new))
        finish_new_hosts(routing, is_new);
    refill_open_entries(&repair, refill_offset);
    g_free(repair.was);
    g_free(repair.open);
    g_free(repair.checked);
    g_free(repair.switches);
}
