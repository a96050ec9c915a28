#include "ha/notes.h"

#include "ha/precedence.h"
#include "ha/roster.h"
#include "ha/seats.h"

void learn_ballot(Role *role, uint64_t ballot)
{
    if (ballot <= role->lease.known_ballot)
        return;
    /* A master that gets its quorum back goes on as it was: nobody else can have written meanwhile. */
    if (role->tenure.id && role->lease.held_ballot &&
        ballot == ballot_of_epoch(role->claimed_epoch, role->cluster->self)) {
        role->lease.known_ballot = role->lease.held_ballot = ballot;
        return;
    }
    lease_learn(&role->lease, ballot, role->now_ms);
    if (ballot_member(ballot) != role->cluster->self)
        role->others_epoch = ballot_epoch(ballot);
    if (roster_claimant(role) >= 0)
        role->peers[roster_claimant(role)].is_dead = false;
    if (role->fence_until_ms) {
        /* Shut before any answer leaves: the claimant takes the answer as leave to write. */
        role->wrote_until_ms = MIN(role->fence_until_ms, role->now_ms);
        role->fence_until_ms = 0;
        role->hooks.move_fence(role->hooks.user, 0, 0);
    }
}

uint32_t hear_note(Role *role, const LeaseMessage *note)
{
    Peer *peer = &role->peers[note->sender];
    bool is_stranger = role->tenure.id && role->lease.held_ballot && !lease_is_aware(&role->lease, note->sender);

    role->has_met_writer |= is_stranger && note->was_writing;
    role->has_met_sleeper |= is_stranger && note->is_request && note->ballot < role->lease.held_ballot;
    peer->revision = note->revision;
    learn_ballot(role, note->ballot);
    lease_hear(&role->lease, note, role->now_ms);
    if (!note->is_request)
        return 0;
    peer->asked_ms = role->now_ms;
    if (note->ballot != role->lease.known_ballot) {
        if (role->lease.held_ballot && !role->tenure.id)
            role->awaited |= 1U << note->sender;
        return 0;
    }
    peer->is_dead = false;
    /* A claimant that has not started says nothing new about the fabric or the policy. */
    if (note->was_writing)
        role->overlay_until_ms = MIN(role->overlay_until_ms, role->now_ms);
    if (note->was_writing && role->now_ms - role->woke_ms < ROUND_MS) {
        role->fabric_confirmed_ms = LONG_AGO;
    } else if (note->was_writing) {
        role->fabric_confirmed_ms = note->has_fabric ? role->now_ms : LONG_AGO;
        role->revision_confirmed_ms = role->now_ms;
        role->confirmed_revision = note->revision;
        role->confirmed_epoch = ballot_epoch(note->ballot);
    } else if (ballot_epoch(note->ballot) == role->confirmed_epoch + 1 && note->revision == role->confirmed_revision) {
        role->confirmed_epoch++;
    }
    return note->round;
}

LeaseMessage own_answer(const Role *role, uint32_t round)
{
    LeaseMessage note = lease_answer(&role->lease, round, role->now_ms);

    note.since = role->cluster->members[role->cluster->self].since;
    note.guesses_seat = !role->cluster->id;
    note.revision = role->tenure.is_policy_stale ? 0 : (uint32_t)role->revision;
    note.was_writing = MAX(role->fence_until_ms, role->wrote_until_ms + LEASE_MS) > role->now_ms;
    return note;
}

LeaseMessage own_ask(const Role *role)
{
    LeaseMessage ask = own_answer(role, role->lease.round);
    bool is_up = role->report->is_up && role->report->epoch == role->tenure.id;

    ask.is_request = true;
    ask.was_writing = role->fence_until_ms > role->now_ms;
    /* It says so well before it holds over, as it may not get another chance. */
    ask.has_fabric = (role->duty == SM_CARRY_ON || (role->duty == SM_ADOPT && is_up)) && !role->journal.is_stalled &&
                     !own_is_holding_over(role);
    return ask;
}

