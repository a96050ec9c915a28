#include "ha/seats.h"

#include "db/cluster.h"
#include "ha/restart.h"
#include "ha/roster.h"
#include "ha/tenure.h"
#include "ha/trust.h"

enum { FAREWELL_PATIENCE_MS = 2000 };

static void stand_aside(Role *role)
{
    if (!role->is_outsider)
        g_warning("standing aside reason=\"a running cluster does not list this member\" remedy=\"run qsmctl member "
                  "add there, or stop this one\"");
    role->is_outsider = true;
    if (role->lease.held_ballot)
        tenure_resign(role);
}

static void await_working_disk(Role *role)
{
    if (!role->is_in_wrong_seat)
        g_warning("standing aside reason=\"this member was added, but cannot store its seat\" remedy=\"check the disk "
                  "of its data folder\"");
    role->is_outsider = role->is_in_wrong_seat = true;
    stand_aside(role);
}

static void log_change(const ClusterMember *before, const ClusterMember *after)
{
    if (*before->name)
        g_message("member removed name=%s", before->name);
    if (*after->name)
        g_message("member added name=%s", after->name);
}

static void adopt(Role *role, const Cluster *cluster)
{
    uint32_t changed = cluster_changed_seats(role->cluster, cluster);

    for (unsigned seat = 0; seat < CLUSTER_MAX_MEMBERS; seat++) {
        Peer *peer = &role->peers[seat];

        if (!(changed >> seat & 1))
            continue;
        log_change(&role->cluster->members[seat], &cluster->members[seat]);
        role_link_changed(role, seat, false);
        *peer = peer_new(peer->asked_ms);
    }
    role->own_cluster = *cluster;
    role->is_outsider = role->is_in_wrong_seat = false;
    role->orders.drain &= ~changed;
    role->orders.remove &= ~changed;
    if (role->tenure.id)
        role->awaited &= ~changed;
    lease_reseat(&role->lease, cluster_seats(cluster), changed);
}

void role_follow_members(Role *role, ListVerdict verdict, const Cluster *cluster)
{
    switch (verdict) {
    case LIST_ADOPTED:
        adopt(role, cluster);
        break;
    case LIST_OMITS:
        role->is_in_wrong_seat = false;
        stand_aside(role);
        break;
    case LIST_UNSTORED:
        await_working_disk(role);
        break;
    case LIST_RESEATS:
        g_message("joining the cluster");
        role->is_outsider = role->is_in_wrong_seat = true;
        tenure_resign(role);
        role_restart(role);
        break;
    case LIST_DISMISSES:
        g_message("stopping reason=\"this member was removed from the cluster\"");
        tenure_resign(role);
        role->leave_by_ms = role->now_ms;
        break;
    case LIST_IGNORED:
        break;
    }
}

void role_add_member(Role *role, const ClusterMember *member)
{
    role->orders.newcomer = *member;
}

void role_remove_member(Role *role, unsigned seat)
{
    role->orders.remove |= 1U << seat;
}

uint32_t role_voters(const Role *role)
{
    return role->journal.log.voters & cluster_seats(role->cluster);
}

static bool is_giving_up_trust(const Role *role, unsigned seat)
{
    return trust_may_outlast_seat(role, seat) && role_member_trust(role, seat) > MEMBER_UNABLE &&
           role->now_ms - role->let_go_ms < FAREWELL_PATIENCE_MS;
}

/* A master that is leaving waits for its successor to do it. */
static uint32_t seats_to_vacate(const Role *role)
{
    uint32_t seats = 0;

    FOR_EACH_MEMBER (seat, role->cluster)
        if (role->journal.log.let_go >> seat & 1 && seat != role->cluster->self && !is_giving_up_trust(role, seat))
            seats |= 1U << seat;
    return seats;
}

GPtrArray *seats_next_trusting_outsiders(const Role *role)
{
    GPtrArray *names = g_ptr_array_new();

    for (size_t i = 0; isolation_is_ahead(role_isolation(role)) && i < role->record->n_trusting_outsiders; i++)
        g_ptr_array_add(names, role->record->trusting_outsiders[i]);
    FOR_EACH_MEMBER (seat, role->cluster)
        if (seats_to_vacate(role) >> seat & 1 && trust_may_outlast_seat(role, seat) &&
            !g_ptr_array_find_with_equal_func(names, roster_name(role, seat), g_str_equal, NULL))
            g_ptr_array_add(names, (char *)roster_name(role, seat));
    return names;
}

