/* sa/members.h: MCMemberRecord: lists, creates, joins and leaves multicast groups. */
#pragma once
#include "sa/query.h"

SaRead members_read;
SaWrite members_join, members_leave;
