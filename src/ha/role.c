#include "base/clock.h"
#include "base/message.h"
#include "db/policy.h"
#include "ha/apartness.h"
#include "ha/claims.h"
#include "ha/heartbeats.h"
#include "ha/probes.h"
#include "ha/restart.h"
#include "ha/rivals.h"
#include "ha/roster.h"
#include "ha/tenure.h"

enum { STALL_MS = 3 * ROUND_MS, LEAVE_PATIENCE_MS = 5000 };

static void load_record(Role *role)
{
    message_clear(&role->record);
    role->record = db_get_message(role->journal.committed, DB_KEY(DB_MASTERSHIP, 0), &pb__mastership__descriptor);
    if (!role->record)
        role->record = pb__mastership__unpack(NULL, 0, (const uint8_t *)"");
    role->record->epoch = role->journal.committed->epoch;
}

Role *role_new(int64_t now_ms, const RoleSetup *setup, Vl15 *vl15, const RoleHooks *hooks)
{
    Role *role = g_new0(Role, 1);

    role->setup = *setup;
    role->hooks = *hooks;
    role->vl15 = vl15;
    role->own_cluster = *setup->cluster;
    role->cluster = &role->own_cluster;
    role->options = setup->options;
    role->now_ms = role->started_ms = now_ms;
    role->journal.committed = db_view_new(NULL);
    role->journal.working = db_view_ref(role->journal.committed);
    role->journal.log.leader = -1;
    role->report = fabric_report_new();
    role->lease = lease_new(cluster_seats(setup->cluster), setup->cluster->self, now_ms);
    role->woke_ms = LONG_AGO;
    role->fabric_confirmed_ms = role->revision_confirmed_ms = role->returned_ms = role->wrote_until_ms = LONG_AGO;
    role->leader_seen_ms = now_ms;
    role->vacant_since_ms = role->claiming_since_ms = role->leave_by_ms = role->apartness.since_ms = NEVER;
    for (unsigned seat = 0; seat < CLUSTER_MAX_MEMBERS; seat++)
        role->peers[seat] = peer_new(cluster_has(setup->cluster, seat) ? now_ms : LONG_AGO);
    role->rivals.found = g_array_new(FALSE, FALSE, sizeof(SmInfo));
    role->managers = g_array_new(FALSE, FALSE, sizeof(SmInfo));
    load_record(role);
    if (setup->last_run)
        restart_resume(role, setup->last_run);
    return role;
}

void role_free(Role *role)
{
    vl15_cancel_all(role->vl15);
    heartbeats_clear(role);
    message_clear(&role->record);
    db_view_unref(role->journal.committed);
    db_view_unref(role->journal.working);
    fabric_report_unref(role->report);
    g_array_unref(role->rivals.found);
    g_array_unref(role->managers);
    g_free(role->port.problem);
    g_free(role->orders.seize_reason);
    g_free(role->reason);
    g_free(role->recovery);
    g_free(role->restart.check);
    g_free(role);
}

void role_wake(Role *role, int64_t now_ms)
{
    /* After a pause the others only seem silent. */
    if (now_ms - role->now_ms > STALL_MS) {
        lease_stalled(&role->lease, now_ms);
        role->woke_ms = now_ms;
        role->vacant_since_ms = role->claiming_since_ms = NEVER;
        role->apartness.asked_over_fabric_ms = role->leader_seen_ms = now_ms;
    }
    role->now_ms = now_ms;
    if (role->lease.held_ballot)
        tenure_doubt_if_unheard(role);
}

void role_set_port(Role *role, uint64_t guid, const char *problem)
{
    g_free(role->port.problem);
    role->port = (OwnPort){.guid = guid, .problem = g_strdup(problem), .is_being_polled = role->port.is_being_polled};
    if (guid)
        role->hooks.request_sweep(role->hooks.user);
}

void role_set_stuck(Role *role, const char *part)
{
    if (part && !role->stuck_part)
        g_warning("giving up the role reason=\"its %s is stuck\"", part);
    role->stuck_part = part;
}

void role_follow(Role *role, const JournalState *state)
{
    g_autoptr(DbView) committed = role->journal.committed, working = role->journal.working;

    if (state->resets != role->journal.resets)
        tenure_lose_claim(role);
    if (state->log.let_go & ~role->journal.log.let_go)
        role->let_go_ms = role->now_ms;
    role->journal = *state;
    db_view_ref(state->committed);
    db_view_ref(state->working);
    if (db_get(working, DB_KEY(DB_POLICY, 0)) != db_get(state->working, DB_KEY(DB_POLICY, 0)))
        role->revision = db_options_get(state->working, &role->options);
    if (db_get(working, DB_KEY(DB_MASTERSHIP, 0)) != db_get(state->working, DB_KEY(DB_MASTERSHIP, 0)))
        role->ancestry = db_ancestry_get(state->working);
    if (db_get(committed, DB_KEY(DB_MASTERSHIP, 0)) != db_get(state->committed, DB_KEY(DB_MASTERSHIP, 0))) {
        load_record(role);
        tenure_follow_record(role);
    }
}

void role_take_report(Role *role, FabricReport *report)
{
    fabric_report_unref(role->report);
    role->report = fabric_report_ref(report);
}

void role_committed(Role *role)
{
    role->is_committing = false;
}

void role_seize(Role *role, const char *reason)
{
    g_free(role->orders.seize_reason);
    role->orders.seize_reason = g_strdup(reason);
}

