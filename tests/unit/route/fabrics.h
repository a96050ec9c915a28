/* fabrics.h: the part of a plan that is up, as the routing engine sees it, with its tables. */
#pragma once
#include "plans.h"

typedef struct {
    RouteGraph graph;
    uint32_t planned[PLAN_MAX_SWITCHES]; /* Each switch's number in the plan. */
    RoutePlace *order;
    uint32_t lid_count;
    uint8_t **tables;
} Fabric;

/* The largest connected part of the plan, ordered, with no routes yet. */
Fabric *fabric_new(const Plan *plan);
void fabric_route(Fabric *fabric);
Fabric *fabric_routed(Plan *plan); /* Frees the plan, after it has given LIDs if it had none. */
void fabric_free(Fabric *fabric);

uint8_t **tables_new(const Fabric *fabric); /* With no routes. */
void tables_free(const Fabric *fabric, uint8_t **tables);
