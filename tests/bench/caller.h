/* bench/caller.h: a host of the model that asks the SA one thing at a time, until it gets an answer. It shares no code
 * with the product, and does not join again after ClientReregister. It lives as long as the program. */
#pragma once
#include <infiniband/umad_sa.h>

#include "fabric/client.h"

typedef struct Caller Caller;
typedef void Answered(Caller *caller, const struct umad_sa_packet *answer, size_t length);

struct Caller {
    FabPort *port;
    FabClient *client;
    uint32_t agent, tid;
    uint8_t gid[16];
    struct umad_sa_packet request;
    Answered *answered;
    int64_t asked_us;
    uint16_t answered_by; /* A LID. */
    unsigned timeouts;
    GString *reports; /* A line for each Report that it has confirmed. */
    void *user;
};

void caller_init(Caller *caller, Fab *fab, FabPort *port, uint32_t qp);
void caller_ask(Caller *caller, uint8_t method, uint16_t attribute, uint64_t mask, const void *data, size_t size,
                Answered *answered);
void caller_ask_path(Caller *caller, const Caller *target, Answered *answered);
void append_hex(GString *text, const uint8_t *bytes, size_t size);
