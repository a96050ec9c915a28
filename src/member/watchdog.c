/* The control thread goes on renewing the lease whatever the others do, so it must notice when one of them hangs. */
#include "member/wiring.h"

enum {
    PING_MS = 1000,
    STUCK_MS = 10000, /* Routing the largest fabric on a busy host takes a few seconds. */
};

static void take_pong(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    member->mailboxes[message->pinged].pinged_ms = 0;
}

static void take_ping(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    post(member, THREAD_CONTROL, (Message){take_pong, .pinged = message->pinged});
}

void watchdog_run(Member *member, int64_t now_ms)
{
    static const char *const names[] = {[THREAD_LOG] = "log", [THREAD_SWEEP] = "sweep", [THREAD_SA] = "SA"};
    bool was_paused = now_ms - member->turn_ms > PING_MS, is_ping_due = now_ms >= member->ping_at_ms;
    const char *stuck = NULL;

    member->turn_ms = now_ms;
    if (is_ping_due)
        member->ping_at_ms = now_ms + PING_MS;
    for (MemberThread thread = THREAD_CONTROL + 1; thread < THREADS; thread++) {
        Mailbox *mailbox = &member->mailboxes[thread];

        if (is_ping_due && !mailbox->pinged_ms)
            post(member, thread, (Message){take_ping, .pinged = thread});
        if (mailbox->pinged_ms ? was_paused : is_ping_due)
            mailbox->pinged_ms = now_ms;
        if (mailbox->pinged_ms && now_ms - mailbox->pinged_ms >= STUCK_MS)
            stuck = names[thread];
    }
    role_set_stuck(member->role, stuck);
}
