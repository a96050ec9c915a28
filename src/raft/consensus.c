#include "raft/consensus.h"

#include <string.h>

#include "base/message.h"
#include "raft/parts.h"

enum {
    HOLD_MS = 2000,
    MAX_HELD_BYTES = 128 << 20,
    MAX_SUBMITTED_BYTES = 16 << 20, /* Not yet committed. More would only queue ahead of heartbeats. */
};

typedef struct {
    GBytes *entry;
    int64_t until_ms;
} Proposal;

static void drop_oldest_proposal(Consensus *consensus)
{
    Proposal *proposal = g_queue_pop_head(&consensus->held);

    consensus->held_bytes -= sizeof *proposal + g_bytes_get_size(proposal->entry);
    g_bytes_unref(proposal->entry);
    g_free(proposal);
}

static bool is_admitted(const ConsensusHooks *hooks, GBytes *entry)
{
    return !hooks->admits || hooks->admits(hooks->user, g_bytes_get_data(entry, NULL), g_bytes_get_size(entry));
}

/* Forwarding cannot go round in circles: a member that forwards it again is in a later term than the one before. */
static bool pass_on(Consensus *consensus, GBytes *entry)
{
    Shim *shim = &consensus->shim;
    Pb__LogMessage message = PB__LOG_MESSAGE__INIT;
    int leader = shim_leader(shim);

    if (shim_leads(shim)) {
        shim_reap_submissions(shim);
        if (election_holds_proposals(&consensus->election, shim) || shim->submitted_bytes >= MAX_SUBMITTED_BYTES)
            return false;
        if (is_admitted(&shim->hooks, entry))
            shim_submit(shim, entry);
        return true;
    }
    if (leader < 0 || !shim->fellows[leader].is_present || consensus->election.bereaved_term != 0)
        return false;
    message.body_case = PB__LOG_MESSAGE__BODY_PROPOSAL;
    message.proposal.data = (uint8_t *)g_bytes_get_data(entry, &message.proposal.len);
    shim_send_bytes(shim, (unsigned)leader, message_pack(&message.base));
    return true;
}

static void pass_proposals_on(Consensus *consensus)
{
    for (const Proposal *oldest; (oldest = g_queue_peek_head(&consensus->held)); drop_oldest_proposal(consensus))
        if (consensus->shim.now_ms < oldest->until_ms && !*consensus->shim.failure &&
            !pass_on(consensus, oldest->entry))
            return;
}

void consensus_propose(Consensus *consensus, int64_t now_ms, GBytes *entry)
{
    size_t size = g_bytes_get_size(entry);

    consensus->shim.now_ms = now_ms;
    if (size > CONSENSUS_MAX_ENTRY_BYTES) {
        g_warning("proposal dropped bytes=%zu reason=\"the limit is %d\"", size, CONSENSUS_MAX_ENTRY_BYTES);
        return;
    }
    if (consensus->held_bytes + size > MAX_HELD_BYTES)
        return;
    Proposal *proposal = g_new(Proposal, 1);
    *proposal = (Proposal){g_bytes_ref(entry), now_ms + HOLD_MS};
    consensus->held_bytes += sizeof *proposal + size;
    g_queue_push_tail(&consensus->held, proposal);
    pass_proposals_on(consensus);
}

void consensus_receive(Consensus *consensus, int64_t now_ms, unsigned member, GBytes *message)
{
    scoped_message Pb__LogMessage *said = message_unpack(&pb__log_message__descriptor, message);
    Pb__LogMessage__BodyCase kind = said ? said->body_case : PB__LOG_MESSAGE__BODY__NOT_SET;

    consensus->shim.now_ms = now_ms;
    if (!consensus->is_linked[member]) /* Its seat has changed hands since. */
        return;
    if (kind == PB__LOG_MESSAGE__BODY_GREETING) {
        greeting_receive(consensus, member, said->greeting);
    } else if (kind != PB__LOG_MESSAGE__BODY_PROPOSAL) {
        shim_receive(&consensus->shim, member, said);
    } else if (consensus->shim.fellows[member].is_present) {
        g_autoptr(GBytes) entry = g_bytes_new(said->proposal.data, said->proposal.len);
        consensus_propose(consensus, now_ms, entry);
    }
}

