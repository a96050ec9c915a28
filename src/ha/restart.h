/* ha/restart.h: a restart in place, as the Role sees it. The thread that owns the Role calls these.
 *
 * A master asks the others to wait, and its next run goes first for the vacancy. That is all: no lease and no claim
 * outlives the process, so the next run writes only as any other successor does. */
#pragma once
#include "db/format.h"
#include "ha/role.h"

enum { RESTART_WAIT_MS = 2000 };

/* Has the program on disk check itself. The outcome is NULL until it is known, and then the refusal, or "". */
void role_check_program(Role *role);
void role_take_program_check(Role *role, const char *refusal);
const char *role_program_check(const Role *role);

void role_restart(Role *role); /* role_has_left() follows at once. */
/* What the next run needs as RoleSetup.last_run. False if this one is to exit instead. */
bool role_hand_over(const Role *role, Pb__Restart__Role *handed_over);

unsigned role_format(const Role *role);
bool role_is_finalizing_due(const Role *role);   /* Every member answers, and knows a newer format than that. */
void role_finalize(Role *role, unsigned format); /* For the holder, with a quorum. */

/* For the rest of ha/. */
void restart_resume(Role *role, const Pb__Restart__Role *handed_over);
void restart_hear(Role *role, unsigned member, const Pb__Heartbeat *heartbeat);
bool restart_is_awaited(const Role *role);  /* Another member is master, and still has time to come back. */
bool restart_may_reclaim(const Role *role); /* The newest claim is that of this member's last run. */
bool restart_spares_hold_down(const Role *role);
