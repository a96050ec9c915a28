/* mad/sa_packet.h: the subnet administrator's requests and responses, between their wire form and plain structs. */
#pragma once
#include "mad/sa_layout.h"

enum { SA_HEADER_BYTES = offsetof(struct umad_sa_packet, data) };

/* None is BUSY, which Linux takes as final. */
typedef enum {
    SA_OK = UMAD_STATUS_SUCCESS,
    SA_BAD_VERSION = UMAD_STATUS_BAD_VERSION,
    SA_BAD_METHOD = UMAD_STATUS_METHOD_NOT_SUPPORTED,
    SA_UNSUPPORTED = UMAD_STATUS_ATTR_NOT_SUPPORTED, /* The attribute, or this method for it. */
    SA_NO_RESOURCES = UMAD_SA_STATUS_NO_RESOURCES << 8,
    SA_INVALID = UMAD_SA_STATUS_REQ_INVALID << 8,
    SA_NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
    SA_TOO_MANY_RECORDS = UMAD_SA_STATUS_TOO_MANY_RECORDS << 8,
    SA_INVALID_GID = UMAD_SA_STATUS_INVALID_GID << 8,
    SA_TOO_FEW_COMPONENTS = UMAD_SA_STATUS_INSUF_COMPS << 8,
    SA_DENIED = UMAD_SA_STATUS_REQ_DENIED << 8,
} SaStatus;

typedef struct {
    uint64_t tid, sm_key, mask;
    uint32_t modifier;
    uint16_t attribute;
    uint8_t method;
    bool has_known_version;
    size_t data_size; /* What arrived of `data`. The rest is 0. */
    SaData data;
} SaRequest;

/* False if it is too short, of another class, or nothing that expects a response. */
bool sa_request_decode(const uint8_t *mad, size_t size, SaRequest *request);

bool sa_request_wants_table(const SaRequest *request);

/* The bytes of a response that holds `count` records. */
size_t sa_response_size(const SaRequest *request, SaStatus status, size_t record_size, size_t count);
/* Fills that many bytes of `mad`. A table is one RMPP transfer, which the kernel cuts into segments.
 * `records` is NULL if they lie behind the header already. */
void sa_response_encode(const SaRequest *request, SaStatus status, const void *records, size_t record_size,
                        size_t count, uint8_t *mad);
