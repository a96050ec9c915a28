#include "ha/heartbeats.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "ha/notes.h"
#include "ha/restart.h"
#include "ha/roster.h"

enum { PROGRESS_MS = 20 };

static void forget_heartbeat(Pb__Heartbeat **heartbeat)
{
    message_clear(heartbeat);
    *heartbeat = NULL;
}

static void forget_own_heartbeat(Role *role)
{
    forget_heartbeat(&role->own_heartbeat);
    g_clear_pointer(&role->own_heartbeat_bytes, g_bytes_unref);
}

static void pass_testimony_on(Role *role, unsigned member, const Pb__Heartbeat *last, const Pb__Heartbeat *heartbeat)
{
    if (!last || last->applied_index != heartbeat->applied_index || last->digest != heartbeat->digest ||
        last->replica != heartbeat->replica)
        role->hooks.testified(role->hooks.user, member,
                              (Testimony){{heartbeat->applied_index, heartbeat->digest}, heartbeat->replica});
}

void role_receive_heartbeat(Role *role, unsigned member, GBytes *bytes)
{
    Peer *peer = &role->peers[member];
    Pb__Heartbeat *heartbeat = message_unpack(&pb__heartbeat__descriptor, bytes);

    if (!heartbeat || !peer->is_linked) { /* Its seat may have changed hands since. */
        message_clear(&heartbeat);
        return;
    }
    pass_testimony_on(role, member, peer->heartbeat, heartbeat);
    forget_heartbeat(&peer->heartbeat);
    peer->heartbeat = heartbeat;
    peer->heartbeat_ms = role->now_ms;
    peer->format = MAX(heartbeat->format, 1);
    peer->port_guid = heartbeat->port_guid ? heartbeat->port_guid : peer->port_guid;
    peer->holdover_since_ms =
        heartbeat->is_in_holdover && role_has_quorum(role) ? MIN(peer->holdover_since_ms, role->now_ms) : NEVER;
    restart_hear(role, member, heartbeat);
    if (!heartbeat->lease)
        return;
    const Pb__Heartbeat__LeaseMessage *note = heartbeat->lease;
    uint32_t round = hear_note(role, &(LeaseMessage){.ballot = note->ballot,
                                                     .round = note->round,
                                                     .earlier_grant_age_ms = note->earlier_grant_age_ms,
                                                     .revision = note->revision,
                                                     .sender = (uint8_t)member,
                                                     .is_request = note->is_request,
                                                     .has_fabric = note->has_fabric,
                                                     .was_writing = note->was_writing});

    if (note->is_request) {
        peer->round_to_answer = round;
        peer->is_owed_heartbeat = true;
    }
}

void role_link_changed(Role *role, unsigned member, bool is_up)
{
    Peer *peer = &role->peers[member];

    peer->is_linked = peer->is_owed_heartbeat = is_up && cluster_has(role->cluster, member);
    peer->is_dead &= !is_up;
    peer->unlinked_ms = peer->probe_at_ms = role->now_ms;
    peer->holdover_since_ms = NEVER;
    forget_heartbeat(&peer->heartbeat);
}

