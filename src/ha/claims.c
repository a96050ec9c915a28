/* A master never resigns. It serves until a better member has made its claim, which leaves no gap between them, and
 * cannot leave the fabric with nobody. */
#include "ha/claims.h"

#include "base/clock.h"
#include "ha/apartness.h"
#include "ha/notes.h"
#include "ha/record.h"
#include "ha/restart.h"
#include "ha/roster.h"
#include "ha/tenure.h"

enum {
    START_PATIENCE_MS = 2000,    /* For members that start together, so that the first to be ready does not win. */
    VACANCY_PATIENCE_MS = 2000,  /* For each better member, which may not see the vacancy. */
    CLAIM_WITHOUT_LOG_MS = 1500, /* Longer than an election. */
    PRIORITY_STAGGER_MS = 40,    /* Without Ethernet, this is what lets the best member go first. */
    MAX_PRIORITY = 15,
};

static bool hears_any_heartbeat(const Role *role)
{
    FOR_EACH_MEMBER (member, role->cluster)
        if (member != role->cluster->self && role_heartbeat(role, member))
            return true;
    return false;
}

static int64_t quorum_hopeless_ms(const Role *role)
{
    /* No election can help then, and its random timeouts would upset the order of the priorities. */
    if (cluster_size(role->cluster) > 1 && !hears_any_heartbeat(role))
        return role->claiming_since_ms;
    return MAX((own_has_leader(role) ? role->claiming_since_ms : role->leader_seen_ms) + CLAIM_WITHOUT_LOG_MS,
               role->claiming_since_ms);
}

/* Through the log if that works, and otherwise, if it must, without. */
static int64_t pursue(Role *role, const Claim *claim, bool is_needed)
{
    role->claiming_since_ms = MIN(role->claiming_since_ms, role->now_ms);

    int64_t due_ms = quorum_hopeless_ms(role) + (MAX_PRIORITY - role->setup.priority) * PRIORITY_STAGGER_MS;

    if (is_needed && role->now_ms >= due_ms) {
        /* Its log may hold claims that it cannot apply. They must not depose it when the quorum returns. */
        uint64_t highest = MAX(role->lease.known_ballot, ballot_of_epoch(role->journal.logged_epoch, 0));

        learn_ballot(role, ballot_after(highest, role->setup.priority, role->cluster->self));
        tenure_hold(role, claim->reason);
    } else if (own_has_leader(role) && role->journal.log.is_caught_up && !role->is_committing) {
        record_claim(role, claim);
    }
    return due_ms;
}

static bool has_everyone_started(const Role *role)
{
    FOR_EACH_MEMBER (member, role->cluster)
        if (roster_readiness(role, member) == PB__HEARTBEAT__READINESS__STARTING)
            return false;
    return true;
}

static int64_t vacancy_due_ms(const Role *role)
{
    int64_t due_ms = role->vacant_since_ms + (int64_t)roster_rank(role) * VACANCY_PATIENCE_MS;

    if (role->revision_confirmed_ms == LONG_AGO && !role->was_master && !has_everyone_started(role))
        due_ms = MAX(due_ms, role->started_ms + START_PATIENCE_MS);
    return due_ms;
}

/* NULL if the live master should keep the role. */
static char *why_replace(const Role *role, unsigned holder)
{
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, holder);
    Pb__Heartbeat__Readiness theirs = roster_readiness(role, holder);

    if (apartness_reaches_more(role, heartbeat))
        return g_strdup_printf("the fabric is split, and it reaches more of it than %s", roster_name(role, holder));
    if (roster_best(role, -1) != (int)role->cluster->self)
        return NULL;
    /* A move would lose what the master holds over, or go to a member that is not keeping up. */
    if (theirs > PB__HEARTBEAT__READINESS__UNABLE &&
        (!role_has_quorum(role) || role->journal.log.applied_index < heartbeat->applied_index ||
         (heartbeat->is_in_holdover && theirs > PB__HEARTBEAT__READINESS__LAST_RESORT)))
        return NULL;
    if (theirs < own_readiness(role))
        return g_strdup_printf("%s gave way: %s", roster_name(role, holder),
                               *heartbeat->remark ? heartbeat->remark : "it has no part in the quorum");
    /* It may just have been cut off from most of the fabric. */
    if (role->now_ms - role->apartness.asked_over_fabric_ms > 2 * ROUND_MS)
        return NULL;
    return role->record->is_paused ? NULL : g_strdup_printf("it outranks %s", roster_name(role, holder));
}

static void note_return(Role *role, bool is_able, const char *vacancy)
{
    /* A member that returns to a live master may be about to fail again. */
    if (is_able && !role->was_able && !vacancy && !restart_spares_hold_down(role))
        role->returned_ms = role->now_ms;
    role->was_able = is_able;
    role->vacant_since_ms = vacancy && is_able ? MIN(role->vacant_since_ms, role->now_ms) : NEVER;
}

int64_t claims_run(Role *role)
{
    const char *vacancy = roster_vacancy(role);
    bool is_able = own_readiness(role) > PB__HEARTBEAT__READINESS__UNABLE;
    int holder = role_holder(role);

    note_return(role, is_able, vacancy);
    tenure_drop_old_overlay(role);
    if (!is_able || !own_has_leader(role))
        g_clear_pointer(&role->orders.seize_reason, g_free);
    if (role->orders.seize_reason)
        return pursue(role, &(Claim){role->orders.seize_reason, .is_chosen = true}, false);
    if (is_able && vacancy && restart_may_reclaim(role))
        return pursue(role, &(Claim){.reason = "it restarted in place"}, true);
    if (restart_is_awaited(role)) {
        role->claiming_since_ms = NEVER;
        return role->restart.awaited_until_ms;
    }
    if (is_able && vacancy && role->now_ms >= vacancy_due_ms(role))
        return pursue(role, &(Claim){vacancy, .follows_failure = true}, true);

    g_autofree char *reason = is_able && !vacancy && holder >= 0 ? why_replace(role, (unsigned)holder) : NULL;

    if (reason) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(role, (unsigned)holder);
        bool is_unable = heartbeat->readiness == PB__HEARTBEAT__READINESS__UNABLE;

        return pursue(role, &(Claim){reason, .follows_failure = is_unable && !heartbeat->is_leaving}, is_unable);
    }
    role->claiming_since_ms = NEVER;
    return is_able && vacancy ? vacancy_due_ms(role) : roster_silence_end_ms(role);
}
