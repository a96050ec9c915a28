/* The log thread: the Journal. */
#include "db/parts.h"
#include "member/wiring.h"
#include "raft/store.h"

static void take_commit(Member *member, int64_t now_ms, Message *message)
{
    Writer writer = message->commit.writer;

    journal_commit(member->journal, now_ms, writer, message->commit.fence_token,
                   writer == WRITER_SWEEP || writer == WRITER_SA, message->parts);
}

static void take_claim(Member *member, int64_t now_ms, Message *message)
{
    const DbBatch *batch = message->batch;
    g_autoptr(GPtrArray) parts = db_parts_encode(batch->base, batch->view);

    journal_claim(member->journal, now_ms, message->claim.writer, message->claim.epoch, batch->base, parts->pdata[0]);
}

static void committed(void *user, unsigned writer, bool is_committed);

static void take_misfit(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    committed(member, message->writer, false);
}

void post_commit(Member *member, Writer writer, uint64_t epoch, bool is_claim, DbBatch *batch)
{
    g_autoptr(GError) error = NULL;

    g_assert_cmpuint(db_batch_trespass(batch, writer), ==, 0);
    if (!db_batch_fits(batch, &error)) {
        g_warning("change not committed reason=\"%s\"", error->message);
        db_batch_free(batch);
        post(member, THREAD_LOG, (Message){.handle = take_misfit, .writer = writer});
        return;
    }
    if (is_claim) {
        post(member, THREAD_LOG,
             (Message){take_claim, .claim = {writer, epoch}, .batch = batch,
                       .free_owned = (GDestroyNotify)db_batch_free});
        return;
    }
    GPtrArray *parts = db_parts_encode(batch->base, batch->view);

    db_batch_free(batch);
    post(member, THREAD_LOG,
         (Message){take_commit, .commit = {writer, epoch}, .parts = parts,
                   .free_owned = (GDestroyNotify)g_ptr_array_unref});
}

static void state_free(void *data)
{
    JournalState *state = data;

    db_view_unref(state->committed);
    db_view_unref(state->working);
    g_free(state);
}

static void post_view(Member *member, MemberThread thread, Message message, DbView *view)
{
    message.view = db_view_ref(view);
    message.free_owned = (GDestroyNotify)db_view_unref;
    post(member, thread, message);
}

static void publish(void *member, const JournalState *state)
{
    post_view(member, THREAD_SA, (Message){.handle = admin_take_view}, state->working);
    post_view(member, THREAD_SWEEP, (Message){.handle = sweep_take_view}, state->working);
    share_view(member, state->working);
    db_view_ref(state->committed);
    db_view_ref(state->working);
    post(member, THREAD_CONTROL,
         (Message){control_take_publication, .journal = g_memdup2(state, sizeof *state), .free_owned = state_free});
}

static void committed(void *user, unsigned writer, bool is_committed)
{
    Member *member = user;

    if (writer == WRITER_ROLE)
        post(member, THREAD_CONTROL, (Message){.handle = control_take_commit});
    else if (writer == WRITER_SA)
        post(member, THREAD_SA, (Message){admin_take_commit, .outcome = {writer, is_committed}});
    else
        post(member, THREAD_SWEEP, (Message){sweep_take_commit, .outcome = {writer, is_committed}});
    /* A failure stops the SA, but it may be that of an earlier tenure. */
    if (writer == WRITER_SA && !is_committed)
        post(member, THREAD_SA, (Message){admin_take_epoch, .fence_token = member->sa_tenure});
}

static void send_to_peer(void *member, unsigned peer, GBytes *bytes)
{
    post(member, THREAD_CONTROL, with_bytes((Message){control_send_for_log, .peer = {peer, CHANNEL_LOG}}, bytes));
}

static void wake(void *member)
{
    wake_mailbox(&((Member *)member)->mailboxes[THREAD_LOG]);
}

static void closed(void *member)
{
    post(member, THREAD_CONTROL, (Message){.handle = control_take_closed});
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

void log_take_message(Member *member, int64_t now_ms, Message *message)
{
    if (journal_consensus(member->journal))
        consensus_receive(journal_consensus(member->journal), now_ms, message->peer.seat, message->bytes);
}

void log_take_link(Member *member, int64_t now_ms, Message *message)
{
    journal_hear(member->journal, message->link.seat, (Testimony){0});
    if (journal_consensus(member->journal))
        consensus_link_changed(journal_consensus(member->journal), now_ms, message->link.seat, message->link.is_up);
}

void log_take_death(Member *member, int64_t now_ms, Message *message)
{
    if (journal_consensus(member->journal))
        consensus_member_died(journal_consensus(member->journal), now_ms, message->death.seat, message->death.rank);
}

void log_take_tenure(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    journal_serve(member->journal, message->tenure);
}

/* A duty comes this way so that it arrives after the view that it builds on. */
void log_take_duty(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    bool is_master = message->assignment.duty == SM_CARRY_ON || message->assignment.duty == SM_ADOPT;

    member->sa_tenure = is_master ? message->assignment.fence_token : 0;
    post(member, THREAD_SA, (Message){admin_take_epoch, .fence_token = member->sa_tenure});
    post(member, THREAD_SWEEP, (Message){sweep_take_duty, .assignment = message->assignment});
}

void log_take_testimony(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    journal_hear(member->journal, message->witness.seat, message->witness.testimony);
}

void log_recover(Member *member, int64_t now_ms, Message *message G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;

    if (!journal_consensus(member->journal))
        return;
    consensus_recover(journal_consensus(member->journal), now_ms, &error);
    post(member, THREAD_CONTROL,
         (Message){control_take_recovery, .text = g_strdup(error ? error->message : ""), .free_owned = g_free});
}

void log_close(Member *member, int64_t now_ms, Message *message G_GNUC_UNUSED)
{
    journal_close(member->journal, now_ms);
}
