/* sm/multicast.h: plans multicast trees for the memberships that the SA has committed, into sm->batch. */
#pragma once
#include "sm/sweep.h"

/* Marks the MLIDs whose members differ between two views. `before` may be NULL. */
void multicast_follow(Sm *sm, const DbView *before, const DbView *after);
void multicast_mark_all(Sm *sm);
void multicast_plan(Sm *sm); /* For the marked MLIDs. */
