#include "sm/jobs.h"

#include <inttypes.h>

#include "base/clock.h"
#include "sm/guids.h"
#include "sm/m_keys.h"
#include "sm/policy_changes.h"
#include "sm/report.h"
#include "sm/resets.h"
#include "sm/steps.h"
#include "sm/takeover.h"
#include "sm/traps.h"

enum {
    WINDOW = 1024,
    BACKGROUND_WINDOW = 8,
    FIRST_RETRY_MS = 50,
    LAST_RETRY_MS = 10000,
    AUDIT_PACE_MS = 2000,
    TAKEOVER_SILENCES = 8, /* So many are no mute hosts, but a broken way, which the survey finds with no timeout. */
};

static const Step *const takeover_job[] = {&step_repoint_self, &step_repoint, NULL};

/* Links between switches go Active after both switches have tables, and before live routes move onto them; but last
 * if old entries could close a credit loop over them. Hosts go Active at the end, when they can be reached. */
static const Step *const sweep_job[] = {
    &step_survey,
    &step_ask_features,
    &step_check_features,
    &step_read_pkeys,
    &step_check_pkey_room,
    &step_plan_all,
    &step_withdraw_pkeys,
    &step_write_pkeys,
    &step_reset_trunks,
    &step_write_own_port,
    &step_pave,
    &step_write_ports,
    &step_write_qos,
    &step_read_lfts,
    &step_read_mfts,
    &step_write_unused_lft_blocks,
    &step_shrink_mfts,
    &step_clear_old_trees,
    &step_open_dark_switches,
    &step_arm_trunks_early,
    &step_confirm_switches,
    &step_activate_trunks_early,
    &step_check_silence,
    &step_write_lft_waves,
    &step_check_silence,
    &step_arm_trunks,
    &step_confirm_switches,
    &step_activate_trunks,
    &step_grow_mfts,
    &step_open_switches,
    &step_write_guids,
    &step_reregister,
    &step_confirm_hosts,
    &step_arm_ends,
    &step_confirm_switches,
    &step_activate_ends,
    &step_change_m_keys,
    &step_note_settled,
    &step_reset_ends,
    &step_finish,
    NULL,
};

static const Step *const partition_job[] = {&step_plan_pkeys, &step_withdraw_pkeys, &step_write_pkeys,
                                            &step_finish_pkeys, NULL};

static const Step *const observe_job[] = {
    &step_survey,   &step_ask_features,  &step_check_features, &step_read_pkeys,     &step_check_pkey_room,
    &step_plan_all, &step_preview_ports, &step_write_qos,      &step_preview_routes, NULL,
};

static const Step *const tree_job[] = {
    &step_plan_trees, &step_read_mfts,     &step_shrink_mfts, &step_check_silence,
    &step_grow_mfts,  &step_open_switches, &step_finish,      NULL,
};

static const Step *const guid_job[] = {&step_write_guids, NULL};

static const Step *const reregister_job[] = {&step_reregister, &step_finish_pkeys, NULL};

static const Step *const verify_job[] = {&step_verify, NULL};

static const Step *const renewal_job[] = {&step_renew_m_keys, NULL};

static const Step *const audit_job[] = {&step_audit, NULL};

static const Step *const knock_job[] = {&step_knock, NULL};

/* It only reads, so it can be dropped at any moment. */
static bool is_background(const Step *const *job)
{
    return job == audit_job || job == knock_job;
}

static void start(Sm *sm, const Step *const *job)
{
    sm->window = is_background(job) ? BACKGROUND_WINDOW : WINDOW;
    sm->has_urgent_news &= job != sweep_job;
    sm->errands.sweeps_begun += job == sweep_job;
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
        sm->due_ms[TIMER_RETRY] = MIN(sm->due_ms[TIMER_RETRY], sm->now_ms + sm->retry_wait_ms);
    } else if (sm->job == knock_job && sm->due_ms[TIMER_RETRY] == NEVER && !sm->wants_survey) {
        sm->retry_wait_ms = 0;
    }
}

static void end_sweep(Sm *sm)
{
    bool is_whole = sm->is_surveyed && sm->duty != SM_SCOUT && !sm->wants_plan && !resets_hold_bring_up(sm);

    if (sm->scope.asks_every_switch) {
        int64_t interval_ms = sm->policy.options.sweep_interval * 1000LL;

        sm->due_ms[TIMER_SWEEP] = interval_ms && sm->duty != SM_SCOUT ? sm->now_ms + interval_ms : NEVER;
    }
    sm->cuts_short = is_whole ? 0 : sm->cuts_short + 1;
    if (!is_whole)
        return;
    sm->has_foreign_tables = false;
    if (!sm->is_up || sm->sets)
        g_message("%s sweep=%" PRIu64 " switches=%u end_ports=%u sets=%" PRIu64 " ms=%" PRId64,
                  sm->is_up ? "fabric changed" : "SUBNET UP", sm->sweep_number, sm->fabric->switches->len,
                  fabric_end_ports(sm->fabric), sm->sets, sm->now_ms - sm->started_ms);
    sm->is_up = true;
    inquiry_note_whole_sweep(sm);
}

