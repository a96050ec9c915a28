#include "member/wiring.h"

static const struct {
    void (*start)(Member *member, int64_t now_ms, const MemberSetup *setup);
    int64_t (*turn)(Member *member, int64_t now_ms);
} threads[THREADS] = {
    [THREAD_CONTROL] = {control_start, control_turn},
    [THREAD_LOG] = {log_start, log_turn},
    [THREAD_SWEEP] = {sweep_start, sweep_turn},
    [THREAD_SA] = {admin_start, admin_turn},
};

static void message_free(void *data)
{
    Message *message = data;

    if (message->owned)
        message->free_owned(message->owned);
    g_free(message);
}

void wake_mailbox(void *data)
{
    const Mailbox *mailbox = data;

    mailbox->member->hooks.wake(mailbox->member->hooks.user, mailbox->thread);
}

void post(Member *member, MemberThread thread, Message message)
{
    g_async_queue_push(member->mailboxes[thread].messages, g_memdup2(&message, sizeof message));
    wake_mailbox(&member->mailboxes[thread]);
}

Message with_bytes(Message message, GBytes *bytes)
{
    message.bytes = g_bytes_ref(bytes);
    message.free_owned = (GDestroyNotify)g_bytes_unref;
    return message;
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
    for (MemberThread thread = 0; thread < THREADS; thread++) {
        Mailbox *mailbox = &member->mailboxes[thread];

        *mailbox = (Mailbox){member, thread, .messages = g_async_queue_new_full(message_free)};
        if (thread != THREAD_LOG)
            mailbox->mads = mad_queue_new(member->dispatch, wake_mailbox, mailbox);
    }
    for (MemberThread thread = 0; thread < THREADS; thread++) {
        threads[thread].start(member, now_ms, setup);
        wake_mailbox(&member->mailboxes[thread]);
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
    for (MemberThread thread = 0; thread < THREADS; thread++)
        g_async_queue_unref(member->mailboxes[thread].messages);
    mad_dispatch_free(member->dispatch);
    db_view_unref(member->view);
    g_mutex_clear(&member->counters_lock);
    g_free(member);
}

MadDispatch *member_dispatch(Member *member)
{
    return member->dispatch;
}

MadQueue *member_mads(Member *member, MemberThread thread)
{
    return member->mailboxes[thread].mads;
}

int64_t member_turn(Member *member, MemberThread thread, int64_t now_ms)
{
    GAsyncQueue *messages = member->mailboxes[thread].messages;

    if (thread == THREAD_CONTROL)
        role_wake(member->role, now_ms);
    /* A message that comes during the turn wakes the thread again, so a stream of them cannot keep its timers waiting.
     */
    for (int count = g_async_queue_length(messages); count > 0; count--) {
        Message *message = g_async_queue_pop(messages);

        message->handle(member, now_ms, message);
        message_free(message);
    }
    return threads[thread].turn(member, now_ms);
}
