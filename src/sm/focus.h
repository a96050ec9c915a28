/* sm/focus.h: which nodes a sweep must look at, so that one cable does not cost a walk over every port for each step.
 * A node is settled when a sweep has found all its ports as they should be, and stays so until it is touched. */
#pragma once
#include "sm/sweep.h"

/* Lists in sm->unsettled the nodes that are not settled, and their neighbours. The list lasts until the next survey. */
void focus_choose(Sm *sm);
