/* The log strand: the Journal. */
#include "db/parts.h"
#include "member/wiring.h"
#include "raft/store.h"

static void take_commit(Member *member, int64_t now_ms, Letter *letter)
{
    journal_commit(member->journal, now_ms, letter->who, letter->number,
                   letter->who == WRITER_SWEEP || letter->who == WRITER_SA, letter->data);
}

static void take_claim(Member *member, int64_t now_ms, Letter *letter)
{
    const DbBatch *batch = letter->data;
    g_autoptr(GPtrArray) parts = db_parts_encode(batch->base, batch->view);

    journal_claim(member->journal, now_ms, letter->who, letter->number, batch->base, parts->pdata[0]);
}

static void committed(void *user, unsigned writer, bool is_committed);

static void take_misfit(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    committed(member, letter->who, false);
}

void post_commit(Member *member, Writer writer, uint64_t epoch, bool is_claim, DbBatch *batch)
{
    g_autoptr(GError) error = NULL;

    g_assert_cmpuint(db_batch_trespass(batch, writer), ==, 0);
    if (!db_batch_fits(batch, &error)) {
        g_warning("change not committed reason=\"%s\"", error->message);
        db_batch_free(batch);
        post(member, STRAND_LOG, (Letter){.open = take_misfit, .who = writer});
        return;
    }
    if (is_claim) {
        post(member, STRAND_LOG, (Letter){take_claim, writer, epoch, 0, batch, (GDestroyNotify)db_batch_free});
        return;
    }
    GPtrArray *parts = db_parts_encode(batch->base, batch->view);

    db_batch_free(batch);
    post(member, STRAND_LOG, (Letter){take_commit, writer, epoch, 0, parts, (GDestroyNotify)g_ptr_array_unref});
}

static void state_free(void *data)
{
    JournalState *state = data;

    db_view_unref(state->committed);
    db_view_unref(state->working);
    g_free(state);
}

static void post_view(Member *member, Strand strand, Letter letter, DbView *view)
{
    letter.data = db_view_ref(view);
    letter.free_data = (GDestroyNotify)db_view_unref;
    post(member, strand, letter);
}

static void publish(void *member, const JournalState *state)
{
    post_view(member, STRAND_SA, (Letter){.open = admin_take_view}, state->working);
    post_view(member, STRAND_SWEEP, (Letter){.open = sweep_take_view}, state->working);
    share_view(member, state->working);
    db_view_ref(state->committed);
    db_view_ref(state->working);
    post(member, STRAND_CONTROL,
         (Letter){control_take_publication, .data = g_memdup2(state, sizeof *state), .free_data = state_free});
}

static void committed(void *user, unsigned writer, bool is_committed)
{
    Member *member = user;

    if (writer == WRITER_ROLE)
        post(member, STRAND_CONTROL, (Letter){.open = control_take_commit});
    else if (writer == WRITER_SA)
        post(member, STRAND_SA, (Letter){admin_take_commit, .detail = is_committed});
    else
        post(member, STRAND_SWEEP, (Letter){sweep_take_commit, .who = writer, .detail = is_committed});
    /* A failure stops the SA, but it may be that of an earlier tenure. */
    if (writer == WRITER_SA && !is_committed)
        post(member, STRAND_SA, (Letter){admin_take_epoch, .number = member->sa_tenure});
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
    setup->store->backup = setup->heritage && setup->heritage->backup ? setup->heritage->backup->digest : 0;
    member->journal =
        journal_new(now_ms, setup->cluster, setup->store,
                    &(JournalHooks){publish, committed, send_to_peer, wake, closed, post_members, member});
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
    journal_hear(member->journal, letter->who, (Testimony){0});
    if (journal_consensus(member->journal))
        consensus_link_changed(journal_consensus(member->journal), now_ms, letter->who, letter->detail);
}

void log_take_death(Member *member, int64_t now_ms, Letter *letter)
{
    if (journal_consensus(member->journal))
        consensus_member_died(journal_consensus(member->journal), now_ms, letter->who, letter->detail);
}

void log_take_tenure(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    journal_serve(member->journal, *(Tenure *)letter->data);
}

/* A duty comes this way so that it arrives after the view that it builds on. */
void log_take_duty(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    bool is_master = letter->detail == SM_CARRY_ON || letter->detail == SM_ADOPT;

    member->sa_tenure = is_master ? letter->number : 0;
    post(member, STRAND_SA, (Letter){admin_take_epoch, .number = member->sa_tenure});
    post(member, STRAND_SWEEP, (Letter){sweep_take_duty, .number = letter->number, .detail = letter->detail});
}

void log_take_testimony(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    journal_hear(member->journal, letter->who, *(Testimony *)letter->data);
}

void log_recover(Member *member, int64_t now_ms, Letter *letter G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;

    if (!journal_consensus(member->journal))
        return;
    consensus_recover(journal_consensus(member->journal), now_ms, &error);
    post(member, STRAND_CONTROL,
         (Letter){control_take_recovery, .data = g_strdup(error ? error->message : ""), .free_data = g_free});
}

void log_close(Member *member, int64_t now_ms, Letter *letter G_GNUC_UNUSED)
{
    journal_close(member->journal, now_ms);
}
