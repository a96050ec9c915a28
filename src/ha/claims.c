/* A master never resigns. It serves until a better member's claim is committed, which leaves no gap between them, and
 * cannot leave the fabric with nobody. */
#include "ha/claims.h"

#include <inttypes.h>

#include "base/clock.h"
#include "ha/rivals.h"
#include "ha/roster.h"

enum {
    HOLD_DOWN_MS = 10000,
    START_PATIENCE_MS = 2000,   /* For members that start together, so that the first to be ready does not win. */
    VACANCY_PATIENCE_MS = 2000, /* For each better member, which may not see the vacancy. */
    VOUCHED_MS = 3000,          /* No other manager can have taken the fabric over within this. */
};

static const char *own_name(const Role *role)
{
    return role->cluster->members[role->cluster->self].name;
}

/* Commits `record` with the members' ports as they are known now. */
static void commit_record(Role *role, Pb__Mastership record, bool is_claim)
{
    Pb__Mastership__Member members[CLUSTER_MAX_MEMBERS], *pointers[CLUSTER_MAX_MEMBERS];
    g_autoptr(DbBatch) batch = db_batch_new(role->view);

    record.members = pointers;
    record.n_members = 0;
    for (unsigned member = 0; member < role->cluster->count; member++) {
        members[member] = (Pb__Mastership__Member)PB__MASTERSHIP__MEMBER__INIT;
        members[member].name = (char *)role->cluster->members[member].name;
        members[member].port_guid = roster_port_guid(role, member);
        if (members[member].port_guid)
            pointers[record.n_members++] = &members[member];
    }
    db_put_message(batch, DB_KEY(DB_MASTERSHIP, 0), &record.base);
    if (db_batch_is_empty(batch))
        return;
    role->is_committing = true;
    role->hooks.commit(role->hooks.user, record.epoch, is_claim, g_steal_pointer(&batch));
}

static void claim(Role *role, const char *reason, bool is_chosen)
{
    const Pb__Mastership *last = role->record;
    Pb__Mastership record = PB__MASTERSHIP__INIT;
    g_autoptr(GPtrArray) predecessors = g_ptr_array_new();

    /* A claimant that never started has not outwaited its own predecessors. */
    for (size_t i = 0; i <= last->n_predecessors; i++) {
        char *name = i < last->n_predecessors ? last->predecessors[i] : last->master;

        if (*name && strcmp(name, own_name(role)) != 0 &&
            !g_ptr_array_find_with_equal_func(predecessors, name, g_str_equal, NULL))
            g_ptr_array_add(predecessors, name);
    }
    record.epoch = last->epoch + 1;
    record.master = (char *)own_name(role);
    record.incarnation = role->setup.incarnation;
    record.reason = (char *)reason;
    if (is_chosen || strcmp(last->chosen, own_name(role)) == 0)
        record.chosen = record.master;
    record.predecessors = (char **)predecessors->pdata;
    record.n_predecessors = predecessors->len;
    commit_record(role, record, true);
}

static bool has_everyone_started(const Role *role)
{
    for (unsigned member = 0; member < role->cluster->count; member++) {
        const Pb__Beacon *beacon = role_beacon(role, member);

        if (member != role->cluster->self && (!beacon || beacon->readiness == PB__BEACON__READINESS__STARTING))
            return false;
    }
    return true;
}

static int64_t claim_vacancy(Role *role, const char *vacancy)
{
    int64_t due_ms = role->vacant_since_ms + (int64_t)roster_rank(role) * VACANCY_PATIENCE_MS;

    if (role->fabric_vouched_ms < role->started_ms && !has_everyone_started(role))
        due_ms = MAX(due_ms, role->vacant_since_ms + START_PATIENCE_MS);
    if (role->now_ms < due_ms)
        return due_ms;
    claim(role, vacancy, false);
    return NEVER;
}

