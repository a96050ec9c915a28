#include "route/distances.h"

#include <string.h>

enum { BATCH = 64, MAX_DISTANCE = UINT16_MAX / REACH_HOP - 1 };

/* A switch in a breadth-first search from a batch of destinations, with one bit for each. */
typedef struct {
    uint64_t by_up, by_down; /* Offered by a candidate of that direction. */
    uint64_t reached;
} Offers;

typedef struct {
    uint32_t at;
    uint64_t all, descending;
} Front;

static void offer(const RouteMesh *mesh, const Front *front, unsigned distance, Offers *offers)
{
    const MeshSpan span = mesh->spans[front->at];

    for (uint32_t i = span.first; i < span.first_up; i++)
        offers[mesh->links[i].peer].by_up |= mesh->links[i].is_end ? 0 : front->all;
    if (!front->descending)
        return;
    for (uint32_t i = span.first_up; i < span.end; i++)
        offers[mesh->links[i].peer].by_down |= mesh->links[i].is_end && distance > 0 ? 0 : front->descending;
}

/* Records the switches that are first reached at `distance`, and lists them in `fronts`. */
static uint32_t accept_offers(const RouteMesh *mesh, unsigned distance, Offers *offers, Front *fronts, Reach *rows)
{
    uint32_t count = 0;

    g_assert(distance <= MAX_DISTANCE);
    for (uint32_t at = 0; at < mesh->switch_count; at++) {
        uint64_t fresh = (offers[at].by_up | offers[at].by_down) & ~offers[at].reached, climbs = offers[at].by_up;

        if (!fresh)
            continue;
        offers[at].reached |= fresh;
        fronts[count++] = (Front){.at = at, .all = fresh, .descending = fresh & ~climbs};
        for (; fresh; fresh &= fresh - 1) {
            size_t bit = (size_t)__builtin_ctzll(fresh);

            rows[bit * mesh->switch_count + at] = (Reach)(distance * REACH_HOP | (climbs >> bit & REACH_CLIMBS));
        }
    }
    return count;
}

static bool has_candidate_besides(const RouteMesh *mesh, const Reach *row, uint32_t at, uint32_t peer)
{
    for (uint32_t i = mesh->spans[at].first; i < mesh->spans[at].end; i++)
        if (mesh->links[i].peer != peer && route_is_candidate(row, at, &mesh->links[i]))
            return true;
    return false;
}

/* Keeps transit out of the pivot if no switch needs it, so that the pivot's own hosts may use all of its links. */
static void try_to_close_pivot(const RouteMesh *mesh, Reach *row)
{
    uint32_t pivot = mesh->by_rank[0];
    unsigned distance = reach_distance(row[pivot]);

    if (distance == 0)
        return;
    for (uint32_t i = mesh->spans[pivot].first; i < mesh->spans[pivot].end; i++) {
        const MeshLink *link = &mesh->links[i];

        if (link->is_end)
            distance = MIN(distance, reach_distance(row[link->peer]) + 1);
        else if (row[link->peer] != 0 && !has_candidate_besides(mesh, row, link->peer, pivot))
            return;
    }
    row[pivot] = (Reach)(distance * REACH_HOP | REACH_CLIMBS);
}

Reach *route_distances(const RouteMesh *mesh)
{
    size_t size = mesh->switch_count;
    Reach *rows = g_new(Reach, size * size);
    Offers *offers = g_new(Offers, size);
    Front *fronts = g_new(Front, size);

    for (size_t base = 0; base < size; base += BATCH) {
        uint32_t count;

        memset(offers, 0, size * sizeof(*offers));
        for (size_t bit = 0; bit < MIN(BATCH, size - base); bit++)
            offers[base + bit].by_down = UINT64_C(1) << bit;
        for (unsigned distance = 0; (count = accept_offers(mesh, distance, offers, fronts, &rows[base * size]));
             distance++)
            for (uint32_t i = 0; i < count; i++)
                offer(mesh, &fronts[i], distance, offers);
    }
    for (size_t target = 0; target < size; target++)
        try_to_close_pivot(mesh, &rows[target * size]);
    g_free(offers);
    g_free(fronts);
    return rows;
}

void route_sort_by_distance(const Reach *row, uint32_t count, uint32_t *switches)
{
    uint32_t *starts = g_new0(uint32_t, count + (size_t)1);

    for (uint32_t at = 0; at < count; at++)
        starts[reach_distance(row[at]) + 1]++;
    for (uint32_t distance = 1; distance < count; distance++)
        starts[distance] += starts[distance - 1];
    for (uint32_t at = 0; at < count; at++)
        switches[starts[reach_distance(row[at])]++] = at;
    g_free(starts);
}
