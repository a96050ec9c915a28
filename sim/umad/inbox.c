#include "umad/inbox.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BATCH = 32, MAX_WRITE_BYTES = 1 << 30 };

typedef struct {
    void *sender;
    int fd;
    unsigned held; /* Its messages in the queue. */
    int64_t last_us;
    bool has_hung_up;
} Source;

typedef struct {
    RequestHeader header;
    uint8_t data[INLINE_BYTES];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timeval)) + sizeof(Attachments)];
    struct iovec part;
} Slot;

struct Inbox {
    int epoll;
    GHashTable *sources; /* By sender. */
    GArray *events;
    GQueue messages;
    int64_t horizon_us, real_less_monotonic_us;
    Slot slots[BATCH];
};

Inbox *inbox_new(void)
{
    Inbox *inbox = g_new0(Inbox, 1);

    inbox->epoll = epoll_create1(EPOLL_CLOEXEC);
    inbox->sources = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    inbox->events = g_array_new(false, false, sizeof(struct epoll_event));
    return inbox;
}

void inbox_free(Inbox *inbox)
{
    close(inbox->epoll);
    g_hash_table_unref(inbox->sources);
    g_array_unref(inbox->events);
    g_free(inbox);
}

int inbox_fd(const Inbox *inbox)
{
    return inbox->epoll;
}

void message_free(Message *message)
{
    if (message->reply_fd >= 0)
        close(message->reply_fd);
    g_free(message);
}

void inbox_listen(Inbox *inbox, int fd, void *sender)
{
    Source *source = g_memdup2(&(Source){.sender = sender, .fd = fd}, sizeof *source);

    g_hash_table_insert(inbox->sources, sender, source);
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMP, &(int){1}, sizeof(int));
    epoll_ctl(inbox->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.ptr = source});
}

void inbox_forget(Inbox *inbox, void *sender)
{
    Source *source = g_hash_table_lookup(inbox->sources, sender);

    for (GList *link = inbox->messages.head, *next = NULL; source->held && link; link = next) {
        next = link->next;
        if (((Message *)link->data)->sender != sender)
            continue;
        g_queue_unlink(&inbox->messages, link);
        message_free(link->data);
        source->held--;
    }
    epoll_ctl(inbox->epoll, EPOLL_CTL_DEL, source->fd, NULL);
    g_hash_table_remove(inbox->sources, sender);
}

bool inbox_has_only_hang_up(const Inbox *inbox, void *sender)
{
    const Source *source = g_hash_table_lookup(inbox->sources, sender);

    return source->has_hung_up && source->held == 1;
}

static Message *add_message(Inbox *inbox, Source *source, int64_t sent_us, size_t length)
{
    Message *message = g_malloc(sizeof *message + length);

    source->last_us = MAX(source->last_us, sent_us);
    source->held++;
    *message = (Message){.link.data = message, .sender = source->sender, .sent_us = source->last_us, .reply_fd = -1};
    g_queue_push_tail_link(&inbox->messages, &message->link);
    return message;
}

static void add_request(Inbox *inbox, Source *source, const Slot *slot, struct mmsghdr *received)
{
    struct msghdr *envelope = &received->msg_hdr;
    int file = attachment(envelope, 1);
    uint64_t length = slot->header.length;
    bool is_inline = received->msg_len >= sizeof slot->header && received->msg_len - sizeof slot->header == length;
    bool is_in_file = received->msg_len >= sizeof slot->header && file >= 0 && length <= MAX_WRITE_BYTES;
    struct cmsghdr *stamp = CMSG_FIRSTHDR(envelope);
    struct timeval sent;

    g_assert(stamp);
    memcpy(&sent, CMSG_DATA(stamp), sizeof sent);
    /* The kernel stamps it by the real clock, which may have been set back since. */
    int64_t sent_us =
        MIN(sent.tv_sec * G_USEC_PER_SEC + sent.tv_usec - inbox->real_less_monotonic_us, g_get_monotonic_time());
    Message *message = add_message(inbox, source, sent_us, is_inline || is_in_file ? length : 0);

    message->header = slot->header;
    message->reply_fd = attachment(envelope, 0);
    if (is_inline)
        memcpy(message->data, slot->data, length);
    message->is_complete = is_inline || (is_in_file && pread(file, message->data, length, 0) == (ssize_t)length);
    if (file >= 0)
        close(file);
}

/* False if there is no more that was sent before the horizon. */
static bool read_batch(Inbox *inbox, Source *source)
{
    struct mmsghdr batch[BATCH];

    for (unsigned i = 0; i < BATCH; i++) {
        Slot *slot = &inbox->slots[i];

        slot->part = (struct iovec){slot, sizeof slot->header + sizeof slot->data};
        batch[i].msg_hdr = (struct msghdr){.msg_iov = &slot->part,
                                           .msg_iovlen = 1,
                                           .msg_control = slot->control,
                                           .msg_controllen = sizeof slot->control};
    }
    int count = recvmmsg(source->fd, batch, BATCH, MSG_CMSG_CLOEXEC, NULL);
    if (count < 0) /* A program that ends with MADs unread leaves an error, in front of what it last wrote. */
        return errno == ECONNRESET;
    for (int i = 0; i < count; i++) {
        if (batch[i].msg_len == 0) {
            add_message(inbox, source, inbox->horizon_us, 0)->is_hang_up = source->has_hung_up = true;
            return false;
        }
        add_request(inbox, source, &inbox->slots[i], &batch[i]);
    }
    return count == BATCH && source->last_us <= inbox->horizon_us;
}

static int compare_messages(const void *left, const void *right, G_GNUC_UNUSED void *user)
{
    const Message *a = left, *b = right;

    return (a->sent_us > b->sent_us) - (a->sent_us < b->sent_us);
}

/* The readings are taken again if the thread was interrupted between them. */
static void compare_clocks(Inbox *inbox)
{
    enum { UNINTERRUPTED_US = 20 };

    do {
        inbox->horizon_us = g_get_monotonic_time();
        inbox->real_less_monotonic_us = g_get_real_time() - inbox->horizon_us;
    } while (g_get_monotonic_time() - inbox->horizon_us > UNINTERRUPTED_US);
}

int64_t inbox_collect(Inbox *inbox)
{
    unsigned queues = !inbox_is_empty(inbox);

    compare_clocks(inbox);
    g_array_set_size(inbox->events, g_hash_table_size(inbox->sources) + 1);
    struct epoll_event *events = (void *)inbox->events->data;
    int count = epoll_wait(inbox->epoll, events, (int)inbox->events->len, 0);
    for (int i = 0; i < count; i++, queues++) {
        Source *source = events[i].data.ptr;

        while (!source->has_hung_up && read_batch(inbox, source))
            continue;
    }
    if (queues > 1)
        g_queue_sort(&inbox->messages, compare_messages, NULL);
    return inbox->horizon_us;
}

Message *inbox_take(Inbox *inbox, int64_t until_us)
{
    Message *message = g_queue_peek_head(&inbox->messages);

    if (!message || message->sent_us > until_us)
        return NULL;
    g_queue_unlink(&inbox->messages, &message->link);
    ((Source *)g_hash_table_lookup(inbox->sources, message->sender))->held--;
    return message;
}

bool inbox_is_empty(const Inbox *inbox)
{
    return !inbox->messages.head;
}
