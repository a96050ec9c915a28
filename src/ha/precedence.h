/* ha/precedence.h: who has the better right to the fabric, this member or a manager that is none of its fellows.
 *
 * A host with an old data folder or a wrong key is foreign to the cluster, and the cluster to it. Priorities must not
 * decide between them, so each goes first by what stands behind the other's claim. That is read from the note in its
 * SMInfo, whose signature cannot be checked. A forged one gains nothing against a claim that was committed. */
#pragma once
#include "ha/state.h"

void precedence_hear(Role *role, const SmpData *sm_info); /* The answer to a poll, before it is judged. */

bool precedence_is_theirs(const Role *role, const SmInfo *other);
/* No quorum stands behind this member's claim, and `other` is a master with a better right, whatever the policy says.
 */
bool precedence_must_yield(const Role *role, const SmInfo *other);