static bool has_cluster_key(const Role *role)
{
    return *role->cluster->members[role->cluster->self].host; /* An address needs a key. */
}

static SmpData shown_sm_info(const Role *role, uint64_t sm_key)
{
    SmInfo info = own_sm_info(role);

    /* A master hands over to any standby with a better priority. */
    if (role->tenure.id && info.state == SM_STANDBY &&
        (role->rivals.has_met_successor || precedence_must_yield(role, &role->rivals.rival_info)))
        info.state = SM_NOT_ACTIVE;
    info.key = sm_key;
    return sm_info_encode(&info);
}

SmpData signed_sm_info(const Role *role, const LeaseMessage *note, uint64_t sm_key)
{
    SmpData data = shown_sm_info(role, sm_key);

    if (has_cluster_key(role))
        sm_info_add_lease_message(&data, note, role->setup.key);
    return data;
}

SmpData sm_info_for_stranger(const Role *role, uint64_t sm_key)
{
    G_STATIC_ASSERT(sizeof role->ancestry.key == SIGNING_KEY_BYTES);
    SmpData data = shown_sm_info(role, sm_key);
    /* A member with no address has a quorum as soon as it is installed, which must not outrank another's log. */
    LeaseMessage note = {.ballot = has_cluster_key(role) ? role->lease.known_ballot : 0,
                         .guesses_seat = !role->cluster->id,
                         .restored_s = role->ancestry.restored_s};

    sm_info_add_lease_message(&data, &note, role->ancestry.key);
    return data;
}

bool read_members_note(const Role *role, const SmpData *sm_info, LeaseMessage *note)
{
    return has_cluster_key(role) &&
           (sm_info_read_lease_message(sm_info, role->setup.key, note) ||
            (role->setup.other_key && sm_info_read_lease_message(sm_info, role->setup.other_key, note)));
}

bool read_kins_note(const Role *role, const SmpData *sm_info, LeaseMessage *note)
{
    return (sm_info_read_lease_message(sm_info, role->ancestry.key, note) && role->ancestry.has_key) ||
           read_members_note(role, sm_info, note);
}

bool hear_sm_info(Role *role, const SmpData *sm_info, LeaseMessage *answer)
{
    SmInfo info = sm_info_decode(sm_info);
    uint32_t granted = 0;
    LeaseMessage note;

    if (!read_members_note(role, sm_info, &note) || note.sender >= CLUSTER_MAX_MEMBERS)
        return false;
    Sender sender = seats_judge(role, &note, info.guid);

    if (sender == SENDER_MEMBER) {
        granted = hear_note(role, &note);
        role->peers[note.sender].port_guid = info.guid;
        role->peers[note.sender].guesses_seat = note.guesses_seat;
    }
    if (granted)
        role->apartness.asked_over_fabric_ms = role->now_ms;
    if (answer) {
        *answer = own_answer(role, granted);
        if (sender != SENDER_MEMBER)
            seats_dismiss(role, &note, answer);
    }
    /* One that was removed gives up by itself, and matters only while it manages the fabric. */
    return sender == SENDER_MEMBER || (sender == SENDER_FORMER && info.state != SM_MASTER);
}

static void on_answer(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    ((Peer *)request->subject)->is_being_asked = false;
    if (outcome == SMP_OK)
        hear_sm_info(request->owner, answer, NULL);
}

void ask_over_fabric(Role *role, unsigned member)
{
    const ManagerPort *port = roster_port(role, member);
    Peer *peer = &role->peers[member];
    LeaseMessage ask = own_ask(role);

    if (!port || peer->is_being_asked)
        return;
    peer->is_being_asked = true;
    vl15_request(role->vl15, &(SmpRequest){.smp = {port->route, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0,
                                                   signed_sm_info(role, &ask, 0)},
                                           .target = port->guid,
                                           .done = on_answer,
                                           .owner = role,
                                           .subject = peer});
}
