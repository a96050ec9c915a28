#include "ha/trust.h"

#include "ha/state.h"

Isolation role_isolation(const Role *role)
{
    return role->journal.isolation;
}

MemberTrust role_member_trust(const Role *role, unsigned member)
{
    Isolation isolation = role->journal.isolation;
    LogTrust trust = role->journal.log.trusts[member];
    bool is_announced = isolation.stage == ISOLATION_ANNOUNCED;

    if (!role_heartbeat(role, member))
        return MEMBER_SILENT;
    if (trust.state == TRUST_UNKNOWN || trust.round < isolation.round - is_announced)
        return MEMBER_UNABLE;
    if (trust.state == TRUST_STORED)
        return MEMBER_TRUSTING;
    return is_announced && trust.round >= isolation.round ? MEMBER_PREPARED : MEMBER_FOLLOWING;
}

bool role_is_recording(const Role *role)
{
    return role->is_committing;
}

/* The note says that no isolating policy has been committed. The record shows that this copy is the cluster's policy,
 * and not one from this member's files, and that no entry of its log says otherwise. */
bool trust_covers_policy(const Role *role)
{
    return role->journal.log.has_trust && db_isolation_get(role->journal.working).stage == ISOLATION_NEVER;
}

bool trust_may_outlast_seat(const Role *role, unsigned seat)
{
    return isolation_is_ahead(role->journal.isolation) && role->journal.log.trusts[seat].round != TRUST_FOR_GOOD;
}
