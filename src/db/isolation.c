#include "db/isolation.h"

#include "base/message.h"
#include "db/history.h"

Isolation db_isolation_get(const DbView *view)
{
    scoped_message Pb__Isolation *record = db_get_message(view, DB_ISOLATION_KEY, &pb__isolation__descriptor);

    return record ? (Isolation){MIN(record->stage, ISOLATION_BEGUN), record->round} : (Isolation){0};
}

void db_isolation_put(DbBatch *batch, Isolation isolation)
{
    Pb__Isolation record = PB__ISOLATION__INIT;

    record.stage = isolation.stage;
    record.round = isolation.round;
    db_put_message(batch, DB_ISOLATION_KEY, &record.base);
}

bool isolation_is_ahead(Isolation isolation)
{
    return isolation.stage == ISOLATION_NEVER || isolation.stage == ISOLATION_ANNOUNCED;
}

static bool isolates(const DbView *view)
{
    Policy policy = {.partitions = partitions_new()};

    db_policy_follow_as_written(&policy, NULL, view);
    bool does = partitions_isolate(policy.partitions);

    policy_clear(&policy);
    return does;
}

PolicyPast db_policy_past(const DbView *view)
{
    uint64_t current = db_policy_revision(view);

    for (uint64_t revision = current; revision > 0; revision--) {
        g_autoptr(DbView) past = revision == current ? db_view_new(view) : db_history_view(view, revision);

        if (!past)
            return PAST_FORGOTTEN;
        if (isolates(past))
            return PAST_ISOLATING;
    }
    return PAST_OPEN;
}
