/* route/tree.h: multicast trees that make only the turns that unicast routes of the same order may make. */
#pragma once
#include <glib.h>

#include "route/route.h"

/* A port of a switch. */
typedef struct {
    uint32_t at;
    uint8_t port;
} RouteBranch;

typedef struct RouteTrees RouteTrees;

/* What all trees of one graph and order share. Both must outlive it. One thread uses it at a time. */
RouteTrees *route_trees_new(const RouteGraph *graph, const RoutePlace *order);
void route_trees_free(RouteTrees *trees);

/* Appends to `links` (of RouteBranch) both ends of each link between switches that the tree needs to join `switches`,
 * which may repeat. The result depends on nothing but the graph, the order, the MLID and the set of switches, so
 * every master builds the same tree. */
void route_tree(RouteTrees *trees, uint16_t mlid, const uint32_t *switches, uint32_t count, GArray *links);
