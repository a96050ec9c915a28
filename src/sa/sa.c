#include "sa/sa.h"

#include "base/clock.h"
#include "sa/state.h"

Sa *sa_new(MadDevice *device, const SaHooks *hooks)
{
    Sa *sa = g_new0(Sa, 1);

    sa->device = device;
    sa->hooks = *hooks;
    subnet_init(&sa->subnet);
    ledger_init(&sa->ledger);
    upkeep_init(&sa->upkeep);
    ageing_init(&sa->ageing);
    reports_init(&sa->reports, device);
    health_init(&sa->health);
    backlog_init(&sa->backlog);
    sa->warned = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    sa->response = mad_buffer_new(MAD_BYTES);
    return sa;
}

void sa_free(Sa *sa)
{
    requests_drop_all(sa);
    subnet_clear(&sa->subnet);
    ledger_clear(&sa->ledger);
    upkeep_clear(&sa->upkeep);
    ageing_clear(&sa->ageing);
    reports_clear(&sa->reports);
    health_clear(&sa->health);
    backlog_clear(&sa->backlog);
    g_hash_table_unref(sa->warned);
    mad_buffer_release(sa->response);
    g_free(sa);
}

SaCounters sa_counters(const Sa *sa)
{
    SaCounters counters = sa->counters;

    counters.reports = sa->reports.confirmed;
    counters.reports_lost = sa->reports.lost;
    return counters;
}

/* Without a policy there is no key to check and no partition to judge by. */
static bool is_serving(const Sa *sa)
{
    return sa->fence_token && sa->subnet.policy.revision;
}

static bool has_audience(const Sa *sa)
{
    return is_serving(sa) && reports_have_subscribers(&sa->reports);
}

void sa_follow(Sa *sa, int64_t now_ms, DbView *view)
{
    g_autoptr(DbView) before = db_view_ref(sa->subnet.view);

    reports_follow(&sa->reports, before, view);
    bool makes_events = has_audience(sa);

    if (sa->fence_token)
        upkeep_note(&sa->upkeep, &sa->subnet, view);
    if (makes_events)
        events_prepare(&sa->reports.events, &sa->subnet, view);
    ageing_prepare(&sa->ageing, &sa->subnet, view);
    subnet_follow(&sa->subnet, now_ms, view);
    health_follow(&sa->health, before, view);
    ageing_follow(&sa->ageing, &sa->subnet, now_ms, before);
    if (makes_events)
        events_follow(&sa->reports.events, &sa->subnet, now_ms, before);
    if (!sa->is_committing)
        ledger_follow(&sa->ledger, view);
}

void sa_serve(Sa *sa, int64_t now_ms, uint64_t fence_token)
{
    if (fence_token == sa->fence_token)
        return;
    sa->fence_token = fence_token;
    requests_drop_all(sa);
    g_hash_table_remove_all(sa->warned);
    sa->batch_revision = sa->committed_revision = 0;
    health_clear(&sa->health);
    health_init(&sa->health);
    reports_abandon(&sa->reports);
    upkeep_note_everything(&sa->upkeep);
    ageing_restart(&sa->ageing, now_ms, fence_token && sa->ledger.memberships.total);
}

static void end_batch(Sa *sa, int64_t now_ms)
{
    sa->committed_revision = sa->batch_revision;
    requests_answer_applied(sa, now_ms);
}

void sa_committed(Sa *sa, int64_t now_ms, bool is_committed)
{
    sa->is_committing = false;
    if (is_committed)
        end_batch(sa, now_ms);
    else if (sa->ledger.fence_token == sa->fence_token)
        sa_serve(sa, now_ms, 0);
    ledger_follow(&sa->ledger, sa->subnet.view);
}

void sa_receive(Sa *sa, int64_t now_ms G_GNUC_UNUSED, MadBuffer *mad)
{
    bool is_heard = is_serving(sa) && !mad_buffer_status(mad);
    uint32_t tid;

    if (is_heard && sa_report_answer_decode(mad->mad, mad->size, &tid)) {
        reports_take_answer(&sa->reports, tid);
    } else {
        sa->counters.received++;
        if (is_heard)
            requests_admit(sa, mad);
        else
            sa->counters.dropped++;
    }
    mad_buffer_release(mad);
}

void sa_take_notice(Sa *sa, int64_t now_ms, const SmpData *notice, uint16_t source_lid)
{
    const Port *source = source_lid ? fabric_port_by_lid(sa->subnet.fabric, source_lid) : subnet_own_port(&sa->subnet);

    if (source && has_audience(sa))
        events_add_trap(&sa->reports.events, &sa->subnet, now_ms, notice, source);
}

void sa_take_managers(Sa *sa, const GArray *managers)
{
    g_array_set_size(sa->subnet.managers, 0);
    g_array_append_vals(sa->subnet.managers, managers->data, managers->len);
}

static void run_batch(Sa *sa, int64_t now_ms)
{
    ledger_open(&sa->ledger, sa->subnet.view, sa->fence_token);
    sa->batch_revision = sa->subnet.policy.revision;
    upkeep_run(&sa->upkeep, &sa->subnet, now_ms, &sa->ledger);
    ageing_run(&sa->ageing, &sa->subnet, now_ms, &sa->ledger);
    requests_apply(sa, now_ms);
    mlids_warn(&sa->ledger.mlids, &sa->subnet);
    DbBatch *batch = ledger_close(&sa->ledger);

    if (db_batch_is_empty(batch)) {
        db_batch_free(batch);
        end_batch(sa, now_ms);
        return;
    }
    sa->is_committing = true;
    sa->counters.commits++;
    sa->hooks.commit(sa->hooks.user, sa->fence_token, batch);
}

static int64_t next_batch_ms(const Sa *sa)
{
    if (sa->is_committing)
        return NEVER;
    if (backlog_has(&sa->backlog, LANE_WRITES) || sa->batch_revision != sa->subnet.policy.revision)
        return INT64_MIN;
    return MIN(upkeep_due_ms(&sa->upkeep, &sa->subnet), sa->ageing.due_ms);
}

int64_t sa_run(Sa *sa, int64_t now_ms)
{
    if (!is_serving(sa))
        return NEVER;
    bool has_queries = requests_serve(sa, now_ms);

    if (next_batch_ms(sa) <= now_ms)
        run_batch(sa, now_ms);
    int64_t reports_ms = reports_run(&sa->reports, &sa->subnet, now_ms, sa->fence_token);
    int64_t health_ms = health_run(sa, now_ms);
    int64_t due_ms = MIN(next_batch_ms(sa), MIN(reports_ms, health_ms));

    return has_queries ? now_ms : MAX(due_ms, now_ms);
}
