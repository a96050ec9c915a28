/* umad/inbox.h: the requests of all connections, in the order in which they were sent. Programs do not wait for most
 * writes, so that order is what keeps one's last Set before the next one's first. The loop's thread owns it. */
#pragma once
#include "preload/protocol.h"

#include <glib.h>
#include <stdbool.h>

typedef struct Inbox Inbox;

typedef struct {
    GList link;
    void *sender;
    int64_t sent_us;  /* On the monotonic clock. */
    bool is_hang_up;  /* Its sender's last. */
    bool is_complete; /* It has a header and all its data. */
    int reply_fd;     /* -1 if nobody waits. */
    RequestHeader header;
    uint64_t data[];
} Message;

Inbox *inbox_new(void);
void inbox_free(Inbox *inbox);
int inbox_fd(const Inbox *inbox); /* Readable while there is something to collect. */

void inbox_listen(Inbox *inbox, int fd, void *sender);
void inbox_forget(Inbox *inbox, void *sender); /* Drops its messages too. */
bool inbox_has_only_hang_up(const Inbox *inbox, void *sender);

/* Returns a time before which nothing that was sent is still to be read. */
int64_t inbox_collect(Inbox *inbox);
Message *inbox_take(Inbox *inbox, int64_t until_us); /* The oldest, or NULL. */
bool inbox_is_empty(const Inbox *inbox);

void message_free(Message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_free)
