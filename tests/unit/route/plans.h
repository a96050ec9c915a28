/* plans.h: the cabling of fabrics of many shapes, for the routing tests. */
#pragma once
#include <glib.h>

#include "route/route.h"

enum { PLAN_MAX_SWITCHES = 400 };

typedef struct {
    uint32_t at[2];
    uint8_t port[2];
    uint32_t rate_mbps;
    bool is_down, is_shunned;
} Cable;

typedef struct {
    uint32_t switch_count, lid_count;
    uint8_t port_counts[PLAN_MAX_SWITCHES];
    bool is_down[PLAN_MAX_SWITCHES];
    GArray *cables; /* Of Cable. */
    GArray *ends;   /* Of RouteEnd. */
} Plan;

uint32_t pick(GRand *random, uint32_t count);                  /* From 0 to count - 1. */
void shuffle(GRand *random, uint32_t *values, uint32_t count); /* Fills in 0 to count - 1, in any order. */

Plan *plan_new(uint32_t switch_count);
void plan_free(Plan *plan);
void plan_add_cable(Plan *plan, uint32_t from, uint32_t to);
void plan_add_hosts(Plan *plan, uint32_t at, uint32_t count);

/* In the trees the leaves come first. */
Plan *plan_two_levels(uint32_t radix, uint32_t parallel_cables);
Plan *plan_three_levels(uint32_t radix);
Plan *plan_directors(uint32_t leaves, uint32_t directors, uint32_t line_chips);
Plan *plan_torus(uint32_t width, uint32_t depth);

/* Renumbers the switches and their ports. */
void plan_shuffle(Plan *plan, GRand *random);
/* Numbers the ends in turn from 1, and gives hosts `lmc`. */
void plan_assign_lids(Plan *plan, uint8_t lmc);
/* Any shape, perhaps damaged, shuffled, with odd cables and odd ends, with its LIDs. `scale` is 2 or more. */
Plan *plan_random(GRand *random, uint32_t scale);
