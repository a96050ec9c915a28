/* fabric/hardware/limits.h: what each device can do. */
#pragma once
#include "fabric/fabric.h"

FabLimits fab_default_limits(FabNodeType type);
bool fab_limits_check(const FabLimits *limits, GError **error);
bool fab_speed_parse(const char *name, uint32_t *speed);
