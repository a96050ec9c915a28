#include "mad/header.h"

#include <infiniband/umad_sm.h>
#include <string.h>

static uint16_t direction_bit(uint8_t mgmt_class)
{
    return mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? UMAD_SMP_DIRECTION : 0;
}

bool mad_header_decode(const uint8_t *mad, size_t size, MadHeader *header)
{
    struct umad_hdr wire;

    if (size < sizeof wire)
        return false;
    memcpy(&wire, mad, sizeof wire);
    *header = (MadHeader){
        .mgmt_class = wire.mgmt_class,
        .method = wire.method,
        .status = (uint16_t)(be16toh(wire.status) & ~direction_bit(wire.mgmt_class)),
        .attribute = be16toh(wire.attr_id),
        .modifier = be32toh(wire.attr_mod),
        .tid = (uint32_t)be64toh(wire.tid),
    };
    return wire.base_version == UMAD_BASE_VERSION;
}

bool mad_header_is_smp(const MadHeader *header)
{
    return header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED || header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

bool mad_header_is_response(const MadHeader *header)
{
    return header->method & UMAD_METHOD_RESP_MASK;
}

bool mad_header_is_get_or_set(const MadHeader *header)
{
    return header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET;
}

void mad_header_set_tid(uint8_t *mad, uint32_t tid)
{
    memcpy(mad + offsetof(struct umad_hdr, tid), &(uint64_t){htobe64(tid)}, sizeof(uint64_t));
}

void mad_header_make_response(uint8_t *mad, uint16_t status)
{
    struct umad_hdr wire;

    memcpy(&wire, mad, sizeof wire);
    wire.method = UMAD_METHOD_GET_RESP;
    wire.status = htobe16(status | direction_bit(wire.mgmt_class));
    memcpy(mad, &wire, sizeof wire);
}
