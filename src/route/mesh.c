#include "route/mesh.h"

#include <string.h>

#include "route/hops.h"

static MeshLink describe_link(const RoutePlace *order, uint32_t at, uint32_t peer, uint8_t port)
{
    const RoutePlace *here = &order[at], *there = &order[peer];
    bool is_end = (here->rank == 0 && there->has_end_links) || (there->rank == 0 && here->has_end_links);
    bool is_up = (there->rank < here->rank) != is_end;

    return (MeshLink){.peer = peer, .port = port, .is_up = is_up, .is_end = is_end, .binds = !is_up || !there->rank};
}

static int compare_links(const void *first, const void *second, void *data)
{
    const MeshLink *a = first, *b = second;
    const RouteMesh *mesh = data;

    if (a->is_up != b->is_up)
        return a->is_up - b->is_up;
    if (a->peer != b->peer)
        return mesh->order[a->peer].rank < mesh->order[b->peer].rank ? -1 : 1;
    return a->port - b->port;
}

static void add_switch(RouteMesh *mesh, const RouteGraph *graph, uint32_t at)
{
    MeshLink *links = &mesh->links[mesh->link_count];
    uint32_t count = 0, down_count = 0;

    for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
        uint32_t peer = route_neighbour(graph, at, port);

        if (peer != ROUTE_NO_SWITCH) {
            links[count] = describe_link(mesh->order, at, peer, (uint8_t)port);
            down_count += !links[count++].is_up;
        }
    }
    g_qsort_with_data(links, (int)count, sizeof(*links), compare_links, mesh);
    memset(mesh->slots[at], MESH_NO_SLOT, sizeof(mesh->slots[at]));
    for (uint32_t slot = 0; slot < count; slot++)
        mesh->slots[at][links[slot].port] = (uint8_t)slot;
    mesh->spans[at] = (MeshSpan){mesh->link_count, mesh->link_count + down_count, mesh->link_count + count};
    mesh->by_rank[mesh->order[at].rank] = at;
    mesh->link_count += count;
}

RouteMesh *route_mesh_new(const RouteGraph *graph, const RoutePlace *order)
{
    RouteMesh *mesh = g_new0(RouteMesh, 1);
    size_t ports = 0;

    for (uint32_t at = 0; at < graph->switch_count; at++)
        ports += graph->switches[at].port_count + 1U;
    mesh->order = order;
    mesh->switch_count = graph->switch_count;
    mesh->by_rank = g_new(uint32_t, graph->switch_count);
    mesh->spans = g_new(MeshSpan, graph->switch_count);
    mesh->links = g_new(MeshLink, ports);
    mesh->slots = g_malloc_n(graph->switch_count, sizeof(*mesh->slots));
    for (uint32_t at = 0; at < graph->switch_count; at++)
        add_switch(mesh, graph, at);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        for (uint32_t i = mesh->spans[at].first; i < mesh->spans[at].end; i++) {
            MeshLink *link = &mesh->links[i];

            link->back = route_mesh_link(mesh, link->peer, graph->switches[at].links[link->port].peer_port);
            g_assert(link->back != MESH_NO_LINK && mesh->links[link->back].peer == at);
        }
    }
    return mesh;
}

void route_mesh_free(RouteMesh *mesh)
{
    g_free(mesh->by_rank);
    g_free(mesh->spans);
    g_free(mesh->links);
    g_free(mesh->slots);
    g_free(mesh);
}
