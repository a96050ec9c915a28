#include "ha/beacons.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "ha/roster.h"

enum { MAX_FAULTS_TOLD = 20, PROGRESS_MS = 20 };

SmpData signed_sm_info(const Role *role, const Note *note)
{
    SmInfo info = own_sm_info(role);
    SmpData data = sm_info_encode(&info);

    if (role->cluster->count > 1)
        sm_info_add_note(&data, note, role->setup.key);
    return data;
}

bool read_note(const Role *role, const SmpData *sm_info, Note *note)
{
    return role->cluster->count > 1 && sm_info_read_note(sm_info, role->setup.key, note) &&
           note->sender < role->cluster->count && note->sender != role->cluster->self;
}

void learn_epoch(Role *role, uint64_t epoch)
{
    lease_learn(&role->lease, epoch, role->now_ms);
    if (!role->lease.held_epoch && role->fence_until_ms) {
        /* Shut before any answer leaves: the claimant takes the answer as leave to write. */
        role->fence_until_ms = 0;
        role->hooks.move_fence(role->hooks.user, 0, 0);
    }
}

void hear_note(Role *role, const Note *note)
{
    learn_epoch(role, note->epoch);
    lease_hear(&role->lease, note, role->now_ms);
    if (note->is_ask && note->epoch == role->lease.known_epoch && note->has_fabric)
        role->fabric_vouched_ms = role->now_ms;
}

static void forget_beacon(Pb__Beacon **beacon)
{
    message_clear(beacon);
    *beacon = NULL;
}

static void forget_own_beacon(Role *role)
{
    forget_beacon(&role->own_beacon);
    g_clear_pointer(&role->own_beacon_bytes, g_bytes_unref);
}

void role_receive_beacon(Role *role, unsigned member, GBytes *bytes)
{
    Peer *peer = &role->peers[member];
    Pb__Beacon *beacon = message_unpack(&pb__beacon__descriptor, bytes);

    if (!beacon)
        return;
    forget_beacon(&peer->beacon);
    peer->beacon = beacon;
    peer->beacon_ms = role->now_ms;
    if (!beacon->note)
        return;
    const Pb__Beacon__Note *note = beacon->note;

    hear_note(role, &(Note){note->epoch, note->round, note->earlier_grant_age_ms, (uint8_t)member, note->is_ask,
                            note->has_fabric});
    if (note->is_ask) {
        peer->round_to_answer = note->epoch == role->lease.known_epoch ? note->round : 0;
        peer->is_owed_beacon = true;
    }
}

void role_link_changed(Role *role, unsigned member, bool is_up)
{
    Peer *peer = &role->peers[member];

    peer->is_linked = peer->is_owed_beacon = is_up;
    peer->unlinked_ms = peer->probe_at_ms = role->now_ms;
    forget_beacon(&peer->beacon);
}

static char *remark(const Role *role)
{
    const Rivals *rivals = &role->rivals;

    if (role->leave_by_ms != NEVER)
        return g_strdup("shutting down");
    if (role->log.problem[0])
        return g_strdup(role->log.problem);
    if (role->port.problem)
        return g_strdup_printf("witness: %s", role->port.problem);
    if (role->port.is_polled && !own_port_is_usable(role))
        return g_strdup("its InfiniBand link is down; check the cable");
    if (role->is_serving && rivals->state == SM_STANDBY)
        return g_strdup_printf("stands by for another subnet manager: GUID 0x%016" PRIx64 ", priority %u",
                               rivals->rival_info.guid, rivals->rival_info.priority);
    if (role->lease.held_epoch)
        return g_strdup_printf("%s %s", role->is_serving ? "since" : "waits for the last master's lease to end;",
                               role->record->reason);
    if (role->is_disabled)
        return g_strdup("disabled by an SMInfo Set");
    if (role->now_ms < role->held_back_until_ms)
        return g_strdup("held down after its return");
    return g_strdup(role->log.is_caught_up ? "" : "catching up with the log");
}

