/* ha/journal.h: the database behind the replicated log. It applies entries, publishes views, and sees this member's
 * commits through changes of leader. A core with one owner: the thread that runs Raft. */
#pragma once
#include "db/view.h"
#include "ha/log/consensus.h"

typedef struct Journal Journal;

typedef struct {
    void (*publish)(void *user, DbView *view, const LogStatus *status); /* Borrows both. */
    /* Once for each commit, after the view that settles it. A claim succeeds when anyone has that epoch. */
    void (*committed)(void *user, unsigned writer, bool is_committed);
    void (*send)(void *user, unsigned member, GBytes *message);
    void (*wake)(void *user);
    void (*closed)(void *user);
    void *user;
} JournalHooks;

Journal *journal_new(int64_t now_ms, const Cluster *cluster, LogStore *store, const JournalHooks *hooks);
/* Passes on the leadership first. `closed` follows, and then it may be freed. */
void journal_close(Journal *journal, int64_t now_ms);
void journal_free(Journal *journal);

Consensus *journal_consensus(Journal *journal); /* NULL once it is closing. */
/* `parts` come from db_parts_encode(). A claim has one part. */
void journal_commit(Journal *journal, int64_t now_ms, unsigned writer, uint64_t epoch, bool is_claim,
                    const GPtrArray *parts);
/* Call after any of the above. Returns when to call it next, at the latest. */
int64_t journal_run(Journal *journal, int64_t now_ms);