void role_set_priority(Role *role, uint8_t priority)
{
    role->setup.priority = priority;
    if (role->tenure.id && role->rivals.state != SM_DISCOVERING)
        role->rivals.poll_at_ms = role->now_ms; /* Which tells a foreign master, by trap 144, if it should hand over. */
}

void role_set_drained(Role *role, unsigned member, bool is_drained)
{
    *(is_drained ? &role->orders.drain : &role->orders.undrain) |= 1U << member;
    *(is_drained ? &role->orders.undrain : &role->orders.drain) &= ~(1U << member);
}

void role_set_paused(Role *role, bool is_paused)
{
    role->orders.pause = is_paused;
    role->orders.resume = !is_paused;
}

bool role_acknowledge(Role *role, Acknowledgement acknowledgement)
{
    if (role->orders.acknowledgement.id)
        return false;
    role->orders.acknowledgement = acknowledgement;
    return true;
}

int64_t role_unix_ms(const Role *role)
{
    return role->now_ms + role->setup.unix_offset_ms;
}

void role_recover(Role *role)
{
    g_clear_pointer(&role->recovery, g_free);
    role->hooks.recover(role->hooks.user);
}

void role_take_recovery(Role *role, const char *refusal)
{
    g_free(role->recovery);
    role->recovery = g_strdup(refusal);
}

const DbView *role_committed_view(const Role *role)
{
    return role->journal.committed;
}

const char *role_recovery(const Role *role)
{
    return role->recovery;
}

void role_leave(Role *role)
{
    role->leave_by_ms = MIN(role->leave_by_ms, role->now_ms + LEAVE_PATIENCE_MS);
}

bool role_has_left(const Role *role)
{
    if (role->leave_by_ms == NEVER)
        return role->restart.has_begun;
    if (role->now_ms >= role->leave_by_ms || roster_best(role, (int)role->cluster->self) < 0)
        return true;
    /* Its successor starts at once only if this member is there to say that it has stopped. */
    return !role->lease.held_ballot && (role->now_ms - role->wrote_until_ms > LEASE_MS || role_holder(role) >= 0);
}

static void move_fence(Role *role)
{
    bool looks_for_predecessor = role->duty == SM_SCOUT && (role->tenure.has_silent_predecessor || !role->tenure.epoch);
    bool may_write = role->tenure.id && !looks_for_predecessor && role->lease.held_ballot && role->duty != SM_FOLLOW &&
                     !role->is_in_doubt && role->port.info.capabilities & CAPABILITY_IS_SM;
    int64_t until_ms = may_write ? role->lease.until_ms : 0;

    if (until_ms != role->fence_until_ms || role->tenure.id != role->fence_tenure)
        role->hooks.move_fence(role->hooks.user, role->tenure.id, until_ms);
    role->fence_until_ms = until_ms;
    role->fence_tenure = role->tenure.id;
}

static void log_state(Role *role)
{
    SmState state = own_sm_info(role).state;

    if (state != role->logged_state)
        g_message("Entering %s state", sm_state_name(state));
    role->logged_state = state;
}

static bool is_same_manager(const SmInfo *a, const SmInfo *b)
{
    return a->guid == b->guid && a->priority == b->priority && a->state == b->state;
}

static void tell_managers(Role *role)
{
    if (role->rivals.state != SM_MASTER || role->rivals.polls_awaited)
        return;
    g_autoptr(GArray) managers = g_array_copy(role->rivals.found);

    FOR_EACH_MEMBER (member, role->cluster) {
        const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);

        if (heartbeat && heartbeat->port_guid)
            g_array_append_val(managers, ((SmInfo){heartbeat->port_guid, 0, role->activity,
                                                   (uint8_t)heartbeat->priority, (SmState)heartbeat->sm_state}));
    }
    bool is_same = managers->len == role->managers->len;

    for (unsigned i = 0; is_same && i < managers->len; i++)
        is_same = is_same_manager(&g_array_index(managers, SmInfo, i), &g_array_index(role->managers, SmInfo, i));
    if (is_same)
        return;
    g_array_unref(role->managers);
    role->managers = g_steal_pointer(&managers);
    role->hooks.managers_changed(role->hooks.user, role->managers);
}

static int64_t earlier(const Role *role, int64_t deadline_ms, int64_t due_ms)
{
    return due_ms > role->now_ms ? MIN(deadline_ms, due_ms) : deadline_ms;
}

int64_t role_run(Role *role)
{
    int64_t deadline_ms = role->now_ms + ROUND_MS;

    vl15_run(role->vl15, role->now_ms); /* Timeouts first: they are news for what follows. */
    if (own_has_leader(role))
        role->leader_seen_ms = role->now_ms;
    tenure_end_if_deposed(role);
    if (!role->lease.held_ballot) {
        apartness_run(role);
        deadline_ms = earlier(role, deadline_ms, claims_run(role));
    }
    if (role->lease.held_ballot)
        deadline_ms = earlier(role, deadline_ms, tenure_run(role));
    deadline_ms = earlier(role, deadline_ms, rivals_run(role));
    deadline_ms = earlier(role, deadline_ms, probes_run(role));
    move_fence(role);
    deadline_ms = earlier(role, deadline_ms, heartbeats_run(role));
    move_fence(role);
    log_state(role);
    tell_managers(role);

    int64_t wire_ms = vl15_run(role->vl15, role->now_ms);

    return MIN(deadline_ms, wire_ms);
}
