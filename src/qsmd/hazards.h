/* qsmd/hazards.h: warnings about a setup that works until the day that it is needed. */
#pragma once
#include "config/options.h"

/* Call once the data folder exists. The routes to the peers are looked at later, on a thread that nothing waits for. */
void hazards_warn(const Options *options, const Cluster *cluster);
