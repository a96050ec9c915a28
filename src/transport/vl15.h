/* transport/vl15.h: the queue of outgoing SMPs. VL15 has no flow control, so requests are throttled, timed and retried
 * here. A pure core with one owner. Each thread that sends SMPs has its own, so a sweep cannot delay SMInfo.
 *
 * Firmware has as little room for the requests of other MAD classes (GMPs), so the same queue takes those too. */
#pragma once
#include "transport/device.h"

typedef struct Vl15 Vl15;

enum { VL15_TAGS = 16, VL15_TAG_SHIFT = 28 };

typedef struct {
    uint8_t tag;             /* Marks its transaction ids: 1 to 15. */
    unsigned max_on_wire;    /* max_wire_smps. The window widens up to both limits, and 0 is none. */
    unsigned max_per_target; /* A target at its limit holds up no other. */
    unsigned timeout_ms, retries;
    /* Every directed SMP passes the nearest switch, whose firmware may have to relay it. So they all share that
     * switch's limit, which rises only as far as it has shown that it gets through in half a millisecond. */
    bool paces_directed;
    bool sends_bursts; /* A full wire is not topped up after each answer, but refilled when most are in. */
} Vl15Options;

typedef enum {
    SMP_OK,
    SMP_REFUSED,   /* Answered, with a status. */
    SMP_BUSY,      /* The device is alive, but discarded it for as long as all its tries would have taken. */
    SMP_TIMED_OUT, /* On every try. A Set may have been applied all the same. */
    SMP_FAILED,    /* It could not be sent. */
    SMP_CANCELLED,
} SmpOutcome;

typedef struct SmpRequest SmpRequest;
/* Called exactly once, never from inside vl15_request(). It may make new requests. `answer` is NULL without one. */
typedef void (*SmpDone)(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer);

struct SmpRequest {
    Smp smp;
    uint64_t target;      /* Whose limit it counts against: the GUID of the switch that answers or last forwards it. */
    uint64_t fence_token; /* For the fence, or MAD_UNFENCED. A fenced request waits, and uses up no try.
                           * Later requests to its target wait behind it. */
    SmpDone done;
    void *owner, *subject; /* For `done`. */
    uint16_t shortcut;     /* Unless 0, a LID to try before the directed route. */
    bool is_hasty;         /* It gets one try, and one timeout. */
    uint64_t agent; /* Unless 0, it names the firmware that answers, which is given more time once it proves slow. */
    bool is_often_slow; /* It is given more time until that agent proves quick at it. */
};

typedef struct GmpRequest GmpRequest;
/* Like SmpDone. The answer is borrowed. A redirection is SMP_REFUSED, and its answer tells where to ask instead. */
typedef void (*GmpDone)(const GmpRequest *request, SmpOutcome outcome, const MadBuffer *answer);

/* A request of any other class in transport/classes.c. Its other fields are as for an SMP. */
struct GmpRequest {
    MadBuffer *mad; /* Encoded and addressed, but for its transaction id. The queue releases it after `done`. */
    uint64_t target, fence_token;
    GmpDone done;
    void *owner, *subject;
};

typedef struct {
    uint64_t sent, sent_unanswerable; /* With retries; and those of them that expect no answer. */
    unsigned on_wire, outstanding;    /* Requests awaiting an answer; and those plus the queued ones. */
    uint64_t retried, timed_out, failed, fenced;
    uint64_t busy;            /* Answers with that status. */
    uint64_t late, malformed; /* Answers dropped. A duplicate counts as late. */
} Vl15Counters;

Vl15 *vl15_new(MadDevice *device, const Vl15Options *options);
void vl15_free(Vl15 *vl15); /* Sends what expects no answer, and cancels the requests. */

/* The tag in a transaction id. */
static inline uint8_t vl15_tag_of(uint32_t tid)
{
    return (uint8_t)(tid >> VL15_TAG_SHIFT);
}

/* These queue. Nothing leaves before the next vl15_run(). */
void vl15_request(Vl15 *vl15, const SmpRequest *request);
void vl15_request_gmp(Vl15 *vl15, const GmpRequest *request);
void vl15_send(Vl15 *vl15, const Smp *smp);    /* Expects no answer, as a trap. Goes first and is not throttled. */
void vl15_respond(Vl15 *vl15, MadBuffer *mad); /* Likewise, for a response or TrapRepress. Takes the buffer. */

/* An answer or a timeout from the subscription for its tag. Takes the buffer. */
void vl15_receive(Vl15 *vl15, int64_t now_ms, MadBuffer *mad);
/* Handles timeouts and sends what may go. Returns when to call it next, at the latest. */
int64_t vl15_run(Vl15 *vl15, int64_t now_ms);
void vl15_cancel_all(Vl15 *vl15);
/* Whether a shortcut got no answer though its directed route did. From then on none is taken, until they are reopened.
 */
bool vl15_shortcut_has_failed(const Vl15 *vl15);
void vl15_reopen_shortcuts(Vl15 *vl15);

Vl15Counters vl15_counters(const Vl15 *vl15);
unsigned vl15_outstanding(const Vl15 *vl15);
bool vl15_is_fed(const Vl15 *vl15); /* It has enough to fill the wire. More would only wait, and leave the cache. */
