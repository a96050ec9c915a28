#include "ha/journal.h"

#include <inttypes.h>

#include "base/clock.h"
#include "db/machine.h"

enum { RESEND_MS = 500, YIELD_MS = 500 };

typedef struct {
    uint64_t epoch, sequence;
    GBytes *entry;
    unsigned writer;
    bool is_last; /* Of its commit. */
} Proposal;

struct Journal {
    JournalHooks hooks;
    Consensus *consensus;
    unsigned member_count;
    DbMachine machine;
    LogStatus status;
    uint64_t unreadable_index; /* Nothing is applied past an entry that this build cannot read. */

    GQueue proposals;
    uint64_t epoch, sequence; /* Of the last entry proposed. */
    uint64_t proposed_term;
    bool has_progress;
    int64_t resend_at_ms, close_at_ms;
};

static void proposal_free(void *data)
{
    Proposal *proposal = data;

    g_bytes_unref(proposal->entry);
    g_free(proposal);
}

static void settle_proposals(Journal *journal)
{
    const DbMachine *machine = &journal->machine;
    const DbView *applied = machine->staged ? machine->staged : machine->view;

    for (GList *link = journal->proposals.head, *next; link; link = next) {
        Proposal *proposal = link->data;
        bool is_applied = applied->epoch == proposal->epoch && applied->sequence >= proposal->sequence;

        next = link->next;
        if (!is_applied && applied->epoch <= proposal->epoch)
            continue;
        if (proposal->is_last)
            journal->hooks.committed(journal->hooks.user, proposal->writer, is_applied);
        journal->has_progress = true;
        g_queue_delete_link(&journal->proposals, link);
        proposal_free(proposal);
    }
}

static void apply(void *user, uint64_t index, const uint8_t *data, size_t size)
{
    Journal *journal = user;

    if (!journal->unreadable_index && db_machine_apply(&journal->machine, data, size) == DB_UNREADABLE) {
        journal->unreadable_index = index;
        g_warning("log entry unreadable index=%" PRIu64 " remedy=\"run the newest build on this member\"", index);
    }
}

static void *capture(void *user)
{
    Journal *journal = user;

    return journal->machine.staged || journal->unreadable_index ? NULL : db_view_ref(journal->machine.view);
}

static GBytes *encode(void *captured)
{
    g_autoptr(DbView) view = captured;

    return db_snapshot_encode(view);
}

static bool restore(void *user, uint64_t index G_GNUC_UNUSED, const uint8_t *data, size_t size)
{
    Journal *journal = user;

    if (!db_machine_restore(&journal->machine, data, size))
        return false;
    journal->unreadable_index = 0;
    return true;
}

static void changed(void *user, const LogStatus *status)
{
    Journal *journal = user;
    LogStatus shown = journal->status = *status;

    if (journal->unreadable_index) {
        shown.role = LOG_STOPPED;
        shown.applied_index = journal->unreadable_index - 1;
        g_strlcpy(shown.problem, "the log has an entry of a newer format; run the newest build", sizeof shown.problem);
    }
    journal->hooks.publish(journal->hooks.user, journal->machine.view, &shown);
    settle_proposals(journal);
    if (journal->proposals.length || journal->close_at_ms != NEVER)
        journal->hooks.wake(journal->hooks.user);
}

static void send_to_member(void *user, unsigned member, GBytes *message)
{
    const JournalHooks *hooks = &((Journal *)user)->hooks;

    hooks->send(hooks->user, member, message);
}

static void wake(void *user)
{
    const JournalHooks *hooks = &((Journal *)user)->hooks;

    hooks->wake(hooks->user);
}

static void closed(void *user)
{
    const JournalHooks *hooks = &((Journal *)user)->hooks;

    hooks->closed(hooks->user);
}

