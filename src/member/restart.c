/* A member's part in a restart in place. */
#include "ha/restart.h"
#include "member/wiring.h"

static void take_check(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    role_take_program_check(member->role, letter->data);
}

void member_program_checked(Member *member, const char *refusal)
{
    post(member, STRAND_CONTROL, (Letter){take_check, .data = g_strdup(refusal), .free_data = g_free});
}

bool member_bequeath(const Member *member, Pb__Restart__Role *legacy)
{
    return role_bequeath(member->role, legacy);
}
