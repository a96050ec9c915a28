#include "transport/dispatch.h"

#include <string.h>

#include "mad/header.h"
#include "transport/vl15.h"

/* RMPP requests lie outside the pools, so they have bounds of their own. The largest, a MultiPathRecord, is 8 KiB. */
enum { LARGE_MAX_BYTES = 16 << 10, LARGE_MAX_QUEUED = 64 };

struct MadQueue {
    MadDispatch *dispatch;
    MadPool *pool;
    void (*wake)(void *user);
    void *user;
    MadErrand errand;

    GMutex lock; /* For the rest. */
    GQueue buffers;
    unsigned large;
    uint64_t received, dropped;
};

typedef struct {
    MadFilter filter;
    MadQueue *queue;
} Subscription;

struct MadDispatch {
    MadDevice *device;
    GPtrArray *queues;
    GArray *subscriptions;
    MadQueue *answers[VL15_TAGS];
    _Atomic uint64_t unclaimed;
};

static void queue_free(void *data)
{
    MadQueue *queue = data;

    for (MadBuffer *buffer; (buffer = mad_queue_pop(queue));)
        mad_buffer_release(buffer);
    mad_pool_free(queue->pool);
    g_mutex_clear(&queue->lock);
    g_free(queue);
}

MadDispatch *mad_dispatch_new(MadDevice *device)
{
    MadDispatch *dispatch = g_new0(MadDispatch, 1);

    dispatch->device = device;
    dispatch->queues = g_ptr_array_new_with_free_func(queue_free);
    dispatch->subscriptions = g_array_new(FALSE, FALSE, sizeof(Subscription));
    return dispatch;
}

void mad_dispatch_free(MadDispatch *dispatch)
{
    g_ptr_array_unref(dispatch->queues);
    g_array_unref(dispatch->subscriptions);
    g_free(dispatch);
}

MadQueue *mad_queue_new(MadDispatch *dispatch, void (*wake)(void *user), void *user)
{
    MadQueue *queue = g_new(MadQueue, 1);

    *queue = (MadQueue){.dispatch = dispatch, .pool = mad_pool_new(), .wake = wake, .user = user};
    g_mutex_init(&queue->lock);
    g_ptr_array_add(dispatch->queues, queue);
    return queue;
}

void mad_queue_offer_errand(MadQueue *queue, MadErrand errand)
{
    queue->errand = errand;
}

void mad_subscribe(MadQueue *queue, MadFilter filter)
{
    Subscription subscription = {filter, queue};

    g_array_append_val(queue->dispatch->subscriptions, subscription);
}

void mad_subscribe_answers(MadQueue *queue, uint8_t tag)
{
    g_assert(tag > 0 && tag < VL15_TAGS);
    queue->dispatch->answers[tag] = queue;
}

static bool filter_matches(const MadFilter *filter, const MadHeader *header)
{
    int mgmt_class = mad_header_is_smp(header) ? UMAD_CLASS_SUBN_LID_ROUTED : header->mgmt_class;

    /* A response, such as ReportResp, matches only a filter that names its method. */
    return (filter->mgmt_class == MAD_ANY || filter->mgmt_class == mgmt_class) &&
           (filter->method == MAD_ANY ? !mad_header_is_response(header) : filter->method == header->method) &&
           (filter->attribute == MAD_ANY || filter->attribute == header->attribute);
}

static MadQueue *find_queue(const MadDispatch *dispatch, const MadHeader *header, bool is_handed_back)
{
    MadQueue *asker = dispatch->answers[vl15_tag_of(header->tid)];

    /* ibsim hands back responses and traps too. Their ids are other people's, and may equal one of ours. */
    if (is_handed_back)
        return mad_header_is_get_or_set(header) ? asker : NULL;
    if (mad_header_is_smp(header) && mad_header_is_response(header))
        return asker;
    for (unsigned i = 0; i < dispatch->subscriptions->len; i++) {
        const Subscription *subscription = &g_array_index(dispatch->subscriptions, Subscription, i);

        if (filter_matches(&subscription->filter, header))
            return subscription->queue;
    }
    return mad_header_is_response(header) ? asker : NULL;
}

