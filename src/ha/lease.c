#include "ha/lease.h"

#include <glib.h>

#include "base/clock.h"

enum { ROUND_LATENESS_MS = ROUND_MS / 2 };

Lease lease_new(uint32_t seats, unsigned self, int64_t now_ms)
{
    return (Lease){.seats = seats, .self = self, .grant_ms = now_ms, .earlier_grant_ms = now_ms};
}

void lease_reseat(Lease *lease, uint32_t seats, uint32_t changed)
{
    lease->seats = seats;
    lease->aware &= ~changed;
    lease->granted &= ~changed;
}

void lease_stalled(Lease *lease, int64_t now_ms)
{
    lease->grant_ms = lease->earlier_grant_ms = lease->aware_earlier_grant_ms = now_ms;
    lease->whole_rounds = 0;
}

void lease_learn(Lease *lease, uint64_t ballot, int64_t now_ms)
{
    if (ballot <= lease->known_ballot)
        return;
    lease->known_ballot = ballot;
    lease->earlier_grant_ms = MAX(lease->earlier_grant_ms, lease->grant_ms);
    lease->grant_ms = now_ms;
    lease->held_ballot = 0;
    lease->until_ms = 0;
}

void lease_hold(Lease *lease, int64_t now_ms)
{
    lease->held_ballot = lease->known_ballot;
    lease->aware = 1U << lease->self;
    lease->aware_earlier_grant_ms = lease->earlier_grant_ms;
    lease->granted = lease->whole_rounds = lease->doubted_round = 0;
    lease->round_ms = now_ms;
}

void lease_doubt(Lease *lease)
{
    lease->doubted_round = lease->round;
    lease->aware = 1U << lease->self;
    lease->whole_rounds = 0;
}

static bool is_majority(const Lease *lease, uint32_t members)
{
    return __builtin_popcount(members & lease->seats) > __builtin_popcount(lease->seats) / 2;
}

/* It counts from the request: a late answer must not stretch the lease. */
static void renew(Lease *lease)
{
    lease->until_ms = MAX(lease->until_ms, lease->round_ms + LEASE_MS);
}

static void count_grant(Lease *lease, unsigned member)
{
    lease->granted |= 1U << member;
    if (is_majority(lease, lease->granted))
        renew(lease);
}

void lease_next_round(Lease *lease, int64_t now_ms)
{
    int64_t age_ms = now_ms - lease->round_ms;

    /* Silence is consent, so that the last member left still manages the fabric; but not if it is this member that
     * was not listening. */
    if (lease->granted && age_ms >= ROUND_MS && age_ms <= ROUND_MS + ROUND_LATENESS_MS) {
        lease->whole_rounds++;
        renew(lease);
    }
    lease->round = lease->round % UINT32_MAX + 1; /* 0 is no round. */
    lease->round_ms = lease->grant_ms = now_ms;
    lease->granted = 0;
    count_grant(lease, lease->self);
}

/* An answer that waited through a pause says nothing of what its sender has done since. */
static bool is_fresh(const Lease *lease, const LeaseMessage *answer)
{
    return !lease->doubted_round || (answer->round == lease->round && answer->round != lease->doubted_round);
}

void lease_hear(Lease *lease, const LeaseMessage *message, int64_t now_ms)
{
    lease_learn(lease, message->ballot, now_ms);
    if (message->ballot != lease->known_ballot) {
        if (message->is_request) /* Though this request is refused, its sender was renewing a lease until now. */
            lease->earlier_grant_ms = lease->aware_earlier_grant_ms = now_ms;
        return;
    }
    if (message->is_request) {
        lease->grant_ms = now_ms;
    } else if (lease->held_ballot && is_fresh(lease, message)) {
        if (!lease_is_aware(lease, message->sender))
            lease->aware_earlier_grant_ms = MAX(lease->aware_earlier_grant_ms, now_ms - message->earlier_grant_age_ms);
        lease->aware |= 1U << message->sender;
        if (message->round == lease->round && lease->granted)
            count_grant(lease, message->sender);
    }
}

LeaseMessage lease_answer(const Lease *lease, uint32_t round, int64_t now_ms)
{
    return (LeaseMessage){.ballot = lease->known_ballot,
                          .round = round,
                          .earlier_grant_age_ms = (uint32_t)CLAMP(now_ms - lease->earlier_grant_ms, 0, UINT32_MAX),
                          .sender = (uint8_t)lease->self};
}

bool lease_is_aware(const Lease *lease, unsigned member)
{
    return lease->aware >> member & 1;
}

int64_t lease_earlier_end_ms(const Lease *lease)
{
    bool has_asked_enough = is_majority(lease, lease->aware) || lease->whole_rounds >= SILENT_CLAIM_ROUNDS;

    return has_asked_enough ? lease->aware_earlier_grant_ms + LEASE_OUTWAIT_MS : NEVER;
}
