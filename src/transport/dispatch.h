/* transport/dispatch.h: hands received MADs to subscribers. Each has a bounded queue of its own, so a full one drops
 * and counts, and holds up nobody else. Set it up before the first delivery; all else is for any thread. */
#pragma once
#include "transport/device.h"

typedef struct MadDispatch MadDispatch;
typedef struct MadQueue MadQueue;

enum { MAD_ANY = -1 };

typedef struct {
    int mgmt_class; /* UMAD_CLASS_SUBN_LID_ROUTED stands for both classes of SMP. */
    int method, attribute;
} MadFilter;

typedef struct {
    uint64_t received, dropped;
    MadPoolCounters pool;
} MadQueueCounters;

/* Empties a queue on the caller's thread, or sees to it that another does. */
typedef struct {
    void (*run)(void *user);
    void *user;
} MadErrand;

MadDispatch *mad_dispatch_new(MadDevice *device);
void mad_dispatch_free(MadDispatch *dispatch); /* With its queues, and what is still in them. */

/* A queue with a pool of its own, which bounds it. `wake` is called, on the delivering thread, when it stops being
 * empty. */
MadQueue *mad_queue_new(MadDispatch *dispatch, void (*wake)(void *user), void *user);
/* What a delivering thread may do in place of calling `wake`. */
void mad_queue_offer_errand(MadQueue *queue, MadErrand errand);
/* Requests and traps that match go to `queue`. The first subscription that matches wins. */
void mad_subscribe(MadQueue *queue, MadFilter filter);
/* So do answers to, and timeouts of, the requests of the Vl15 with this tag. */
void mad_subscribe_answers(MadQueue *queue, uint8_t tag);

/* Copies a received MAD into its subscriber's queue. A Get or Set that nobody subscribes to is answered with "not
 * supported", as the kernel would. */
void mad_deliver(MadDispatch *dispatch, const MadBuffer *buffer);
/* The same, but if `errand` is vacant and the queue offers one, nobody is woken and the caller must run that soon. */
void mad_deliver_for_errand(MadDispatch *dispatch, const MadBuffer *buffer, MadErrand *errand);

MadBuffer *mad_queue_pop(MadQueue *queue); /* NULL if it is empty. The caller releases the buffer. */
MadQueueCounters mad_queue_counters(MadQueue *queue);
void mad_dispatch_fit(MadDispatch *dispatch, unsigned end_ports); /* mad_pool_fit() for every queue. */
uint64_t mad_dispatch_unclaimed(MadDispatch *dispatch);           /* Malformed MADs, and those nobody wanted. */
