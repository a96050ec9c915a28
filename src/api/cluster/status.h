/* api/cluster/status.h: the reply to `qsmctl status`, from what this member knows. It needs no master and no quorum. */
#pragma once
#include "api/fabric/fault_board.h"
#include "command/reply.h"
#include "ha/role.h"

GBytes *status_reply(const Role *role, const Cluster *cluster, const FaultBoard *faults,
                     json_t *counters); /* Takes `counters`. */
json_t *status_summary(const Role *role, const Cluster *cluster,
                       const FaultBoard *faults); /* The part of it that is quick to make. */

/* The member that the fabric sees as MASTER, or -1. */
int status_master(const Role *role);
const Pb__Heartbeat__Fabric *status_fabric(const Role *role); /* What its heartbeat says, or NULL. */
bool status_is_up(const Role *role);                          /* The master has finished a whole sweep. */
/* Why the fabric lacks what the policy says, or NULL if single ports at most do. It lasts until the Role's next call.
 */
const char *status_shortfall(const Role *role);
char *status_why_no_master(const Role *role, const Cluster *cluster);
/* Whether those of `voters` that answer, but for `member`, are a majority of them. */
bool status_has_quorum_without(const Role *role, uint32_t voters, int member);
