#include "ha/roster.h"

#include "base/clock.h"
#include "ha/restart.h"

enum {
    CATCH_UP_PATIENCE_MS = 2000,
    FOUNDER_PATIENCE_MS = 5000,
    HOLDOVER_PATIENCE_MS = 5000, /* For a master that holds over though the others have a quorum. */
    HOLD_DOWN_MS = 10000,
    MAX_DOUBLINGS = 6,
};

const char vacancy_by_silence[] = "the master was silent on both networks";

const char *roster_name(const Role *role, unsigned member)
{
    return role->cluster->members[member].name;
}

/* A member that has always been alone may have had other names. */
int roster_find(const Role *role, const char *name)
{
    return *name && role->cluster->count == 1 ? 0 : cluster_find(role->cluster, name);
}

const Cluster *role_cluster(const Role *role)
{
    return role->cluster;
}

const Pb__Mastership *role_record(const Role *role)
{
    return role->record;
}

const Pb__Mastership__Member *roster_entry(const Role *role, unsigned member)
{
    for (size_t i = 0; i < role->record->n_members; i++)
        if (strcmp(role->record->members[i]->name, roster_name(role, member)) == 0)
            return role->record->members[i];
    return NULL;
}

bool role_is_drained(const Role *role, unsigned member)
{
    return roster_entry(role, member) && roster_entry(role, member)->is_drained;
}

const Pb__Heartbeat *role_heartbeat(const Role *role, unsigned member)
{
    const Peer *peer = &role->peers[member];

    if (member == role->cluster->self)
        return role->own_heartbeat;
    return role->now_ms - peer->heartbeat_ms < LEASE_OUTWAIT_MS ? peer->heartbeat : NULL;
}

uint64_t roster_port_guid(const Role *role, unsigned member)
{
    uint64_t guid = member == role->cluster->self ? role->port.guid : role->peers[member].port_guid;

    return guid || !roster_entry(role, member) ? guid : roster_entry(role, member)->port_guid;
}

const ManagerPort *roster_port(const Role *role, unsigned member)
{
    return role->port.guid ? fabric_report_manager(role->report, roster_port_guid(role, member)) : NULL;
}

bool own_is_leaving(const Role *role)
{
    unsigned self = role->cluster->self;

    /* The last voter stays: its successor was lost, and it has been recovered. */
    return role->leave_by_ms != NEVER ||
           (role->cluster->members[self].is_leaving && role->journal.log.voters != 1U << self);
}

bool own_port_is_usable(const Role *role)
{
    return role->port.guid && role->port.info.is_link_up;
}

bool own_is_holding_over(const Role *role)
{
    return role->journal.is_holding_over || (role->tenure.id && !role->tenure.epoch);
}

bool own_has_leader(const Role *role)
{
    return role->journal.log.leader >= 0 && role->journal.log.role != LOG_STOPPED;
}

bool own_lacks_log(const Role *role)
{
    return !role->journal.committed->epoch && (role->journal.log.is_new || !role->journal.logged_epoch);
}

static bool lacks_log(const Role *role, unsigned member)
{
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);

    if (member == role->cluster->self)
        return own_lacks_log(role);
    return heartbeat ? heartbeat->lacks_log : role->peers[member].guesses_seat;
}

bool role_has_quorum(const Role *role)
{
    return own_has_leader(role) && !own_is_holding_over(role);
}

int64_t own_hold_down_end_ms(const Role *role)
{
    const Pb__Mastership__Member *entry = roster_entry(role, role->cluster->self);
    unsigned doublings = entry && entry->failures ? MIN(entry->failures - 1, MAX_DOUBLINGS) : 0;

    return role->returned_ms + (HOLD_DOWN_MS << doublings);
}

/* While nothing tells which of two copies is wrong, the role stays where it is. */
static bool is_copy_in_question(const Role *role)
{
    Soundness soundness = role->journal.testimony.soundness;

    return soundness == PB__HEARTBEAT__REPLICA__WRONG ||
           (soundness == PB__HEARTBEAT__REPLICA__DISPUTED && !role->lease.held_ballot);
}

