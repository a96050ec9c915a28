/* A member's part in a change of the list of members. The log thread decides on every list. */
#include "ha/seats.h"
#include "member/wiring.h"

static Message with_cluster(Message message, const Cluster *cluster)
{
    message.cluster = g_memdup2(cluster, sizeof *cluster);
    message.free_owned = g_free;
    return message;
}

static void take_list(Member *member, int64_t now_ms, Message *message)
{
    if (journal_consensus(member->journal))
        consensus_hear_members(journal_consensus(member->journal), now_ms, message->cluster);
}

void member_hear_list(Member *member, const Cluster *list)
{
    post(member, THREAD_LOG, with_cluster((Message){.handle = take_list}, list));
}

static void take_verdict(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    role_follow_members(member->role, message->verdict, message->cluster);
    if (message->verdict == LIST_ADOPTED)
        member->hooks.members_changed(member->hooks.user, message->cluster);
}

void post_members(void *member, ListVerdict verdict, const Cluster *cluster)
{
    post(member, THREAD_CONTROL, with_cluster((Message){take_verdict, .verdict = verdict}, cluster));
}
