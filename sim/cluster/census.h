/* cluster/census.h: how much a simulated cluster holds, and whether that grows. Private to this folder. */
#pragma once
#include "cluster/churn.h"

void census_take(Sim *sim, ChurnPeriod *period); /* Widens its ranges. The cluster must be settled. */
void census_judge(Sim *sim, const GArray *periods, unsigned slack_percent);
