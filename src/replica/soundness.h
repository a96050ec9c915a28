/* replica/soundness.h: watches whether this member's copy of the database is right, and fixes it: first from its own
 * log, which cures what went wrong in memory, and then from the others. A part of the Journal. */
#pragma once
#include "db/scrub.h"
#include "raft/consensus.h"
#include "replica/digests.h"

typedef enum {
    COPY_CONDEMNED = -1, /* The log is closing, to be applied again. */
    COPY_LOADING,
    COPY_FRESH, /* It has not agreed with a majority since, so the log would give the same again. */
    COPY_AGED,
} CopyAge;

typedef struct {
    Digests digests;
    uint64_t generation;
    DbScrub scrub;
    int64_t scrub_at_ms;
    bool is_rotten; /* Its records do not add up to its digest. */

    Soundness finding, told; /* A finding is told once it has lasted. */
    int64_t finding_ms, appeal_at_ms;
    CopyAge age;
    uint64_t loaded_index;
} Watch;

void soundness_clear(Watch *watch);
void soundness_note_snapshot(Watch *watch, DigestAt restored);
void soundness_note_reset(Watch *watch);
/* A snapshot of a wrong copy would spread it, and drop the entries that convict it or can fix it. */
bool soundness_allows_snapshot(Watch *watch, DbView *view);
Testimony soundness_testify(const Watch *watch);
/* After each consensus_run(). True if its testimony has changed. */
bool soundness_run(Watch *watch, int64_t now_ms, Consensus *consensus, const LogStatus *log, const Cluster *cluster,
                   DbView *view, bool is_master);
