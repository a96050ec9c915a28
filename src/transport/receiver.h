/* transport/receiver.h: reads one umad descriptor and delivers what comes. Private to umad_port.c.
 *
 * Waking a thread costs more than answering a MAD, so the thread that has read some goes on to serve their queue. A
 * second thread stands by, and takes over the reading if that lasts. */
#pragma once
#include "transport/dispatch.h"

typedef struct Receiver Receiver;

typedef struct {
    int fd;
    bool is_simulated;
    MadDispatch *dispatch;
    void (*lost)(void *user); /* The device was removed. Nothing more is read. */
    void *user;
} ReceiverSource;

/* The descriptor goes unread for at most `longest_absence_ms`. */
Receiver *receiver_new(const char *thread_name, int longest_absence_ms);
void receiver_free(Receiver *receiver); /* It waits for a queue that is being served. */

void receiver_start(Receiver *receiver, const ReceiverSource *source);
void receiver_stop(Receiver *receiver); /* Returns at once. */
/* After that: waits until the descriptor may be closed, but not for a queue that is being served. */
void receiver_drain(Receiver *receiver);

bool failure_means_removal(int failure); /* Of an errno. */