Pb__Heartbeat__Readiness own_readiness(const Role *role)
{
    const LogStatus *log = &role->journal.log;
    int64_t patience_ms = log->is_new ? FOUNDER_PATIENCE_MS : CATCH_UP_PATIENCE_MS;
    bool may_catch_up = role->now_ms - MAX(role->started_ms, role->leader_seen_ms) < patience_ms;

    if (own_is_leaving(role) || role->is_outsider || role->port.problem || role->stuck_part ||
        (role->port.is_polled && !own_port_is_usable(role)))
        return PB__HEARTBEAT__READINESS__UNABLE;
    if (!role->port.is_polled || !log->is_loaded || (!log->is_caught_up && may_catch_up && !role->lease.held_ballot))
        return PB__HEARTBEAT__READINESS__STARTING;
    if (log->is_new || log->role == LOG_STOPPED || role->apartness.since_ms != NEVER || is_copy_in_question(role))
        return PB__HEARTBEAT__READINESS__LAST_RESORT;
    if (role->is_disabled || role_is_drained(role, role->cluster->self) || log->problem[0] ||
        (!role->lease.held_ballot && (!log->is_caught_up || role->now_ms < own_hold_down_end_ms(role))))
        return PB__HEARTBEAT__READINESS__HELD_BACK;
    return PB__HEARTBEAT__READINESS__READY;
}

/* OpenSM gives the role to any better standby, so a member that would not take it must not look like one. */
static SmState own_state(const Role *role)
{
    if (role->lease.held_ballot)
        return role->tenure.id ? role->rivals.state : SM_DISCOVERING;
    if (own_readiness(role) != PB__HEARTBEAT__READINESS__READY)
        return SM_NOT_ACTIVE;
    return role->lease.known_ballot ? SM_STANDBY : SM_DISCOVERING;
}

static uint8_t own_priority(const Role *role)
{
    bool is_master = role->lease.held_ballot && role->rivals.state == SM_MASTER;

    return is_master ? MAX(role->setup.priority, role->setup.master_priority) : role->setup.priority;
}

SmInfo own_sm_info(const Role *role)
{
    return (SmInfo){.guid = role->port.guid,
                    .key = role->options.sm_key,
                    .activity = role->activity,
                    .priority = own_priority(role),
                    .state = own_state(role)};
}

int roster_claimant(const Role *role)
{
    uint64_t ballot = role->lease.known_ballot;

    return ballot && ballot_member(ballot) < CLUSTER_MAX_MEMBERS ? (int)ballot_member(ballot) : -1;
}

/* Each replacement lengthens the wait for the next, so that the load of one failover cannot cause another. */
int64_t roster_silence_end_ms(const Role *role)
{
    bool is_quiet = role->lease.grant_ms - role->record_seen_ms >= SILENCES_KEPT_MS;

    return role->lease.grant_ms + (LEASE_OUTWAIT_MS << (is_quiet ? 0 : MIN(role->record->silences, 3)));
}

static bool has_restarted(const Role *role, unsigned claimant)
{
    uint64_t ballot = role->lease.known_ballot;
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, claimant);
    bool is_self = claimant == role->cluster->self;

    /* Others can hear of a committed claim before the member that made it does. */
    if (ballot_is_committed(ballot))
        return ballot_epoch(ballot) == role->record->epoch &&
               (is_self || (heartbeat && heartbeat->incarnation != role->record->incarnation));
    return is_self ||
           (heartbeat && heartbeat->lease && heartbeat->lease->ballot == ballot && heartbeat->held_ballot != ballot);
}

/* It has only its files to go by. But a member that it cannot reach may be on another fabric. */
static bool is_stopgap(const Role *role, unsigned claimant)
{
    return !ballot_is_committed(role->lease.known_ballot) && lacks_log(role, claimant) && !own_lacks_log(role) &&
           role->apartness.since_ms == NEVER;
}

const char *roster_vacancy(const Role *role)
{
    int claimant = roster_claimant(role);

    if (role->lease.held_ballot || restart_is_awaited(role))
        return NULL;
    if (claimant < 0)
        return role->lease.known_ballot ? "the master is no longer a member" : "there was no master";
    if (has_restarted(role, (unsigned)claimant))
        return "the master had restarted";
    if (role->peers[claimant].is_dead)
        return "the master's process was gone";
    if (role->now_ms >= roster_silence_end_ms(role))
        return vacancy_by_silence;
    return is_stopgap(role, (unsigned)claimant) ? "the master had no copy of the log" : NULL;
}

