/* raft/election.h: changes of leader that wait for no timeout: after a start, after a death, and on request.
 * The Consensus owns it. */
#pragma once
#include "raft/shim.h"

typedef struct {
    raft_term last_term;
    raft_index last_index;
    bool knows_leader;
} Standing;

typedef struct {
    Standing standings[CLUSTER_MAX_MEMBERS]; /* From their greetings. */
    raft_term start_term;

    raft_term bereaved_term; /* The one whose leader died, or 0. */
    int64_t stand_ms;

    int64_t yield_until_ms;
    bool is_yielding;
    int heir;
    struct raft_transfer transfer;
} Election;

Standing election_own_standing(Shim *shim);
int election_compare(const Standing *a, const Standing *b);   /* Positive if `a` has the newer log. */
bool election_can_win(const Shim *shim);                      /* This voter and the linked ones are a majority. */
void election_consider_first(Election *election, Shim *shim); /* After a start, and after each greeting. */
void election_member_died(Election *election, Shim *shim, unsigned member, unsigned rank);
void election_yield(Election *election, Shim *shim, int member);

int64_t election_run(Election *election, Shim *shim);
bool election_holds_proposals(const Election *election, const Shim *shim);
