/* ha/lease.h: the right to write. Raft fences the log but not the fabric, so a master also holds a lease, which the
 * members renew round by round until they know of a newer claim. Plain state with one owner; it sends nothing. */
#pragma once
#include "mad/sm_info.h"
#include "model/cluster.h"

enum {
    LEASE_MS = 1000,
    ROUND_MS = 200,
    SILENT_CLAIM_ROUNDS = 3, /* Before a first silence counts as consent. One SMP is easily lost. */
    /* A master can renew once more without being heard, by a round that nobody refuses. The rest is for clock drift. */
    LEASE_OUTWAIT_MS = LEASE_MS + ROUND_MS + 100,
    /* Before a master that could not be heard passes over a silent member, which may be paused with a lease. */
    DOUBT_ROUNDS = LEASE_OUTWAIT_MS / ROUND_MS + 1,
};

typedef struct {
    uint32_t seats; /* A bit for each member. */
    unsigned self;
    uint64_t known_ballot;

    /* As one who grants. */
    int64_t grant_ms;         /* The last to known_ballot, or when that became known. */
    int64_t earlier_grant_ms; /* The last to any earlier ballot. */

    /* As one who holds a claim. */
    uint64_t held_ballot;    /* known_ballot, or 0. */
    uint32_t round, granted; /* `granted` has a bit for each member. */
    unsigned whole_rounds;   /* That it has listened to from start to end. */
    int64_t round_ms, until_ms;
    uint32_t aware;                 /* The members that are known to refuse all earlier ballots. */
    int64_t aware_earlier_grant_ms; /* The last grant that any of them gave to one. */
    uint32_t doubted_round;         /* The last in which the holder could not be heard, or 0. */
} Lease;

/* A member that starts has forgotten its grants, so it counts as having just given one. */
Lease lease_new(uint32_t seats, unsigned self, int64_t now_ms);
void lease_reseat(Lease *lease, uint32_t seats, uint32_t changed);
/* This member was not running, so others may have asked it in vain and renewed without it. */
void lease_stalled(Lease *lease, int64_t now_ms);
void lease_learn(Lease *lease, uint64_t ballot, int64_t now_ms); /* A newer ballot ends any claim. */
void lease_hold(Lease *lease, int64_t now_ms);                   /* This member's claim to known_ballot is committed. */
void lease_doubt(Lease *lease); /* What the members have answered so far no longer counts. */

/* Ends a round and starts the next. The caller asks every member, with its number. */
void lease_next_round(Lease *lease, int64_t now_ms);
void lease_hear(Lease *lease, const LeaseMessage *message, int64_t now_ms);
LeaseMessage lease_answer(const Lease *lease, uint32_t round, int64_t now_ms);

bool lease_is_aware(const Lease *lease, unsigned member);
/* When the leases of all earlier ballots are over, whatever became of their holders. NEVER until a majority has
 * answered, or has had its chance. */
int64_t lease_earlier_end_ms(const Lease *lease);
