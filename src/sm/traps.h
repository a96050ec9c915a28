/* sm/traps.h: traps, counted and limited for each source, so that a faulty port starts no storm of sweeps or lines. */
#pragma once
#include "sm/sweep.h"

/* Acts on the traps that had to wait, and logs the floods that go on or have ended. For TIMER_TRAPS. */
void traps_review(Sm *sm);
void traps_clear(Sm *sm);
bool traps_flood_from(const Sm *sm, const Port *port);
