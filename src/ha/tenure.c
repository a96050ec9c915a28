#include "ha/tenure.h"

#include <inttypes.h>

#include "base/clock.h"
#include "db/key_hold.h"
#include "ha/notes.h"
#include "ha/record.h"
#include "ha/rivals.h"
#include "ha/roster.h"
#include "ha/trust.h"

enum {
    CONFIRMED_MS = 3000, /* No other manager can have taken the fabric over within this. */
    /* No other master can have come, changed the policy and gone within this. */
    REVISION_CONFIRMED_MS = 15000,
    OVERLAY_KEPT_MS = 10000,
};

void tenure_hold(Role *role, const char *reason)
{
    role->awaited = 0;
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        if (role->now_ms - role->peers[member].asked_ms < LEASE_OUTWAIT_MS)
            role->awaited |= 1U << member;
    g_free(role->reason);
    role->reason = g_strdup(reason);
    role->claiming_since_ms = NEVER;
    role->is_in_doubt = false;
    role->returned_ms = LONG_AGO;
    role->was_master = role->was_able = true;
    lease_hold(&role->lease, role->now_ms);
    if (!ballot_is_committed(role->lease.held_ballot))
        g_warning("taking the role without a quorum reason=\"%s\"", reason);
}

static void hold_committed_claim(Role *role, const char *reason)
{
    const Pb__Mastership *record = role->record;

    tenure_hold(role, reason);
    for (size_t i = 0; i < record->n_predecessors; i++) {
        int member = roster_find(role, record->predecessors[i]);

        role->awaited |= 1U << (member < 0 ? CLUSTER_MAX_MEMBERS : member);
    }
    if (*record->chosen)
        g_clear_pointer(&role->orders.seize_reason, g_free);
}

void tenure_follow_record(Role *role)
{
    const Pb__Mastership *record = role->record;
    int master = roster_find(role, record->master);
    uint64_t ballot = ballot_of_epoch(record->epoch, master < 0 ? BALLOT_MEMBER_MASK : (unsigned)master);
    const char *reason = record->n_changes ? record->changes[record->n_changes - 1]->reason : "";
    bool is_own = record->incarnation == role->setup.incarnation && record->epoch > role->lost_epoch;

    if (record->epoch == role->followed_epoch)
        return;
    if (role->is_deposed_unexplained && *record->chosen) /* It was no fault of its own, but an operator's choice. */
        role->returned_ms = LONG_AGO;
    role->followed_epoch = record->epoch;
    role->record_seen_ms = role->now_ms;
    if (!record->epoch)
        return;
    if (role->journal.log.is_caught_up)
        g_message("master changed to=%s epoch=%" PRIu64 " reason=\"%s\"", record->master, record->epoch, reason);

    learn_ballot(role, ballot);
    tenure_end_if_deposed(role);
    role->is_deposed_unexplained = false;
    if (!is_own || role->lease.known_ballot != ballot)
        return;
    if (role->tenure.id) {
        role->tenure.epoch = record->epoch;
        role->tenure.is_policy_stale = role->tenure.is_policy_confirmed = false; /* The log may have another. */
        role->tenure.is_policy_presumed = false;
        role->hooks.serve(role->hooks.user, role->tenure);
        role->awaits_flush = true;
    } else {
        hold_committed_claim(role, reason);
    }
}

static void strike_off_predecessors(Role *role)
{
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        if (lease_is_aware(&role->lease, member) || role->peers[member].is_dead)
            role->awaited &= ~(1U << member);
}

/* When no earlier master can write any more: each knows of this claim, or is dead, or its lease has run out. */
static int64_t start_due_ms(const Role *role)
{
    const Lease *lease = &role->lease;

    /* Nothing but its asking keeps two claims without a quorum apart. */
    if (!ballot_is_committed(lease->held_ballot) && cluster_size(role->cluster) > 1 &&
        lease->whole_rounds < SILENT_CLAIM_ROUNDS)
        return NEVER;
    return role->awaited ? lease_earlier_end_ms(lease) : 0;
}

static uint32_t newest_revision(const Role *role)
{
    uint32_t newest = (uint32_t)role->revision;

    FOR_EACH_MEMBER (member, role->cluster)
        newest = MAX(newest, role->peers[member].revision);
    return newest;
}

static void warn_of_stale_policy(void)
{
    g_warning("policy may be out of date, so no port gains a key remedy=\"restore the quorum, or run qsmctl "
              "recover --trust-policy\"");
}

