/* ha/record.h: writes the record of who is master. */
#pragma once
#include "ha/state.h"

typedef struct {
    const char *reason;
    bool is_chosen;
    bool follows_failure; /* The last master did not give way by design. */
} Claim;

void record_claim(Role *role, const Claim *claim);
/* For the holder: commits what has changed since its claim, if anything has. */
void record_tend(Role *role);