Journal *journal_new(int64_t now_ms, const Cluster *cluster, LogStore *store, const JournalHooks *hooks)
{
    Journal *journal = g_new0(Journal, 1);

    journal->hooks = *hooks;
    journal->member_count = cluster->count;
    journal->resend_at_ms = journal->close_at_ms = NEVER;
    db_machine_init(&journal->machine);
    journal->consensus = consensus_new(now_ms, cluster, store,
                                       &(ConsensusHooks){.apply = apply,
                                                         .capture = capture,
                                                         .encode = encode,
                                                         .restore = restore,
                                                         .changed = changed,
                                                         .send = send_to_member,
                                                         .wake = wake,
                                                         .user = journal});
    return journal;
}

void journal_close(Journal *journal, int64_t now_ms)
{
    journal->close_at_ms = journal->member_count > 1 ? now_ms + YIELD_MS : now_ms;
    consensus_yield(journal->consensus, now_ms, -1);
}

void journal_free(Journal *journal)
{
    g_queue_clear_full(&journal->proposals, proposal_free);
    db_machine_clear(&journal->machine);
    g_free(journal);
}

Consensus *journal_consensus(Journal *journal)
{
    return journal->consensus;
}

/* The last `count` proposals. They are copied first, since proposing can settle some. */
static void propose_last(Journal *journal, int64_t now_ms, unsigned count)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);

    for (GList *link = journal->proposals.tail; entries->len < count; link = link->prev)
        g_ptr_array_add(entries, g_bytes_ref(((Proposal *)link->data)->entry));
    while (count--)
        consensus_propose(journal->consensus, now_ms, g_ptr_array_index(entries, count));
}

void journal_commit(Journal *journal, int64_t now_ms, unsigned writer, uint64_t epoch, bool is_claim,
                    const GPtrArray *parts)
{
    if (!journal->consensus || epoch < journal->machine.view->epoch || (!is_claim && epoch < journal->epoch)) {
        journal->hooks.committed(journal->hooks.user, writer, false);
        return;
    }
    if (!is_claim && journal->epoch != epoch) { /* Only the run that made a claim ever writes in its epoch. */
        journal->epoch = epoch;
        journal->sequence = 0;
    }
    if (!journal->proposals.length) {
        journal->resend_at_ms = now_ms + RESEND_MS;
        journal->proposed_term = journal->status.term;
    }
    for (unsigned i = 0; i < parts->len; i++) {
        Proposal *proposal = g_new(Proposal, 1);

        *proposal = (Proposal){epoch, is_claim ? 0 : ++journal->sequence, NULL, writer, i + 1 == parts->len};
        proposal->entry = db_entry_encode(epoch, proposal->sequence, !proposal->is_last, g_ptr_array_index(parts, i));
        g_queue_push_tail(&journal->proposals, proposal);
    }
    propose_last(journal, now_ms, parts->len);
    settle_proposals(journal); /* Another member's claim may be there already. */
}

/* An entry that is in the log already is rejected the second time, so when in doubt all go again. */
static void resend_if_due(Journal *journal, int64_t now_ms)
{
    if (journal->has_progress)
        journal->resend_at_ms = now_ms + RESEND_MS;
    journal->has_progress = false;
    if (!journal->proposals.length || journal->status.leader < 0) {
        journal->resend_at_ms = NEVER;
        journal->proposed_term = 0;
        return;
    }
    if (now_ms < journal->resend_at_ms && journal->proposed_term == journal->status.term)
        return;
    journal->resend_at_ms = now_ms + RESEND_MS;
    journal->proposed_term = journal->status.term;
    propose_last(journal, now_ms, journal->proposals.length);
}

int64_t journal_run(Journal *journal, int64_t now_ms)
{
    if (!journal->consensus)
        return NEVER;
    if (journal->close_at_ms != NEVER && (now_ms >= journal->close_at_ms || journal->status.role != LOG_LEADER)) {
        consensus_close(g_steal_pointer(&journal->consensus), closed);
        return NEVER;
    }
    resend_if_due(journal, now_ms);
    int64_t deadline_ms = consensus_run(journal->consensus, now_ms);

    return MIN(deadline_ms, MIN(journal->resend_at_ms, journal->close_at_ms));
}
