#include "ha/roster.h"

#include "base/clock.h"

enum { QUORUM_PATIENCE_MS = 2000 };

const Pb__Beacon *role_beacon(const Role *role, unsigned member)
{
    const Peer *peer = &role->peers[member];

    if (member == role->cluster->self)
        return role->own_beacon;
    return role->now_ms - peer->beacon_ms < LEASE_OUTWAIT_MS ? peer->beacon : NULL;
}

uint64_t roster_port_guid(const Role *role, unsigned member)
{
    const Pb__Beacon *beacon = role_beacon(role, member);
    uint64_t guid = member == role->cluster->self ? role->port.guid : beacon ? beacon->port_guid : 0;

    for (size_t i = 0; !guid && i < role->record->n_members; i++)
        if (strcmp(role->record->members[i]->name, role->cluster->members[member].name) == 0)
            guid = role->record->members[i]->port_guid;
    return guid;
}

const ManagerPort *roster_port(const Role *role, unsigned member)
{
    return role->port.guid ? fabric_report_manager(role->report, roster_port_guid(role, member)) : NULL;
}

bool own_port_is_usable(const Role *role)
{
    return role->port.guid && role->port.info.is_link_up;
}

Pb__Beacon__Readiness own_readiness(const Role *role)
{
    if (role->leave_by_ms != NEVER || role->port.problem || role->log.role == LOG_STOPPED ||
        (role->port.is_polled && !own_port_is_usable(role)))
        return PB__BEACON__READINESS__UNABLE;
    if (!role->port.is_polled || !role->log.is_caught_up)
        return PB__BEACON__READINESS__STARTING;
    if (role->is_disabled || role->now_ms < role->held_back_until_ms)
        return PB__BEACON__READINESS__HELD_BACK;
    return PB__BEACON__READINESS__READY;
}

bool role_has_quorum(const Role *role)
{
    return role->log.leader >= 0 && role->log.role != LOG_STOPPED;
}

/* OpenSM gives the role to any better standby, so a member that would not take it must not look like one. */
static SmState own_state(const Role *role)
{
    if (role->lease.held_epoch)
        return role->is_serving ? role->rivals.state : SM_DISCOVERING;
    if (own_readiness(role) != PB__BEACON__READINESS__READY || role->now_ms - role->leader_seen_ms > QUORUM_PATIENCE_MS)
        return SM_NOT_ACTIVE;
    return role->last_held_epoch || role->record->epoch ? SM_STANDBY : SM_DISCOVERING;
}

SmInfo own_sm_info(const Role *role)
{
    return (SmInfo){.guid = role->port.guid,
                    .key = role->options.sm_key,
                    .activity = role->activity,
                    .priority = role->setup.priority,
                    .state = own_state(role)};
}

const char *roster_vacancy(const Role *role)
{
    int holder = cluster_find(role->cluster, role->record->master);

    if (role->lease.held_epoch || role->lease.known_epoch != role->record->epoch)
        return NULL;
    if (holder < 0)
        return role->record->epoch ? "the master is no longer a member" : "the cluster is new";
    const Pb__Beacon *beacon = role_beacon(role, (unsigned)holder);

    if (holder == (int)role->cluster->self || (beacon && beacon->incarnation != role->record->incarnation))
        return "the master has restarted";
    if (role->peers[holder].dead_in_epoch == role->record->epoch)
        return "the master's process is gone";
    return role->now_ms - role->lease.grant_ms >= LEASE_OUTWAIT_MS ? "the master is silent on both networks" : NULL;
}

int role_holder(const Role *role)
{
    int holder = cluster_find(role->cluster, role->record->master);
    const Pb__Beacon *beacon = holder < 0 ? NULL : role_beacon(role, (unsigned)holder);

    return beacon && beacon->serving_epoch == role->lease.known_epoch ? holder : -1;
}

uint64_t role_epoch(const Role *role)
{
    return role->lease.known_epoch;
}

typedef struct {
    Pb__Beacon__Readiness readiness;
    bool is_chosen;
    SmInfo info;
} Standing;

static Standing standing_of(const Role *role, unsigned member)
{
    const Pb__Beacon *beacon = role_beacon(role, member);
    Standing standing = {.is_chosen = cluster_find(role->cluster, role->record->chosen) == (int)member};

    if (member == role->cluster->self) {
        standing.readiness = own_readiness(role);
        standing.info = (SmInfo){.guid = role->port.guid, .priority = role->setup.priority};
    } else if (beacon) {
        standing.readiness = beacon->readiness;
        standing.info = (SmInfo){.guid = beacon->port_guid, .priority = (uint8_t)beacon->priority};
    }
    /* A master is never held back, though its last beacon from before its claim may say so. */
    if (standing.readiness == PB__BEACON__READINESS__HELD_BACK &&
        cluster_find(role->cluster, role->record->master) == (int)member && !roster_vacancy(role))
        standing.readiness = PB__BEACON__READINESS__READY;
    return standing;
}

static bool is_better(const Standing *a, const Standing *b)
{
    if (a->readiness != b->readiness)
        return a->readiness > b->readiness;
    return a->is_chosen != b->is_chosen ? a->is_chosen : sm_info_outranks(&a->info, &b->info);
}

int roster_best(const Role *role, int excluded)
{
    Standing best_standing = {0};
    int best = -1;

    for (unsigned member = 0; member < role->cluster->count; member++) {
        Standing standing = standing_of(role, member);

        if ((int)member != excluded && standing.readiness >= PB__BEACON__READINESS__HELD_BACK &&
            is_better(&standing, &best_standing)) {
            best = (int)member;
            best_standing = standing;
        }
    }
    return best;
}

int role_best_standby(const Role *role)
{
    return roster_best(role, cluster_find(role->cluster, role->record->master));
}

unsigned roster_rank(const Role *role)
{
    Standing own = standing_of(role, role->cluster->self);
    unsigned rank = 0;

    for (unsigned member = 0; member < role->cluster->count; member++) {
        Standing standing = standing_of(role, member);

        rank += is_better(&standing, &own);
    }
    return rank;
}
