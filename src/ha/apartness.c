#include "ha/apartness.h"

#include "base/clock.h"
#include "ha/roster.h"

enum { UNASKED_MS = 4000, SCOUT_INTERVAL_MS = 5000, LASTING_SPLIT_MS = 10000 };

static bool is_member_port(const Role *role, uint64_t guid)
{
    FOR_EACH_MEMBER (member, role->cluster)
        if (roster_port_guid(role, member) == guid)
            return true;
    return false;
}

/* A side that has a manager is another fabric, and taking the role there would abandon this one. */
static unsigned unmanaged_reach(const Role *role)
{
    const FabricReport *report = role->report;

    for (unsigned i = 0; i < report->managers->len; i++) {
        const ManagerPort *port = &g_array_index(report->managers, ManagerPort, i);

        if (port->is_sm && !is_member_port(role, port->guid))
            return 0;
    }
    return report->end_ports;
}

void apartness_run(Role *role)
{
    Apartness *apartness = &role->apartness;
    int holder = role_holder(role);
    const Pb__Heartbeat__Fabric *fabric = holder < 0 ? NULL : role_heartbeat(role, (unsigned)holder)->fabric;
    bool was_apart = apartness->since_ms != NEVER;

    if ((!was_apart && !(fabric && fabric->is_up)) || !own_port_is_usable(role))
        apartness->asked_over_fabric_ms = role->now_ms;
    if (role->now_ms - apartness->asked_over_fabric_ms < UNASKED_MS) {
        if (was_apart)
            role->hooks.assign(role->hooks.user, SM_FOLLOW, 0);
        apartness->since_ms = NEVER;
        return;
    }
    if (!was_apart) {
        g_warning("the master cannot reach this member's port remedy=\"check the cables between them\"");
        *apartness = (Apartness){apartness->asked_over_fabric_ms, role->now_ms, role->now_ms, role->report->surveys, 0};
    }
    if (role->report->surveys != apartness->surveys_seen) {
        apartness->surveys_seen = role->report->surveys;
        apartness->reach = unmanaged_reach(role);
        apartness->scout_at_ms = role->now_ms + SCOUT_INTERVAL_MS;
    }
    if (role->now_ms >= apartness->scout_at_ms) {
        apartness->scout_at_ms = NEVER;
        role->hooks.assign(role->hooks.user, SM_SCOUT, 0);
    }
}

bool apartness_reaches_more(const Role *role, const Pb__Heartbeat *master)
{
    return role->apartness.since_ms <= role->now_ms - LASTING_SPLIT_MS && master->fabric &&
           role->apartness.reach > master->fabric->end_ports && role_has_quorum(role);
}
