/* The editor's part in the first change that isolates: it writes the record of db/isolation.h, and holds to it. */
#include "api/policy/edit.h"
#include "base/error.h"
#include "db/format.h"
#include "db/isolation.h"

bool edit_guard_isolation(Edit *edit, const Policy *after, GError **error)
{
    Isolation isolation = db_isolation_get(edit->batch->base);
    const char *prepared = request_text(edit->request, PREPARED_ROUND);

    if (!isolation_is_ahead(isolation) || !partitions_isolate(after->partitions))
        return true;
    if (isolation.stage == ISOLATION_ANNOUNCED && prepared && g_ascii_strtoull(prepared, NULL, 10) == isolation.round) {
        db_isolation_put(edit->batch, (Isolation){ISOLATION_BEGUN, isolation.round});
        return true;
    }
    edit->result->awaits_members = true;
    return request_text(edit->request, "dry-run") || error_set(error, "The members are not prepared for that.");
}

static bool judge(Edit *edit, GError **error G_GNUC_UNUSED)
{
    const DbView *view = edit->batch->base;

    if (db_isolation_get(view).stage == ISOLATION_UNJUDGED && db_format(view) >= FORMAT_WITH_HOST_CARE)
        db_isolation_put(edit->batch,
                         (Isolation){.stage = db_policy_past(view) == PAST_OPEN ? ISOLATION_NEVER : ISOLATION_BEGUN});
    return true;
}

static bool announce(Edit *edit, GError **error G_GNUC_UNUSED)
{
    Isolation isolation = db_isolation_get(edit->batch->base);

    if (isolation.stage == ISOLATION_NEVER)
        db_isolation_put(edit->batch, (Isolation){ISOLATION_ANNOUNCED, isolation.round + 1});
    return true;
}

static bool call_off(Edit *edit, GError **error G_GNUC_UNUSED)
{
    Isolation isolation = db_isolation_get(edit->batch->base);

    if (isolation.stage == ISOLATION_ANNOUNCED)
        db_isolation_put(edit->batch, (Isolation){ISOLATION_NEVER, isolation.round});
    return true;
}

const EditVerb isolation_edits[] = {
    {VERB_JUDGE_ISOLATION, 0, true, judge},
    {VERB_ANNOUNCE_ISOLATION, 0, true, announce},
    {VERB_CALL_OFF_ISOLATION, 0, true, call_off},
    {0},
};