void consensus_link_changed(Consensus *consensus, int64_t now_ms, unsigned member, bool is_up)
{
    consensus->shim.now_ms = now_ms;
    consensus->is_linked[member] = is_up && cluster_has(&consensus->cluster, member);
    if (is_up) {
        greeting_send(consensus, member);
    } else {
        greeting_note_progress(consensus);
        consensus->reports[member] = (Report){0};
        forming_forget(&consensus->forming, member);
        shim_set_fellow(&consensus->shim, member, 0);
    }
}

void consensus_read_tail(Consensus *consensus, void (*entry)(void *user, const uint8_t *data, size_t size), void *user)
{
    shim_read_tail(&consensus->shim, entry, user);
}

void consensus_member_died(Consensus *consensus, int64_t now_ms, unsigned member, unsigned rank)
{
    consensus->shim.now_ms = now_ms;
    election_member_died(&consensus->election, &consensus->shim, member, rank);
}

void consensus_yield(Consensus *consensus, int64_t now_ms, int member)
{
    consensus->shim.now_ms = now_ms;
    election_yield(&consensus->election, &consensus->shim, member);
}

static void describe_running(Consensus *consensus, LogStatus *status)
{
    Shim *shim = &consensus->shim;
    raft_index goal = shim_leads(shim) ? shim_settled_index(shim) : shim->goal_index;

    if (shim_leads(shim))
        status->role = LOG_LEADER;
    else if (!shim_is_voter(shim, shim->raft.id))
        status->role = LOG_JOINING;
    else
        status->role = shim->raft.state == RAFT_CANDIDATE ? LOG_CANDIDATE : LOG_FOLLOWER;
    membership_describe(shim, status);
    status->term = raft_current_term(&shim->raft);
    status->applied_index = MAX(status->applied_index, raft_last_applied(&shim->raft));
    status->is_new = raft_last_index(&shim->raft) == 0;
    status->is_caught_up = status->is_caught_up || (goal != 0 && status->applied_index >= goal);
    if (status->role == LOG_JOINING && status->leader < 0)
        g_strlcpy(status->problem, "its data folder is new, and no leader has admitted it; start the other members",
                  sizeof status->problem);
    writer_describe(shim->writer, status->problem, sizeof status->problem);
}

static void describe(Consensus *consensus, LogStatus *status)
{
    Shim *shim = &consensus->shim;

    if (!status->is_loaded || !consensus->healing.is_restarting)
        status->is_new = !forming_is_done(&consensus->forming) || (status->is_new && *shim->failure);
    status->is_loaded = true;
    status->has_founding_majority = forming_has_majority(&consensus->forming);
    status->generation = consensus->forming.identity.lineage.generation;
    status->let_go = 0;
    status->leader = shim_leader(shim);
    status->applied_index = MAX(status->applied_index, shim->applied_index);
    *status->problem = '\0';
    if (consensus->healing.is_restarting) {
        status->role = status->role == LOG_STOPPED ? LOG_STOPPED : LOG_JOINING;
    } else if (*shim->failure) {
        status->role = LOG_STOPPED;
        g_strlcpy(status->problem, shim->failure, sizeof status->problem);
    } else {
        status->role = LOG_FORMING;
        if (shim_is_running(shim))
            describe_running(consensus, status);
        forming_describe(&consensus->forming, status->problem, sizeof status->problem);
    }
    healing_describe(consensus, status->problem, sizeof status->problem);
    trust_describe(consensus, status);
}

