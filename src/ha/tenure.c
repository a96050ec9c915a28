#include "ha/tenure.h"

#include <inttypes.h>

#include "base/clock.h"
#include "ha/notes.h"
#include "ha/record.h"
#include "ha/rivals.h"
#include "ha/roster.h"

enum {
    VOUCHED_MS = 3000, /* No other manager can have taken the fabric over within this. */
    /* No other master can have come, changed the policy and gone within this. */
    REVISION_VOUCHED_MS = 15000,
};

void tenure_hold(Role *role, const char *reason)
{
    role->awaited = 0;
    for (unsigned member = 0; member < role->cluster->count; member++)
        if (role->now_ms - role->peers[member].asked_ms < LEASE_OUTWAIT_MS)
            role->awaited |= 1U << member;
    g_free(role->reason);
    role->reason = g_strdup(reason);
    role->claiming_since_ms = NEVER;
    role->returned_ms = LONG_AGO;
    role->was_master = role->was_able = true;
    lease_hold(&role->lease, role->now_ms);
    if (!term_is_committed(role->lease.held_term))
        g_warning("taking the role without a quorum reason=\"%s\"", reason);
}

static void hold_committed_claim(Role *role, const char *reason)
{
    const Pb__Mastership *record = role->record;

    tenure_hold(role, reason);
    for (size_t i = 0; i < record->n_predecessors; i++) {
        int member = cluster_find(role->cluster, record->predecessors[i]);

        role->awaited |= 1U << (member < 0 ? CLUSTER_MAX_MEMBERS : member);
    }
    if (*record->chosen)
        g_clear_pointer(&role->orders.seize_reason, g_free);
}

void tenure_follow_record(Role *role)
{
    const Pb__Mastership *record = role->record;
    int master = cluster_find(role->cluster, record->master);
    uint64_t term = term_of_epoch(record->epoch, master < 0 ? TERM_MEMBER_MASK : (unsigned)master);
    const char *reason = record->n_changes ? record->changes[record->n_changes - 1]->reason : "";
    bool is_own = record->incarnation == role->setup.incarnation;

    if (record->epoch == role->followed_epoch)
        return;
    role->followed_epoch = record->epoch;
    role->record_seen_ms = role->now_ms;
    if (!record->epoch)
        return;
    if (role->journal.log.is_caught_up)
        g_message("master changed to=%s epoch=%" PRIu64 " reason=\"%s\"", record->master, record->epoch, reason);

    learn_term(role, term);
    tenure_end_if_deposed(role);
    if (!is_own || role->lease.known_term != term)
        return;
    if (role->tenure.id) {
        role->tenure = (Tenure){role->tenure.id, record->epoch, false};
        role->hooks.serve(role->hooks.user, role->tenure);
        role->awaits_flush = true;
    } else {
        hold_committed_claim(role, reason);
    }
}

/* When no earlier master can write any more: each knows of this claim, or is dead, or its lease has run out. */
static int64_t start_due_ms(const Role *role)
{
    const Lease *lease = &role->lease;

    /* Nothing but its asking keeps two claims without a quorum apart. */
    if (!term_is_committed(lease->held_term) && role->cluster->count > 1 && lease->whole_rounds < SILENT_CLAIM_ROUNDS)
        return NEVER;
    for (unsigned member = 0; member <= CLUSTER_MAX_MEMBERS; member++)
        if (role->awaited >> member & 1 &&
            (member == CLUSTER_MAX_MEMBERS || !(lease_is_aware(lease, member) || role->peers[member].is_dead)))
            return lease_earlier_end_ms(lease);
    return 0;
}

static bool is_policy_stale(const Role *role)
{
    bool is_vouched = role->now_ms - role->revision_vouched_ms < REVISION_VOUCHED_MS && role->vouched_revision &&
                      role->vouched_revision == (uint32_t)role->revision;

    return !is_vouched && !role->journal.log.is_new && role->cluster->count > 1;
}

static void start(Role *role)
{
    uint64_t term = role->lease.held_term;
    bool is_committed = term_is_committed(term);

    role->tenure = (Tenure){term, is_committed ? term_epoch(term) : 0, !is_committed && is_policy_stale(role)};
    role->has_met_writer = role->has_met_sleeper = role->awaits_flush = false;
    if (role->tenure.is_policy_stale)
        g_warning("policy may be out of date, so no port gains a key remedy=\"restore the quorum, or run qsmctl "
                  "recover --trust-policy\"");
    role->hooks.serve(role->hooks.user, role->tenure);
    rivals_start(role, is_committed && role->now_ms - role->fabric_vouched_ms < VOUCHED_MS &&
                           role->apartness.since_ms == NEVER);
    role->apartness.since_ms = NEVER;
    role->fabric_vouched_ms = LONG_AGO;
}

void tenure_end_if_deposed(Role *role)
{
    if (!role->tenure.id || role->lease.held_term)
        return;
    role->tenure = (Tenure){0};
    rivals_stop(role);
    role->hooks.serve(role->hooks.user, role->tenure);
    g_clear_pointer(&role->orders.seize_reason, g_free);
    role->orders = (Orders){0};
    /* If it lost the role though it ranks first, it was not doing its job. */
    if (roster_best(role, -1) == (int)role->cluster->self && role->now_ms - role->wrote_until_ms > 0)
        role->returned_ms = role->now_ms;
}

static void serve(Role *role)
{
    bool is_master = role->rivals.state == SM_MASTER;

    if (is_master && role->has_met_writer) {
        g_warning("another member was managing the fabric too, so all of it is read again");
        rivals_resume(role, SM_ADOPT);
    } else if (is_master && role->awaits_flush && !own_is_holding_over(role)) {
        role->awaits_flush = false;
        rivals_resume(role, role->report->is_up ? SM_CARRY_ON : SM_ADOPT); /* With the records that it had missed. */
    } else if (is_master && role->has_met_sleeper) {
        role->hooks.request_audit(role->hooks.user);
    }
    role->has_met_writer = role->has_met_sleeper = false;
    if (role->is_committing || !own_has_leader(role) || !role->journal.log.is_caught_up)
        return;
    if (!role->tenure.epoch)
        record_claim(role, &(Claim){.reason = "it had taken over without a quorum"});
    else if (!own_is_holding_over(role))
        record_tend(role);
}

int64_t tenure_run(Role *role)
{
    int64_t due_ms = role->tenure.id ? 0 : start_due_ms(role);

    if (role->now_ms < due_ms)
        return due_ms;
    if (!role->tenure.id)
        start(role);
    serve(role);
    return NEVER;
}

void role_trust_policy(Role *role)
{
    if (!role->tenure.is_policy_stale)
        return;
    role->tenure.is_policy_stale = false;
    role->hooks.serve(role->hooks.user, role->tenure);
    if (role->rivals.state == SM_MASTER)
        rivals_resume(role, role->report->is_up ? SM_CARRY_ON : SM_ADOPT);
}
