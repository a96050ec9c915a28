/* mad/sa_layout.h: a record of the subnet administrator as a table of its components, one for each bit of the
 * component mask. One encoder, one decoder and one matcher serve every record. Pure functions. */
#pragma once
#include <infiniband/umad_sa.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SA_ALL_COMPONENTS UINT64_MAX
/* In a mask, beyond every component: capability masks match if they have the query's bits, whatever others. */
#define SA_MATCH_BITWISE (UINT64_C(1) << 63)

/* A record in wire order. Only mad/ looks inside. The spare bytes let any field be read as part of a whole word. */
typedef struct {
    _Alignas(8) uint8_t bytes[UMAD_LEN_SA_DATA + sizeof(uint64_t)];
} SaData;

typedef struct {
    uint64_t prefix, id;
} SaGid;

typedef enum {
    SA_IGNORED, /* Reserved, or no condition on a record. */
    SA_NUMBER,  /* Up to 64 bits. */
    SA_GID,
    SA_BYTES,
    SA_TEXT,         /* Equal up to the first 0. */
    SA_CAPABILITIES, /* A number, or with SA_MATCH_BITWISE as SA_REQUIRED. */
    SA_PKEY,         /* Equal but for the membership bit. */
    SA_REQUIRED,     /* Each bit that the query sets is set in the record. */
    /* These follow their selector, and are a condition only if the mask has both. */
    SA_MTU,
    SA_RATE,
    SA_LIFETIME,
} SaRule;

typedef struct {
    SaRule rule;
    uint16_t bit, bits;    /* On the wire. */
    uint16_t offset, size; /* In the plain struct. A size of 0: it has no member there. */
} SaComponent;

typedef struct {
    size_t wire_size; /* A multiple of 8. */
    size_t plain_size;
    const SaComponent *components;
    unsigned count; /* Below 64. Bits of a mask beyond these are ignored. */
    struct {
        uint16_t at, size, offset;
    } attribute; /* Bytes that are in wire order already. Components with a member are encoded over them. */
} SaLayout;

void sa_encode(const SaLayout *layout, const void *plain, SaData *data);
/* Components outside `mask` come out as 0, whatever the sender left in them. */
void sa_decode(const SaLayout *layout, uint64_t mask, const SaData *data, void *plain);
void sa_erase(const SaLayout *layout, uint64_t mask, SaData *data);
size_t sa_extent(const SaLayout *layout, uint64_t mask); /* The bytes that it takes to hold those components. */
/* Copies a component of up to 64 bits to one of the same width in another record. Both are bits of a mask. */
void sa_copy(const SaLayout *layout, unsigned component, const SaData *data, const SaLayout *to_layout,
             unsigned to_component, SaData *to);

bool sa_matches(const SaLayout *layout, uint64_t mask, const SaData *query, const SaData *record);
/* Lowers the record's MTU, rate and lifetime where the query selects less than they are. */
void sa_narrow(const SaLayout *layout, uint64_t mask, const SaData *query, SaData *record);

enum { SA_MTU_256 = 1, SA_MTU_4096 = 5 };

unsigned sa_mtu_bytes(uint8_t mtu);    /* 0 for an invalid code. */
uint32_t sa_rate_mbps(uint8_t rate);   /* 0 for an invalid code. */
uint8_t sa_rate_within(uint32_t mbps); /* The fastest rate that is not above `mbps`, or else the slowest. */
