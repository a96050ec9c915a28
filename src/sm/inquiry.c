#include "sm/inquiry.h"

#include "db/imports.h"
#include "sm/absences.h"
#include "sm/plan.h"
#include "sm/quarantine.h"
#include "sm/settings.h"
#include "sm/unicast.h"
#include "sm/verify.h"

const Errands *inquiry_errands(const Sm *sm)
{
    return &sm->errands;
}

Fabric *inquiry_fabric(const Sm *sm)
{
    return sm->has_started && sm->is_up ? sm->fabric : NULL;
}

bool inquiry_reroute(Sm *sm, bool is_dry_run, Rebalancing *rebalancing)
{
    ReroutePreview preview;

    if (sm->errands.last_whole_sweep != sm->errands.sweeps_begun || !unicast_preview_reroute(sm, &preview))
        return false;
    const Layout *layout = sm->layout;

    *rebalancing = (Rebalancing){preview.blocks, appraisal_of_verdict(&layout->graph, layout->switches, preview.before),
                                 appraisal_of_verdict(&layout->graph, layout->switches, preview.after)};
    return is_dry_run || unicast_request_reroute(sm);
}

void inquiry_isolate(Sm *sm, Port *port)
{
    quarantine_isolate(sm, port);
}

bool inquiry_release(Sm *sm, Port *port)
{
    return quarantine_release(sm, port);
}

bool inquiry_release_absent(Sm *sm, uint64_t guid, uint8_t number)
{
    return quarantine_release_absent(sm, guid, number);
}

bool inquiry_dismiss(Sm *sm, uint32_t fault_id)
{
    if (!absences_has(sm, fault_id))
        return false;
    sm->errands.dismissal = fault_id;
    sm->wants_survey = sm->wants_plan = true;
    return true;
}

static const Step step_await_commit = {0};
static const Step *const import_job[] = {&step_await_commit, NULL};

bool inquiry_is_idle(const Sm *sm)
{
    return !sm->job;
}

/* It is a job, so that no sweep gives out LIDs from a view that lacks these. */
unsigned inquiry_import_lids(Sm *sm, const GArray *lids, bool is_dry_run, GArray *conflicts)
{
    g_autoptr(DbBatch) batch = db_batch_new(sm->view);
    unsigned count = db_import_lids(batch, lids, conflicts);

    if (count && !is_dry_run) {
        job_start(sm, import_job);
        sm->batch = g_steal_pointer(&batch);
        plan_commit_progress(sm);
    }
    return count;
}

bool inquiry_is_importing(const Sm *sm)
{
    return sm->job == import_job;
}

bool inquiry_is_in_holdover(const Sm *sm)
{
    return sm->view->holdover.stripes;
}

void inquiry_note_whole_sweep(Sm *sm)
{
    Errands *errands = &sm->errands;

    errands->last_whole_sweep = errands->sweeps_begun;
    errands->sets = sm->sets;
    errands->switches_behind = 0;
    if (sm->has_failures)
        FOR_EACH_SWITCH (node, sm->fabric)
            errands->switches_behind += !holds_blocks(node->sw->lft_held, lft_blocks(sm, node->sw));
}

void inquiry_forget(Sm *sm)
{
    sm->errands.duties_ended++;
    sm->errands.dismissal = 0;
    g_clear_pointer(&sm->errands.verification, verification_unref);
}
