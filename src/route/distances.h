/* route/distances.h: how far each switch is from each other by legal paths, and so which links are candidates.
 * Any choice among candidates is complete and free of credit loops. Private to route/; any thread. */
#pragma once
#include "route/mesh.h"

/* Twice a switch's distance from a destination, plus REACH_CLIMBS unless it is descending: it may send packets up, so
 * no link that binds may lead to it. The pivot climbs if it is closed, which lets it use its end links. */
typedef uint16_t Reach;
enum { REACH_CLIMBS = 1, REACH_HOP = 2 };

/* A row for each destination switch, with a Reach for each switch. Free the result with g_free(). */
Reach *route_distances(const RouteMesh *mesh);
/* Lists all switches, nearest the destination of `row` first. */
void route_sort_by_distance(const Reach *row, uint32_t count, uint32_t *switches);

static inline unsigned reach_distance(Reach reach)
{
    return reach / REACH_HOP;
}

/* Whether a switch with the reach `here` may take `link` to a switch with the reach `there`. */
static inline bool reach_allows(Reach here, const MeshLink *link, Reach there)
{
    if (reach_distance(there) + 1 != reach_distance(here) || (link->binds && (there & REACH_CLIMBS)))
        return false;
    return !link->is_end || (link->is_up ? here & REACH_CLIMBS : there == 0);
}

/* Whether `link`, of the switch `at`, is a candidate towards the destination of `row`. */
static inline bool route_is_candidate(const Reach *row, uint32_t at, const MeshLink *link)
{
    return reach_allows(row[at], link, row[link->peer]);
}
