/* fabric/assembly.h: puts the layers together. Private to topology.c and shapes.c. */
#pragma once
#include "fabric/hardware/devices.h"

bool fab_power_on(Fab *fab, GError **error); /* Once every node and cable is in place. */