static char *remark(const Role *role)
{
    const Rivals *rivals = &role->rivals;

    if (role->leave_by_ms != NEVER)
        return g_strdup("shutting down");
    if (own_is_leaving(role))
        return g_strdup("being removed from the cluster");
    if (role->restart.has_begun)
        return g_strdup("restarting in place");
    if (role->is_in_wrong_seat)
        return g_strdup_printf("added, but cannot store its seat: %s",
                               *role->journal.log.problem ? role->journal.log.problem : "check its disk");
    if (role->is_outsider)
        return g_strdup("the running cluster does not list it; run qsmctl member add on a member");
    if (role->stuck_part)
        return g_strdup_printf("its %s is stuck; check the disk, and restart it", role->stuck_part);
    if (role->port.is_polled && role->port.guid && role->port.info.state < PORT_DOWN)
        return g_strdup("its own port does not answer; check that m_key is the fabric's, and the adapter");
    if (role->port.is_polled && !own_port_is_usable(role))
        return g_strdup("its InfiniBand link is down; check the cable");
    if (role->journal.log.problem[0])
        return g_strdup(role->journal.log.problem);
    if (role->journal.testimony.soundness == PB__HEARTBEAT__REPLICA__WRONG)
        return g_strdup("its database is wrong; it mends that once it has a quorum: start the other members");
    if (role->journal.testimony.soundness == PB__HEARTBEAT__REPLICA__DISPUTED)
        return g_strdup("its database differs from another member's, and nothing tells which is wrong; start the other "
                        "members, or stop the one that you distrust and run qsmctl recover");
    if (role->port.problem)
        return g_strdup_printf("witness: %s", role->port.problem);
    if (role->tenure.id && rivals->state == SM_STANDBY)
        return g_strdup_printf("stands by for another subnet manager: GUID 0x%016" PRIx64 ", priority %u",
                               rivals->rival_info.guid, rivals->rival_info.priority);
    if (role->apartness.since_ms != NEVER)
        return g_strdup("the master cannot reach its port: the fabric is split, or it is cabled to another");
    if (role_is_drained(role, role->cluster->self))
        return g_strdup("drained");
    if (role->tenure.id && rivals->has_wrong_key)
        return g_strdup_printf("ignores a subnet manager with another SM_Key: GUID 0x%016" PRIx64 "; stop that one",
                               rivals->wrong_key_logged);
    if (role->lease.held_ballot)
        return g_strdup(role->tenure.id ? "" : "waits for the last master's lease to end");
    if (role->is_disabled)
        return g_strdup("disabled by an SMInfo Set");
    if (role->now_ms < own_hold_down_end_ms(role))
        return g_strdup_printf("held down for %" PRId64 " s after its return",
                               (own_hold_down_end_ms(role) - role->returned_ms) / 1000);
    return g_strdup(role->journal.log.is_caught_up ? "" : "has not caught up with the log");
}

static GBytes *pack_own_heartbeat(const Role *role)
{
    static const char *const raft_roles[] = {
        [LOG_FORMING] = "forming",     [LOG_JOINING] = "joining", [LOG_FOLLOWER] = "follower",
        [LOG_CANDIDATE] = "candidate", [LOG_LEADER] = "leader",   [LOG_STOPPED] = "stopped"};
    const FabricReport *report = role->report;
    Pb__Heartbeat heartbeat = PB__HEARTBEAT__INIT;
    Pb__Heartbeat__Fabric fabric = PB__HEARTBEAT__FABRIC__INIT;
    SmInfo info = own_sm_info(role);
    g_autofree char *text = remark(role);

    heartbeat.incarnation = role->setup.incarnation;
    heartbeat.port_guid = info.guid;
    heartbeat.priority = info.priority;
    heartbeat.sm_state = info.state;
    heartbeat.readiness = own_readiness(role);
    heartbeat.remark = text;
    heartbeat.held_ballot = role->lease.held_ballot;
    heartbeat.is_serving = role->tenure.id != 0;
    heartbeat.is_in_holdover = heartbeat.is_serving && own_is_holding_over(role);
    heartbeat.is_policy_stale = role->tenure.is_policy_stale;
    heartbeat.keeps_overlay = role->now_ms < role->overlay_until_ms;
    heartbeat.lacks_log = own_lacks_log(role);
    heartbeat.replica = role->journal.testimony.soundness;
    heartbeat.is_leaving = own_is_leaving(role);
    heartbeat.is_restarting = role->restart.has_begun && !heartbeat.is_leaving;
    heartbeat.version = QSM_VERSION;
    heartbeat.key_id = (char *)role->setup.key_id;
    heartbeat.format = CLUSTER_FORMAT;
    heartbeat.reason = heartbeat.held_ballot ? role->reason : NULL;
    heartbeat.raft_role = (char *)raft_roles[role->journal.log.role];
    if (info.state == SM_MASTER && report->epoch == role->tenure.id) {
        fabric.is_up = report->is_up;
        fabric.switches = report->switches;
        fabric.end_ports = report->end_ports;
        fabric.sweeps = report->sweeps;
        fabric.revision = MIN(report->revision, report->groups_revision);
        role->hooks.describe_faults(role->hooks.user, &fabric);
        if (!*fabric.shortfall && heartbeat.lacks_log && heartbeat.is_policy_stale)
            fabric.shortfall = "the master has only its own files, and no majority of the members agrees; see their "
                               "notes in qsmctl status, or run qsmctl recover --trust-policy";
        if (!*fabric.shortfall && fabric.is_up && fabric.revision < role->revision)
            fabric.shortfall = POLICY_NOT_WRITTEN;
        heartbeat.fabric = &fabric;
    }
    return message_pack(&heartbeat.base);
}

