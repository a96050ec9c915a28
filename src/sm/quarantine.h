/* sm/quarantine.h: links between switches that are left out of the routes unless they are the only way: those that
 * flap, and those that an operator is about to unplug. It is replicated with the next plan. */
#pragma once
#include "sm/sweep.h"

void quarantine_load(Sm *sm);
void quarantine_clear(Sm *sm);

/* What the survey sees of a link between switches. */
void quarantine_note_down(Sm *sm, Port *port);
void quarantine_note_up(Sm *sm, Port *port);

/* A switch's port 0 stands for all its links. Both ask for a sweep. */
void quarantine_isolate(Sm *sm, Port *port);
bool quarantine_release(Sm *sm, Port *port); /* False if it was neither isolated nor quarantined. */
bool quarantine_release_absent(Sm *sm, uint64_t guid, uint8_t number); /* The same, for a switch that has left. */

void quarantine_plan(Sm *sm); /* Before the routes are planned. It sets TIMER_QUARANTINE. */
bool quarantine_is_flapping(const Sm *sm, const Port *port);
bool quarantine_is_isolated(const Sm *sm, const Port *port); /* At this end of its link. */
