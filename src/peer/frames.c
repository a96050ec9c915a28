#include "peer/frames.h"

#include <string.h>

#include "peer/peers.h"

enum {
    HEADER_BYTES = 2,
    FLAG_LAST = 1,
    MAX_HELD_BYTES = 3 * PEER_MAX_MESSAGE_BYTES, /* In each direction. */
    MESSAGE_OVERHEAD_BYTES = 128,                /* So that tiny messages are bounded too. */
};

typedef struct {
    GQueue outgoing; /* Of GBytes. */
    size_t sent;     /* Of the first of them. */
    GByteArray *incoming;
} Channel;

struct Frames {
    Channel channels[UINT8_MAX + 1];
    GQueue turns; /* The channels that have something to send. */
    size_t outgoing_bytes, incoming_bytes;
    bool owes_sign_of_life;
};

Frames *frames_new(void)
{
    return g_new0(Frames, 1);
}

void frames_free(Frames *frames)
{
    for (size_t i = 0; i < G_N_ELEMENTS(frames->channels); i++) {
        g_queue_clear_full(&frames->channels[i].outgoing, (GDestroyNotify)g_bytes_unref);
        g_clear_pointer(&frames->channels[i].incoming, g_byte_array_unref);
    }
    g_queue_clear(&frames->turns);
    g_free(frames);
}

bool frames_queue(Frames *frames, uint8_t channel, GBytes *message)
{
    Channel *lane = &frames->channels[channel];
    size_t cost = g_bytes_get_size(message) + MESSAGE_OVERHEAD_BYTES;

    if (frames->outgoing_bytes + cost > MAX_HELD_BYTES)
        return false;
    frames->outgoing_bytes += cost;
    if (g_queue_is_empty(&lane->outgoing))
        g_queue_push_tail(&frames->turns, lane);
    g_queue_push_tail(&lane->outgoing, g_bytes_ref(message));
    return true;
}

void frames_queue_sign_of_life(Frames *frames)
{
    frames->owes_sign_of_life = true;
}

size_t frames_next(Frames *frames, uint8_t frame[FRAME_MAX_BYTES])
{
    Channel *lane = g_queue_pop_head(&frames->turns);
    bool owed_sign_of_life = frames->owes_sign_of_life;

    frames->owes_sign_of_life = false; /* Any frame is one. */
    memset(frame, 0, HEADER_BYTES);
    if (!lane)
        return owed_sign_of_life ? HEADER_BYTES : 0;

    size_t total = 0;
    const uint8_t *data = g_bytes_get_data(g_queue_peek_head(&lane->outgoing), &total);
    size_t size = MIN(total - lane->sent, FRAME_MAX_BYTES - HEADER_BYTES);
    frame[0] = (uint8_t)(lane - frames->channels);
    if (size > 0)
        memcpy(frame + HEADER_BYTES, data + lane->sent, size);
    lane->sent += size;
    if (lane->sent == total) {
        frame[1] = FLAG_LAST;
        lane->sent = 0;
        frames->outgoing_bytes -= total + MESSAGE_OVERHEAD_BYTES;
        g_bytes_unref(g_queue_pop_head(&lane->outgoing));
    }
    if (!g_queue_is_empty(&lane->outgoing))
        g_queue_push_tail(&frames->turns, lane);
    return HEADER_BYTES + size;
}

bool frames_receive(Frames *frames, const uint8_t *frame, size_t size, uint8_t *channel, GBytes **message)
{
    if (size < HEADER_BYTES || frame[1] > FLAG_LAST)
        return false;
    Channel *lane = &frames->channels[frame[0]];
    size -= HEADER_BYTES;
    if (!lane->incoming)
        lane->incoming = g_byte_array_new();
    if (lane->incoming->len + size > PEER_MAX_MESSAGE_BYTES || frames->incoming_bytes + size > MAX_HELD_BYTES)
        return false;
    g_byte_array_append(lane->incoming, frame + HEADER_BYTES, (guint)size);
    frames->incoming_bytes += size;
    if (frame[1] == FLAG_LAST) {
        frames->incoming_bytes -= lane->incoming->len;
        *channel = frame[0];
        *message = g_byte_array_free_to_bytes(g_steal_pointer(&lane->incoming));
    }
    return true;
}
