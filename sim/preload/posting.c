#include "preload/posting.h"

#include "preload/protocol.h"

#include <rdma/ib_user_mad.h>
#include <stdatomic.h>

enum { LIKENESS_BITS = 10, TID_BITS = 16 };
enum { AT_CLASS = 1, AT_METHOD = 3, AT_STATUS = 4, AT_HOP_COUNT = 7, AT_LOW_TID = 12, MAD_HEADER_BYTES = 24 };
enum { AT_RMPP_FLAGS = 26, AT_DR_LIDS = 32, AT_PATH = 128, AT_RETURN_PATH = 192, MAX_HOPS = 63 };
enum { CLASS_SA = 0x03, CLASS_DIRECTED = 0x81, METHOD_RESPONSE = 0x80, RMPP_ACTIVE = 1 };

static _Atomic uint64_t taken[1 << LIKENESS_BITS];
static _Atomic int in_flight[1 << TID_BITS]; /* Requests whose answer or timeout is unread, by a hash of the TID. */

static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    uint64_t word = 0;

    memcpy(&word, bytes, size);
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static struct ib_user_mad_hdr header_of(const void *umad)
{
    struct ib_user_mad_hdr header;

    memcpy(&header, umad, sizeof header);
    return header;
}

static const uint8_t *mad_of(const void *umad)
{
    return (const uint8_t *)umad + UMAD_HEADER_BYTES;
}

/* A hash of all that a refusal depends on, but for the TID. 0 for a write that must always wait. */
static uint64_t likeness(uint64_t device, const void *umad, size_t length)
{
    const uint8_t *mad = mad_of(umad);

    if (length != UMAD_BYTES || (mad[AT_CLASS] == CLASS_SA && (mad[AT_RMPP_FLAGS] & RMPP_ACTIVE)))
        return 0;
    struct ib_user_mad_hdr header = header_of(umad);
    uint64_t hash = mix(0, &device, sizeof device);
    hash = mix(hash, (uint32_t[]){header.id, header.pkey_index}, 8);
    hash = mix(hash, mad, AT_STATUS);
    if (mad[AT_CLASS] != CLASS_DIRECTED)
        return hash;
    hash = mix(hash, mad + AT_STATUS, 4);
    hash = mix(hash, mad + AT_DR_LIDS, 4);
    return mix(hash, (uint16_t[]){header.lid, mad[AT_PATH + 1], mad[AT_RETURN_PATH + (mad[AT_HOP_COUNT] & MAX_HOPS)]},
               6);
}

static _Atomic int *count_of(const void *umad)
{
    return &in_flight[mix(0, mad_of(umad) + AT_LOW_TID, 4) >> (64 - TID_BITS)];
}

static bool is_awaited(const void *umad, size_t length)
{
    return length >= UMAD_HEADER_BYTES + MAD_HEADER_BYTES && header_of(umad).timeout_ms > 0;
}

static void count_down(_Atomic int *count)
{
    for (int old = *count; old > 0 && !atomic_compare_exchange_weak(count, &old, old - 1);)
        continue;
}

bool posting_begin(uint64_t device, const void *umad, size_t length)
{
    uint64_t like = likeness(device, umad, length);
    int same_tids = is_awaited(umad, length) ? atomic_fetch_add(count_of(umad), 1) : like ? *count_of(umad) : 0;

    return like && same_tids == 0 && taken[like >> (64 - LIKENESS_BITS)] == like;
}

void posting_end(uint64_t device, const void *umad, size_t length, bool was_taken)
{
    uint64_t like = likeness(device, umad, length);

    if (was_taken && like)
        atomic_store_explicit(&taken[like >> (64 - LIKENESS_BITS)], like, memory_order_relaxed);
    if (!was_taken && is_awaited(umad, length))
        count_down(count_of(umad));
}

void posting_note_read(const void *umad, size_t length)
{
    if (length >= UMAD_HEADER_BYTES + MAD_HEADER_BYTES &&
        (header_of(umad).status || (mad_of(umad)[AT_METHOD] & METHOD_RESPONSE)))
        count_down(count_of(umad));
}

void posting_forget(void)
{
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
        taken[i] = 0;
}
