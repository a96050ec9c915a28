#include "base/clock.h"
#include "db/fabric.h"
#include "sm/guids.h"
#include "sm/jobs.h"
#include "sm/layout.h"
#include "sm/links.h"
#include "sm/m_keys.h"
#include "sm/multicast.h"
#include "sm/observe.h"
#include "sm/paths.h"
#include "sm/plan.h"
#include "sm/policy_changes.h"
#include "sm/quarantine.h"
#include "sm/report.h"
#include "sm/reregister.h"
#include "sm/resets.h"
#include "sm/traps.h"

Sm *sm_new(Vl15 *vl15, const SmHooks *hooks)
{
    Sm *sm = g_new0(Sm, 1);

    sm->vl15 = vl15;
    sm->hooks = *hooks;
    sm->view = db_view_new(NULL);
    sm->fabric = fabric_new(g_free);
    sm->policy.partitions = partitions_new();
    sm->member_guids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    sm->dirty = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    sm->unaudited = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    sm->untold_ports = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    sm->doubts = g_array_new(FALSE, FALSE, sizeof(Sighting));
    sm->m_keys = m_keys_new();
    sm->resets = resets_new();
    sm->pkey_nodes = g_ptr_array_new();
    sm->unsettled = g_ptr_array_new();
    sm->refusal_logged_ms = sm->trap_logged_ms = INT64_MIN / 2;
    return sm;
}

/* What a master has seen but not committed is no part of the replica, so the Fabric starts again from nothing. */
static void drop_own_work(Sm *sm)
{
    job_abandon(sm);
    inquiry_forget(sm);
    plan_forget_findings(sm);
    g_clear_pointer(&sm->guids, guids_free);
    g_clear_pointer(&sm->layout, layout_free);
    g_clear_pointer(&sm->fabric, fabric_free);
    g_clear_pointer(&sm->fabric_view, db_view_unref);
    g_array_set_size(sm->dirty, 0);
    g_array_set_size(sm->unaudited, 0);
    g_array_set_size(sm->untold_ports, 0);
    g_clear_pointer(&sm->tenant_ports, g_array_unref);
    g_clear_pointer(&sm->report, fabric_report_unref);
    g_clear_pointer(&sm->preview, fabric_report_unref);
    m_keys_forget_own_work(sm->m_keys);
    quarantine_clear(sm);
    traps_clear(sm);
    sm->self = NULL;
    sm->has_foreign_tables = sm->is_audit_urgent = sm->is_audit_due = sm->wants_knock = false;
    sm->has_started = sm->is_up = sm->is_surveyed = sm->is_scouted = sm->is_blocked = false;
    sm->written_revision = 0;
}

void sm_free(Sm *sm)
{
    drop_own_work(sm);
    g_clear_pointer(&sm->policy_view, db_view_unref);
    db_view_unref(sm->view);
    g_ptr_array_unref(sm->policy.partitions);
    g_array_unref(sm->member_guids);
    g_array_unref(sm->dirty);
    g_array_unref(sm->unaudited);
    g_array_unref(sm->untold_ports);
    g_array_unref(sm->doubts);
    g_ptr_array_unref(sm->pkey_nodes);
    g_ptr_array_unref(sm->unsettled);
    m_keys_free(sm->m_keys);
    resets_free(sm->resets);
    route_hints_clear(&sm->hints);
    g_free(sm);
}

static void note_fabric_view(Sm *sm)
{
    g_clear_pointer(&sm->fabric_view, db_view_unref);
    sm->fabric_view = db_view_ref(sm->view);
}

static void follow_as_standby(Sm *sm)
{
    if (sm->fabric_view == sm->view && !sm->has_new_port)
        return;
    bool has_changed = db_fabric_follow(sm->fabric, sm->fabric_view, sm->view) || !sm->fabric_view;

    has_changed |= policy_follow(sm) || m_keys_have_changed(sm->fabric_view, sm->view) || sm->has_new_port;
    sm->has_new_port = false;
    note_fabric_view(sm);
    plan_load(sm);
    if (has_changed) {
        sm->self = fabric_port(sm->fabric, sm->port_guid);
        paths_compute(sm);
        report_send(sm);
    }
}