/* The lost members may have a later list, which this one must outrank before they return. */
static bool is_newly_recovered(const Role *role)
{
    return revision_predates(role->cluster->revision, role->journal.log.generation) &&
           role_format(role) >= FORMAT_WITH_MEMBERS;
}

bool seats_have_news(const Role *role)
{
    return *role->orders.newcomer.name || role->orders.remove || seats_to_vacate(role) || is_newly_recovered(role);
}

void seats_put_news(const Role *role, DbBatch *batch)
{
    const Orders *orders = &role->orders;
    uint64_t generation = role->journal.log.generation;
    Cluster next = *role->cluster;

    if (is_newly_recovered(role))
        cluster_reaffirm(&next, generation);
    /* Before any seat is vacated, so that the newcomer inherits nothing of what is recorded for its name. */
    if (*orders->newcomer.name && cluster_find(&next, orders->newcomer.name) < 0 &&
        cluster_size(&next) < CLUSTER_MAX_MEMBERS)
        cluster_add(&next, &orders->newcomer, generation);
    FOR_EACH_MEMBER (seat, role->cluster) {
        if (seats_to_vacate(role) >> seat & 1) {
            db_accepted_files_delete(batch, roster_name(role, seat));
            cluster_vacate(&next, seat, generation);
        } else if (orders->remove >> seat & 1 && cluster_find_leaving(role->cluster) < 0 &&
                   cluster_find_leaving(&next) < 0) {
            cluster_begin_removal(&next, seat, generation);
        }
    }
    if (next.revision != role->cluster->revision)
        db_cluster_put(batch, &next);
}

static uint32_t seat_and_revision(unsigned seat, uint32_t revision)
{
    return revision << BALLOT_PRIORITY_SHIFT | seat;
}

/* Two clusters with one key are strangers to each other. Only a member with no log takes that as its own fault. */
static bool is_dismissal_binding(const Role *role, const LeaseMessage *note)
{
    const Cluster *cluster = role->cluster;
    bool has_lost_seat = note->revision == (uint32_t)cluster->id &&
                         !revision_predates(note->round >> BALLOT_PRIORITY_SHIFT, role->journal.log.generation) &&
                         note->round > seat_and_revision(cluster->self, cluster->members[cluster->self].since);

    return note->dismisses && ballot_member(note->round) == cluster->self &&
           (has_lost_seat || role->journal.log.is_new);
}

Sender seats_judge(Role *role, const LeaseMessage *note, uint64_t port_guid)
{
    uint32_t since = role->cluster->members[note->sender].since;
    bool is_own_seat = note->sender == role->cluster->self;
    const Pb__Heartbeat *heartbeat = role_heartbeat(role, note->sender);

    if (is_dismissal_binding(role, note))
        stand_aside(role);
    if (note->since < since) {
        role->has_met_writer |= role->tenure.id && note->was_writing;
        return SENDER_FORMER;
    }
    if (is_own_seat || note->dismisses)
        return SENDER_STRANGER;
    if (note->since > since)
        return SENDER_MEMBER;
    const Pb__Mastership__Member *entry = note->guesses_seat ? roster_entry(role, note->sender) : NULL;
    uint64_t rightful_guid = heartbeat ? heartbeat->port_guid : entry ? entry->port_guid : 0;
    bool is_impostor = rightful_guid && rightful_guid != port_guid;

    return cluster_has(role->cluster, note->sender) && !is_impostor ? SENDER_MEMBER : SENDER_STRANGER;
}

void seats_dismiss(const Role *role, const LeaseMessage *ask, LeaseMessage *answer)
{
    if (!ask->is_request || role->journal.log.is_new)
        return;
    answer->dismisses = true;
    answer->restored_s = role->ancestry.restored_s;
    answer->revision = (uint32_t)role->cluster->id;
    answer->round = seat_and_revision(ask->sender, role->cluster->members[ask->sender].since);
}
