/* A tree in which each switch has at most one link to an earlier switch makes only legal turns, whoever sends. Each
 * MLID steers its tree towards a guide of its own, which spreads the groups over the top of the fabric. */
#include "route/tree.h"

#include <string.h>
#include <xxhash.h>

#include "route/hops.h"
#include "route/mesh.h"

enum { GUIDES_TRIED = 32, MEMBERS_PER_DETOUR = 32 };

typedef struct {
    uint32_t at;
    uint32_t *hops; /* By switch; NULL until a tree needs them. */
} Guide;

struct RouteTrees {
    const RouteGraph *graph;
    RouteMesh *mesh;
    Guide *guides; /* The switches at the top of the fabric. */
    uint32_t guide_count;
    bool *in_tree; /* By switch, for the tree in hand. */
};

/* The height at which paths between leaves turn. The greatest height will not do: an empty leaf can lie above that. */
static uint32_t top_height(const RouteGraph *graph, const RouteMesh *mesh)
{
    g_autofree uint32_t *hops = route_hops(graph, mesh->by_rank, MIN(graph->switch_count, 1));
    uint32_t greatest = 0, leaves = 0, sum = 0;

    for (uint32_t at = 0; at < graph->switch_count; at++) {
        greatest = MAX(greatest, mesh->order[at].height);
        if (mesh->order[at].height == 0 && hops[at] > 0) {
            leaves++;
            sum += hops[at];
        }
    }
    return leaves ? MIN(greatest, (sum + leaves) / (2 * leaves)) : greatest;
}

RouteTrees *route_trees_new(const RouteGraph *graph, const RoutePlace *order)
{
    RouteTrees *trees = g_new0(RouteTrees, 1);

    trees->graph = graph;
    trees->mesh = route_mesh_new(graph, order);
    trees->guides = g_new0(Guide, graph->switch_count);
    trees->in_tree = g_new(bool, graph->switch_count);
    uint32_t top = top_height(graph, trees->mesh);

    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (order[at].height == top)
            trees->guides[trees->guide_count++].at = at;
    return trees;
}

void route_trees_free(RouteTrees *trees)
{
    if (!trees)
        return;
    for (uint32_t i = 0; i < trees->guide_count; i++)
        g_free(trees->guides[i].hops);
    route_mesh_free(trees->mesh);
    g_free(trees->guides);
    g_free(trees->in_tree);
    g_free(trees);
}

/* The same on every machine, whatever its byte order. */
static uint64_t hash(uint16_t mlid, uint64_t value)
{
    uint64_t bytes = GUINT64_TO_LE(value);

    return XXH3_64bits_withSeed(&bytes, sizeof(bytes), mlid);
}

/* Here and below the greatest hash wins, so a choice changes only if what it chose is lost. */
static Guide *next_guide(RouteTrees *trees, uint16_t mlid, uint64_t *ceiling)
{
    Guide *best = NULL;
    uint64_t most = 0;

    for (Guide *guide = trees->guides; guide < trees->guides + trees->guide_count; guide++) {
        uint64_t score = hash(mlid, trees->graph->switches[guide->at].guid);

        if (score <= *ceiling && score >= most) {
            most = score;
            best = guide;
        }
    }
    *ceiling = most ? most - 1 : 0;
    if (best && !best->hops)
        best->hops = route_hops(trees->graph, &best->at, 1);
    return best;
}

/* Members that cannot climb straight to the guide join the others by a detour, often through the pivot. */
static uint32_t count_detours(const RouteTrees *trees, const Guide *guide)
{
    const RoutePlace *order = trees->mesh->order;
    uint32_t count = 0;

    for (uint32_t at = 0; at < trees->mesh->switch_count; at++)
        count += trees->in_tree[at] && order[at].height == 0 && guide->hops[at] > order[guide->at].height;
    return count;
}

/* A small tree moves to another guide rather than take a detour. For a large one that would be too great a change. */
static const uint32_t *hops_to_guide(RouteTrees *trees, uint16_t mlid, uint32_t members)
{
    uint64_t ceiling = UINT64_MAX;
    const Guide *best = next_guide(trees, mlid, &ceiling);
    uint32_t least = count_detours(trees, best);

    for (uint32_t tried = 1; tried < MIN(GUIDES_TRIED, trees->guide_count) && least > members / MEMBERS_PER_DETOUR;
         tried++) {
        const Guide *guide = next_guide(trees, mlid, &ceiling);
        uint32_t detours = guide ? count_detours(trees, guide) : least;

        best = detours < least ? guide : best;
        least = MIN(least, detours);
    }
    return best->hops;
}

/* The link to the earlier neighbour nearest the guide. Ties go to one in the tree, and then by a hash. */
static const MeshLink *choose_parent(const RouteTrees *trees, uint16_t mlid, const uint32_t *hops, uint32_t at)
{
    const RouteMesh *mesh = trees->mesh;
    const MeshLink *best = NULL;
    uint32_t least = UINT32_MAX;
    uint64_t most = 0;

    for (const MeshLink *link = &mesh->links[mesh->spans[at].first_up]; link < &mesh->links[mesh->spans[at].end];
         link++) {
        uint32_t cost = 2 * hops[link->peer] + !trees->in_tree[link->peer];

        if (cost > least)
            continue;
        uint64_t score = hash(mlid, trees->graph->switches[at].guid ^ (uint64_t)link->port << 56);

        if (cost < least || score > most) {
            least = cost;
            most = score;
            best = link;
        }
    }
    g_assert(best); /* Only the pivot lacks an earlier neighbour, and only the pivot's end links lead up. */
    return best;
}

void route_tree(RouteTrees *trees, uint16_t mlid, const uint32_t *switches, uint32_t count, GArray *links)
{
    const RouteMesh *mesh = trees->mesh;
    uint32_t orphans = 0;

    if (count < 2)
        return;
    memset(trees->in_tree, 0, mesh->switch_count * sizeof(*trees->in_tree));
    for (uint32_t i = 0; i < count; i++) {
        orphans += !trees->in_tree[switches[i]];
        trees->in_tree[switches[i]] = true;
    }

    const uint32_t *hops = hops_to_guide(trees, mlid, orphans);

    for (uint32_t rank = mesh->switch_count - 1; orphans > 1; rank--) {
        uint32_t at = mesh->by_rank[rank];

        if (!trees->in_tree[at])
            continue;
        const MeshLink *link = choose_parent(trees, mlid, hops, at);
        RouteBranch ends[] = {{at, link->port}, {link->peer, link->peer_port}};

        g_array_append_vals(links, ends, G_N_ELEMENTS(ends));
        orphans -= trees->in_tree[link->peer];
        trees->in_tree[link->peer] = true;
    }
}
