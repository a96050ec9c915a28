#include "replica/journal.h"

#include "base/clock.h"
#include "db/key_hold.h"
#include "db/kinds.h"
#include "db/overlay.h"
#include "db/parts.h"
#include "replica/replica.h"

enum {
    STALL_MS = 500,
    HOLDOVER_MS = 1500, /* Longer than an election, and shorter than the 3 s that a host waits for a join. */
    CLAIM_MS = 2000,
    YIELD_MS = 500,
};

typedef struct {
    unsigned writer;
    bool is_committed;
} Outcome;

static void tell(Journal *journal, int writer, bool is_committed)
{
    if (writer >= 0)
        g_array_append_val(journal->settled, ((Outcome){(unsigned)writer, is_committed}));
}

static void replace_view(DbView **place, DbView *view)
{
    g_clear_pointer(place, db_view_unref);
    *place = view;
}

/* `view` is one that nobody has seen yet. */
static DbView *marked(const Journal *journal, DbView *view)
{
    const Cluster *cluster = &journal->cluster;
    unsigned stripes = cluster->revision ? CLUSTER_MAX_MEMBERS : cluster->count; /* Alike for every later list. */

    view->holdover = (Holdover){(uint8_t)cluster->self, (uint8_t)stripes, journal->tenure.is_policy_stale,
                                journal->tenure.is_policy_confirmed, journal->tenure.is_policy_presumed};
    return view;
}

static void set_overlay(Journal *journal, DbView *view)
{
    replace_view(&journal->overlay, marked(journal, view));
    journal->is_news = true;
}

static void end_holdover(Journal *journal)
{
    replace_view(&journal->overlay, NULL);
    replace_view(&journal->base, NULL);
    journal->is_flushing = false;
    journal->is_news = true;
}

static DbView *with_parts(const DbView *before, const GPtrArray *parts)
{
    DbView *view = db_view_new(before);

    for (unsigned i = 0; i < parts->len; i++)
        db_part_apply(view, g_bytes_get_data(parts->pdata[i], NULL), g_bytes_get_size(parts->pdata[i]));
    return view;
}

/* A new secret counts only once it is committed: keys that were derived from a lost one would lock the ports. */
static void add_to_overlay(Journal *journal, Writer writer, const GPtrArray *parts)
{
    DbView *view = with_parts(journal->overlay, parts);

    if (writer == WRITER_SWEEP)
        db_view_set(view, DB_KEY(DB_KEY_SECRET, 0), db_get(journal->overlay, DB_KEY(DB_KEY_SECRET, 0)));
    set_overlay(journal, view);
}

/* The proposals stay in the queue: they may be in the log, and the epoch's sequence must have no gap. */
void journal_hold_over(Journal *journal)
{
    if (!journal->overlay) {
        g_warning("holdover begins reason=\"commits do not land; changes last only as long as this master\"");
        replace_view(&journal->base, db_view_ref(journal->machine.view));
        set_overlay(journal, db_view_new(journal->base));
    }
    journal->is_flushing = false;
    for (GList *link = journal->proposals.queue.head; link; link = link->next) {
        Proposal *proposal = link->data;

        proposal->is_flush = false;
        if (proposal->may_hold_over && proposal->writer >= 0) {
            add_to_overlay(journal, (Writer)proposal->writer, proposal->parts);
            tell(journal, proposal->writer, true);
            proposal->writer = -1;
        }
    }
}

static void rebase_overlay(Journal *journal)
{
    DbView *merged = db_overlay_merge(journal->machine.view, journal->base, journal->overlay);

    db_key_hold_merge(merged, journal->machine.view, journal->base, journal->overlay);
    set_overlay(journal, merged);
    replace_view(&journal->base, db_view_ref(journal->machine.view));
}

static void settle_proposals(Journal *journal, int64_t now_ms)
{
    bool needs_rebase = false;

    for (GList *link = journal->proposals.queue.head, *next; link; link = next) {
        Proposal *proposal = link->data;
        ProposalFate fate = proposal_fate(proposal, &journal->machine);

        next = link->next;
        if (fate == PROPOSAL_PENDING && (proposal->last_sequence || now_ms < proposal->made_ms + CLAIM_MS))
            continue;
        if (fate == PROPOSAL_APPLIED && proposal->is_flush) {
            g_message("holdover ends reason=\"its changes are committed\"");
            end_holdover(journal);
        }
        /* It is no longer the overlay's own change, so undoing it is one. */
        if (fate == PROPOSAL_APPLIED && journal->base && proposal->last_sequence && proposal->writer < 0)
            replace_view(&journal->base, with_parts(journal->base, proposal->parts));
        needs_rebase |= fate == PROPOSAL_APPLIED && proposal->last_sequence && proposal->writer >= 0;
        tell(journal, proposal->writer, fate == PROPOSAL_APPLIED);
        g_queue_delete_link(&journal->proposals.queue, link);
        proposal_free(proposal);
    }
    if (needs_rebase && journal->overlay)
        rebase_overlay(journal);
}

