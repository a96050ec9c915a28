/* The log strand: the Journal. */
#include "db/parts.h"
#include "member/wiring.h"

static void take_commit(Member *member, int64_t now_ms, Letter *letter)
{
    journal_commit(member->journal, now_ms, letter->who, letter->number, letter->detail, letter->data);
}

void post_commit(Member *member, Writer writer, uint64_t epoch, bool is_claim, DbBatch *batch)
{
    GPtrArray *parts = db_parts_encode(batch->base, batch->view);

    db_batch_free(batch);
    post(member, STRAND_LOG, (Letter){take_commit, writer, epoch, is_claim, parts, (GDestroyNotify)g_ptr_array_unref});
}

static void publication_free(void *data)
{
    db_view_unref(((Publication *)data)->view);
    g_free(data);
}

static void publish(void *member, DbView *view, const LogStatus *status)
{
    Publication *publication = g_new(Publication, 1);
    Letter letter = {.free_data = (GDestroyNotify)db_view_unref};

    /* The control strand comes last, so the others have any view on which it bases their duties. */
    letter.open = admin_take_view;
    letter.data = db_view_ref(view);
    post(member, STRAND_SA, letter);
    letter.open = sweep_take_view;
    letter.data = db_view_ref(view);
    post(member, STRAND_SWEEP, letter);
    *publication = (Publication){db_view_ref(view), *status};
    post(member, STRAND_CONTROL,
         (Letter){control_take_publication, .data = publication, .free_data = publication_free});
}

static void committed(void *member, unsigned writer, bool is_committed)
{
    if (writer == WRITER_ROLE)
        post(member, STRAND_CONTROL, (Letter){.open = control_take_commit});
    else if (writer == WRITER_SA)
        post(member, STRAND_SA, (Letter){admin_take_commit, .detail = is_committed});
    else
        post(member, STRAND_SWEEP, (Letter){sweep_take_commit, .who = writer, .detail = is_committed});
}

static void send_to_peer(void *member, unsigned peer, GBytes *message)
{
    post(member, STRAND_CONTROL, with_bytes((Letter){control_send_for_log, .who = peer}, message));
}

static void wake(void *member)
{
    wake_mailbox(&((Member *)member)->mailboxes[STRAND_LOG]);
}

static void closed(void *member)
{
    post(member, STRAND_CONTROL, (Letter){.open = control_take_closed});
}

void log_start(Member *member, int64_t now_ms, const MemberSetup *setup)
{
    member->journal = journal_new(now_ms, &setup->options->cluster, setup->store,
                                  &(JournalHooks){publish, committed, send_to_peer, wake, closed, member});
}

int64_t log_turn(Member *member, int64_t now_ms)
{
    return journal_run(member->journal, now_ms);
}

void log_take_message(Member *member, int64_t now_ms, Letter *letter)
{
    if (journal_consensus(member->journal))
        consensus_receive(journal_consensus(member->journal), now_ms, letter->who, letter->data);
}

void log_take_link(Member *member, int64_t now_ms, Letter *letter)
{
    if (journal_consensus(member->journal))
        consensus_link_changed(journal_consensus(member->journal), now_ms, letter->who, letter->detail);
}

void log_take_death(Member *member, int64_t now_ms, Letter *letter)
{
    if (journal_consensus(member->journal))
        consensus_member_died(journal_consensus(member->journal), now_ms, letter->who, letter->detail);
}

void log_close(Member *member, int64_t now_ms, Letter *letter G_GNUC_UNUSED)
{
    journal_close(member->journal, now_ms);
}
