/* ha/claims.h: when a member that holds no claim makes one. */
#pragma once
#include "ha/state.h"

/* Returns when time alone will next change the outcome. */
int64_t claims_run(Role *role);