static void publish_status(Consensus *consensus)
{
    Shim *shim = &consensus->shim;
    LogStatus old = consensus->told_status, *status = &consensus->status;

    describe(consensus, status);
    consensus->told_status = *status;
    if (status->role == LOG_STOPPED && old.role != LOG_STOPPED)
        g_warning("log stopped reason=\"%s\"", status->problem);
    if (forming_is_at_odds(&consensus->forming) && strcmp(status->problem, old.problem) != 0)
        g_warning("founding stopped reason=\"%s\"", status->problem);
    if (status->leader >= 0 && (status->leader != old.leader || status->term != old.term))
        g_message("log has a leader name=%s term=%" G_GUINT64_FORMAT, consensus->cluster.members[status->leader].name,
                  status->term);
    if (status->role != old.role || status->leader != old.leader || status->term != old.term ||
        status->applied_index != old.applied_index || status->is_caught_up != old.is_caught_up ||
        status->voters != old.voters || status->let_go != old.let_go || status->is_loaded != old.is_loaded ||
        status->is_new != old.is_new || status->has_founding_majority != old.has_founding_majority ||
        strcmp(status->problem, old.problem) != 0 || status->has_trust != old.has_trust ||
        memcmp(status->trusts, old.trusts, sizeof old.trusts) != 0)
        shim->hooks.changed(shim->hooks.user, status);
}

int64_t consensus_run(Consensus *consensus, int64_t now_ms)
{
    Shim *shim = &consensus->shim;

    shim->now_ms = now_ms;
    startup_run(consensus); /* Not in consensus_new(): starting calls hooks. */
    startup_salvage(consensus);
    int64_t next_ms = election_run(&consensus->election, shim);
    if (shim_leads(shim) && !election_holds_proposals(&consensus->election, shim)) {
        membership_run(&consensus->membership, shim);
        shim_replace_snapshot(shim);
        if (consensus->cluster.members[consensus->cluster.self].is_leaving && /* A leader cannot remove itself. */
            shim_count_voters(&shim->raft.configuration) > 1)
            election_yield(&consensus->election, shim, -1);
    }
    pass_proposals_on(consensus);
    if (shim_is_running(shim)) {
        int64_t tick_ms = shim_run(shim);
        next_ms = MIN(next_ms, tick_ms);
    }
    healing_run(consensus);
    int64_t greeting_ms = greeting_run(consensus);
    publish_status(consensus);
    return MIN(next_ms, greeting_ms);
}

static void on_shim_closed(void *owner)
{
    Consensus *consensus = owner;
    void (*closed)(void *user) = consensus->closed;
    void *user = consensus->shim.hooks.user;

    if (!closed) { /* It has only stopped. */
        consensus->shim.hooks.wake(user);
        return;
    }
    while (consensus->held.head)
        drop_oldest_proposal(consensus);
    tail_drop_from(&consensus->shim.tail, 0);
    g_free(consensus);
    closed(user);
}

Consensus *consensus_new(int64_t now_ms, const Cluster *cluster, LogStore *store, const ConsensusHooks *hooks)
{
    Consensus *consensus = g_new0(Consensus, 1);
    Shim *shim = &consensus->shim;

    consensus->cluster = consensus->stored_cluster = *cluster;
    consensus->status = consensus->told_status = (LogStatus){.role = LOG_FORMING, .leader = -1};
    consensus->forming.cluster = shim->cluster = &consensus->cluster;
    consensus->forming.backup = store->backup;
    shim->store = store;
    shim->hooks = *hooks;
    shim->closed = on_shim_closed;
    shim->converted = startup_adopt_format;
    shim->owner = consensus;
    shim->now_ms = now_ms;
    crashes_load(&shim->crashes, store);
    startup_open(consensus);
    return consensus;
}

void consensus_close(Consensus *consensus, void (*closed)(void *user))
{
    LogStore *store = consensus->shim.store;

    consensus->closed = closed;
    if (consensus->shim.stage == SHIM_CLOSED)
        store->run_job(store, NULL, on_shim_closed, consensus);
    else
        shim_close(&consensus->shim);
}
