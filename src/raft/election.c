#include "raft/election.h"

#include "base/clock.h"

enum {
    RANK_STEP_MS = 15, /* Time for the one before to win, or to find that its log is too short. */
    STAND_RETRY_MS = 2,
    YIELD_MS = ELECTION_MS,
};

static bool is_present_voter(const Shim *shim, unsigned member)
{
    return shim->fellows[member].is_present && shim_is_voter(shim, shim->fellows[member].id);
}

bool election_can_win(const Shim *shim)
{
    unsigned present = 1;

    for (unsigned i = 0; i < shim->cluster->count; i++)
        present += is_present_voter(shim, i);
    return shim_is_voter(shim, shim->raft.id) && present > shim_count_voters(&shim->raft.configuration) / 2;
}

int election_compare(const Standing *a, const Standing *b)
{
    if (a->last_term != b->last_term)
        return a->last_term > b->last_term ? 1 : -1;
    return (a->last_index > b->last_index) - (a->last_index < b->last_index);
}

Standing election_own_standing(Shim *shim)
{
    if (!shim_is_running(shim))
        return (Standing){0};
    return (Standing){shim->last_term, raft_last_index(&shim->raft), shim_leader(shim) >= 0};
}

/* Of the members that see each other, only the one with the best log stands, so that the votes do not split. */
static bool is_best_placed(const Election *election, Shim *shim)
{
    Standing own = election_own_standing(shim);

    for (unsigned i = 0; i < shim->cluster->count; i++) {
        const Standing *other = &election->standings[i];
        int order = election_compare(other, &own);

        if (is_present_voter(shim, i) && (other->knows_leader || order > 0 || (order == 0 && i < shim->cluster->self)))
            return false;
    }
    return true;
}

void election_consider_first(Election *election, Shim *shim)
{
    if (!shim_is_running(shim) || shim_leads(shim) || shim->leader_term != 0 ||
        raft_current_term(&shim->raft) != election->start_term || !election_can_win(shim) ||
        !is_best_placed(election, shim))
        return;
    /* This runs the timer out. What follows is a pre-vote, which cannot unseat a leader. */
    if (shim->raft.state == RAFT_FOLLOWER)
        shim->raft.follower_state.randomized_election_timeout = 0;
    else
        shim->raft.candidate_state.randomized_election_timeout = 0;
    shim->tick(&shim->io);
}

void election_member_died(Election *election, Shim *shim, unsigned member, unsigned rank)
{
    if (!shim_is_running(shim) || shim->raft.state != RAFT_FOLLOWER ||
        shim_member_of(shim, shim->raft.follower_state.current_leader.id) != (int)member)
        return;
    int64_t stand_ms = shim->now_ms + (int64_t)rank * RANK_STEP_MS;
    if (election->bereaved_term != shim->leader_term || stand_ms < election->stand_ms)
        election->stand_ms = stand_ms;
    election->bereaved_term = shim->leader_term;
}

static bool is_still_bereaved(const Election *election, const Shim *shim)
{
    const struct raft *raft = &shim->raft;
    bool has_voted_since = raft_current_term(raft) > election->bereaved_term && raft_voted_for(raft) != 0;

    return raft->state == RAFT_FOLLOWER && shim->leader_term == election->bereaved_term && !has_voted_since &&
           election_can_win(shim);
}

/* Speaks for the dead leader: a member that it told to stand gets votes from followers that still believe in it.
 * libraft ignores that while it writes entries, hence the retries. */
static int64_t succeed_dead_leader(Election *election, Shim *shim)
{
    if (election->bereaved_term == 0 || !is_still_bereaved(election, shim)) {
        election->bereaved_term = 0;
        return NEVER;
    }
    if (shim->now_ms >= election->stand_ms) {
        election->stand_ms = shim->now_ms + STAND_RETRY_MS;
        shim->receive(&shim->io, &(struct raft_message){.type = RAFT_TIMEOUT_NOW,
                                                        .server_id = shim->raft.follower_state.current_leader.id,
                                                        .server_address = "",
                                                        .timeout_now = {.term = raft_current_term(&shim->raft),
                                                                        .last_log_index = raft_last_index(&shim->raft),
                                                                        .last_log_term = shim->last_term}});
    }
    return election->stand_ms;
}

void election_yield(Election *election, Shim *shim, int member)
{
    election->is_yielding = shim_leads(shim);
    election->heir = member;
    election->yield_until_ms = shim->now_ms + YIELD_MS;
}

/* A transfer with entries in flight fails, so proposals are held until the heir has the whole log. */
static int64_t pass_leadership_on(Election *election, Shim *shim)
{
    bool has_heir = false;

    if (!shim_leads(shim) || shim->now_ms >= election->yield_until_ms || raft_transferee(&shim->raft) != 0)
        election->is_yielding = false;
    for (unsigned i = 0; election->is_yielding && i < shim->cluster->count; i++) {
        raft_id id = shim->fellows[i].id;
        raft_index match = 0;

        if ((election->heir >= 0 && election->heir != (int)i) || !is_present_voter(shim, i) ||
            shim->cluster->members[i].is_leaving)
            continue;
        has_heir = true;
        if (raft_match_index(&shim->raft, id, &match) == 0 && match == raft_last_index(&shim->raft))
            election->is_yielding = raft_transfer(&shim->raft, &election->transfer, id, NULL) != 0;
    }
    election->is_yielding = election->is_yielding && has_heir;
    return election->is_yielding ? election->yield_until_ms : NEVER;
}

int64_t election_run(Election *election, Shim *shim)
{
    if (!shim_is_running(shim))
        return NEVER;
    int64_t stand_ms = succeed_dead_leader(election, shim);
    int64_t yield_ms = pass_leadership_on(election, shim);
    return MIN(stand_ms, yield_ms);
}

bool election_holds_proposals(const Election *election, const Shim *shim)
{
    return election->is_yielding || raft_transferee(&shim->raft) != 0;
}
