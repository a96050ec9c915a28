/* cluster/chaos.h: a random story: faults of every kind among joins and changes of policy, and then calm. */
#pragma once
#include "cluster/sim.h"

/* Returns the Sim after the run. The caller looks at sim_failure() and frees it. */
Sim *chaos_run(uint32_t seed);
/* A quarter of its events are restarts in place, splits of the fabric, foreign managers and corrupt replicas. */
Sim *chaos_run_wide(uint32_t seed);
/* A quarter of its events add and remove members, of up to five. */
Sim *chaos_run_members(uint32_t seed);