/* Its own files are the policy only if no cluster can exist. Alone, it may have been wiped, or have the wrong key. */
static bool has_first_policy(const Role *role)
{
    const LogStatus *log = &role->journal.log;

    /* A folder that takes no writes may only look new, as where a file system was not mounted. */
    return log->is_new && log->role != LOG_STOPPED && !role->cluster->id && !role_epoch(role) &&
           log->has_founding_majority;
}

static bool is_policy_stale(const Role *role)
{
    bool is_confirmed = role->now_ms - role->revision_confirmed_ms < REVISION_CONFIRMED_MS &&
                        role->confirmed_revision && role->confirmed_revision == (uint32_t)role->revision &&
                        role->confirmed_epoch >= role->others_epoch;
    const LogStatus *log = &role->journal.log;
    /* A folder that takes no writes may only look new, as where a file system was not mounted. */
    bool has_lost_log = log->role == LOG_STOPPED && !role->journal.logged_epoch && !role->journal.committed->epoch;

    return newest_revision(role) > role->revision || has_lost_log ||
           (!is_confirmed && !has_first_policy(role) && cluster_size(role->cluster) > 1);
}

/* Otherwise the master may be alive and cut off, and only a survey finds a way to tell it. */
static bool has_way_to_predecessors(const Role *role)
{
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        if (role->awaited >> member & 1 && role->now_ms - role->peers[member].way_found_ms > LEASE_MS)
            return false;
    return true;
}

static void start(Role *role)
{
    uint64_t ballot = role->lease.held_ballot;
    bool is_committed = ballot_is_committed(ballot);

    role->last_tenure_id++;
    role->tenure = (Tenure){.first_id = role->last_tenure_id,
                            .id = role->last_tenure_id,
                            .epoch = is_committed ? ballot_epoch(ballot) : 0,
                            .is_policy_stale = !is_committed && is_policy_stale(role),
                            .takes_up_overlay = role->now_ms < role->overlay_until_ms,
                            .has_silent_predecessor = role->awaited != 0};
    role->overlay_until_ms = 0;
    role->overruled_revision = 0;
    role->has_met_writer = role->has_met_sleeper = role->awaits_flush = false;
    if (role->tenure.is_policy_stale && !role->journal.log.has_trust)
        warn_of_stale_policy();
    role->hooks.serve(role->hooks.user, role->tenure);
    rivals_start(role, is_committed && role->now_ms - role->fabric_confirmed_ms < CONFIRMED_MS &&
                           role->apartness.since_ms == NEVER && has_way_to_predecessors(role));
    role->apartness.since_ms = NEVER;
    role->fabric_confirmed_ms = LONG_AGO;
}

void tenure_end_if_deposed(Role *role)
{
    if (!role->tenure.id || role->lease.held_ballot)
        return;
    /* The higher ballot may be that of a master long dead, which only the returning quorum knew of. */
    role->overlay_until_ms = own_is_holding_over(role) ? role->now_ms + OVERLAY_KEPT_MS : 0;
    role->tenure = (Tenure){0};
    rivals_stop(role);
    role->hooks.serve(role->hooks.user, role->tenure);
    g_clear_pointer(&role->orders.seize_reason, g_free);
    role->orders = (Orders){0};
    /* If it lost the role though it ranks first, it was not doing its job. */
    role->is_deposed_unexplained = roster_best(role, -1) == (int)role->cluster->self;
    if (role->is_deposed_unexplained)
        role->returned_ms = role->now_ms;
}

void tenure_lose_claim(Role *role)
{
    role->lost_epoch = role->claimed_epoch;
    role->tenure.epoch = 0;
    if (role->tenure.id)
        role->hooks.serve(role->hooks.user, role->tenure);
    else
        tenure_resign(role);
}

/* To the others it is a restart. */
void tenure_resign(Role *role)
{
    role->setup.incarnation++;
    role->lease.held_ballot = 0;
    tenure_end_if_deposed(role);
    role->overlay_until_ms = MIN(role->overlay_until_ms, role->now_ms);
}

void tenure_drop_old_overlay(Role *role)
{
    if (role->overlay_until_ms && role->now_ms >= role->overlay_until_ms) {
        role->overlay_until_ms = 0;
        role->hooks.serve(role->hooks.user, role->tenure);
    }
}

/* Sets that are queued for the old duty never pass the fence. */
static void start_afresh(Role *role, SmDuty duty)
{
    role->tenure.id = ++role->last_tenure_id;
    role->hooks.serve(role->hooks.user, role->tenure);
    rivals_resume(role, duty);
}