void sm_set_hints(Sm *sm, const RouteHints *hints)
{
    route_hints_clear(&sm->hints);
    for (unsigned kind = 0; kind < HINT_KINDS; kind++)
        sm->hints.guids[kind] = hints->guids[kind] ? g_hash_table_ref(hints->guids[kind]) : NULL;
}

void sm_set_port(Sm *sm, uint64_t port_guid)
{
    sm->port_guid = port_guid;
    sm->has_new_port = true;
}

void sm_follow(Sm *sm, DbView *view)
{
    if (sm->has_started) {
        multicast_follow(sm, sm->view, view);
        sm->wants_guids |= guids_follow(sm, sm->view, view);
        reregister_follow(sm, sm->view, view);
    }
    m_keys_follow(sm->m_keys, sm->view, view);
    db_view_unref(sm->view);
    sm->view = db_view_ref(view);
}

void sm_committed(Sm *sm, bool is_committed)
{
    sm->is_committing = false;
    if (sm->has_started && is_committed) {
        db_tables_follow(sm->fabric, sm->fabric_view, sm->view);
        note_fabric_view(sm);
    } else if (sm->has_started) {
        sm_assign(sm, SM_FOLLOW, 0);
    }
}

static void start_managing(Sm *sm)
{
    /* Without a quorum, this may be the return of a master whose last joins were never stored. */
    bool spares_hosts = sm->policy.options.no_clients_rereg && !sm->view->holdover.stripes;

    if (sm->duty == SM_ADOPT) {
        FOR_EACH_NODE (node, sm->fabric) {
            distrust_tables(sm, node);
            FOR_EACH_PORT (port, node)
                port_notes(port)->needs_reregister = port->guid && !spares_hosts;
        }
    } else {
        sm_request_audit(sm);
    }
    multicast_follow(sm, NULL, sm->view);
    sm->wants_guids = guids_follow(sm, NULL, sm->view);
    reregister_load(sm);
    jobs_start_takeover(sm);
}

static void start_duty(Sm *sm)
{
    sm->has_started = sm->wants_survey = sm->wants_plan = sm->replans_ports = true;
    for (Timer timer = 0; timer < TIMERS; timer++)
        sm->due_ms[timer] = NEVER;
    quarantine_load(sm);
    sm->retry_wait_ms = 0;
    sm->wanted_scope = (SurveyScope){
        .asks_every_switch = true, .reads_everything = sm->duty != SM_CARRY_ON && !sm->is_scouted, .retries = true};
    if (sm->duty == SM_OBSERVE) {
        sm->preview = fabric_report_new();
        FOR_EACH_NODE (node, sm->fabric)
            distrust_tables(sm, node);
    } else if (sm->duty != SM_SCOUT) {
        start_managing(sm);
    }
}

void sm_assign(Sm *sm, SmDuty duty, uint64_t fence_token)
{
    bool builds_on_scouting = sm->is_scouted && !sm->step && duty == SM_ADOPT && fence_token == sm->fence_token;

    if (sm->has_started && !builds_on_scouting) {
        drop_own_work(sm);
        sm->fabric = fabric_new(g_free);
    }
    sm->duty = duty;
    sm->fence_token = fence_token;
    if (builds_on_scouting)
        start_duty(sm);
}

void sm_request_sweep(Sm *sm)
{
    sm->wants_survey = sm->wanted_scope.asks_every_switch = sm->wanted_scope.retries = true;
    sm->wants_knock = sm->has_urgent_news = true;
}

bool sm_is_previewing(const Sm *sm)
{
    return sm->is_previewing;
}

int64_t sm_run(Sm *sm, int64_t now_ms)
{
    sm->is_previewing = false;
    job_note_time(sm, now_ms);
    if (!sm->has_started)
        follow_as_standby(sm);
    /* A commit of an earlier duty may still land, and the Fabric must include it. */
    if (!sm->has_started && sm->duty != SM_FOLLOW && !sm->is_committing && sm->policy.revision)
        start_duty(sm);
    for (;;) {
        int64_t timer_ms = sm->has_started ? jobs_run(sm) : NEVER;
        uint64_t completions = sm->completions;
        int64_t wire_ms = vl15_run(sm->vl15, now_ms);

        if (completions == sm->completions)
            return MIN(timer_ms, wire_ms);
    }
}
