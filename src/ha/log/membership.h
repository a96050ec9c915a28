/* ha/log/membership.h: the leader's part in bringing a wiped member back: remove its old id, add the new one without a
 * vote, and promote it once it has caught up. The Consensus owns it. */
#pragma once
#include "ha/log/shim.h"

typedef struct {
    struct raft_change change;
} Membership;

/* Takes the next step, if one is due. Only as leader, outside a transfer. */
void membership_run(Membership *membership, Shim *shim);
