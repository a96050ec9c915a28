/* peer/frames.h: messages cut into frames, so that channels can share a link fairly. No I/O; owned by a Connection.
 * A frame is a channel, a flag for the end of a message, and data. An empty flagless frame is a sign of life. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { FRAME_MAX_BYTES = 16000 }; /* Each frame is one TLS record. */

typedef struct Frames Frames;

Frames *frames_new(void);
void frames_free(Frames *frames);

bool frames_queue(Frames *frames, uint8_t channel, GBytes *message); /* False if too much is waiting already. */
void frames_queue_sign_of_life(Frames *frames);
size_t frames_next(Frames *frames, uint8_t frame[FRAME_MAX_BYTES]); /* Its size, or 0 if there is nothing to send. */

/* False if the frame breaks the rules. `*message` is set, for the caller to free, when the frame completes one. */
bool frames_receive(Frames *frames, const uint8_t *frame, size_t size, uint8_t *channel, GBytes **message);
