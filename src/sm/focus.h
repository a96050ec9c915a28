/* sm/focus.h: which nodes a sweep must look at, so that one cable does not cost a walk over every port for each step.
 * A node is settled when a sweep has found all its ports as they should be, and stays so until it is touched. */
#pragma once
#include "sm/sweep.h"

/* Brings into focus the ports of the nodes that are not settled, and the far ends of their links. Their nodes are
 * listed in sm->unsettled, until the next survey. */
void focus_choose(Sm *sm);
Port *focus_next_port(Node *node); /* As step_next_port(), for those in focus. */
