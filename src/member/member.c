#include "member/wiring.h"

static const struct {
    void (*start)(Member *member, int64_t now_ms, const MemberSetup *setup);
    int64_t (*turn)(Member *member, int64_t now_ms);
} strands[STRANDS] = {
    [STRAND_CONTROL] = {control_start, control_turn},
    [STRAND_LOG] = {log_start, log_turn},
    [STRAND_SWEEP] = {sweep_start, sweep_turn},
    [STRAND_SA] = {admin_start, admin_turn},
};

static void letter_free(void *data)
{
    Letter *letter = data;

    if (letter->data)
        letter->free_data(letter->data);
    g_free(letter);
}

void wake_mailbox(void *data)
{
    const Mailbox *mailbox = data;

    mailbox->member->hooks.wake(mailbox->member->hooks.user, mailbox->strand);
}

void post(Member *member, Strand strand, Letter letter)
{
    g_async_queue_push(member->mailboxes[strand].letters, g_memdup2(&letter, sizeof letter));
    wake_mailbox(&member->mailboxes[strand]);
}

Letter with_bytes(Letter letter, GBytes *bytes)
{
    letter.data = g_bytes_ref(bytes);
    letter.free_data = (GDestroyNotify)g_bytes_unref;
    return letter;
}

Member *member_new(int64_t now_ms, const MemberSetup *setup, const MemberHooks *hooks)
{
    Member *member = g_new0(Member, 1);

    member->options = setup->options;
    member->hooks = *hooks;
    member->device = setup->device;
    member->dispatch = mad_dispatch_new(setup->device);
    member->last_master = -1;
    member->view = db_view_new(NULL);
    g_mutex_init(&member->counters_lock);
    for (Strand strand = 0; strand < STRANDS; strand++) {
        Mailbox *mailbox = &member->mailboxes[strand];

        *mailbox = (Mailbox){member, strand, .letters = g_async_queue_new_full(letter_free)};
        if (strand != STRAND_LOG)
            mailbox->mads = mad_queue_new(member->dispatch, wake_mailbox, mailbox);
    }
    for (Strand strand = 0; strand < STRANDS; strand++) {
        strands[strand].start(member, now_ms, setup);
        wake_mailbox(&member->mailboxes[strand]);
    }
    return member;
}

void member_flush(Member *member)
{
    Vl15 *queues[] = {member->role_vl15, member->sweep_vl15};

    for (unsigned i = 0; i < G_N_ELEMENTS(queues); i++) {
        vl15_cancel_all(queues[i]);
        vl15_run(queues[i], member->device->now_ms(member->device));
    }
}

void member_free(Member *member)
{
    commands_free(member->commands);
    fabric_report_unref(member->sweep_report);
    fabric_report_unref(member->sa_report);
    role_free(member->role);
    vl15_free(member->role_vl15);
    editor_free(member->editor);
    inquirer_free(member->inquirer);
    sm_free(member->sm);
    vl15_free(member->sweep_vl15);
    sa_free(member->sa);
    journal_free(member->journal);
    for (Strand strand = 0; strand < STRANDS; strand++)
        g_async_queue_unref(member->mailboxes[strand].letters);
    mad_dispatch_free(member->dispatch);
    db_view_unref(member->view);
    g_mutex_clear(&member->counters_lock);
    g_free(member);
}

MadDispatch *member_dispatch(Member *member)
{
    return member->dispatch;
}

MadQueue *member_mads(Member *member, Strand strand)
{
    return member->mailboxes[strand].mads;
}

int64_t member_turn(Member *member, Strand strand, int64_t now_ms)
{
    GAsyncQueue *letters = member->mailboxes[strand].letters;

    if (strand == STRAND_CONTROL)
        role_wake(member->role, now_ms);
    /* A letter that comes during the turn wakes the strand again, so a stream of them cannot keep its timers waiting.
     */
    for (int count = g_async_queue_length(letters); count > 0; count--) {
        Letter *letter = g_async_queue_pop(letters);

        letter->open(member, now_ms, letter);
        letter_free(letter);
    }
    return strands[strand].turn(member, now_ms);
}
