/* route/schedule.h: when each switch may change its entry for one LID. Private to route/; one thread owns a Scheduler.
 *
 * First, present entries that make an illegal turn are cleared. After that an entry waits for
 *   1. its new next hop, if that hop's present entry may not follow it;
 *   2. each present entry that leads to it and that its new entry may not follow;
 *   3. if its present route works, every broken entry on its new path up to the first switch whose route works.
 * So every mix of entries within a wave makes only legal turns, and a route that works goes on working.
 * No entry waits for itself. One that will not go up waits only for others that will not, further along its new path.
 * One that will go up also waits backwards along present routes, and if its own works, for broken ones. A broken one
 * waits for no working one that will go up.
 *
 * Where nothing may be cleared and the LID has an illegal turn, an entry instead waits for its whole new path, so no
 * packet goes from a new entry to an old one. Rule 2 still holds, but for the pivot: it makes an entry wait only for
 * an earlier switch, whose new path goes up only through still earlier ones.
 *
 * The wanted entries make only legal turns, so the work is in proportion to the entries that change. */
#pragma once
#include "route/waves.h"

typedef struct {
    uint16_t is_cleared : 1; /* It is set to ROUTE_NO_PORT before all other writes. */
    uint16_t delay : 15;     /* The number of waves that it then waits. */
} EntryTiming;

typedef struct Scheduler Scheduler;

/* `present` has, by switch, the block of the LID in hand, or NULL if it is as wanted. All must outlive the result. */
Scheduler *route_scheduler_new(const RouteChange *change, const uint8_t *const *present);
void route_scheduler_free(Scheduler *scheduler);

/* Fills in a timing for each of `switches`: all whose entries for `lid` change. */
void route_schedule(Scheduler *scheduler, uint32_t lid, const uint32_t *switches, uint32_t count, EntryTiming *timings);
