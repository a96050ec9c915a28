#include "ha/rivals.h"

#include <inttypes.h>

#include "base/clock.h"
#include "ha/notes.h"
#include "ha/precedence.h"
#include "ha/roster.h"

enum { EAGER_POLL_MS = 1000, HANDOVER_POLLS = 5 };

static void enter(Role *role, SmState state, SmDuty duty)
{
    Rivals *rivals = &role->rivals;

    rivals->state = state;
    rivals->generation++;
    rivals->polls_awaited = rivals->misses = rivals->handovers_unheard = 0;
    rivals->poll_at_ms = state == SM_STANDBY ? role->now_ms : NEVER;
    rivals->surveys_seen = rivals->surveys_at_start = role->report->surveys;
    rivals->is_handed_over = false;
    role->duty = duty;
    role->hooks.assign(role->hooks.user, duty, role->tenure.id);
}

uint64_t rivals_sm_key(const Role *role)
{
    return role->report->derived_sm_key ? role->report->derived_sm_key : role->options.sm_key;
}

void rivals_discover(Role *role)
{
    enter(role, SM_DISCOVERING, SM_SCOUT);
}

void rivals_start(Role *role, bool carries_on)
{
    if (carries_on)
        enter(role, SM_MASTER, SM_CARRY_ON);
    else if (role->rivals.is_handed_over)
        enter(role, SM_MASTER, SM_ADOPT);
    else
        rivals_discover(role);
}

void rivals_resume(Role *role, SmDuty duty)
{
    enter(role, SM_MASTER, duty);
}

void rivals_stop(Role *role)
{
    enter(role, SM_NOT_ACTIVE, SM_FOLLOW);
}

void rivals_take_handover(Role *role, const SmInfo *from)
{
    g_message("handover received from=0x%016" PRIx64, from->guid);
    role->rivals.handed_by = *from;
    if (role->tenure.id)
        enter(role, SM_MASTER, SM_ADOPT);
    else
        role->rivals.is_handed_over = true;
}

static void on_set(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer G_GNUC_UNUSED)
{
    Role *role = request->owner;

    if (request->smp.modifier != SM_INFO_HANDOVER || outcome == SMP_CANCELLED)
        return;
    if (outcome == SMP_OK)
        role->rivals.handovers_unheard = 0;
    else if (role->rivals.handovers_unheard == 1)
        g_warning("handover not accepted to=0x%016" PRIx64, request->target);
}

/* `key` is one that the other has shown: it may not know this cluster's, which can also have changed since. */
static void set_sm_info(Role *role, const ManagerPort *port, uint32_t modifier, SmState as, uint64_t key)
{
    SmInfo info = own_sm_info(role);

    info.state = as;
    info.key = key;
    vl15_request(role->vl15, &(SmpRequest){.smp = {port->route, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, modifier,
                                                   sm_info_encode(&info)},
                                           .target = port->guid,
                                           .done = on_set,
                                           .owner = role});
}

static void send_handover(Role *role)
{
    role->rivals.handovers_unheard++;
    set_sm_info(role, &role->rivals.rival, SM_INFO_HANDOVER, SM_MASTER, role->rivals.rival_info.key);
}

static bool outranks_us(const Role *role, const SmInfo *other)
{
    return precedence_is_theirs(role, other);
}

static bool is_barred(const Role *role, uint64_t guid)
{
    return role->report->bars_strangers && !guid_list_has(&role->options.allowed_sm_guids, guid);
}

/* Trap 144 makes a master look at this member's SMInfo. */
static void announce_priority(Role *role, uint16_t master_lid)
{
    const PortInfo *own = &role->port.info;

    if (own->state == PORT_ACTIVE && master_lid)
        vl15_send(role->vl15, &(Smp){.route = {.lid = master_lid},
                                     .method = UMAD_METHOD_TRAP,
                                     .attribute = UMAD_ATTR_NOTICE,
                                     .data = notice_of_priority(own->settings.lid, own->capabilities)});
}

static bool has_fabric_in_hand(const Role *role)
{
    const FabricReport *report = role->report;

    return role->rivals.state == SM_MASTER && report->is_up && report->epoch == role->tenure.id &&
           report->surveys > role->rivals.surveys_at_start;
}

/* Every table is read again, and every host is told to register. The other master may be writing all the while. */
static void take_fabric_back(Role *role)
{
    enter(role, SM_MASTER, SM_ADOPT);
    role->rivals.owes_audit = true;
}

static bool is_members_lid(const Role *role, uint16_t lid)
{
    FOR_EACH_MEMBER (member, role->cluster)
        if (roster_port(role, member) && roster_port(role, member)->lid == lid)
            return true;
    return lid == role->port.info.settings.lid;
}

