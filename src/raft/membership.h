/* raft/membership.h: the leader's part in making Raft's servers those of the list of members. One that is new, or was
 * wiped, is added without a vote and promoted once it has caught up. The Consensus owns it. */
#pragma once
#include "raft/shim.h"

typedef struct {
    struct raft_change change;
} Membership;

/* Takes the next step, if one is due. Only as leader, outside a transfer. */
void membership_run(Membership *membership, Shim *shim);
void membership_describe(const Shim *shim, LogStatus *status);
