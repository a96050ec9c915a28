/* ha/term.h: the rank of a claim. Of two masters that hear each other, the one with the lower term stops.
 * A claim that is committed has an epoch of its own. One made without a quorum is a step above the highest that its
 * claimant knew of, and so stays below the next epoch. No two claims have the same term. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { TERM_PRIORITY_SHIFT = 4, TERM_STEP_SHIFT = 8, TERM_EPOCH_SHIFT = 28, TERM_MEMBER_MASK = 15 };

static inline uint64_t term_of_epoch(uint64_t epoch, unsigned member)
{
    return epoch << TERM_EPOCH_SHIFT | member;
}

/* Of two that step up at once, the higher priority wins. */
static inline uint64_t term_after(uint64_t term, uint8_t priority, unsigned member)
{
    return ((term >> TERM_STEP_SHIFT) + 1) << TERM_STEP_SHIFT | (unsigned)priority << TERM_PRIORITY_SHIFT | member;
}

static inline uint64_t term_epoch(uint64_t term)
{
    return term >> TERM_EPOCH_SHIFT;
}

static inline unsigned term_member(uint64_t term)
{
    return term & TERM_MEMBER_MASK;
}

static inline bool term_is_committed(uint64_t term)
{
    return term == term_of_epoch(term_epoch(term), term_member(term));
}
