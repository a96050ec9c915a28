/* subnets.h: the part of a plan that is up, as the routing engine sees it, with its tables. */
#pragma once
#include "plans.h"

typedef struct {
    RouteGraph graph;
    uint32_t planned[PLAN_MAX_SWITCHES]; /* Each switch's number in the plan. */
    RoutePlace *order;
    uint32_t lid_count;
    uint8_t **tables;
} Subnet;

/* The largest connected part of the plan, ordered, with no routes yet. */
Subnet *subnet_new(const Plan *plan);
void subnet_route(Subnet *subnet);
Subnet *subnet_routed(Plan *plan); /* Frees the plan, after it has given LIDs if it had none. */
void subnet_free(Subnet *subnet);

uint8_t **tables_new(const Subnet *subnet); /* With no routes. */
void tables_free(const Subnet *subnet, uint8_t **tables);
void tables_from_pages(const Subnet *subnet, uint8_t **tables, const RouteTables *pages);
RouteTables *tables_to_pages(const Subnet *subnet, uint8_t *const *tables);
/* What the switches of `subnet` hold after `old` was programmed. Those that were away come back empty. */
uint8_t **tables_inherit(const Subnet *subnet, const Subnet *old);
