/* Linked into a copy of qsmd, whose threads then share a counter with no lock. */
#include "member/member.h"

/* NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker chooses the names. */
__typeof__(member_turn) __real_member_turn, __wrap_member_turn;

unsigned planted_turns;

int64_t __wrap_member_turn(Member *member, MemberThread thread, int64_t now_ms)
{
    planted_turns++;
    return __real_member_turn(member, thread, now_ms);
}
/* NOLINTEND(*reserved-identifier,cert-dcl*) */
