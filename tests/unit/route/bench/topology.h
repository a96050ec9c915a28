/* topology.h: reads what tests/yardstick/gen-fabric writes. */
#pragma once
#include "route/route.h"

/* Ends are named from 1 in their `lid`. The graph lasts until the program ends. */
RouteGraph topology_read(char *text);
