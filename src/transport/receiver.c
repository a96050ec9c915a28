#include "transport/receiver.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    IBSIM_POLL_MS = 50, /* Its poll() watches one descriptor only, so a thread that waits there cannot be woken. */
    BATCH_MADS = 512,   /* Half of what the smallest queue holds. */
    DRAIN_QUIET_MS = 10,
    DRAIN_MAX_MS = 30,
    IBSIM_VALID_BYTES = 224, /* It fills the rest of a MAD from beyond its own buffer. */
};

struct Receiver {
    GThread *threads[2];
    int64_t glance_us; /* How often the thread that stands by looks at a busy reader. */
    int stop_fd;       /* Readable from a stop until the next start. */

    /* These belong to whoever has set `is_reading`. */
    ReceiverSource source;
    MadBuffer *buffer;

    GMutex lock; /* For the rest. */
    GCond roused, released;
    _Atomic bool is_started;
    bool is_reading, is_ending;
    unsigned serving, asleep; /* Threads. */
    uint64_t departures;      /* From reading, to serve. */
};

bool failure_means_removal(int failure)
{
    return failure == EIO || failure == ENODEV;
}

/* These return 0 or an errno, which is EAGAIN if there is no MAD. */

static int failure_of(struct pollfd ready)
{
    return ready.revents & ~POLLIN ? ENODEV : 0;
}

static int await_mad(int fd, int timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};

    return poll(&watched, 1, timeout_ms) <= 0 ? EAGAIN : failure_of(watched);
}

static int await_mad_or_stop(const Receiver *receiver)
{
    struct pollfd watched[] = {{.fd = receiver->source.fd, .events = POLLIN},
                               {.fd = receiver->stop_fd, .events = POLLIN}};

    if (receiver->source.is_simulated)
        return await_mad(receiver->source.fd, IBSIM_POLL_MS);
    if (poll(watched, G_N_ELEMENTS(watched), -1) <= 0 || !watched[0].revents)
        return EAGAIN;
    return failure_of(watched[0]);
}

static int read_into(int fd, MadBuffer *buffer, int *length)
{
    int result = umad_recv(fd, buffer->header, length, 0);

    buffer->size = (size_t)*length;
    return result < 0 ? -result : 0;
}

/* Without an `errand` the MAD is thrown away. */
static int read_one(Receiver *receiver, MadErrand *errand)
{
    const ReceiverSource *source = &receiver->source;
    MadBuffer *buffer = receiver->buffer;
    g_autoptr(MadBuffer) large = NULL;
    int length = MAD_BYTES, failure = read_into(source->fd, buffer, &length);

    if (failure == ENOSPC) { /* An RMPP transfer. It blocks the descriptor until it is read in full. */
        large = mad_buffer_new((size_t)length);
        buffer = large;
        failure = read_into(source->fd, buffer, &length);
    }
    if (failure || !errand)
        return failure;
    if (source->is_simulated && buffer->size > IBSIM_VALID_BYTES)
        memset(buffer->mad + IBSIM_VALID_BYTES, 0, buffer->size - IBSIM_VALID_BYTES);
    mad_deliver_for_errand(source->dispatch, buffer, errand);
    return 0;
}

/* The descriptor does not block, so one poll serves for all that has come. */
static MadErrand read_until_errand(Receiver *receiver)
{
    MadErrand errand = {0};

    while (receiver->is_started && !errand.run) {
        int failure = await_mad_or_stop(receiver);

        for (unsigned count = 0; !failure && count < BATCH_MADS && receiver->is_started; count++)
            failure = read_one(receiver, &errand);
        if (failure_means_removal(failure)) {
            receiver_stop(receiver);
            receiver->source.lost(receiver->source.user);
        }
    }
    return errand;
}

/* The next three are called under the lock, and let go of it meanwhile. */

