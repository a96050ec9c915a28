/* ha/trust.h: which members may trust the policy because it has never isolated, as db/isolation.h describes.
 * The thread that owns the Role calls these. */
#pragma once
#include "db/isolation.h"
#include "ha/role.h"

typedef enum {
    MEMBER_SILENT,
    MEMBER_UNABLE,    /* It answers, but its log has stopped or is behind, or its disk fails. */
    MEMBER_TRUSTING,  /* It has stored the trust, and can be expected to give that up. */
    MEMBER_FOLLOWING, /* It has none stored now, but has not answered an announcement. */
    MEMBER_PREPARED,  /* For the isolation that is announced. */
} MemberTrust;

Isolation role_isolation(const Role *role); /* As committed. */
MemberTrust role_member_trust(const Role *role, unsigned member);
/* While this is true, a member may be neither in the cluster nor among the record's `trusting_outsiders`. */
bool role_is_recording(const Role *role);

/* For the rest of ha/. */
bool trust_covers_policy(const Role *role); /* That of the working view. */
bool trust_may_outlast_seat(const Role *role, unsigned seat);
