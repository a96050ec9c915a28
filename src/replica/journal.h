/* replica/journal.h: the database behind the replicated log. It applies entries, publishes views, and sees this
 * member's commits through changes of leader. When they stop landing it holds over: they go into an overlay, which is
 * committed as one difference when the quorum returns. A core with one owner: the thread that runs Raft. */
#pragma once
#include "db/isolation.h"
#include "raft/consensus.h"
#include "replica/digests.h"

typedef struct Journal Journal;

typedef struct {
    DbView *committed;
    DbView *working; /* The same records, or in holdover the overlay. */
    LogStatus log;
    uint64_t logged_epoch; /* The highest in the log when it was loaded, committed or not. */
    uint64_t resets;       /* Times that the database has gone back to empty, to be applied or copied again. */
    bool is_holding_over;
    bool is_stalled;     /* A commit is taking long, and holdover may follow. */
    Isolation isolation; /* Of `committed`. */
    Testimony testimony;
} JournalState;

/* An unbroken time as master. */
typedef struct {
    /* Sets and commits name an id. A master takes the next one to be rid of Sets that it has queued. 0 for none. */
    uint64_t first_id, id;
    uint64_t epoch;                                                /* Of its committed claim, or 0 while it has none. */
    bool is_policy_stale, is_policy_confirmed, is_policy_presumed; /* As in Holdover. */
    bool takes_up_overlay;       /* That of this member's last tenure: nobody has been master since. */
    bool has_silent_predecessor; /* That may be alive, and giving out the lowest free LIDs and MLIDs. */
} Tenure;

typedef struct {
    void (*publish)(void *user, const JournalState *state); /* Borrows it. */
    /* Once for each commit, after the view that settles it. A failed one may still land, until the next claim. */
    void (*committed)(void *user, unsigned writer, bool is_committed);
    void (*send)(void *user, unsigned member, GBytes *message);
    void (*wake)(void *user);
    void (*closed)(void *user);
    /* As in ConsensusHooks, and before the view that has the change. */
    void (*members_changed)(void *user, ListVerdict verdict, const Cluster *cluster);
    void *user;
} JournalHooks;

Journal *journal_new(int64_t now_ms, const Cluster *cluster, LogStore *store, const JournalHooks *hooks);
/* Passes on the leadership first. `closed` follows, and then it may be freed. */
void journal_close(Journal *journal, int64_t now_ms);
void journal_free(Journal *journal);

Consensus *journal_consensus(Journal *journal); /* NULL once it is closing. */
const DbView *journal_committed(const Journal *journal);
bool journal_is_holding_over(const Journal *journal);

/* Parts come from db_parts_encode(). Whether a claim won shows in the view. It fails if the record of who is master
 * is no longer as in `base`. */
void journal_claim(Journal *journal, int64_t now_ms, unsigned writer, uint64_t epoch, const DbView *base, GBytes *part);
/* Another first id ends the last tenure: its commits fail, and its overlay is put aside until the next call. */
void journal_serve(Journal *journal, Tenure tenure);
/* The first policy of a cluster is the only commit that may hold over without `may_hold_over`. */
void journal_commit(Journal *journal, int64_t now_ms, unsigned writer, uint64_t tenure, bool may_hold_over,
                    const GPtrArray *parts);
void journal_hear(Journal *journal, unsigned member, Testimony testimony); /* As digests_hear(). */
/* Call after any of the above. Returns when to call it next, at the latest. */
int64_t journal_run(Journal *journal, int64_t now_ms);
