/* route/schedule.h: when each switch may change its entry for one LID. Private to route/; one thread owns a Scheduler.
 *
 * First, present entries that make an illegal turn are cleared. After that an entry waits for
 *   1. its new next hop, if that hop's present entry may not follow it;
 *   2. each present entry that leads to it and that its new entry may not follow;
 *   3. if its present route works, every broken entry on its new path up to the first switch whose route works.
 * So every mix of entries within a wave makes only legal turns, and a route that works goes on working.
 * No entry waits for itself. One that will not go up waits only for others that will not, further along its new path.
 * One that will go up also waits backwards along present routes, and if its own works, for broken ones. A broken one
 * waits for no working one that will go up. */
#pragma once
#include "route/route.h"

typedef struct {
    uint16_t is_cleared : 1; /* It is set to ROUTE_NO_PORT before all other writes. */
    uint16_t delay : 15;     /* The number of waves that it then waits. */
} EntryTiming;

typedef struct Scheduler Scheduler;

/* The arguments are those of route_waves_new(), and must outlive the result. */
Scheduler *route_scheduler_new(const RouteGraph *graph, const RoutePlace *order, const uint8_t *const *present,
                               const uint8_t *const *wanted);
void route_scheduler_free(Scheduler *scheduler);

/* Takes one LID's entries, by switch, and fills `timings`. Returns the waves that it needs after the clearing. */
unsigned route_schedule(Scheduler *scheduler, const uint8_t *present, const uint8_t *wanted, EntryTiming *timings);
