/* mad/smp.h: subnet management packets, between their wire form and plain structs. */
#pragma once
#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAD_BYTES = 256, SMP_MAX_HOPS = 63, SMP_DATA_BYTES = 64, LID_PERMISSIVE = 0xffff };

/* An attribute in wire order. Only mad/ looks inside. */
typedef struct {
    _Alignas(8) uint8_t bytes[SMP_DATA_BYTES];
} SmpData;

/* How an SMP gets to a port, and the key that the port wants. */
typedef struct {
    uint64_t m_key;
    uint16_t lid; /* 0 for a directed route. */
    uint8_t hops;
    uint8_t path[SMP_MAX_HOPS + 1]; /* path[1] to path[hops] are the ports to leave by. */
} SmpRoute;

typedef struct {
    SmpRoute route; /* Of a received LID-routed SMP: `lid` is LID_PERMISSIVE, and the MAD's address has the sender. */
    uint8_t method; /* UMAD_METHOD_* */
    uint16_t attribute;
    uint32_t modifier;
    SmpData data;
} Smp;

/* Adds a hop. False, and no change, past SMP_MAX_HOPS. */
bool smp_route_extend(SmpRoute *route, uint8_t port);

void smp_encode(const Smp *smp, uint32_t tid, uint8_t mad[MAD_BYTES]);
/* False if it is no well-formed SMP. `status` comes without the direction bit. */
bool smp_decode(const uint8_t *mad, size_t size, Smp *smp, uint16_t *status);

/* Turn a received MAD, in place, into what is sent back. */
void smp_make_response(uint8_t mad[MAD_BYTES], uint16_t status, const SmpData *data);
void smp_make_repress(uint8_t mad[MAD_BYTES], uint64_t m_key);
