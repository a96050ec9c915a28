/* sa/trace.h: follows the committed forwarding tables from one end port to another. A walk through the Fabric misses
 * the cache six times at each switch, so the tracer keeps the wiring in a few dense arrays. The Sa owns it. */
#pragma once
#include "model/fabric.h"

/* The least that any link on the way can carry. */
typedef struct {
    uint32_t rate_mbps; /* RATE_UNLIMITED if no link tells. */
    uint8_t mtu;
} Bottleneck;

#define RATE_UNLIMITED UINT32_MAX

Bottleneck port_bottleneck(const Port *port);

typedef struct Tracer Tracer;

Tracer *tracer_new(const Fabric *fabric);
void tracer_free(Tracer *tracer);
void tracer_forget(Tracer *tracer); /* Call when a node or a forwarding table has changed. */

typedef struct {
    bool arrives, returns;
    Bottleneck bottleneck; /* Of both directions if it returns. */
} Trace;

/* `slid` is one of `from`'s LIDs, and `dlid` one of `to`'s. */
Trace tracer_follow(Tracer *tracer, const Port *from, uint16_t slid, const Port *to, uint16_t dlid);