static Proposal *propose(Journal *journal, int64_t now_ms, const GPtrArray *parts)
{
    if (!journal->proposals.queue.length && journal->log.leader >= 0)
        journal->progress_ms = now_ms;
    return proposals_add(&journal->proposals, replica_format(journal), journal->tenure.epoch, parts,
                         digests_to_log(&journal->watch.digests));
}

static void flush_if_possible(Journal *journal, int64_t now_ms)
{
    if (!journal->overlay || journal->proposals.queue.length || journal->log.leader < 0 || !journal->tenure.epoch ||
        journal->machine.view->epoch != journal->tenure.epoch)
        return;
    rebase_overlay(journal);

    g_autoptr(GPtrArray) parts = db_parts_encode(journal->machine.view, journal->overlay);

    propose(journal, now_ms, parts)->is_flush = journal->is_flushing = true;
}

static bool is_anyone_waiting(const Journal *journal)
{
    for (GList *link = journal->proposals.queue.head; link; link = link->next)
        if (((Proposal *)link->data)->may_hold_over && ((Proposal *)link->data)->writer >= 0)
            return true;
    return false;
}

/* Returns when to look again. */
static int64_t watch_progress(Journal *journal, int64_t now_ms)
{
    bool is_waiting = is_anyone_waiting(journal);

    if (journal->has_progress || (!journal->proposals.queue.length && journal->log.leader >= 0))
        journal->progress_ms = now_ms;
    journal->has_progress = false;

    int64_t waited_ms = now_ms - journal->progress_ms;
    bool is_stalled = waited_ms >= STALL_MS;

    journal->is_news |= is_stalled != journal->is_stalled;
    journal->is_stalled = is_stalled;
    if (is_waiting && waited_ms >= HOLDOVER_MS)
        journal_hold_over(journal);
    if (waited_ms >= HOLDOVER_MS || (!journal->proposals.queue.length && journal->log.leader >= 0))
        return NEVER;
    return journal->progress_ms + (is_stalled ? HOLDOVER_MS : STALL_MS);
}

static DbView *working_view(const Journal *journal)
{
    if (!journal->overlay && journal->tenure.has_silent_predecessor)
        return marked(journal, db_view_new(journal->machine.view));
    if (journal->overlay || !journal->tenure.is_policy_confirmed)
        return db_view_ref(journal->overlay ? journal->overlay : journal->machine.view);
    DbView *view = db_view_new(journal->machine.view);

    view->holdover = (Holdover){.is_policy_confirmed = true};
    return view;
}

static void publish(Journal *journal)
{
    g_autoptr(DbView) working = working_view(journal);
    JournalState state = {journal->machine.view,
                          working,
                          journal->log,
                          journal->logged_epoch,
                          journal->resets,
                          journal->overlay != NULL,
                          journal->is_stalled,
                          journal->isolation,
                          soundness_testify(&journal->watch)};

    if (journal->unreadable_index) {
        state.log.role = LOG_STOPPED;
        state.log.applied_index = journal->unreadable_index - 1;
        g_strlcpy(state.log.problem, "the log has an entry of a newer format; run the newest build",
                  sizeof state.log.problem);
    }
    if (journal->is_news)
        journal->hooks.publish(journal->hooks.user, &state);
    journal->is_news = false;
    for (unsigned i = 0; i < journal->settled->len; i++) {
        Outcome outcome = g_array_index(journal->settled, Outcome, i);

        journal->hooks.committed(journal->hooks.user, outcome.writer, outcome.is_committed);
    }
    g_array_set_size(journal->settled, 0);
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
    journal->cluster = *cluster;
    journal->log.leader = -1;
    journal->close_at_ms = NEVER;
    journal->progress_ms = now_ms;
    journal->settled = g_array_new(FALSE, FALSE, sizeof(Outcome));
    db_machine_init(&journal->machine);
    replica_open(journal, now_ms, store);
    return journal;
}

void journal_close(Journal *journal, int64_t now_ms)
{
    journal->close_at_ms = cluster_size(&journal->cluster) > 1 ? now_ms + YIELD_MS : now_ms;
    consensus_yield(journal->consensus, now_ms, -1);
}

