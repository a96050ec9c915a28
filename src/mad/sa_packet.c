#include "mad/sa_packet.h"

#include <endian.h>
#include <glib.h>
#include <string.h>

enum { RMPP_TYPE_DATA = 1 };

bool sa_request_decode(const uint8_t *mad, size_t size, SaRequest *request)
{
    const struct umad_sa_packet *packet = (const void *)mad;
    const struct umad_hdr *header = &packet->mad_hdr;

    if (size < SA_HEADER_BYTES || header->mgmt_class != UMAD_CLASS_SUBN_ADM || header->method & UMAD_METHOD_RESP_MASK ||
        header->method == UMAD_METHOD_SEND || header->method == UMAD_METHOD_TRAP ||
        header->method == UMAD_METHOD_TRAP_REPRESS)
        return false;
    memcpy(&request->sm_key, packet->sm_key, sizeof request->sm_key);
    request->sm_key = be64toh(request->sm_key);
    request->tid = be64toh(header->tid);
    request->mask = be64toh(packet->comp_mask);
    request->modifier = be32toh(header->attr_mod);
    request->attribute = be16toh(header->attr_id);
    request->method = header->method;
    request->has_known_version =
        header->base_version == UMAD_BASE_VERSION && header->class_version == UMAD_SA_CLASS_VERSION;
    request->data_size = MIN(size - SA_HEADER_BYTES, UMAD_LEN_SA_DATA);
    memcpy(request->data.bytes, packet->data, request->data_size);
    memset(request->data.bytes + request->data_size, 0, sizeof request->data - request->data_size);
    return true;
}

bool sa_request_wants_table(const SaRequest *request)
{
    return request->method == UMAD_SA_METHOD_GET_TABLE || request->method == UMAD_SA_METHOD_GET_MULTI;
}

static bool is_table(const SaRequest *request, SaStatus status)
{
    return status == SA_OK && sa_request_wants_table(request);
}

size_t sa_response_size(const SaRequest *request, SaStatus status, size_t record_size, size_t count)
{
    return is_table(request, status) ? SA_HEADER_BYTES + record_size * count : sizeof(struct umad_sa_packet);
}

void sa_response_encode(const SaRequest *request, SaStatus status, const void *records, size_t record_size,
                        size_t count, uint8_t *mad)
{
    struct umad_sa_packet *packet = (void *)mad;
    uint8_t method = request->method == UMAD_METHOD_SET ? UMAD_METHOD_GET : request->method;
    bool has_paths = status == SA_OK && method == UMAD_SA_METHOD_GET_MULTI;

    memset(mad, 0, sa_response_size(request, status, record_size, 0));
    packet->mad_hdr = (struct umad_hdr){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_ADM,
        .class_version = UMAD_SA_CLASS_VERSION,
        .method = method | UMAD_METHOD_RESP_MASK,
        .status = htobe16((uint16_t)status),
        .tid = htobe64(request->tid),
        .attr_id = htobe16(has_paths ? UMAD_SA_ATTR_PATH_REC : request->attribute),
        .attr_mod = htobe32(request->modifier),
    };
    if (is_table(request, status))
        packet->rmpp_hdr = (struct umad_rmpp_hdr){
            .rmpp_version = UMAD_RMPP_VERSION, .rmpp_type = RMPP_TYPE_DATA, .rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE};
    packet->comp_mask = htobe64(request->mask);
    if (status != SA_OK || !count)
        return;
    packet->attr_offset = htobe16((uint16_t)(record_size / 8));
    if (records)
        memcpy(mad + SA_HEADER_BYTES, records, record_size * count);
}
