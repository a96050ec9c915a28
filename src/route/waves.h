/* route/waves.h: the order in which to write changed table entries, so that no credit loop forms on the way.
 * Writes of one wave may land in any order. A wave starts when the last one is acknowledged. */
#pragma once
#include "route/route.h"

/* What a switch holds in one block. It may be anything. */
typedef struct {
    uint32_t at, block;
    const uint8_t *ports;
} RouteBlock;

typedef struct {
    const RouteGraph *graph;
    const RoutePlace *order;
    const RouteTables *wanted; /* Legal in the order. */
    const RouteBlock *present; /* All other blocks are as wanted. */
    uint32_t present_count;
    /* The present tables are another manager's. No route is interrupted then, even one that the order forbids, so a
     * credit loop is only ruled out if they make none but legal turns. */
    bool is_cutover;
} RouteChange;

typedef struct RouteWaves RouteWaves;

RouteWaves *route_waves_new(const RouteChange *change); /* Keeps no reference. */
void route_waves_free(RouteWaves *waves);
unsigned route_waves_count(const RouteWaves *waves); /* 0 if nothing differs. */

/* Brings `ports`, one block as the earlier waves left it, to its state after `wave`. False if it does not change. */
bool route_waves_advance(const RouteWaves *waves, unsigned wave, uint32_t at, uint32_t block,
                         const uint8_t wanted[ROUTE_BLOCK_LIDS], uint8_t ports[ROUTE_BLOCK_LIDS]);
