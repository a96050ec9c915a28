/* planner.h: the unicast planning of a master's sweep, with its database but with no fabric to talk to. */
#pragma once
#include "sm/sweep.h"

Sm *planner_new(uint8_t lmc);
void planner_free(Sm *sm);

/* Does what a survey would. An end's `lid` is only its name here, and one without is absent. */
void planner_survey(Sm *sm, const RouteGraph *graph);
void planner_plan(Sm *sm); /* And commits. */
/* Takes all writes as done, and returns the number of Sets in the waves. */
unsigned planner_write(Sm *sm);
void planner_finish(Sm *sm);
/* Forgets all of planning that is not in the database. */
void planner_succeed(Sm *sm);