/* A change of state goes out at once. Mere progress in the log waits a little, as there can be much of it. */
static void refresh_own_heartbeat(Role *role)
{
    g_autoptr(GBytes) bytes = pack_own_heartbeat(role);

    if (!role->own_heartbeat_bytes || !g_bytes_equal(bytes, role->own_heartbeat_bytes)) {
        forget_own_heartbeat(role);
        role->own_heartbeat = message_unpack(&pb__heartbeat__descriptor, bytes);
        role->own_heartbeat_bytes = g_steal_pointer(&bytes);
        role->heartbeat_at_ms = role->now_ms;
    } else if (role->own_heartbeat->applied_index != role->journal.testimony.at.index) {
        role->heartbeat_at_ms = MIN(role->heartbeat_at_ms, role->now_ms + PROGRESS_MS);
    }
    role->own_heartbeat->applied_index = role->journal.testimony.at.index;
    role->own_heartbeat->digest = role->journal.testimony.at.digest;
}

static void send_heartbeat(Role *role, unsigned member, bool asks)
{
    Peer *peer = &role->peers[member];
    LeaseMessage note = asks ? own_ask(role) : own_answer(role, peer->round_to_answer);
    Pb__Heartbeat heartbeat = *role->own_heartbeat;
    Pb__Heartbeat__LeaseMessage record = PB__HEARTBEAT__LEASE_MESSAGE__INIT;

    record.ballot = note.ballot;
    record.round = note.round;
    record.earlier_grant_age_ms = note.earlier_grant_age_ms;
    record.revision = note.revision;
    record.is_request = note.is_request;
    record.has_fabric = note.has_fabric;
    record.was_writing = note.was_writing;
    heartbeat.lease = &record;
    peer->round_to_answer = 0;
    peer->is_owed_heartbeat = false;

    g_autoptr(GBytes) bytes = message_pack(&heartbeat.base);

    role->hooks.send(role->hooks.user, member, bytes);
}

int64_t heartbeats_run(Role *role)
{
    Lease *lease = &role->lease;
    /* A master that is stuck lets its lease run out, so that one that it cannot tell takes over too. */
    bool renews = lease->held_ballot && !role->stuck_part;
    LeaseMessage ask = own_ask(role);
    /* A successor acts on the last ask that it heard, so news does not wait for the round to end. */
    bool has_news = ask.has_fabric != role->last_ask.has_fabric || ask.revision != role->last_ask.revision ||
                    ask.was_writing > role->last_ask.was_writing;
    bool is_round_due = renews && (!lease->granted || has_news || role->now_ms >= lease->round_ms + ROUND_MS);

    if (is_round_due) {
        lease_next_round(lease, role->now_ms);
        role->last_ask = ask;
    }
    refresh_own_heartbeat(role);

    bool is_heartbeat_due = is_round_due || role->now_ms >= role->heartbeat_at_ms;

    FOR_EACH_MEMBER (member, role->cluster) {
        if (member == role->cluster->self)
            continue;
        if (role->peers[member].is_linked && (is_heartbeat_due || role->peers[member].is_owed_heartbeat))
            send_heartbeat(role, member, is_round_due);
        if (is_round_due)
            ask_over_fabric(role, member);
    }
    if (is_heartbeat_due)
        role->heartbeat_at_ms = role->now_ms + ROUND_MS;
    return MIN(role->heartbeat_at_ms, renews ? lease->round_ms + ROUND_MS : NEVER);
}

void heartbeats_clear(Role *role)
{
    forget_own_heartbeat(role);
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        forget_heartbeat(&role->peers[member].heartbeat);
}
