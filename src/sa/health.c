/* When the subnet administrator looks at its faults, and tells the rest of the member of them. */
#include "base/clock.h"
#include "db/lapses.h"
#include "sa/group_faults.h"
#include "sa/state.h"

enum { REVIEW_MS = 1000 }; /* Hosts that are refused together are named together. */

void health_init(Health *health)
{
    *health = (Health){.told = fabric_report_new(), .review_at_ms = NEVER};
    refusals_init(&health->refusals);
    relapses_init(&health->relapses);
}

void health_clear(Health *health)
{
    refusals_clear(&health->refusals);
    relapses_clear(&health->relapses);
    fabric_report_unref(health->told);
}

static void note_lapse(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *health)
{
    if (after)
        ((Health *)health)->last_lapsed_port = key->id[0];
}

void health_follow(Health *health, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_LAPSE, 0), 0, note_lapse, health);
}

/* The groups of a revision are in place once their hosts are told. The sweep tells all of one commit together. */
static uint64_t finished_revision(const Sa *sa)
{
    uint64_t last = sa->health.told->groups_revision;
    const Port *port =
        last == sa->committed_revision ? NULL : fabric_port(sa->subnet.fabric, sa->health.last_lapsed_port);

    return port && port->lapse_seen != db_lapse_get(sa->subnet.view, port->guid) ? last : sa->committed_revision;
}

static bool says_the_same(const FabricReport *a, const FabricReport *b)
{
    bool is_same = a->groups_revision == b->groups_revision && a->lacks_groups == b->lacks_groups &&
                   a->faults->len == b->faults->len;

    for (unsigned i = 0; is_same && i < a->faults->len; i++) {
        const Fault *of_a = a->faults->pdata[i], *of_b = b->faults->pdata[i];

        is_same = of_a->id == of_b->id && of_a->holds_up == of_b->holds_up && g_str_equal(of_a->text, of_b->text);
    }
    return is_same;
}

static void review(Sa *sa, int64_t now_ms)
{
    Health *health = &sa->health;
    g_autoptr(FabricReport) report = fabric_report_new();

    report->epoch = sa->fence_token;
    report->groups_revision = finished_revision(sa);
    report->lacks_groups = sa->upkeep.lacks_groups;
    group_faults_report(&sa->subnet, &sa->upkeep, &sa->ledger, &health->refusals, now_ms, report);
    relapses_follow(&health->relapses, now_ms, report);
    health->review_at_ms = NEVER;
    if (says_the_same(report, health->told))
        return;
    fabric_report_unref(health->told);
    health->told = fabric_report_ref(report);
    sa->hooks.report(sa->hooks.user, report);
}

int64_t health_run(Sa *sa, int64_t now_ms)
{
    Health *health = &sa->health;

    if (sa->committed_revision != sa->subnet.policy.revision) /* The groups that it lacks are on their way. */
        return NEVER;
    if (now_ms >= health->review_at_ms || health->told->groups_revision != finished_revision(sa))
        review(sa, now_ms);
    if (health->review_at_ms == NEVER &&
        (refusals_exist(&health->refusals) || relapses_are_watched(&health->relapses) ||
         mlids_used(&sa->ledger.mlids) >= sa->subnet.mlid_count))
        health->review_at_ms = now_ms + REVIEW_MS;
    return health->review_at_ms;
}
