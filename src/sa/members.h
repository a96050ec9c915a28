/* sa/members.h: MCMemberRecord: lists, creates, joins and leaves multicast groups. */
#pragma once
#include "sa/query.h"

/* With IPv6 a host sends to one group for each of its peers. */
enum { SA_MAX_PORT_GROUPS = 16000, SA_MAX_MEMBERSHIPS = 1 << 22 };

SaRead members_read;
SaWrite members_join, members_leave;
