/* raft/forming.h: how members with empty folders agree on one list of founders. No I/O; the Consensus owns it.
 *
 * Each greeting carries the ids that its sender sees. A member settles on a list once every other has shown it that
 * same list, or once any has settled. A wiped member has a new id, so it finds itself outside the list and joins.
 *
 * Whichever founder becomes master restores its own backup, so they settle only if all have the same one, or none. */
#pragma once
#include "consensus.pb-c.h"
#include "raft/store.h"

typedef struct {
    bool is_heard; /* On the link as it is now. */
    bool is_formed, has_log, knows_leader;
    uint64_t backup;
    struct {
        uint64_t id;
        Lineage lineage;
    } said;
} Acquaintance;

typedef struct {
    const Cluster *cluster;
    LogIdentity identity;
    uint64_t backup; /* As in LogStore. */
    Acquaintance others[CLUSTER_MAX_MEMBERS];
} Forming;

bool forming_hear(Forming *forming, unsigned member, const Pb__LogGreeting *greeting); /* False if it is malformed. */
void forming_forget(Forming *forming, unsigned member);

bool forming_is_done(const Forming *forming);
Lineage forming_view(const Forming *forming);                      /* What to put in a greeting. */
bool forming_decide(const Forming *forming, LogIdentity *decided); /* False if it is too early. */
bool forming_is_at_odds(const Forming *forming);                   /* With a member, over the backup. */
bool forming_has_majority(const Forming *forming); /* Of members that are forming, and it has heard of no cluster. */

/* Once it is done. */
bool forming_is_fellow(const Forming *forming, unsigned member); /* It has the same lineage. */
bool forming_is_outvoted(const Forming *forming);                /* A majority has the log of another. */
int forming_find_successor(const Forming *forming);              /* One whose log was recovered from this one, or -1. */

void forming_describe(const Forming *forming, char *problem, size_t size); /* Who is missing or foreign, if any. */