static GBytes *pack_own_beacon(const Role *role)
{
    static const char *const raft_roles[] = {
        [LOG_FORMING] = "forming",     [LOG_JOINING] = "joining", [LOG_FOLLOWER] = "follower",
        [LOG_CANDIDATE] = "candidate", [LOG_LEADER] = "leader",   [LOG_STOPPED] = "stopped"};
    const FabricReport *report = role->report;
    Pb__Beacon beacon = PB__BEACON__INIT;
    Pb__Beacon__Fabric fabric = PB__BEACON__FABRIC__INIT;
    g_autofree char *text = remark(role);

    beacon.incarnation = role->setup.incarnation;
    beacon.port_guid = role->port.guid;
    beacon.priority = role->setup.priority;
    beacon.sm_state = own_sm_info(role).state;
    beacon.readiness = own_readiness(role);
    beacon.remark = text;
    beacon.serving_epoch = role->is_serving ? role->lease.held_epoch : 0;
    beacon.raft_role = (char *)raft_roles[role->log.role];
    if (beacon.sm_state == SM_MASTER && report->epoch == role->lease.held_epoch) {
        fabric.is_up = report->is_up;
        fabric.switches = report->switches;
        fabric.end_ports = report->end_ports;
        fabric.sweeps = report->sweeps;
        fabric.faults = (char **)report->faults->pdata;
        fabric.n_faults = MIN(report->faults->len, MAX_FAULTS_TOLD);
        beacon.fabric = &fabric;
    }
    return message_pack(&beacon.base);
}

/* A change of state goes out at once. Mere progress in the log waits a little, as there can be much of it. */
static void refresh_own_beacon(Role *role)
{
    g_autoptr(GBytes) bytes = pack_own_beacon(role);

    if (!role->own_beacon_bytes || !g_bytes_equal(bytes, role->own_beacon_bytes)) {
        forget_own_beacon(role);
        role->own_beacon = message_unpack(&pb__beacon__descriptor, bytes);
        role->own_beacon_bytes = g_steal_pointer(&bytes);
        role->beacon_at_ms = role->now_ms;
    } else if (role->own_beacon->applied_index != role->log.applied_index) {
        role->beacon_at_ms = MIN(role->beacon_at_ms, role->now_ms + PROGRESS_MS);
    }
    role->own_beacon->applied_index = role->log.applied_index;
    role->own_beacon->digest = role->view->digest;
}

static void send_beacon(Role *role, unsigned member, const Note *ask)
{
    Peer *peer = &role->peers[member];
    Note note = ask ? *ask : lease_answer(&role->lease, peer->round_to_answer, role->now_ms);
    Pb__Beacon beacon = *role->own_beacon;
    Pb__Beacon__Note record = PB__BEACON__NOTE__INIT;

    record.epoch = note.epoch;
    record.round = note.round;
    record.earlier_grant_age_ms = note.earlier_grant_age_ms;
    record.is_ask = note.is_ask;
    record.has_fabric = note.has_fabric;
    beacon.note = &record;
    peer->round_to_answer = 0;
    peer->is_owed_beacon = false;

    g_autoptr(GBytes) bytes = message_pack(&beacon.base);

    role->hooks.send(role->hooks.user, member, bytes);
}

static void on_answer(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Role *role = request->owner;
    Note note;

    ((Peer *)request->subject)->is_being_asked = false;
    if (outcome == SMP_OK && read_note(role, answer, &note))
        hear_note(role, &note);
}

static void ask_over_fabric(Role *role, unsigned member, const Note *ask)
{
    const ManagerPort *port = roster_port(role, member);
    Peer *peer = &role->peers[member];

    if (!port || peer->is_being_asked)
        return;
    peer->is_being_asked = true;
    vl15_request(role->vl15, &(SmpRequest){.smp = {port->route, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0,
                                                   signed_sm_info(role, ask)},
                                           .target = port->guid,
                                           .done = on_answer,
                                           .owner = role,
                                           .subject = peer});
}

int64_t beacons_run(Role *role)
{
    Lease *lease = &role->lease;
    bool is_round_due = lease->held_epoch && (!lease->granted || role->now_ms >= lease->round_ms + ROUND_MS);
    Note ask = is_round_due ? lease_next_round(lease, role->now_ms) : (Note){0};

    ask.has_fabric = role->duty == SM_CARRY_ON ||
                     (role->duty == SM_ADOPT && role->report->is_up && role->report->epoch == lease->held_epoch);
    if (ask.has_fabric && is_round_due)
        role->fabric_vouched_ms = role->now_ms;
    refresh_own_beacon(role);

    bool is_beacon_due = is_round_due || role->now_ms >= role->beacon_at_ms;

    for (unsigned member = 0; member < role->cluster->count; member++) {
        if (member == role->cluster->self)
            continue;
        if (role->peers[member].is_linked && (is_beacon_due || role->peers[member].is_owed_beacon))
            send_beacon(role, member, is_round_due ? &ask : NULL);
        if (is_round_due)
            ask_over_fabric(role, member, &ask);
    }
    if (is_beacon_due)
        role->beacon_at_ms = role->now_ms + ROUND_MS;
    return MIN(role->beacon_at_ms, lease->held_epoch ? lease->round_ms + ROUND_MS : NEVER);
}

void beacons_clear(Role *role)
{
    forget_own_beacon(role);
    for (unsigned member = 0; member < role->cluster->count; member++)
        forget_beacon(&role->peers[member].beacon);
}