/* A master that ignores this one, or does not show itself, still points every port at itself. */
void rivals_check_own_port(Role *role)
{
    const PortInfo *own = &role->port.info;

    if (!role->report->bars_strangers || !role->tenure.epoch || !has_fabric_in_hand(role) || role->rivals.has_rival ||
        own->state != PORT_ACTIVE || !own->settings.sm_lid || is_members_lid(role, own->settings.sm_lid))
        return;
    g_warning("taking the fabric back from another subnet manager lid=%u", own->settings.sm_lid);
    take_fabric_back(role);
}

static void note_successor(Role *role, uint64_t guid)
{
    if (role->rivals.has_met_successor || !precedence_is_successor(role, guid))
        return;
    g_warning("standing by for good guid=0x%016" PRIx64 " reason=\"that manager's cluster was restored from a backup "
              "after this data folder was made\" remedy=\"stop this member, and move its data folder aside\"",
              guid);
    role->rivals.has_met_successor = true;
}

/* True if the cluster goes on as if that manager were not there. A worse master first gets a moment to hand over, so
 * that the two do not write at once. */
static bool overrule(Role *role, const ManagerPort *port, const SmInfo *info)
{
    Rivals *rivals = &role->rivals;

    if (info->state != SM_MASTER)
        return true;
    if (!rivals->intruder_polls && !rivals->has_intruder) {
        g_warning("subnet manager that is not allowed has made itself master guid=0x%016" PRIx64, port->guid);
        rivals->owes_audit = true;
    }
    rivals->has_intruder = true;
    if (outranks_us(role, info))
        return true;
    if (rivals->state == SM_MASTER)
        announce_priority(role, port->lid);
    return rivals->state == SM_MASTER || rivals->intruder_polls >= HANDOVER_POLLS;
}

/* A master comes before any other, and a better one before a worse. A worse one that is no master does not matter. */
static void consider(Role *role, const ManagerPort *port, const SmInfo *info)
{
    Rivals *rivals = &role->rivals;
    bool is_master = info->state == SM_MASTER, has_master = rivals->has_rival && rivals->rival_info.state == SM_MASTER;
    bool must_yield = precedence_must_yield(role, info);

    if (is_barred(role, port->guid) && !must_yield && overrule(role, port, info))
        return;
    if (info->key != rivals_sm_key(role) &&
        !(must_yield &&
          (role->report->bars_strangers || rivals->has_met_successor || precedence_has_only_files(role, info->guid)))) {
        if (rivals->wrong_key_logged != info->guid)
            g_warning("subnet manager with another SM_Key ignored guid=0x%016" PRIx64 " state=%s", info->guid,
                      sm_state_name(info->state));
        rivals->wrong_key_logged = info->guid;
        rivals->has_polled_wrong_key = true;
        return;
    }
    if (!is_master && (info->state == SM_NOT_ACTIVE || !outranks_us(role, info)))
        return;
    if (!rivals->has_rival || (is_master != has_master ? is_master : sm_info_outranks(info, &rivals->rival_info))) {
        rivals->has_rival = true;
        rivals->rival = *port;
        rivals->rival_info = *info;
    }
}

static void conclude_as_master(Role *role)
{
    Rivals *rivals = &role->rivals;

    if (rivals->owes_audit && has_fabric_in_hand(role)) {
        rivals->owes_audit = false;
        role->hooks.request_audit(role->hooks.user);
    }
    if (rivals->has_intruder || rivals->owes_audit)
        rivals->poll_at_ms = role->now_ms + EAGER_POLL_MS;
    if (!rivals->has_rival)
        return;
    /* A worse master must hand over to us, and a better one that is discovering will stand by first. A policy that
     * the report has yet to follow may bar it. */
    if (!outranks_us(role, &rivals->rival_info) || rivals->rival_info.state == SM_DISCOVERING ||
        role->report->known_revision < role->revision) {
        rivals->poll_at_ms = role->now_ms + EAGER_POLL_MS;
        return;
    }
    g_message("handing over to=0x%016" PRIx64 " priority=%u", rivals->rival_info.guid, rivals->rival_info.priority);
    enter(role, SM_STANDBY, SM_FOLLOW);
    rivals->poll_at_ms = role->now_ms + EAGER_POLL_MS;
    send_handover(role);
}

static void conclude_as_standby(Role *role)
{
    Rivals *rivals = &role->rivals;
    bool deserves_role = rivals->has_rival && !outranks_us(role, &rivals->rival_info);
    uint32_t interval_ms = role->options.sminfo_polling_timeout;

    rivals->misses = rivals->has_rival ? 0 : rivals->misses + 1;
    if (!rivals->has_met_successor &&
        (rivals->misses >= MAX(role->options.polling_retry_number, 1) || rivals->has_stood_down)) {
        g_message("foreign master %s guid=0x%016" PRIx64, rivals->has_intruder ? "no longer allowed" : "gone",
                  rivals->rival.guid);
        rivals_discover(role);
        return;
    }
    /* The subnet has no master until the rival hears that it is one. */
    if (rivals->has_rival && rivals->rival_info.state == SM_MASTER)
        rivals->handovers_unheard = 0;
    else if (rivals->has_rival && rivals->rival_info.state == SM_STANDBY && rivals->handovers_unheard)
        send_handover(role);
    bool is_eager = deserves_role || rivals->handovers_unheard;

    rivals->poll_at_ms = rivals->polled_ms + (is_eager ? MIN(interval_ms, EAGER_POLL_MS) : interval_ms);
    if (deserves_role)
        announce_priority(role, role->port.info.settings.sm_lid);
}

