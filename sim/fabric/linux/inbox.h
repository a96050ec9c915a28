/* fabric/linux/inbox.h: what a descriptor holds for its program, which may be stopped. Any callback may free it. */
#pragma once
#include "fabric/client.h"

typedef struct FabInbox FabInbox;

FabInbox *fab_inbox_new(Fab *fab, const FabClientCalls *calls, bool is_paused);
void fab_inbox_free(FabInbox *inbox);
void fab_inbox_deliver(FabInbox *inbox, struct ib_user_mad *umad); /* Takes it. Its length counts the header too. */
void fab_inbox_pause(FabInbox *inbox, bool is_paused);
void fab_inbox_report_removal(FabInbox *inbox); /* What is unread is lost. */
