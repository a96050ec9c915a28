/* ha/seats.h: changes of the list of members, as the Role sees them. The thread that owns the Role calls these.
 *
 * The holder of the claim commits each change. A removal takes two: the member is first marked as leaving, so it gives
 * up the role and the log lets it go while it still votes, and then its seat is vacated. */
#pragma once
#include "ha/role.h"

void role_follow_members(Role *role, ListVerdict verdict, const Cluster *cluster);

/* For the holder, with a quorum. role_cluster() shows when they have taken effect. */
void role_add_member(Role *role, const ClusterMember *member);
void role_remove_member(Role *role, unsigned seat);
uint32_t role_voters(const Role *role); /* A bit for each seat. */

/* For the rest of ha/. */
bool seats_have_news(const Role *role);
void seats_put_news(const Role *role, DbBatch *batch);
GPtrArray *seats_next_trusting_outsiders(const Role *role); /* For the same commit. It borrows the names. */

typedef enum {
    SENDER_MEMBER,   /* Or one that was added since this member last heard. */
    SENDER_FORMER,   /* It was removed, and has not heard. */
    SENDER_STRANGER, /* It has the key, but no seat. */
} Sender;

/* Who sent a note over the fabric. If that shows this member to have no seat, it stands aside. */
Sender seats_judge(Role *role, const LeaseMessage *note, uint64_t port_guid);
void seats_dismiss(const Role *role, const LeaseMessage *ask, LeaseMessage *answer);