static void conclude(Role *role)
{
    role->rivals.has_wrong_key = role->rivals.has_polled_wrong_key;
    /* Only a master forgets, or an intruder that keeps changing its state would be awaited for ever. */
    if (role->rivals.has_intruder)
        role->rivals.intruder_polls++;
    else if (role->rivals.state == SM_MASTER)
        role->rivals.intruder_polls = 0;
    if (role->rivals.state == SM_MASTER)
        conclude_as_master(role);
    else if (role->rivals.state == SM_STANDBY)
        conclude_as_standby(role);
    else if (role->rivals.has_rival || role->rivals.has_met_successor)
        enter(role, SM_STANDBY, SM_FOLLOW);
    else
        enter(role, SM_MASTER, SM_ADOPT);
}

typedef struct {
    ManagerPort port;
    uint64_t generation;
} Poll;

static void on_polled(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Role *role = request->owner;
    g_autofree Poll *poll = request->subject;
    bool is_foreign = outcome == SMP_OK && !hear_sm_info(role, answer, NULL);

    if (outcome == SMP_CANCELLED || poll->generation != role->rivals.generation || !role->lease.held_ballot)
        return;
    if (is_foreign) {
        SmInfo info = sm_info_decode(answer);

        g_array_append_val(role->rivals.found, info);
        info.guid = poll->port.guid; /* Not the one that it names, which may be another manager's. */
        precedence_hear(role, info.guid, answer);
        note_successor(role, info.guid);
        consider(role, &poll->port, &info);
        role->rivals.has_stood_down = !role->rivals.has_rival;
    }
    if (--role->rivals.polls_awaited == 0)
        conclude(role);
}

static void poll_port(Role *role, const ManagerPort *port)
{
    Poll *poll = g_new(Poll, 1);
    LeaseMessage ask = own_ask(role); /* In case it is a member that knows nothing of this one. */

    *poll = (Poll){*port, role->rivals.generation};
    role->rivals.polls_awaited++;
    vl15_request(role->vl15, &(SmpRequest){.smp = {port->route, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0,
                                                   signed_sm_info(role, &ask, 0)},
                                           .target = port->guid,
                                           .done = on_polled,
                                           .owner = role,
                                           .subject = poll});
}

/* A silent member's port is polled like any other: something else may be running there. So is that of a predecessor
 * that does not know of this claim, whose last heartbeat may be newer than its last ask. */
static bool is_live_member(const Role *role, uint64_t guid)
{
    FOR_EACH_MEMBER (member, role->cluster)
        if (role_heartbeat(role, member) && role_heartbeat(role, member)->port_guid == guid)
            return !(role->awaited >> member & 1);
    return false;
}

static void poll_all(Role *role)
{
    Rivals *rivals = &role->rivals;
    const GArray *managers = role->report->managers;

    g_array_set_size(rivals->found, 0);
    rivals->has_rival = rivals->has_stood_down = rivals->has_polled_wrong_key = rivals->has_intruder = false;
    rivals->poll_at_ms = NEVER;
    rivals->polled_ms = role->now_ms;
    rivals->surveys_seen = role->report->surveys;
    if (rivals->state == SM_STANDBY)
        poll_port(role, &rivals->rival);
    for (unsigned i = 0; rivals->state != SM_STANDBY && i < managers->len; i++) {
        const ManagerPort *port = &g_array_index(managers, ManagerPort, i);

        if (port->guid == rivals->handed_by.guid) {
            set_sm_info(role, port, SM_INFO_ACKNOWLEDGE, SM_STANDBY, rivals->handed_by.key);
            rivals->handed_by.guid = 0;
        }
        if (port->is_sm && !is_live_member(role, port->guid))
            poll_port(role, port);
    }
    if (!rivals->polls_awaited)
        conclude(role);
}

int64_t rivals_run(Role *role)
{
    Rivals *rivals = &role->rivals;

    if (!role->tenure.id || rivals->polls_awaited)
        return NEVER;
    bool has_new_survey = role->report->surveys > rivals->surveys_seen && role->report->epoch == role->tenure.id;

    if ((has_new_survey && rivals->state != SM_STANDBY) || role->now_ms >= rivals->poll_at_ms)
        poll_all(role);
    return rivals->polls_awaited ? NEVER : rivals->poll_at_ms;
}
