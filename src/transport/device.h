/* transport/device.h: where MADs leave, and the fence before it. libibumad stands behind it in the daemon, and a
 * model of the fabric in simulation. Any thread may send. */
#pragma once
#include "transport/buffer.h"

/* The right to write: one token, which is the id of a tenure, until one time. transport/ only holds it; the daemon
 * moves it. */
typedef struct {
    GMutex lock;
    uint64_t token;
    int64_t until_ms;
    _Atomic uint64_t moves; /* Lets whoever waits at it see that another try is worth while. */
} Fence;

void fence_move(Fence *fence, uint64_t fence_token, int64_t until_ms); /* An `until_ms` of 0 shuts it. */

typedef struct MadDevice MadDevice;
struct MadDevice {
    /* Borrows the buffer, and picks the agent by its class. `timeout_ms` is 0 if no answer is expected.
     * The kernel is never asked to repeat a request. Returns 0 or an errno. */
    int (*send)(MadDevice *device, MadBuffer *buffer, int timeout_ms);
    int64_t (*now_ms)(MadDevice *device);
    Fence fence;
    _Atomic bool is_tracing; /* Logs each MAD, decoded, with keys masked. */
};

#define MAD_UNFENCED 0 /* In place of a fence token: for MADs that change nothing. */

typedef enum { MAD_SENT, MAD_FENCED, MAD_SEND_FAILED } MadSendResult;

/* Reads the clock afresh, so a thread that was paused cannot send on a lease that has run out. */
MadSendResult mad_transmit(MadDevice *device, MadBuffer *buffer, int timeout_ms, uint64_t fence_token);

/* Sends `response`, an SA MAD, back to where `request` came from. */
MadSendResult mad_send_sa_response(MadDevice *device, const MadBuffer *request, MadBuffer *response,
                                   uint64_t fence_token);

/* Logs the MAD if the trace is on. `event` is the line's fixed phrase. */
void mad_trace(MadDevice *device, const char *event, const MadBuffer *buffer);
