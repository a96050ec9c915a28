#include "base/clock.h"
#include "base/message.h"
#include "db/policy.h"
#include "ha/beacons.h"
#include "ha/claims.h"
#include "ha/probes.h"
#include "ha/rivals.h"
#include "ha/roster.h"

enum { STALL_MS = 3 * ROUND_MS, LEAVE_PATIENCE_MS = 5000 };

static void load_record(Role *role)
{
    message_clear(&role->record);
    role->record = db_get_message(role->view, DB_KEY(DB_MASTERSHIP, 0), &pb__mastership__descriptor);
    if (!role->record)
        role->record = pb__mastership__unpack(NULL, 0, (const uint8_t *)"");
    role->record->epoch = role->view->epoch;
}

Role *role_new(int64_t now_ms, const RoleSetup *setup, Vl15 *vl15, const RoleHooks *hooks)
{
    Role *role = g_new0(Role, 1);

    role->setup = *setup;
    role->hooks = *hooks;
    role->vl15 = vl15;
    role->cluster = setup->cluster;
    role->options = setup->options;
    role->now_ms = role->started_ms = now_ms;
    role->view = db_view_new(NULL);
    role->log.leader = -1;
    role->report = fabric_report_new();
    role->lease = lease_new(setup->cluster->count, setup->cluster->self, now_ms);
    role->fabric_vouched_ms = role->leader_seen_ms = INT64_MIN / 2;
    role->vacant_since_ms = role->leave_by_ms = NEVER;
    role->rivals.found = g_array_new(FALSE, FALSE, sizeof(SmInfo));
    role->managers = g_array_new(FALSE, FALSE, sizeof(SmInfo));
    load_record(role);
    return role;
}

void role_free(Role *role)
{
    vl15_cancel_all(role->vl15);
    beacons_clear(role);
    message_clear(&role->record);
    db_view_unref(role->view);
    fabric_report_unref(role->report);
    g_array_unref(role->rivals.found);
    g_array_unref(role->managers);
    g_free(role->port.problem);
    g_free(role->seize_reason);
    g_free(role);
}

void role_wake(Role *role, int64_t now_ms)
{
    /* After a pause the others only seem silent. */
    if (now_ms - role->now_ms > STALL_MS) {
        lease_stalled(&role->lease, now_ms);
        role->vacant_since_ms = NEVER;
    }
    role->now_ms = now_ms;
}

void role_set_port(Role *role, uint64_t guid, const char *problem)
{
    g_free(role->port.problem);
    role->port = (OwnPort){.guid = guid, .problem = g_strdup(problem), .is_being_polled = role->port.is_being_polled};
    if (guid)
        role->hooks.request_sweep(role->hooks.user);
}

void role_follow(Role *role, DbView *view, const LogStatus *log)
{
    g_autoptr(DbView) before = role->view;

    role->view = db_view_ref(view);
    role->log = *log;
    if (db_get(before, DB_KEY(DB_MASTERSHIP, 0)) != db_get(view, DB_KEY(DB_MASTERSHIP, 0)))
        load_record(role);
    if (db_get(before, DB_KEY(DB_POLICY, 0)) != db_get(view, DB_KEY(DB_POLICY, 0)))
        db_options_get(view, &role->options);
    learn_epoch(role, view->epoch);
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
    g_free(role->seize_reason);
    role->seize_reason = g_strdup(reason);
}

void role_leave(Role *role)
{
    role->leave_by_ms = MIN(role->leave_by_ms, role->now_ms + LEAVE_PATIENCE_MS);
}

bool role_has_left(const Role *role)
{
    if (role->leave_by_ms == NEVER)
        return false;
    if (role->now_ms >= role->leave_by_ms || roster_best(role, (int)role->cluster->self) < 0 ||
        role->now_ms - role->leader_seen_ms > LEASE_MS)
        return true;
    /* Its successor starts at once only if this member is there to say that it has stopped. */
    return !role->lease.held_epoch && (!role->last_held_epoch || role_holder(role) >= 0);
}

static void move_fence(Role *role)
{
    bool may_write = role->is_serving && role->duty != SM_FOLLOW && role->port.info.capabilities & CAPABILITY_IS_SM;
    int64_t until_ms = may_write ? role->lease.until_ms : 0;

    if (until_ms != role->fence_until_ms)
        role->hooks.move_fence(role->hooks.user, role->lease.held_epoch, until_ms);
    role->fence_until_ms = until_ms;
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

    for (unsigned member = 0; member < role->cluster->count; member++) {
        const Pb__Beacon *beacon = role_beacon(role, member);

        if (beacon && beacon->port_guid)
            g_array_append_val(managers, ((SmInfo){beacon->port_guid, 0, role->activity, (uint8_t)beacon->priority,
                                                   (SmState)beacon->sm_state}));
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
    if (role_has_quorum(role))
        role->leader_seen_ms = role->now_ms;
    deadline_ms = earlier(role, deadline_ms, claims_run(role));
    deadline_ms = earlier(role, deadline_ms, rivals_run(role));
    deadline_ms = earlier(role, deadline_ms, probes_run(role));
    deadline_ms = earlier(role, deadline_ms, beacons_run(role));
    move_fence(role);
    log_state(role);
    tell_managers(role);

    int64_t wire_ms = vl15_run(role->vl15, role->now_ms);

    return MIN(deadline_ms, wire_ms);
}