int role_holder(const Role *role)
{
    int claimant = roster_claimant(role);
    const Pb__Heartbeat *heartbeat = claimant < 0 ? NULL : role_heartbeat(role, (unsigned)claimant);

    return heartbeat && heartbeat->is_serving && heartbeat->held_ballot == role->lease.known_ballot ? claimant : -1;
}

int role_unheard_master(const Role *role)
{
    int claimant = roster_claimant(role);

    return claimant >= 0 && cluster_has(role->cluster, (unsigned)claimant) &&
                   !role_heartbeat(role, (unsigned)claimant) && !roster_vacancy(role)
               ? claimant
               : -1;
}

uint64_t role_epoch(const Role *role)
{
    return ballot_epoch(role->lease.known_ballot);
}

Pb__Heartbeat__Readiness roster_readiness(const Role *role, unsigned member)
{
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);

    if (member == role->cluster->self)
        return own_readiness(role);
    if (!heartbeat)
        return PB__HEARTBEAT__READINESS__STARTING;
    if (role->peers[member].holdover_since_ms < role->now_ms - HOLDOVER_PATIENCE_MS)
        return MIN(heartbeat->readiness, PB__HEARTBEAT__READINESS__LAST_RESORT);
    return heartbeat->readiness;
}

typedef struct {
    Pb__Heartbeat__Readiness readiness;
    bool lacks_log, is_chosen;
    SmInfo info;
} Standing;

static Standing standing_of(const Role *role, unsigned member)
{
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, member);
    Standing standing = {.readiness = roster_readiness(role, member),
                         .lacks_log = lacks_log(role, member),
                         .is_chosen = strcmp(role->record->chosen, roster_name(role, member)) == 0};

    if (member == role->cluster->self)
        standing.info = (SmInfo){.guid = role->port.guid, .priority = own_priority(role)};
    else if (heartbeat)
        standing.info = (SmInfo){.guid = heartbeat->port_guid, .priority = (uint8_t)heartbeat->priority};
    return standing;
}

static bool is_better(const Standing *a, const Standing *b)
{
    if (a->readiness != b->readiness)
        return a->readiness > b->readiness;
    if (a->lacks_log != b->lacks_log)
        return b->lacks_log;
    return a->is_chosen != b->is_chosen ? a->is_chosen : sm_info_outranks(&a->info, &b->info);
}

int roster_best(const Role *role, int excluded)
{
    Standing best_standing = {
        .readiness = PB__HEARTBEAT__READINESS__UNABLE, .is_chosen = true, .info.priority = UINT8_MAX};
    int best = -1;

    FOR_EACH_MEMBER (member, role->cluster) {
        Standing standing = standing_of(role, member);

        if ((int)member != excluded && is_better(&standing, &best_standing)) {
            best = (int)member;
            best_standing = standing;
        }
    }
    return best;
}

int role_best_standby(const Role *role)
{
    return roster_best(role, roster_claimant(role));
}

unsigned roster_rank(const Role *role)
{
    Standing own = standing_of(role, role->cluster->self);
    bool is_silent = roster_vacancy(role) == vacancy_by_silence;
    bool is_outranked_by_log = false;
    unsigned rank = 0;

    FOR_EACH_MEMBER (member, role->cluster) {
        Standing standing = standing_of(role, member);
        const Pb__Heartbeat *heartbeat = member == role->cluster->self ? NULL : role_heartbeat(role, member);
        bool is_able = heartbeat && standing.readiness > PB__HEARTBEAT__READINESS__UNABLE;
        bool has_overlay =
            is_able && (heartbeat->keeps_overlay || heartbeat->is_in_holdover) && standing.lacks_log <= own.lacks_log;

        is_outranked_by_log |= is_able && own.lacks_log && !standing.lacks_log;
        rank += (has_overlay || is_better(&standing, &own)) && !(is_silent && (int)member == roster_claimant(role));
    }
    return role->now_ms < role->overlay_until_ms && !is_outranked_by_log ? 0 : rank;
}
