/* sm/jobs.h: the jobs of a master, and which comes next. */
#pragma once
#include "sm/sweep.h"

void jobs_start_takeover(Sm *sm);
/* Runs the job in hand, and then the most urgent ones, until it has to wait. Returns when a timer wants the next. */
int64_t jobs_run(Sm *sm);
