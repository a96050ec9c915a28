/* replica/digests.h: whether this member's copy of the database is the one that the others have, and if not, which is
 * wrong. It only weighs evidence: replica/soundness.c gathers that, and acts on the finding.
 *
 * The evidence is the agreed digest, the newest that a majority has had at one index. It stands when that majority is
 * gone, and entries carry it, so a log that gives another state when it is applied again convicts itself. */
#pragma once
#include "db/machine.h"
#include "model/cluster.h"
#include "proto/heartbeat.pb-c.h"

typedef Pb__Heartbeat__Replica Soundness;

/* What a member's heartbeat says of its copy. */
typedef struct {
    DigestAt at;
    Soundness soundness;
} Testimony;

enum { DIGESTS_KEPT = 8192 };

typedef struct {
    Testimony latest;
    DigestAt awaited;      /* Its oldest that this member has yet to reach, or a member that lags would compare none. */
    DigestAt matched;      /* Its last that was this member's too, while it was not known to be wrong. */
    uint64_t equal_index;  /* The same, whatever was known of it. */
    uint64_t differs_from; /* The index since which it has differed, or 0. */
} OtherCopy;

typedef struct {
    uint64_t own[DIGESTS_KEPT]; /* By index, in a ring. */
    uint64_t first_index, last_index;
    OtherCopy others[CLUSTER_MAX_MEMBERS];
    DigestAt agreed;
    uint64_t logged_index;    /* Of the newest agreed digest that an applied entry has carried. */
    uint64_t overruled_index; /* Entries that carry no newer one prove nothing: the log was replaced for that one. */
    bool contradicts_agreed;
} Digests;

/* All 0 is the state of an empty copy. */
void digests_begin_at(Digests *digests, DigestAt own); /* This copy was replaced by a snapshot, or emptied. */
void digests_note_own(Digests *digests, DigestAt own);
DigestAt digests_own(const Digests *digests);
void digests_note_logged(Digests *digests, DigestAt agreed);
void digests_hear(Digests *digests, unsigned member, Testimony testimony); /* All 0 when its link has changed. */
void digests_forget_evidence(Digests *digests);                            /* The indexes may now mean other entries. */

/* `peers` has a bit for each other member that is linked and runs the same log. Only those are believed. */
Soundness digests_judge(Digests *digests, const Cluster *cluster, uint32_t peers);
int digests_sound_peer(const Digests *digests, uint32_t peers); /* One that is not known to be wrong, or -1. */
DigestAt digests_to_log(const Digests *digests); /* The agreed one if the log lacks it and this copy had it, or 0. */
bool digests_are_needed_in_log(const Digests *digests); /* That one may convict a member that differs now. */
