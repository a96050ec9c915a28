#include "ha/probes.h"

#include "base/clock.h"
#include "ha/rivals.h"
#include "ha/roster.h"

/* A dying process closes its sockets and its issm descriptor a moment apart, so the first probes come quickly. */
enum { EAGER_MS = 200, EAGER_INTERVAL_MS = 4 };

static void get(Role *role, const ManagerPort *port, uint16_t attribute, SmpDone done, void *subject)
{
    SmpRequest request = {.smp = {port->route, UMAD_METHOD_GET, attribute, 0, {{0}}},
                          .target = port->guid,
                          .done = done,
                          .owner = role,
                          .subject = subject};

    vl15_request(role->vl15, &request);
}

static uint64_t own_m_key(const Role *role)
{
    const FabricReport *report = role->report;

    if (role->port.tries_other_key && report->own_other_m_key)
        return report->own_other_m_key;
    return report->own_m_key ? report->own_m_key : role->options.m_key;
}

/* The kernel raises no event when the link or IsSM changes. */
static void on_own_port(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Role *role = request->owner;
    OwnPort *port = &role->port;
    PortInfo before = port->info;

    port->is_being_polled = false;
    if (outcome == SMP_CANCELLED || outcome == SMP_BUSY || !port->guid) /* Busy firmware tells nothing of the link. */
        return;
    if (outcome != SMP_OK && role->report->own_other_m_key) { /* The master is changing the key. */
        port->tries_other_key = !port->tries_other_key;
        if (++port->unanswered < 2)
            return;
    }
    port->unanswered = 0;
    port->info = outcome == SMP_OK ? port_info_decode(answer, false) : (PortInfo){0};
    if (port->is_polled && before.is_link_up != port->info.is_link_up)
        g_message("own link %s", port->info.is_link_up ? "up" : "down");
    else if (!port->is_polled && !port->info.is_link_up)
        g_message("own link down");
    /* No trap gets through a link that is not Active. */
    if (port->is_polled && port->info.state != before.state && port->info.state <= PORT_INIT)
        role->hooks.request_sweep(role->hooks.user);
    port->is_polled = true;
    rivals_check_own_port(role);
    if (outcome == SMP_OK && !(port->info.capabilities & CAPABILITY_IS_SM))
        role->hooks.reopen_issm(role->hooks.user);
}

static void on_nudged(const SmpRequest *request, SmpOutcome outcome G_GNUC_UNUSED, const SmpData *answer G_GNUC_UNUSED)
{
    ((Peer *)request->subject)->is_being_asked = false;
}

/* The kernel clears IsSM when the process that held it is gone. The LID shows that the route led to the right port. */
static void on_peer_port(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Role *role = request->owner;
    Peer *peer = request->subject;
    unsigned member = (unsigned)(peer - role->peers);

    peer->is_being_probed = false;
    if (outcome != SMP_OK || peer->is_linked || peer->probed_in_ballot != role->lease.known_ballot)
        return;
    const ManagerPort *port = roster_port(role, member);
    PortInfo info = port_info_decode(answer, false);

    if (!port || !port->lid || info.settings.lid != port->lid || info.capabilities & CAPABILITY_IS_SM)
        return;
    peer->is_dead = true;
    role->hooks.member_died(role->hooks.user, member, roster_rank(role));
}

static bool is_awaited(const Role *role, unsigned member)
{
    bool is_predecessor = role->lease.held_ballot && !role->tenure.id && role->awaited >> member & 1;

    return !role->peers[member].is_dead && (is_predecessor || roster_claimant(role) == (int)member);
}

static int64_t probe_peer(Role *role, unsigned member)
{
    Peer *peer = &role->peers[member];
    const ManagerPort *port = roster_port(role, member);

    if (member == role->cluster->self || peer->is_linked || peer->is_being_probed || !port || !is_awaited(role, member))
        return NEVER;
    if (role->now_ms < peer->probe_at_ms)
        return peer->probe_at_ms;
    peer->is_being_probed = true;
    peer->probed_in_ballot = role->lease.known_ballot;
    peer->probe_at_ms = role->now_ms + (role->now_ms - peer->unlinked_ms < EAGER_MS ? EAGER_INTERVAL_MS : ROUND_MS);
    /* ibsim only notices a dead client when it has something to deliver. */
    if (!peer->is_being_asked) {
        peer->is_being_asked = true;
        get(role, port, UMAD_SM_ATTR_SM_INFO, on_nudged, peer);
    }
    get(role, port, UMAD_SM_ATTR_PORT_INFO, on_peer_port, peer);
    return NEVER;
}

static void on_way(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer G_GNUC_UNUSED)
{
    Peer *peer = request->subject;

    peer->is_way_being_tried = false;
    if (outcome == SMP_OK)
        peer->way_found_ms = ((Role *)request->owner)->now_ms;
}

/* Silence says nothing about a master if the way to it is broken. */
static void try_way(Role *role, unsigned member)
{
    Peer *peer = &role->peers[member];
    const ManagerPort *port = roster_port(role, member);

    if (member == role->cluster->self || !port || !port->route.hops || peer->is_way_being_tried ||
        !is_awaited(role, member) || role->now_ms - peer->asked_ms < 2 * ROUND_MS ||
        role->now_ms - peer->way_tried_ms < ROUND_MS)
        return;
    ManagerPort its_switch = *port;

    its_switch.route.hops--;
    peer->is_way_being_tried = true;
    peer->way_tried_ms = role->now_ms;
    get(role, &its_switch, UMAD_SM_ATTR_NODE_INFO, on_way, peer);
}

int64_t probes_run(Role *role)
{
    OwnPort *port = &role->port;
    int64_t deadline_ms = NEVER;

    if (port->guid && !port->is_being_polled && role->now_ms >= port->poll_at_ms) {
        port->is_being_polled = true;
        port->poll_at_ms = role->now_ms + ROUND_MS;
        get(role, &(ManagerPort){.route.m_key = own_m_key(role)}, UMAD_SM_ATTR_PORT_INFO, on_own_port, NULL);
    }
    if (port->guid && !port->is_being_polled)
        deadline_ms = port->poll_at_ms;
    FOR_EACH_MEMBER (member, role->cluster) {
        int64_t due_ms = probe_peer(role, member);

        try_way(role, member);
        deadline_ms = MIN(deadline_ms, due_ms);
    }
    return deadline_ms;
}
