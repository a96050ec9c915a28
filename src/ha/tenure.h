/* ha/tenure.h: from holding a claim to serving, and to the end of both. */
#pragma once
#include "ha/state.h"

void tenure_hold(Role *role, const char *reason); /* The newest ballot is this member's. */
void tenure_follow_record(Role *role);            /* Call when the committed view has changed. */
void tenure_doubt_if_unheard(Role *role);         /* For a member that holds a claim, before it hears anything. */
void tenure_lose_claim(Role *role);               /* The log has gone back to empty. A master needs a new claim. */
void tenure_resign(Role *role);                   /* What it has cannot be trusted. */
void tenure_end_if_deposed(Role *role);
void tenure_drop_old_overlay(Role *role); /* For a member that holds no claim. */
/* For a member that holds a claim. Returns when time alone will next change anything. */
int64_t tenure_run(Role *role);
