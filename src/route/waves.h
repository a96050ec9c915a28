/* route/waves.h: the order in which to write changed table entries, so that no credit loop forms on the way.
 * Writes of one wave may land in any order. A wave starts when the last one is acknowledged. */
#pragma once
#include "route/route.h"

typedef struct RouteWaves RouteWaves;

/* `wanted` is legal in `order`. `present` may hold anything, in `lid_count` entries for each switch, and is not used
 * after this call. `wanted` must outlive the result. Where present[switch] is wanted[switch], that switch has nothing
 * to change. */
RouteWaves *route_waves_new(const RouteGraph *graph, const RoutePlace *order, const uint8_t *const *present,
                            const uint8_t *const *wanted, uint32_t lid_count);
void route_waves_free(RouteWaves *waves);
unsigned route_waves_count(const RouteWaves *waves); /* 0 if nothing differs. */

/* Brings `ports`, one block as the earlier waves left it, to its state after `wave`. False if it does not change. */
bool route_waves_advance(const RouteWaves *waves, unsigned wave, uint32_t at, uint32_t block,
                         uint8_t ports[ROUTE_BLOCK_LIDS]);
