/* sm/policy_changes.h: takes in a new policy, and notes the work that it brings. */
#pragma once
#include "sm/sweep.h"

/* Brings `policy` and `member_guids` up to the newest view. True if they changed. Not during a job. */
bool policy_follow(Sm *sm);
