#include "sm/jobs.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "proto/mastership.pb-c.h"
#include "sm/guids.h"
#include "sm/report.h"
#include "sm/steps.h"

enum { WINDOW = 1024, AUDIT_WINDOW = 8, FIRST_RETRY_MS = 50, LAST_RETRY_MS = 10000 };

static const Step *const takeover_job[] = {&step_repoint_self, &step_repoint_switches, &step_repoint_hosts, NULL};

/* Links between switches go Active before live routes move onto them, and after both switches have tables.
 * Hosts go Active last, when they can be reached. */
static const Step *const sweep_job[] = {
    &step_survey,
    &step_read_pkeys,
    &step_plan_all,
    &step_write_pkeys,
    &step_write_own_port,
    &step_write_ports,
    &step_read_lfts,
    &step_read_mfts,
    &step_write_unused_lft_blocks,
    &step_shrink_mfts,
    &step_open_dark_switches,
    &step_arm_trunks,
    &step_activate_trunks,
    &step_write_lft_waves,
    &step_grow_mfts,
    &step_open_switches,
    &step_write_guids,
    &step_arm_ends,
    &step_activate_ends,
    &step_finish,
    NULL,
};

static const Step *const partition_job[] = {&step_plan_pkeys, &step_write_pkeys, &step_finish, NULL};

static const Step *const tree_job[] = {
    &step_plan_trees, &step_read_mfts, &step_shrink_mfts, &step_grow_mfts, &step_open_switches, &step_finish, NULL,
};

static const Step *const guid_job[] = {&step_write_guids, NULL};

static const Step *const audit_job[] = {&step_audit, NULL};

static bool follow_members(Sm *sm)
{
    const DbKey *key = DB_KEY(DB_MASTERSHIP, 0);

    if (sm->policy_view && db_get(sm->policy_view, key) == db_get(sm->view, key))
        return false;
    scoped_message Pb__Mastership *record = db_get_message(sm->view, key, &pb__mastership__descriptor);
    g_autoptr(GArray) before = g_steal_pointer(&sm->member_guids);

    sm->member_guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; record && i < record->n_members; i++)
        g_array_append_val(sm->member_guids, record->members[i]->port_guid);
    return before->len != sm->member_guids->len ||
           (before->len && memcmp(before->data, sm->member_guids->data, before->len * sizeof(uint64_t)) != 0);
}

bool jobs_follow_policy(Sm *sm)
{
    if (sm->policy_view == sm->view)
        return false;
    bool has_new_members = follow_members(sm);
    bool has_new_policy = db_policy_follow(&sm->policy, sm->policy_view, sm->view);

    g_clear_pointer(&sm->policy_view, db_view_unref);
    sm->policy_view = db_view_ref(sm->view);
    return has_new_members || has_new_policy;
}

static void start(Sm *sm, const Step *const *job)
{
    sm->window = job == audit_job ? AUDIT_WINDOW : WINDOW;
    job_start(sm, job);
}

void jobs_start_takeover(Sm *sm)
{
    start(sm, takeover_job);
}

static void schedule_retry(Sm *sm)
{
    if (sm->has_failures) {
        sm->retry_wait_ms = CLAMP(sm->retry_wait_ms * 2, FIRST_RETRY_MS, LAST_RETRY_MS);
        sm->retry_at_ms = MIN(sm->retry_at_ms, sm->now_ms + sm->retry_wait_ms);
    } else if (sm->job == sweep_job && sm->scope.retries) {
        sm->retry_wait_ms = 0;
    }
}

static void end_sweep(Sm *sm)
{
    bool is_whole = sm->is_surveyed && sm->duty != SM_SCOUT && !sm->wants_plan;

    if (sm->scope.asks_every_switch) {
        int64_t interval_ms = sm->policy.options.sweep_interval * 1000LL;

        sm->sweep_at_ms = interval_ms && sm->duty != SM_SCOUT ? sm->now_ms + interval_ms : NEVER;
    }
    if (!is_whole)
        return;
    if (!sm->is_up || sm->sets)
        g_message("%s sweep=%" PRIu64 " switches=%u end_ports=%u sets=%" PRIu64 " ms=%" PRId64,
                  sm->is_up ? "fabric changed" : "SUBNET UP", sm->sweep_number, sm->fabric->switches->len,
                  fabric_end_ports(sm->fabric), sm->sets, sm->now_ms - sm->started_ms);
    sm->is_up = true;
}

static void end_job(Sm *sm)
{
    schedule_retry(sm);
    if (sm->job == sweep_job)
        end_sweep(sm);
    if (!sm->wants_pkeys && sm->is_up)
        sm->written_revision = sm->policy.revision;
    if (sm->job == sweep_job || sm->job == partition_job)
        report_send(sm);
    sm->job = NULL;
}

static void run_timers(Sm *sm)
{
    if (sm->now_ms >= sm->retry_at_ms) {
        sm->retry_at_ms = NEVER;
        sm->wants_survey = sm->wants_plan = sm->wanted_scope.retries = sm->wanted_scope.asks_every_switch = true;
    }
    if (sm->now_ms >= sm->sweep_at_ms) {
        sm->sweep_at_ms = NEVER;
        sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
    }
}

static const Step *const *next_job(Sm *sm)
{
    /* The other jobs build on the last plan, so the Fabric must not have moved on from it. */
    bool is_planned = sm->is_up && sm->is_surveyed && sm->layout && sm->duty != SM_SCOUT;

    sm->wants_pkeys |= jobs_follow_policy(sm);
    run_timers(sm);
    /* A flood of traps must not keep tenants and groups waiting for ever, so a sweep plans those too. */
    if (sm->wants_survey) {
        sm->wants_plan |= sm->wants_pkeys || sm->wants_trees;
        return sweep_job;
    }
    if (!is_planned)
        return NULL;
    if (sm->wants_pkeys)
        return partition_job;
    if (sm->wants_trees)
        return tree_job;
    if (sm->wants_guids) {
        sm->wants_guids = false;
        return guid_job;
    }
    return sm->unaudited->len ? audit_job : NULL;
}

int64_t jobs_run(Sm *sm)
{
    for (;;) {
        job_advance(sm);
        if (sm->step)
            return NEVER;
        if (sm->job)
            end_job(sm);
        const Step *const *job = next_job(sm);

        if (!job)
            return MIN(sm->sweep_at_ms, sm->retry_at_ms);
        start(sm, job);
    }
}
