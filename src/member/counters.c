/* What onlookers see of a member: the counters in `qsmctl status --json`, and its database. */
#include "api/cluster/status.h"
#include "member/wiring.h"

#define COUNTER(counters, field) #field, (json_int_t)(counters).field

static json_t *vl15_json(Vl15Counters vl15)
{
    return json_pack("{sI sI sI sI sI sI sI sI sI sI}", COUNTER(vl15, sent), COUNTER(vl15, sent_unanswerable),
                     COUNTER(vl15, on_wire), COUNTER(vl15, outstanding), COUNTER(vl15, retried),
                     COUNTER(vl15, timed_out), COUNTER(vl15, failed), COUNTER(vl15, fenced), COUNTER(vl15, late),
                     COUNTER(vl15, malformed));
}

static json_t *queue_json(MadQueue *mads)
{
    MadQueueCounters queue = mad_queue_counters(mads);

    return json_pack("{sI sI sI sI sI}", COUNTER(queue, received), COUNTER(queue, dropped),
                     COUNTER(queue.pool, capacity), COUNTER(queue.pool, in_use), COUNTER(queue.pool, low_water));
}

static json_t *sa_json(SaCounters sa)
{
    return json_pack("{sI sI sI sI sI sI sI sI sI sI sI}", COUNTER(sa, latency_ms), COUNTER(sa, slow),
                     COUNTER(sa, received), COUNTER(sa, answered), COUNTER(sa, dropped), COUNTER(sa, expired),
                     COUNTER(sa, resent), COUNTER(sa, over_share), COUNTER(sa, commits), COUNTER(sa, reports),
                     COUNTER(sa, reports_lost));
}

json_t *member_counters(void *user)
{
    Member *member = user;

    g_mutex_lock(&member->counters_lock);
    Vl15Counters sweep = member->sweep_counters;
    SaCounters sa = member->sa_counters;
    g_mutex_unlock(&member->counters_lock);

    return json_pack("{so so so s{so so so so so} sI sI}", "sweep_smps", vl15_json(sweep), "role_smps",
                     vl15_json(vl15_counters(member->role_vl15)), "sa", sa_json(sa), "queues", "sm_info",
                     queue_json(member->sm_infos), "role_answers", queue_json(member->mailboxes[THREAD_CONTROL].mads),
                     "sweep_answers", queue_json(member->mailboxes[THREAD_SWEEP].mads), "traps",
                     queue_json(member->traps), "sa", queue_json(member->mailboxes[THREAD_SA].mads), "unclaimed_mads",
                     (json_int_t)mad_dispatch_unclaimed(member->dispatch), COUNTER(*member, failovers));
}

void count_failovers(Member *member)
{
    int master = status_master(member->role);

    if (master < 0)
        return;
    member->failovers += member->last_master >= 0 && master != member->last_master;
    member->last_master = master;
}

void share_view(Member *member, DbView *view)
{
    g_mutex_lock(&member->counters_lock);
    g_autoptr(DbView) old G_GNUC_UNUSED = member->view; /* Freed outside the lock. */

    member->view = db_view_ref(view);
    g_mutex_unlock(&member->counters_lock);
}

DbView *member_view(Member *member)
{
    g_mutex_lock(&member->counters_lock);
    DbView *view = db_view_ref(member->view);

    g_mutex_unlock(&member->counters_lock);
    return view;
}
