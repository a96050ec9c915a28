/* transport/buffer.h: MAD buffers and their pools. Any thread may take a buffer and any may release it. */
#pragma once
#include <glib.h>
#include <infiniband/umad.h>

#include "mad/smp.h"

typedef struct MadPool MadPool;

/* `header` and `mad` lie as libibumad wants them. */
typedef struct {
    MadPool *pool; /* NULL if it is larger than MAD_BYTES. */
    GList link;    /* For the MadQueue that holds it. */
    int64_t received_ms;
    size_t size; /* Bytes in `mad`. */
    _Alignas(8) uint8_t header[sizeof(struct ib_user_mad)];
    uint8_t mad[];
} MadBuffer;

typedef struct {
    unsigned capacity, in_use;
    unsigned low_water; /* The fewest that were ever free. */
    uint64_t exhausted; /* Times that it had none to give. */
} MadPoolCounters;

MadPool *mad_pool_new(void);
void mad_pool_free(MadPool *pool);                    /* Every buffer must be back. */
void mad_pool_fit(MadPool *pool, unsigned end_ports); /* Sets the capacity for a fabric of that size. */
MadPoolCounters mad_pool_counters(MadPool *pool);

MadBuffer *mad_pool_take(MadPool *pool); /* Zeroed, of MAD_BYTES. NULL if none is free. */
MadBuffer *mad_buffer_new(size_t size);  /* Zeroed, outside the pools: for an RMPP transfer. */
void mad_buffer_release(MadBuffer *buffer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MadBuffer, mad_buffer_release)

/* The far end: where it came from, or where it goes. A response reuses the request's address unchanged. */
static inline ib_mad_addr_t *mad_buffer_address(MadBuffer *buffer)
{
    return &((struct ib_user_mad *)buffer->header)->addr;
}
uint16_t mad_buffer_lid(const MadBuffer *buffer);
void mad_buffer_set_lid(MadBuffer *buffer, uint16_t lid);
/* Not 0 if this is a request of ours that the kernel hands back unanswered. */
int mad_buffer_status(const MadBuffer *buffer);
