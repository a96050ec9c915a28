/* A tree in which each switch has at most one link to an earlier switch makes only legal turns, whoever sends. Each
 * MLID steers its tree towards a guide of its own, which spreads the groups over the top of the fabric. */
#include "route/tree.h"

#include <string.h>
#include <xxhash.h>

#include "route/hops.h"
#include "route/mesh.h"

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

static const uint32_t *hops_to_guide(RouteTrees *trees, uint16_t mlid)
{
    Guide *guide = &trees->guides[hash(mlid, 0) % trees->guide_count];

    if (!guide->hops)
        guide->hops = route_hops(trees->graph, &guide->at, 1);
    return guide->hops;
}

/* The link to the earlier neighbour nearest the guide. Ties go to one in the tree, and then by a hash. */
static const MeshLink *choose_parent(const RouteTrees *trees, uint16_t mlid, const uint32_t *hops, uint32_t at)
{
    const RouteMesh *mesh = trees->mesh;
    uint32_t best[UINT8_MAX], count = 0, least = UINT32_MAX;

    for (uint32_t i = mesh->spans[at].first_up; i < mesh->spans[at].end; i++) {
        uint32_t peer = mesh->links[i].peer, cost = 2 * hops[peer] + !trees->in_tree[peer];

        if (cost < least) {
            least = cost;
            count = 0;
        }
        if (cost == least)
            best[count++] = i;
    }
    g_assert(count > 0); /* Only the pivot lacks an earlier neighbour, and only the pivot's end links lead up. */
    return &mesh->links[best[hash(mlid, trees->graph->switches[at].guid) % count]];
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

    const uint32_t *hops = hops_to_guide(trees, mlid);

    for (uint32_t rank = mesh->switch_count - 1; orphans > 1; rank--) {
        uint32_t at = mesh->by_rank[rank];

        if (!trees->in_tree[at])
            continue;
        const MeshLink *link = choose_parent(trees, mlid, hops, at);
        RouteBranch ends[] = {{at, link->port}, {link->peer, mesh->links[link->back].port}};

        g_array_append_vals(links, ends, G_N_ELEMENTS(ends));
        orphans -= trees->in_tree[link->peer];
        trees->in_tree[link->peer] = true;
    }
}
