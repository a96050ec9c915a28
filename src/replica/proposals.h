/* replica/proposals.h: this member's entries on their way into the log. Private to the Journal. */
#pragma once
#include "db/machine.h"
#include "raft/consensus.h"

typedef struct {
    GPtrArray *parts, *entries;
    uint64_t epoch, last_sequence; /* A claim's sequence is 0. */
    uint64_t replaces, basis;      /* Of a claim. */
    int64_t made_ms;
    int writer; /* Who waits for it, or -1. */
    bool may_hold_over, is_flush, is_sent;
} Proposal;

typedef struct {
    GQueue queue;
    uint64_t epoch, sequence; /* Of the last entry made. */
    uint64_t sent_term;       /* The leader's, when they were last sent. */
    int64_t resend_at_ms;
} Proposals;

void proposal_free(Proposal *proposal);
Proposal *proposals_add_claim(Proposals *proposals, uint64_t epoch, const DbView *base, GBytes *part);
Proposal *proposals_add(Proposals *proposals, unsigned format, uint64_t epoch, const GPtrArray *parts, DigestAt agreed);

typedef enum { PROPOSAL_PENDING, PROPOSAL_APPLIED, PROPOSAL_VOID } ProposalFate;

ProposalFate proposal_fate(const Proposal *proposal, const DbMachine *machine);
/* Sends what has not been sent, and everything again if it may have been lost. */
bool proposals_are_due(const Proposals *proposals, const LogStatus *log, int64_t now_ms);
void proposals_send(Proposals *proposals, Consensus *consensus, const LogStatus *log, int64_t now_ms);
void proposals_note_progress(Proposals *proposals, int64_t now_ms); /* They are landing, so none is lost yet. */
