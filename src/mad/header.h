/* mad/header.h: the header that MADs of every class share. No state; for any thread. */
#pragma once
#include <infiniband/umad_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t mgmt_class, method;
    uint16_t status; /* Without a directed SMP's direction bit. */
    uint16_t attribute;
    uint32_t modifier;
    uint32_t tid; /* The low half: the kernel owns the high one. */
} MadHeader;

/* False if it is too short, or of an unknown base version. */
bool mad_header_decode(const uint8_t *mad, size_t size, MadHeader *header);

bool mad_header_is_smp(const MadHeader *header);
bool mad_header_is_response(const MadHeader *header);
bool mad_header_is_get_or_set(const MadHeader *header);

void mad_header_set_tid(uint8_t *mad, uint32_t tid);
/* Turns a received Get or Set, in place, into its GetResp. */
void mad_header_make_response(uint8_t *mad, uint16_t status);
