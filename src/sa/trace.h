/* sa/trace.h: follows the committed forwarding tables from one end port to another. A walk through the Fabric misses
 * the cache six times at each switch, so the tracer keeps the wiring in a few dense arrays. The Sa owns it. */
#pragma once
#include "db/view.h"
#include "model/fabric.h"

/* The least that any link on the way can carry. */
typedef struct {
    uint32_t rate_mbps; /* RATE_UNLIMITED if no link tells. */
    uint8_t mtu;
} Bottleneck;

#define RATE_UNLIMITED UINT32_MAX

Bottleneck port_bottleneck(const Port *port);
bool port_can_carry(const Port *port, uint8_t mtu, uint8_t rate); /* Both are wire codes. */

typedef struct Tracer Tracer;

/* `view` is where its owner keeps the one that the fabric was decoded from. */
Tracer *tracer_new(const Fabric *fabric, DbView *const *view);
void tracer_free(Tracer *tracer);
/* The next trace brings these up to date. Mark a node both before and after it changes, so that its old and its new
 * neighbours are seen. Only a switch that comes or goes makes it start afresh. */
void tracer_mark_node(Tracer *tracer, uint64_t node_guid);
void tracer_mark_tables(Tracer *tracer, uint64_t node_guid); /* Forwarding or QoS. */

typedef struct {
    bool arrives, returns;
    Bottleneck bottleneck; /* Of both directions if it returns. */
} Trace;

/* `slid` is one of `from`'s LIDs, and `dlid` one of `to`'s. A port that maps `sl` to VL 15 ends the way. */
Trace tracer_follow(Tracer *tracer, const Port *from, uint16_t slid, const Port *to, uint16_t dlid, uint8_t sl);

enum { TRACER_MAX_AHEAD = 16 };

/* Brings the routes between these pairs of ports into the cache, at little more than the cost of one pair. */
void tracer_look_ahead(Tracer *tracer, const Port *const *from, const Port *const *to, unsigned count);
