/* A member's part in a change of the list of members. The log strand decides on every list. */
#include "ha/seats.h"
#include "member/wiring.h"

static Letter with_cluster(Letter letter, const Cluster *cluster)
{
    letter.data = g_memdup2(cluster, sizeof *cluster);
    letter.free_data = g_free;
    return letter;
}

static void take_list(Member *member, int64_t now_ms, Letter *letter)
{
    if (journal_consensus(member->journal))
        consensus_hear_members(journal_consensus(member->journal), now_ms, letter->data);
}

void member_hear_list(Member *member, const Cluster *list)
{
    post(member, STRAND_LOG, with_cluster((Letter){.open = take_list}, list));
}

static void take_verdict(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    role_follow_members(member->role, letter->detail, letter->data);
    if (letter->detail == LIST_ADOPTED)
        member->hooks.members_changed(member->hooks.user, letter->data);
}

void post_members(void *member, ListVerdict verdict, const Cluster *cluster)
{
    post(member, STRAND_CONTROL, with_cluster((Letter){take_verdict, .detail = verdict}, cluster));
}
