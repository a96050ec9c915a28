#include "fabric/linux/inbox.h"

#include "fabric/core/core.h"

enum { MAX_UNREAD = 200000 };

struct FabInbox {
    Fab *fab;
    FabClientCalls calls;
    GQueue unread;
    FabTimer waking;
    bool is_paused, is_removed;
};

FabInbox *fab_inbox_new(Fab *fab, const FabClientCalls *calls, bool is_paused)
{
    return g_memdup2(&(FabInbox){fab, *calls, .is_paused = is_paused}, sizeof(FabInbox));
}

void fab_inbox_free(FabInbox *inbox)
{
    fab_timer_stop(inbox->fab, &inbox->waking);
    g_queue_clear_full(&inbox->unread, g_free);
    g_free(inbox);
}

static void hand_over(FabInbox *inbox, struct ib_user_mad *umad)
{
    inbox->calls.receive(inbox->calls.user, umad, umad->length - sizeof *umad);
    g_free(umad);
}

/* One MAD for each event, since any callback may close or pause the client. */
static void wake(FabTimer *timer)
{
    FabInbox *inbox = CONTAINER_OF(timer, FabInbox, waking);
    struct ib_user_mad *umad = g_queue_pop_head(&inbox->unread);

    if (inbox->unread.head)
        fab_timer_start(inbox->fab, timer, 0, wake);
    if (umad) {
        hand_over(inbox, umad);
    } else if (inbox->is_removed && inbox->calls.removed) {
        void (*removed)(void *user) = inbox->calls.removed;

        inbox->calls.removed = NULL;
        removed(inbox->calls.user);
    }
}

void fab_inbox_pause(FabInbox *inbox, bool is_paused)
{
    inbox->is_paused = is_paused;
    if (is_paused)
        fab_timer_stop(inbox->fab, &inbox->waking);
    else
        fab_timer_start(inbox->fab, &inbox->waking, 0, wake);
}

void fab_inbox_deliver(FabInbox *inbox, struct ib_user_mad *umad)
{
    if (!inbox->is_paused && !inbox->unread.head)
        hand_over(inbox, umad);
    else if (inbox->unread.length < MAX_UNREAD)
        g_queue_push_tail(&inbox->unread, umad);
    else
        g_free(umad);
}

void fab_inbox_report_removal(FabInbox *inbox)
{
    g_queue_clear_full(&inbox->unread, g_free);
    inbox->is_removed = true;
    fab_inbox_pause(inbox, inbox->is_paused);
}
