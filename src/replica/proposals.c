#include "replica/proposals.h"

#include "base/clock.h"

enum { RESEND_MS = 500 };

void proposal_free(Proposal *proposal)
{
    g_clear_pointer(&proposal->parts, g_ptr_array_unref);
    g_ptr_array_unref(proposal->entries);
    g_free(proposal);
}

static Proposal *add(Proposals *proposals, uint64_t epoch)
{
    Proposal *proposal = g_new(Proposal, 1);

    *proposal = (Proposal){
        .entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref), .epoch = epoch, .writer = -1};
    g_queue_push_tail(&proposals->queue, proposal);
    return proposal;
}

Proposal *proposals_add_claim(Proposals *proposals, uint64_t epoch, const DbView *base, GBytes *part)
{
    Proposal *proposal = add(proposals, epoch);

    proposal->replaces = base->epoch;
    proposal->basis = db_claim_basis(base);
    g_ptr_array_add(proposal->entries, db_claim_encode(epoch, proposal->replaces, proposal->basis, part));
    return proposal;
}

Proposal *proposals_add(Proposals *proposals, unsigned format, uint64_t epoch, const GPtrArray *parts, DigestAt agreed)
{
    Proposal *proposal = add(proposals, epoch);

    if (proposals->epoch != epoch) { /* Only the run that made a claim ever writes in its epoch. */
        proposals->epoch = epoch;
        proposals->sequence = 0;
    }
    for (unsigned i = 0; i < parts->len; i++)
        g_ptr_array_add(proposal->entries,
                        db_entry_encode(format, epoch, ++proposals->sequence, i + 1 < parts->len, parts->pdata[i]));
    if (agreed.index) {
        g_autoptr(GBytes) last = g_ptr_array_steal_index(proposal->entries, parts->len - 1);

        g_ptr_array_add(proposal->entries, db_entry_with_agreed(last, agreed));
    }
    proposal->parts = g_ptr_array_ref((GPtrArray *)parts);
    proposal->last_sequence = proposals->sequence;
    return proposal;
}

ProposalFate proposal_fate(const Proposal *proposal, const DbMachine *machine)
{
    const DbView *view = machine->view;

    if (!proposal->last_sequence && view->epoch != proposal->replaces)
        return PROPOSAL_APPLIED;
    if (!proposal->last_sequence)
        return db_claim_basis(view) == proposal->basis ? PROPOSAL_PENDING : PROPOSAL_VOID;
    if (view->epoch != proposal->epoch)
        return PROPOSAL_VOID;
    return view->sequence >= proposal->last_sequence ? PROPOSAL_APPLIED : PROPOSAL_PENDING;
}

static bool are_in_doubt(const Proposals *proposals, const LogStatus *log, int64_t now_ms)
{
    return proposals->sent_term != log->term || now_ms >= proposals->resend_at_ms;
}

bool proposals_are_due(const Proposals *proposals, const LogStatus *log, int64_t now_ms)
{
    const Proposal *last = proposals->queue.tail ? proposals->queue.tail->data : NULL;

    return last && log->leader >= 0 && (!last->is_sent || are_in_doubt(proposals, log, now_ms));
}

/* An entry that is in the log already is rejected the second time, so when in doubt all go again. */
void proposals_send(Proposals *proposals, Consensus *consensus, const LogStatus *log, int64_t now_ms)
{
    if (!proposals_are_due(proposals, log, now_ms))
        return;
    bool sends_all = are_in_doubt(proposals, log, now_ms) || !((Proposal *)proposals->queue.head->data)->is_sent;

    if (sends_all)
        proposals->resend_at_ms = now_ms + RESEND_MS;
    proposals->sent_term = log->term;
    for (GList *link = proposals->queue.head; link; link = link->next) {
        Proposal *proposal = link->data;

        for (unsigned i = 0; (sends_all || !proposal->is_sent) && i < proposal->entries->len; i++)
            consensus_propose(consensus, now_ms, proposal->entries->pdata[i]);
        proposal->is_sent = true;
    }
}

void proposals_note_progress(Proposals *proposals, int64_t now_ms)
{
    proposals->resend_at_ms = now_ms + RESEND_MS;
}
