/* raft/consensus.h: the replicated log: forming, libraft behind its shim, and proposals through any member.
 * A core with one owner. Its disk, network and clock come from a LogStore and the hooks, so a simulation can stand in
 * for them. Hooks are called on the owner's thread, and may not call back into the Consensus. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#include "model/cluster.h"

typedef struct Consensus Consensus;
typedef struct LogStore LogStore; /* raft/store.h */

enum { CONSENSUS_MAX_ENTRY_BYTES = 8 << 20 };

typedef enum { LOG_FORMING, LOG_JOINING, LOG_FOLLOWER, LOG_CANDIDATE, LOG_LEADER, LOG_STOPPED } LogRole;

typedef enum { TRUST_UNKNOWN, TRUST_STORED, TRUST_ERASED } TrustState;

/* What a member's folder holds of the note that lets it trust its policy when it is alone. */
typedef struct {
    TrustState state;
    uint32_t round; /* The owner's number for the reason. */
} LogTrust;

#define TRUST_FOR_GOOD UINT32_MAX /* The round of a member that has erased the note because it is being removed. */

typedef struct {
    LogRole role;
    int leader; /* An index into the Cluster, or -1. */
    uint64_t term, applied_index;
    uint64_t generation; /* How often the cluster was recovered from a lost quorum. */
    uint32_t voters;     /* A bit for each seat. */
    uint32_t let_go;     /* The members that are leaving, and that no majority needs any more. */
    bool is_caught_up;   /* Since it started or was reset, it has once applied all that a leader had committed. */
    bool is_loaded;      /* The folder has been read, or has failed. */
    bool is_new;         /* It has had no log with entries: a founder still forming, or a joiner not yet admitted. */
    bool has_founding_majority; /* It is forming, with a majority of members that are new too, and no other. */
    char problem[200]; /* Why it cannot form, has stopped or is rejoining, with the remedy. Empty if all is well. */

    bool has_trust;                       /* In this member's folder. */
    LogTrust trusts[CLUSTER_MAX_MEMBERS]; /* Unknown for a member without a link, a running log or a working disk. */
} LogStatus;

typedef struct {
    void (*apply)(void *user, uint64_t index, const uint8_t *data, size_t size);
    /* Asked by the leader just before it adds a proposal to its log. False drops it. May be NULL. */
    bool (*admits)(void *user, const uint8_t *data, size_t size);
    void *(*capture)(void *user);      /* An immutable state for a snapshot, or NULL for "not now". */
    GBytes *(*encode)(void *captured); /* Called once for each capture, on any thread. Frees `captured`. */
    bool (*restore)(void *user, uint64_t index, const uint8_t *data, size_t size);
    /* After any change of the status: so once after each run of applied entries. */
    void (*changed)(void *user, const LogStatus *status);
    void (*send)(void *user, unsigned member, GBytes *message); /* To that member's consensus_receive(), or lost. */
    void (*wake)(void *user);                                   /* Asks for a consensus_run() soon. */
    /* The state must go back to empty, as the log was discarded or is to be applied again from its start. `changed`
     * follows. May be NULL if `apply` ignores what it has had before. */
    void (*reset)(void *user);
    /* `cluster` is the list that it runs with, which changes only with LIST_ADOPTED. May be NULL. */
    void (*members_changed)(void *user, ListVerdict verdict, const Cluster *cluster);
    void *user;
} ConsensusHooks;

/* `cluster` is from cluster_resolve(). */
Consensus *consensus_new(int64_t now_ms, const Cluster *cluster, LogStore *store, const ConsensusHooks *hooks);
/* Calls `closed` later, when it has let go of the store and freed itself. */
void consensus_close(Consensus *consensus, void (*closed)(void *user));

/* Call after any of the functions below. Returns when to call it next, at the latest. */
int64_t consensus_run(Consensus *consensus, int64_t now_ms);
void consensus_receive(Consensus *consensus, int64_t now_ms, unsigned member, GBytes *message);
void consensus_link_changed(Consensus *consensus, int64_t now_ms, unsigned member, bool is_up);
/* A list that is committed: from the database, before the next consensus_run(), or from a peer. */
void consensus_hear_members(Consensus *consensus, int64_t now_ms, const Cluster *heard);

/* Sends the entry to the leader, wherever that is. It may be lost, and those that commit do so in the order proposed
 * unless the leader changes. The proposer learns the outcome from `apply`, and proposes again when in doubt. */
void consensus_propose(Consensus *consensus, int64_t now_ms, GBytes *entry);

/* Reports, in order, the entries in this member's own log after the last applied one. They may never commit. Once the
 * log has stopped, it reports those that it had. Unlike the rest, a hook may call this. */
void consensus_read_tail(Consensus *consensus, void (*entry)(void *user, const uint8_t *data, size_t size), void *user);

/* Stores or erases the note, durably, and then tells the others. Call it after each consensus_run(), with what the
 * applied entries ask for. It leaves the note alone until this member has caught up, and for TRUST_UNKNOWN. A discarded
 * log takes the note with it. */
void consensus_keep_trust(Consensus *consensus, int64_t now_ms, LogTrust wanted);

/* Keeps the log in files that 0.2.0 reads, or moves it out of them. Like the note, it waits until this member has
 * caught up. A new log is not in such files. */
void consensus_keep_format(Consensus *consensus, bool may_downgrade);

/* This member's state is wrong. It goes on as before, with `why` as its problem, until the others are a quorum without
 * it. Then it yields, moves its log aside, calls `reset` and rejoins under a new id. A restart forgets the request, and
 * an empty `why` withdraws it. */
void consensus_discard(Consensus *consensus, int64_t now_ms, const char *why);
/* Opens the log again, calls `reset`, and applies it from its snapshot on. False unless it runs and has a leader. */
bool consensus_reload(Consensus *consensus, int64_t now_ms);
uint32_t consensus_fellows(const Consensus *consensus); /* A bit for each other that is linked and runs this log. */
/* For a quorum that is lost for good. Once this succeeds, the member soon leads as the only voter, with its whole log
 * committed. Every other member that meets it discards its own log and joins. */
bool consensus_recover(Consensus *consensus, int64_t now_ms, GError **error);

/* `member` is proven dead. If it led, an election starts without waiting for a timeout. Survivors pass different
 * `rank`s, from 0, and start in that order. */
void consensus_member_died(Consensus *consensus, int64_t now_ms, unsigned member, unsigned rank);
/* If this member leads, it passes that on: to `member`, or with -1 to any that can take it. Before a shutdown. */
void consensus_yield(Consensus *consensus, int64_t now_ms, int member);
