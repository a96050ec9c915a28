#include "route/mesh.h"

#include <string.h>

#include "route/hops.h"

static void add_switch(RouteMesh *mesh, const RouteGraph *graph, uint32_t at, uint32_t fastest)
{
    MeshLink *links = &mesh->links[mesh->link_count], by_port[UINT8_MAX + 1];
    uint64_t keys[UINT8_MAX + 1];
    uint32_t count = 0, down_count = 0;

    for (unsigned port = 1; port <= graph->switches[at].port_count; port++) {
        const RouteLink *cable = &graph->switches[at].links[port];

        if (route_neighbour(graph, at, port) == ROUTE_NO_SWITCH)
            continue;
        MeshLink *link = &by_port[port];
        uint32_t weight = MESH_UNIT_RATE / (cable->rate_mbps ? cable->rate_mbps : fastest), slot = count++;

        *link = route_mesh_direct(mesh->order, at, cable->peer);
        link->port = (uint8_t)port;
        link->peer_port = cable->peer_port;
        link->weight = (uint16_t)CLAMP(weight, 1, UINT16_MAX);
        down_count += !link->is_up;

        /* An insertion sort: the lists are short and mostly in order, and every repair waits for this. */
        uint64_t key = (uint64_t)link->is_up << 40 | (uint64_t)mesh->order[link->peer].rank << 8 | port;

        for (; slot > 0 && keys[slot - 1] > key; slot--)
            keys[slot] = keys[slot - 1];
        keys[slot] = key;
    }
    memset(mesh->slots[at], MESH_NO_SLOT, sizeof(mesh->slots[at]));
    for (uint32_t slot = 0; slot < count; slot++) {
        links[slot] = by_port[keys[slot] & UINT8_MAX];
        mesh->slots[at][keys[slot] & UINT8_MAX] = (uint8_t)slot;
    }
    mesh->spans[at] = (MeshSpan){mesh->link_count, mesh->link_count + down_count, mesh->link_count + count};
    mesh->by_rank[mesh->order[at].rank] = at;
    mesh->link_count += count;
}

RouteMesh *route_mesh_new(const RouteGraph *graph, const RoutePlace *order)
{
    RouteMesh *mesh = g_new0(RouteMesh, 1);
    uint32_t fastest = route_fastest_rate(graph);
    size_t ports = 0;

    for (uint32_t at = 0; at < graph->switch_count; at++)
        ports += graph->switches[at].port_count + 1U;
    mesh->order = g_memdup2(order, graph->switch_count * sizeof(*order));
    mesh->switch_count = graph->switch_count;
    mesh->by_rank = g_new(uint32_t, graph->switch_count);
    mesh->spans = g_new(MeshSpan, graph->switch_count);
    mesh->links = g_new(MeshLink, ports);
    mesh->slots = g_malloc_n(graph->switch_count, sizeof(*mesh->slots));
    for (uint32_t at = 0; at < graph->switch_count; at++)
        add_switch(mesh, graph, at, fastest ? fastest : MESH_UNIT_RATE);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        for (uint32_t i = mesh->spans[at].first; i < mesh->spans[at].end; i++) {
            MeshLink *link = &mesh->links[i];

            link->back = route_mesh_link(mesh, link->peer, link->peer_port);
            g_assert(link->back != MESH_NO_LINK && mesh->links[link->back].peer == at);
        }
    }
    return mesh;
}

void route_mesh_free(RouteMesh *mesh)
{
    g_free(mesh->order);
    g_free(mesh->by_rank);
    g_free(mesh->spans);
    g_free(mesh->links);
    g_free(mesh->slots);
    g_free(mesh);
}