static SmDuty duty_to_resume(const Role *role)
{
    return role->report->is_up && role->report->epoch == role->tenure.id ? SM_CARRY_ON : SM_ADOPT;
}

/* A master that could not be heard for a time may have been replaced by one that knew nothing of its ballot. */
void tenure_doubt_if_unheard(Role *role)
{
    Lease *lease = &role->lease;
    bool has_heard_all = (lease->aware & lease->seats) == lease->seats;

    if (cluster_size(role->cluster) > 1 && (!own_port_is_usable(role) || role->now_ms - lease->round_ms >= LEASE_MS)) {
        lease_doubt(lease);
        role->is_in_doubt = true;
    } else if (has_heard_all || lease->whole_rounds >= DOUBT_ROUNDS) {
        role->may_have_been_replaced |= role->is_in_doubt && role->tenure.id && !has_heard_all;
        role->is_in_doubt = false;
    }
}

static void set_policy_stale(Role *role, bool is_stale)
{
    role->tenure.is_policy_stale = is_stale;
    role->hooks.serve(role->hooks.user, role->tenure);
    if (role->rivals.state == SM_MASTER)
        start_afresh(role, duty_to_resume(role));
}

/* The master that confirmed for its policy may have gone on changing it, out of its hearing. */
static void doubt_policy_if_outdated(Role *role)
{
    if (role->tenure.epoch || role->tenure.is_policy_stale ||
        newest_revision(role) <= MAX(role->revision, role->overruled_revision))
        return;
    warn_of_stale_policy();
    role->tenure.is_policy_confirmed = false;
    set_policy_stale(role, true);
}

/* A tenure begins in doubt, since only its overlay shows what the whole log holds. That comes before the survey ends.
 */
static void trust_policy_if_never_isolating(Role *role)
{
    if (role->tenure.is_policy_stale && role->journal.is_holding_over && newest_revision(role) <= role->revision &&
        trust_covers_policy(role)) {
        g_message("policy trusted without a quorum reason=\"it has never isolated\"");
        role->tenure.is_policy_presumed = true;
        set_policy_stale(role, false);
    }
}

static void trust_policy_if_first(Role *role)
{
    if (role->tenure.is_policy_stale && has_first_policy(role) && newest_revision(role) <= role->revision) {
        g_message("policy trusted without a quorum reason=\"a majority of the members is new too\"");
        set_policy_stale(role, false);
    }
}

static void serve(Role *role)
{
    bool is_master = role->rivals.state == SM_MASTER;

    trust_policy_if_never_isolating(role);
    trust_policy_if_first(role);
    doubt_policy_if_outdated(role);
    if (is_master && role->has_met_writer) {
        g_warning("another member was managing the fabric too, so all of it is read again");
        start_afresh(role, SM_ADOPT);
    } else if (is_master && role->may_have_been_replaced) {
        g_warning("a silent member may have managed the fabric meanwhile, so all of it is read again");
        start_afresh(role, SM_ADOPT);
    } else if (is_master && role->awaits_flush && !own_is_holding_over(role)) {
        role->awaits_flush = false;
        start_afresh(role, duty_to_resume(role)); /* With the records that it had missed. */
    } else if (is_master && role->has_met_sleeper) {
        role->hooks.request_audit(role->hooks.user);
    }
    role->has_met_writer = role->has_met_sleeper = role->may_have_been_replaced = false;
    if (role->tenure.has_silent_predecessor && !role->awaited) {
        role->tenure.has_silent_predecessor = false;
        role->hooks.serve(role->hooks.user, role->tenure);
    }
    if (role->is_committing || !own_has_leader(role) || !role->journal.log.is_caught_up)
        return;
    if (!role->tenure.epoch)
        record_claim(role, &(Claim){.reason = "it had taken over without a quorum"});
    else if (!own_is_holding_over(role))
        record_tend(role);
}

int64_t tenure_run(Role *role)
{
    tenure_doubt_if_unheard(role);
    strike_off_predecessors(role);

    int64_t due_ms = role->tenure.id ? 0 : start_due_ms(role);

    if (role->now_ms < due_ms)
        return due_ms;
    if (!role->tenure.id)
        start(role);
    serve(role);
    return NEVER;
}

bool role_holds_keys(const Role *role)
{
    return db_key_hold_get(role->journal.working) != KEY_HOLD_NONE;
}

void role_trust_policy(Role *role)
{
    if (!role->tenure.is_policy_stale && !role_holds_keys(role))
        return;
    role->tenure.is_policy_confirmed = true;
    role->overruled_revision = newest_revision(role);
    set_policy_stale(role, false);
}