void journal_free(Journal *journal)
{
    g_queue_clear_full(&journal->proposals.queue, (GDestroyNotify)proposal_free);
    end_holdover(journal);
    replace_view(&journal->last_overlay, NULL);
    replace_view(&journal->last_base, NULL);
    g_array_unref(journal->settled);
    g_bytes_unref(journal->members_record);
    g_bytes_unref(journal->format_record);
    g_bytes_unref(journal->isolation_record);
    soundness_clear(&journal->watch);
    db_machine_clear(&journal->machine);
    g_free(journal);
}

Consensus *journal_consensus(Journal *journal)
{
    return journal->consensus;
}

const DbView *journal_committed(const Journal *journal)
{
    return journal->machine.view;
}

bool journal_is_holding_over(const Journal *journal)
{
    return journal->overlay != NULL;
}

void journal_claim(Journal *journal, int64_t now_ms, unsigned writer, uint64_t epoch, const DbView *base, GBytes *part)
{
    Proposal *proposal = proposals_add_claim(&journal->proposals, epoch, base, part);

    proposal->writer = (int)writer;
    proposal->made_ms = now_ms;
}

void journal_serve(Journal *journal, Tenure tenure)
{
    bool is_new = tenure.first_id != journal->tenure.first_id;

    if (is_new || tenure.epoch != journal->tenure.epoch) {
        for (Proposal *proposal; (proposal = g_queue_pop_head(&journal->proposals.queue)); proposal_free(proposal))
            tell(journal, proposal->writer, false);
    }
    journal->tenure = tenure;
    journal->is_news = true;

    g_autoptr(DbView) last_overlay = g_steal_pointer(&journal->last_overlay);
    g_autoptr(DbView) last_base = g_steal_pointer(&journal->last_base);

    if (is_new) {
        journal->last_overlay = g_steal_pointer(&journal->overlay);
        journal->last_base = g_steal_pointer(&journal->base);
        end_holdover(journal);
    }
    if (is_new && tenure.takes_up_overlay && last_overlay) {
        journal->overlay = g_steal_pointer(&last_overlay);
        journal->base = g_steal_pointer(&last_base);
    } else if (is_new && tenure.id && !tenure.epoch) {
        replace_view(&journal->base, replica_view_with_tail(journal));
    }
    if (journal->overlay && tenure.epoch) /* The policy counts as the newest from now on, so it must be. */
        rebase_overlay(journal);
    else if (journal->base)
        set_overlay(journal, db_view_new(journal->overlay ? journal->overlay : journal->base));
    publish(journal);
}

void journal_commit(Journal *journal, int64_t now_ms, unsigned writer, uint64_t tenure, bool may_hold_over,
                    const GPtrArray *parts)
{
    const DbView *working = journal->overlay ? journal->overlay : journal->machine.view;

    may_hold_over |= !db_get(working, DB_KEY(DB_POLICY, 0)) && journal->overlay;
    if (!journal->tenure.id || tenure < journal->tenure.first_id || (!journal->tenure.epoch && !may_hold_over)) {
        tell(journal, (int)writer, false);
    } else if (may_hold_over && journal->overlay && !journal->is_flushing) {
        add_to_overlay(journal, writer, parts);
        tell(journal, (int)writer, true);
    } else {
        Proposal *proposal = propose(journal, now_ms, parts);

        proposal->writer = (int)writer;
        proposal->may_hold_over = may_hold_over;
    }
}

void journal_hear(Journal *journal, unsigned member, Testimony testimony)
{
    digests_hear(&journal->watch.digests, member, testimony);
}

int64_t journal_run(Journal *journal, int64_t now_ms)
{
    if (journal->consensus && journal->close_at_ms != NEVER &&
        (now_ms >= journal->close_at_ms || journal->log.role != LOG_LEADER))
        consensus_close(g_steal_pointer(&journal->consensus), closed);
    if (!journal->consensus)
        return NEVER;
    proposals_send(&journal->proposals, journal->consensus, &journal->log, now_ms);
    replica_follow_members(journal, now_ms);

    int64_t deadline_ms = consensus_run(journal->consensus, now_ms);

    replica_follow_members(journal, now_ms);
    replica_follow_isolation(journal, now_ms);
    replica_follow_format(journal);
    replica_watch(journal, now_ms);
    if (journal->has_progress)
        proposals_note_progress(&journal->proposals, now_ms);
    settle_proposals(journal, now_ms);
    flush_if_possible(journal, now_ms);

    int64_t watch_ms = watch_progress(journal, now_ms);

    publish(journal);
    if (proposals_are_due(&journal->proposals, &journal->log, now_ms))
        return now_ms;
    return MIN(MIN(deadline_ms, watch_ms), journal->close_at_ms);
}
