/* config/setting.h: one option of the policy at a time, as a command gives it. No state; any thread. */
#pragma once
#include "config/option_table.h"

const Option *setting_find(const char *key); /* In any letter case. NULL if the policy has no such option. */
bool setting_change(FabricOptions *options, const char *key, const char *value, GError **error);
/* Adjusts options that depend on each other, as the reading of a file does. Call it after the last change. */
bool settings_settle(FabricOptions *options, GError **error);