static void read_and_serve(Receiver *receiver)
{
    receiver->is_reading = true;
    g_mutex_unlock(&receiver->lock);
    MadErrand errand = read_until_errand(receiver);

    g_mutex_lock(&receiver->lock);
    receiver->is_reading = false;
    if (!receiver->is_started)
        g_cond_signal(&receiver->released);
    if (!errand.run)
        return;
    receiver->departures++;
    receiver->serving++;
    if (receiver->asleep)
        g_cond_signal(&receiver->roused);
    g_mutex_unlock(&receiver->lock);
    errand.run(errand.user);
    g_mutex_lock(&receiver->lock);
    receiver->serving--;
}

static bool needs_reader(const Receiver *receiver)
{
    return receiver->is_started && !receiver->is_reading;
}

/* Returns when the other thread has stayed away from one glance to the next. It sleeps while that one stays put. */
static void stand_by(Receiver *receiver)
{
    while (!receiver->is_ending && !(needs_reader(receiver) && !receiver->serving)) {
        uint64_t departures = receiver->departures;

        g_cond_wait_until(&receiver->roused, &receiver->lock, g_get_monotonic_time() + receiver->glance_us);
        if (departures != receiver->departures)
            continue;
        if (receiver->is_ending || needs_reader(receiver))
            return;
        receiver->asleep++;
        g_cond_wait(&receiver->roused, &receiver->lock);
        receiver->asleep--;
    }
}

static void *take_turns(void *data)
{
    Receiver *receiver = data;

    g_mutex_lock(&receiver->lock);
    while (!receiver->is_ending) {
        if (needs_reader(receiver))
            read_and_serve(receiver);
        else
            stand_by(receiver);
    }
    g_mutex_unlock(&receiver->lock);
    return NULL;
}

Receiver *receiver_new(const char *thread_name, int longest_absence_ms)
{
    Receiver *receiver = g_new0(Receiver, 1);

    receiver->glance_us = longest_absence_ms * G_TIME_SPAN_MILLISECOND / 2;
    receiver->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (receiver->stop_fd < 0)
        g_error("cannot create an event descriptor; raise the limit on open files");
    receiver->buffer = mad_buffer_new(MAD_BYTES);
    g_mutex_init(&receiver->lock);
    g_cond_init(&receiver->roused);
    g_cond_init(&receiver->released);
    for (size_t i = 0; i < G_N_ELEMENTS(receiver->threads); i++)
        receiver->threads[i] = g_thread_new(thread_name, take_turns, receiver);
    return receiver;
}

void receiver_free(Receiver *receiver)
{
    g_mutex_lock(&receiver->lock);
    receiver_stop(receiver);
    receiver->is_ending = true;
    g_cond_broadcast(&receiver->roused);
    g_mutex_unlock(&receiver->lock);
    for (size_t i = 0; i < G_N_ELEMENTS(receiver->threads); i++)
        g_thread_join(receiver->threads[i]);
    g_cond_clear(&receiver->released);
    g_cond_clear(&receiver->roused);
    g_mutex_clear(&receiver->lock);
    mad_buffer_release(receiver->buffer);
    close(receiver->stop_fd);
    g_free(receiver);
}

void receiver_start(Receiver *receiver, const ReceiverSource *source)
{
    eventfd_t stops;

    g_mutex_lock(&receiver->lock);
    eventfd_read(receiver->stop_fd, &stops);
    receiver->source = *source;
    receiver->is_started = true;
    g_cond_broadcast(&receiver->roused);
    g_mutex_unlock(&receiver->lock);
}

void receiver_stop(Receiver *receiver)
{
    receiver->is_started = false;
    eventfd_write(receiver->stop_fd, 1);
}

void receiver_drain(Receiver *receiver)
{
    g_mutex_lock(&receiver->lock);
    while (receiver->is_reading)
        g_cond_wait(&receiver->released, &receiver->lock);
    g_mutex_unlock(&receiver->lock);

    /* Let answers that are on their way arrive: under ibsim, one that finds its agent gone crashes the process. */
    int64_t give_up_ms = clock_now_ms() + DRAIN_MAX_MS;

    while (clock_now_ms() < give_up_ms && !await_mad(receiver->source.fd, DRAIN_QUIET_MS) && !read_one(receiver, NULL))
        continue;
}
