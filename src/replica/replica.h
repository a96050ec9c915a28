/* replica/replica.h: the inside of a Journal. journal.c sees commits through, and replica.c is what the log calls to
 * keep this member's copy of the database. Private to those two. */
#pragma once
#include "replica/journal.h"
#include "replica/proposals.h"
#include "replica/soundness.h"

struct Journal {
    JournalHooks hooks;
    Consensus *consensus;
    Cluster cluster;
    GBytes *members_record, *format_record, *isolation_record; /* As last read. */
    unsigned format;
    Isolation isolation;
    DbMachine machine;
    Watch watch;
    LogStatus log;
    uint64_t unreadable_index; /* Nothing is applied past an entry that this build cannot read. */
    uint64_t logged_epoch, resets;
    int64_t close_at_ms;

    Tenure tenure;
    Proposals proposals;
    int64_t progress_ms; /* When an entry last applied, or the wait for one began. */
    bool has_progress, is_stalled, is_news;
    GArray *settled; /* Of Outcome: for the writers, after the next publication. */

    DbView *overlay, *base; /* In holdover. `base` is the overlay without this master's changes. */
    DbView *last_overlay, *last_base;
    bool is_flushing; /* The overlay is proposed, and later commits queue behind it. */
};

void replica_open(Journal *journal, int64_t now_ms, LogStore *store);
void replica_follow_members(Journal *journal, int64_t now_ms);
void replica_follow_isolation(Journal *journal, int64_t now_ms);
void replica_follow_format(Journal *journal);
void replica_watch(Journal *journal, int64_t now_ms);
unsigned replica_format(Journal *journal); /* As db_stored_format(), without decoding a record for each commit. */
/* After a restart without a quorum, all but the snapshot is still in the log. */
DbView *replica_view_with_tail(Journal *journal);

void journal_hold_over(Journal *journal);
