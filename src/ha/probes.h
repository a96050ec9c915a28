/* ha/probes.h: asks ports about themselves: this member's own, and those of masters that may have died. */
#pragma once
#include "ha/state.h"

int64_t probes_run(Role *role); /* Returns when the next is due. */
