/* checker.h: judges tables by following them. It knows nothing of orders, and shares no code with the engine. */
#pragma once
#include "route/tree.h"
#include "subnets.h"

/* A channel is one direction of a link, numbered by the switch and port that it leaves. */
enum { CHANNELS_PER_SWITCH = 256, PATH_LOST = -1 };

/* Follows `lid` from the switch `at`. Returns the number of channels that it takes to `end`, or PATH_LOST.
 * `channels` has room for PLAN_MAX_SWITCHES. */
int trace(const Subnet *subnet, uint8_t *const *tables, uint32_t at, const RouteEnd *end, uint32_t lid,
          uint32_t *channels);

/* The pairs of a switch and a LID in use that have no route. If `working` is given, only those that it routes. */
unsigned count_lost_routes(const Subnet *subnet, uint8_t *const *tables, uint8_t *const *working);

/* Whether channels can wait for each other in a circle, by any entry of any LID, or by `trees`: NULL, or GArrays of
 * RouteBranch. A forwarding loop is such a circle too. */
bool has_credit_loop(const Subnet *subnet, uint8_t *const *tables, const GPtrArray *trees);

/* By channel, the pairs of hosts that use it. Free the result with g_free(). */
uint32_t *measure_loads(const Subnet *subnet);
