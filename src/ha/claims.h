/* ha/claims.h: when this member claims an epoch, and when its claim lets it start. */
#pragma once
#include "ha/state.h"

/* Returns when time alone will next change the outcome. */
int64_t claims_run(Role *role);
