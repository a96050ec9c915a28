/* The SA thread. */
#include "member/wiring.h"

/* Few enough that commits and views are seen during a storm. More than the SA serves in a turn, so that a flood waits
 * in its sender's own queue and not in the one that all share. */
enum { REQUESTS_PER_TURN = 1024 };

static void commit(void *member, uint64_t epoch, DbBatch *batch)
{
    post_commit(member, WRITER_SA, epoch, false, batch);
}

static void report(void *member, FabricReport *of_sa)
{
    post_report(member, WRITER_SA, of_sa);
}

void admin_start(Member *member, int64_t now_ms G_GNUC_UNUSED, const MemberSetup *setup)
{
    member->sa = sa_new(setup->device, &(SaHooks){commit, report, member});
    mad_subscribe(member->mailboxes[THREAD_SA].mads, (MadFilter){UMAD_CLASS_SUBN_ADM, MAD_ANY, MAD_ANY});
    mad_subscribe(member->mailboxes[THREAD_SA].mads,
                  (MadFilter){UMAD_CLASS_SUBN_ADM, UMAD_METHOD_REPORT_RESP, MAD_ANY});
}

int64_t admin_turn(Member *member, int64_t now_ms)
{
    unsigned taken = 0;

    for (MadBuffer *mad; taken < REQUESTS_PER_TURN && (mad = mad_queue_pop(member->mailboxes[THREAD_SA].mads)); taken++)
        sa_receive(member->sa, now_ms, mad);

    int64_t deadline_ms = sa_run(member->sa, now_ms);

    g_mutex_lock(&member->counters_lock);
    member->sa_counters = sa_counters(member->sa);
    g_mutex_unlock(&member->counters_lock);
    return taken == REQUESTS_PER_TURN ? now_ms : deadline_ms;
}

void admin_take_view(Member *member, int64_t now_ms, Message *message)
{
    sa_follow(member->sa, now_ms, message->view);
}

void admin_take_commit(Member *member, int64_t now_ms, Message *message)
{
    sa_committed(member->sa, now_ms, message->outcome.is_committed);
}

void admin_take_epoch(Member *member, int64_t now_ms, Message *message)
{
    sa_serve(member->sa, now_ms, message->fence_token);
}

void admin_take_notice(Member *member, int64_t now_ms, Message *message)
{
    sa_take_notice(member->sa, now_ms, &message->notice.data, message->notice.source_lid);
}

void admin_take_managers(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    sa_take_managers(member->sa, message->managers);
}