static void end_job(Sm *sm)
{
    if (sm->duty != SM_OBSERVE)
        schedule_retry(sm);
    if (sm->job == sweep_job)
        end_sweep(sm);
    if (!sm->wants_pkeys && !sm->replans_ports && sm->is_up)
        sm->written_revision = sm->policy.revision;
    if (sm->job == sweep_job || sm->job == observe_job)
        report_send(sm);
    if (sm->job == partition_job)
        report_send_revision(sm);
    sm->job = NULL;
}

static void ring(Sm *sm, Timer timer)
{
    switch (timer) {
    case TIMER_RETRY:
        sm->wants_survey = sm->wants_plan = sm->wanted_scope.retries = sm->wanted_scope.asks_every_switch = true;
        sm->wants_knock = true;
        break;
    case TIMER_QUARANTINE:
        sm->wants_survey = sm->wants_plan = true;
        break;
    case TIMER_TRAINING:
        resets_poll(sm);
        break;
    case TIMER_TRAPS:
        traps_review(sm);
        break;
    case TIMER_SWEEP:
        sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
        break;
    case TIMER_AUDIT:
        sm->is_audit_due = true;
        break;
    case TIMERS:
        break;
    }
}

static void run_timers(Sm *sm)
{
    for (Timer timer = 0; timer < TIMERS; timer++) {
        if (sm->now_ms >= sm->due_ms[timer]) {
            sm->due_ms[timer] = NEVER;
            ring(sm, timer);
        }
    }
}

static int64_t first_due_ms(const Sm *sm)
{
    int64_t first_ms = NEVER;

    for (Timer timer = 0; timer < TIMERS; timer++)
        first_ms = MIN(first_ms, sm->due_ms[timer]);
    return first_ms;
}

static void list_unaudited(Sm *sm)
{
    g_array_set_size(sm->unaudited, 0);
    FOR_EACH_NODE (node, sm->fabric)
        g_array_append_val(sm->unaudited, node->info.guid);
}

void sm_request_audit(Sm *sm)
{
    list_unaudited(sm);
    sm->is_audit_urgent = true;
}

static const Step *const *next_audit(Sm *sm)
{
    sm->is_audit_urgent &= sm->unaudited->len > 0;
    if (!sm->is_audit_urgent && !sm->is_audit_due)
        return NULL;
    if (!sm->unaudited->len)
        list_unaudited(sm);
    sm->is_audit_due = false;
    sm->due_ms[TIMER_AUDIT] = sm->now_ms + AUDIT_PACE_MS;
    return audit_job;
}

static const Step *const *next_job(Sm *sm)
{
    /* The other jobs build on the last plan, so the Fabric must not have moved on from it. */
    bool is_planned = sm->is_up && sm->is_surveyed && sm->layout && sm->duty != SM_SCOUT;

    if (sm->duty == SM_OBSERVE)
        return sm->preview && sm->wants_survey ? observe_job : NULL;
    policy_follow(sm);
    run_timers(sm);
    if (is_planned && m_keys_are_due_for_renewal(sm) && !sm->has_urgent_news)
        return renewal_job;
    /* A flood of traps must not keep tenants and groups waiting for ever, so a sweep plans those too. */
    if (sm->wants_survey) {
        sm->wants_plan |= sm->wants_pkeys || sm->wants_trees || sm->replans_ports;
        return sweep_job;
    }
    if (sm->wants_report && sm->is_up)
        report_send(sm);
    sm->wants_report = false;
    sm->due_ms[TIMER_AUDIT] = is_planned ? MIN(sm->due_ms[TIMER_AUDIT], sm->now_ms + AUDIT_PACE_MS) : NEVER;
    if (is_planned && sm->wants_pkeys)
        return partition_job;
    if (is_planned && sm->wants_trees)
        return tree_job;
    if (is_planned && sm->wants_guids) {
        sm->wants_guids = false;
        return guid_job;
    }
    if (is_planned && sm->wants_reregister)
        return reregister_job;
    if (sm->is_surveyed && sm->wants_knock) {
        sm->wants_knock = false;
        return knock_job;
    }
    if (is_planned && sm->errands.verification)
        return verify_job;
    return is_planned ? next_audit(sm) : NULL;
}

/* A new event does not wait behind the background, nor long behind the writing of tables. */
static void overtake(Sm *sm)
{
    const Step *step = sm->step ? *sm->step : NULL;

    if (is_background(sm->job)) {
        policy_follow(sm);
        run_timers(sm);
    }
    if (is_background(sm->job) &&
        (sm->has_urgent_news || sm->wants_pkeys || sm->wants_trees || sm->wants_guids || sm->wants_reregister)) {
        sm->wants_knock |= sm->job == knock_job;
        job_abandon(sm);
    } else if (sm->job == takeover_job && sm->silences >= TAKEOVER_SILENCES) {
        takeover_leave_to_sweep(sm);
        job_abandon(sm);
    } else if (sweep_is_outdated(sm) && !sm->is_cut_short &&
               (step == &step_read_lfts || step == &step_write_unused_lft_blocks || step == &step_write_lft_waves)) {
        job_cut_short(sm);
    }
}

int64_t jobs_run(Sm *sm)
{
    overtake(sm);
    for (;;) {
        job_advance(sm);
        if (sm->step)
            return is_background(sm->job) ? sm->due_ms[TIMER_TRAPS] : NEVER;
        if (sm->job)
            end_job(sm);
        const Step *const *job = next_job(sm);

        if (!job)
            return first_due_ms(sm);
        start(sm, job);
    }
}
