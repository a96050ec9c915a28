/* A member's part in a restart in place. */
#include "ha/restart.h"
#include "member/wiring.h"

static void take_check(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    role_take_program_check(member->role, message->text);
}

void member_program_checked(Member *member, const char *refusal)
{
    post(member, THREAD_CONTROL, (Message){take_check, .text = g_strdup(refusal), .free_owned = g_free});
}

bool member_hand_over(const Member *member, Pb__Restart__Role *handed_over)
{
    return role_hand_over(member->role, handed_over);
}