static void copy_mad(MadBuffer *to, const MadBuffer *from, size_t size)
{
    memcpy(to->header, from->header, sizeof to->header);
    memcpy(to->mad, from->mad, size);
}

/* Under the queue's lock. NULL if the queue is full. */
static MadBuffer *queue_make_room(MadQueue *queue, size_t size)
{
    if (size <= MAD_BYTES)
        return mad_pool_take(queue->pool);
    if (size > LARGE_MAX_BYTES || queue->large == LARGE_MAX_QUEUED)
        return NULL;
    queue->large++;
    return mad_buffer_new(size);
}

/* True if it was empty, and is not now. */
static bool queue_push(MadQueue *queue, const MadBuffer *buffer, int64_t now_ms)
{
    g_mutex_lock(&queue->lock);
    MadBuffer *copy = queue_make_room(queue, buffer->size);
    bool is_first = copy && g_queue_is_empty(&queue->buffers);

    if (copy) {
        copy_mad(copy, buffer, buffer->size);
        copy->size = buffer->size;
        copy->received_ms = now_ms;
        copy->link.data = copy;
        g_queue_push_tail_link(&queue->buffers, &copy->link);
        queue->received++;
    } else {
        queue->dropped++;
    }
    g_mutex_unlock(&queue->lock);
    return is_first;
}

static void answer_unsupported(MadDevice *device, const MadBuffer *request, const MadHeader *header)
{
    g_autoptr(MadBuffer) response = mad_buffer_new(MAD_BYTES);

    /* An SMP needs its paths to get back. An SA request's RMPP header and key must not be echoed. */
    copy_mad(response, request, mad_header_is_smp(header) ? MIN(request->size, MAD_BYTES) : sizeof(struct umad_hdr));
    mad_header_make_response(response->mad, UMAD_STATUS_ATTR_NOT_SUPPORTED);
    if (mad_header_is_smp(header))
        mad_transmit(device, response, 0, MAD_UNFENCED);
    else
        mad_send_sa_response(device, request, response, MAD_UNFENCED);
}

void mad_deliver_for_errand(MadDispatch *dispatch, const MadBuffer *buffer, MadErrand *errand)
{
    MadDevice *device = dispatch->device;
    bool is_handed_back = mad_buffer_status(buffer) != 0;
    MadHeader header;
    bool is_sound = mad_header_decode(buffer->mad, buffer->size, &header);
    MadQueue *queue = is_sound ? find_queue(dispatch, &header, is_handed_back) : NULL;

    mad_trace(device, is_handed_back ? "MAD timed out" : "MAD received", buffer);
    if (!queue) {
        dispatch->unclaimed++;
        if (is_sound && !is_handed_back && mad_header_is_get_or_set(&header))
            answer_unsupported(device, buffer, &header);
    } else if (queue_push(queue, buffer, device->now_ms(device))) {
        if (errand && !errand->run && queue->errand.run)
            *errand = queue->errand;
        else if (queue->wake)
            queue->wake(queue->user);
    }
}

void mad_deliver(MadDispatch *dispatch, const MadBuffer *buffer)
{
    mad_deliver_for_errand(dispatch, buffer, NULL);
}

MadBuffer *mad_queue_pop(MadQueue *queue)
{
    g_mutex_lock(&queue->lock);
    MadBuffer *buffer = queue->buffers.length ? g_queue_pop_head_link(&queue->buffers)->data : NULL;

    if (buffer && !buffer->pool)
        queue->large--;
    g_mutex_unlock(&queue->lock);
    return buffer;
}

MadQueueCounters mad_queue_counters(MadQueue *queue)
{
    g_mutex_lock(&queue->lock);
    MadQueueCounters counters = {queue->received, queue->dropped, mad_pool_counters(queue->pool)};
    g_mutex_unlock(&queue->lock);
    return counters;
}

void mad_dispatch_fit(MadDispatch *dispatch, unsigned end_ports)
{
    for (unsigned i = 0; i < dispatch->queues->len; i++) {
        MadQueue *queue = g_ptr_array_index(dispatch->queues, i);

        mad_pool_fit(queue->pool, end_ports);
    }
}

uint64_t mad_dispatch_unclaimed(MadDispatch *dispatch)
{
    return dispatch->unclaimed;
}
