/* ha/ballot.h: the rank of a claim. Of two masters that hear each other, the one with the lower ballot stops.
 * A claim that is committed has an epoch of its own. One made without a quorum is a step above the highest that its
 * claimant knew of, and so stays below the next epoch. No two claims have the same ballot. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { BALLOT_PRIORITY_SHIFT = 4, BALLOT_STEP_SHIFT = 8, BALLOT_EPOCH_SHIFT = 28, BALLOT_MEMBER_MASK = 15 };

static inline uint64_t ballot_of_epoch(uint64_t epoch, unsigned member)
{
    return epoch << BALLOT_EPOCH_SHIFT | member;
}

/* Of two that step up at once, the higher priority wins. */
static inline uint64_t ballot_after(uint64_t ballot, uint8_t priority, unsigned member)
{
    return ((ballot >> BALLOT_STEP_SHIFT) + 1) << BALLOT_STEP_SHIFT | (unsigned)priority << BALLOT_PRIORITY_SHIFT |
           member;
}

static inline uint64_t ballot_epoch(uint64_t ballot)
{
    return ballot >> BALLOT_EPOCH_SHIFT;
}

static inline unsigned ballot_member(uint64_t ballot)
{
    return ballot & BALLOT_MEMBER_MASK;
}

static inline bool ballot_is_committed(uint64_t ballot)
{
    return ballot == ballot_of_epoch(ballot_epoch(ballot), ballot_member(ballot));
}
