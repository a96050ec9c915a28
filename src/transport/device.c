#include "transport/device.h"

#include "mad/describe.h"

void fence_move(Fence *fence, uint64_t fence_token, int64_t until_ms)
{
    g_mutex_lock(&fence->lock);
    fence->token = fence_token;
    fence->until_ms = until_ms;
    fence->moves++;
    g_mutex_unlock(&fence->lock);
}

static bool fence_admits(MadDevice *device, uint64_t fence_token)
{
    Fence *fence = &device->fence;

    g_mutex_lock(&fence->lock);
    bool admits = fence->token == fence_token && device->now_ms(device) < fence->until_ms;
    g_mutex_unlock(&fence->lock);
    return admits;
}

void mad_trace(MadDevice *device, const char *event, const MadBuffer *buffer)
{
    if (G_LIKELY(!device->is_tracing))
        return;

    g_autofree char *fields = mad_describe(buffer->mad, buffer->size);

    g_message("%s lid=%u %s", event, mad_buffer_lid(buffer), fields);
}

MadSendResult mad_transmit(MadDevice *device, MadBuffer *buffer, int timeout_ms, uint64_t fence_token)
{
    if (fence_token != MAD_UNFENCED && !fence_admits(device, fence_token))
        return MAD_FENCED;

    /* The trace comes afterwards: logging can block, and the lease could run out meanwhile. */
    int failure = device->send(device, buffer, timeout_ms);

    mad_trace(device, failure ? "MAD not sent" : "MAD sent", buffer);
    return failure ? MAD_SEND_FAILED : MAD_SENT;
}

MadSendResult mad_send_sa_response(MadDevice *device, const MadBuffer *request, MadBuffer *response,
                                   uint64_t fence_token)
{
    ib_mad_addr_t *address = mad_buffer_address(response);

    /* The kernel reports all that a reply needs, the GRH too, except the Q_Key. */
    *address = ((const struct ib_user_mad *)request->header)->addr;
    address->qkey = htobe32(UMAD_QKEY);
    return mad_transmit(device, response, 0, fence_token);
}
