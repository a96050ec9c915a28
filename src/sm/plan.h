/* sm/plan.h: the two commits of a sweep: what it intends, before it writes, and what the devices then hold. */
#pragma once
#include "sm/sweep.h"

void plan_load(Sm *sm); /* Picks up from the last sweep of any master. */
/* Commits the batch in hand, with the nodes as they now are, in the middle of a sweep. */
void plan_commit_progress(Sm *sm);
/* Frees what the steps of a job noted about the devices' tables. */
void plan_forget_findings(Sm *sm);
