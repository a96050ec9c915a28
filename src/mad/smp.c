#include "mad/smp.h"

#include <string.h>

#include "mad/header.h"

enum { SMP_CLASS_VERSION = 1 };

bool smp_route_extend(SmpRoute *route, uint8_t port)
{
    if (route->hops >= SMP_MAX_HOPS)
        return false;
    route->path[++route->hops] = port;
    return true;
}

void smp_encode(const Smp *smp, uint32_t tid, uint8_t mad[MAD_BYTES])
{
    struct umad_smp wire = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .class_version = SMP_CLASS_VERSION,
        .method = smp->method,
        .tid = htobe64(tid),
        .attr_id = htobe16(smp->attribute),
        .attr_mod = htobe32(smp->modifier),
        .mkey = htobe64(smp->route.m_key),
    };

    if (smp->route.lid == 0) {
        wire.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
        wire.dr_slid = wire.dr_dlid = htobe16(LID_PERMISSIVE);
        wire.hop_cnt = smp->route.hops;
        memcpy(wire.initial_path + 1, smp->route.path + 1, smp->route.hops);
    }
    memcpy(wire.data, smp->data.bytes, sizeof wire.data);
    memcpy(mad, &wire, sizeof wire);
}

bool smp_decode(const uint8_t *mad, size_t size, Smp *smp, uint16_t *status)
{
    /* The return path is never read, and ibsim delivers only half of it. */
    const size_t needed = offsetof(struct umad_smp, return_path);
    struct umad_smp wire;
    MadHeader header;

    if (size < needed || !mad_header_decode(mad, size, &header) || !mad_header_is_smp(&header))
        return false;
    memcpy(&wire, mad, needed);
    if (wire.class_version != SMP_CLASS_VERSION)
        return false;

    SmpRoute route = {.m_key = be64toh(wire.mkey), .lid = LID_PERMISSIVE};

    if (header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
        bool is_returning = be16toh(wire.status) & UMAD_SMP_DIRECTION;

        if (wire.hop_cnt > SMP_MAX_HOPS || is_returning != mad_header_is_response(&header))
            return false;
        route.lid = 0;
        route.hops = wire.hop_cnt;
        memcpy(route.path + 1, wire.initial_path + 1, wire.hop_cnt);
    }
    *smp = (Smp){.route = route, .method = header.method, .attribute = header.attribute, .modifier = header.modifier};
    memcpy(smp->data.bytes, wire.data, sizeof wire.data);
    *status = header.status;
    return true;
}

void smp_make_response(uint8_t mad[MAD_BYTES], uint16_t status, const SmpData *data)
{
    mad_header_make_response(mad, status);
    if (data)
        memcpy(mad + offsetof(struct umad_smp, data), data->bytes, sizeof data->bytes);
}

void smp_make_repress(uint8_t mad[MAD_BYTES], uint64_t m_key)
{
    struct umad_smp wire;

    memcpy(&wire, mad, sizeof wire);
    wire.method = UMAD_METHOD_TRAP_REPRESS;
    wire.status = 0;
    wire.mkey = htobe64(m_key);
    memcpy(mad, &wire, sizeof wire);
}