static void claim_if_better(Role *role)
{
    int holder = role_holder(role);

    if (holder < 0 || roster_best(role, -1) != (int)role->cluster->self || !role_has_quorum(role))
        return;
    const Pb__Beacon *beacon = role_beacon(role, (unsigned)holder);
    g_autofree char *reason = beacon->readiness == PB__BEACON__READINESS__READY
                                  ? g_strdup_printf("it outranks %s", role->record->master)
                                  : g_strdup_printf("%s gave way (%s)", role->record->master, beacon->remark);

    claim(role, reason, false);
}

static int64_t consider_claim(Role *role)
{
    const char *vacancy = roster_vacancy(role);
    bool is_able = own_readiness(role) >= PB__BEACON__READINESS__HELD_BACK;

    /* A member that returns to a live master may be about to fail again. */
    if (is_able && !role->was_able && !vacancy && role->record->epoch)
        role->held_back_until_ms = role->now_ms + HOLD_DOWN_MS;
    role->was_able = is_able;
    role->vacant_since_ms = vacancy && is_able ? MIN(role->vacant_since_ms, role->now_ms) : NEVER;
    if (!is_able)
        g_clear_pointer(&role->seize_reason, g_free);
    if (!is_able || role->is_committing || role->lease.known_epoch != role->record->epoch)
        return NEVER;
    if (role->seize_reason) {
        g_autofree char *reason = g_steal_pointer(&role->seize_reason);

        claim(role, reason, true);
        return NEVER;
    }
    if (vacancy)
        return claim_vacancy(role, vacancy);
    claim_if_better(role);
    return role->lease.grant_ms + LEASE_OUTWAIT_MS;
}

/* When no earlier master can write any more: each knows of this claim, or is dead, or its lease has run out. */
static int64_t start_due_ms(const Role *role)
{
    const Pb__Mastership *record = role->record;

    for (size_t i = 0; i < record->n_predecessors; i++) {
        int member = cluster_find(role->cluster, record->predecessors[i]);
        uint64_t dead_in_epoch = member < 0 ? 0 : role->peers[member].dead_in_epoch;

        if (member < 0 || !(lease_is_aware(&role->lease, (unsigned)member) || dead_in_epoch + 1 >= record->epoch))
            return lease_earlier_end_ms(&role->lease);
    }
    return 0;
}

static int64_t tend_claim(Role *role)
{
    int64_t due_ms = role->is_serving ? 0 : start_due_ms(role);

    role->was_able = true;
    if (role->now_ms < due_ms)
        return due_ms;
    if (!role->is_serving) {
        role->is_serving = true;
        rivals_start(role, role->now_ms - role->fabric_vouched_ms < VOUCHED_MS);
    }
    if (!role->is_committing) {
        Pb__Mastership record = *role->record;

        record.n_predecessors = 0;
        if (role->seize_reason)
            record.chosen = record.master;
        g_clear_pointer(&role->seize_reason, g_free);
        commit_record(role, record, false);
    }
    return NEVER;
}

static void follow_record(Role *role)
{
    const Pb__Mastership *record = role->record;

    if (role->is_serving && !role->lease.held_epoch) {
        role->is_serving = false;
        rivals_stop(role);
    }
    if (role->lease.known_epoch != record->epoch || role->followed_epoch == record->epoch)
        return;
    bool is_own = record->incarnation == role->setup.incarnation;

    if (role->log.is_caught_up)
        g_message("master changed to=%s epoch=%" PRIu64 " reason=\"%s\"", record->master, record->epoch,
                  record->reason);
    if (is_own) {
        role->last_held_epoch = record->epoch;
        role->held_back_until_ms = 0;
        lease_hold(&role->lease, role->now_ms);
    } else if (role->last_held_epoch && role->last_held_epoch == role->followed_epoch &&
               roster_best(role, -1) == (int)role->cluster->self) {
        /* It lost the role though it ranks first, so it was not doing its job. */
        role->held_back_until_ms = role->now_ms + HOLD_DOWN_MS;
    }
    role->followed_epoch = record->epoch;
}

int64_t claims_run(Role *role)
{
    follow_record(role);
    return role->lease.held_epoch ? tend_claim(role) : consider_claim(role);
}
