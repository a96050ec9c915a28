/* mad/sa_records.h: the subnet administrator's records as plain structs, with their layouts and component masks.
 * MTU, rate and lifetime are wire codes without their selectors. */
#pragma once
#include <infiniband/umad_sa_mcm.h>

#include "mad/sa_layout.h"
#include "mad/smp.h"

typedef struct {
    uint32_t capabilities2;
    uint16_t capabilities;
    uint8_t base_version, class_version;
    uint8_t response_time; /* 4.096 us x 2^n */
} ClassPortInfo;

enum { SA_CAPABILITY2_SEND_ONLY_FULL = 1 << 12, SA_CAPABILITY2_2X = 1 << 13, SA_CAPABILITY2_HDR = 1 << 15 };
/* umad_sa.h has the others. */

extern const SaLayout class_port_info_layout;

typedef struct {
    uint64_t service_id;
    SaGid dgid, sgid;
    uint32_t flow_label;
    uint16_t dlid, slid, pkey, qos_class;
    uint8_t hop_limit, traffic_class, path_count, sl, mtu, rate, lifetime;
    bool is_reversible;
} PathRecord;

enum {
    PATH_SERVICE_ID = 3 << 0,
    PATH_DGID = 1 << 2,
    PATH_SGID = 1 << 3,
    PATH_DLID = 1 << 4,
    PATH_SLID = 1 << 5,
    PATH_HOP_LIMIT = 1 << 9,
    PATH_PKEY = 1 << 13,
    PATH_QOS_CLASS = 1 << 14,
    PATH_SL = 1 << 15,
};

extern const SaLayout path_record_layout;

/* What a MultiPathRecord has beyond a PathRecord. Its GIDs follow it, the sources first. */
typedef struct {
    uint64_t service_id_low;
    uint8_t service_id_high, path_count, source_count, target_count;
} MultiPathRecord;

enum { MULTIPATH_SERVICE_ID = 1 << 16 | 1 << 21, MULTIPATH_COUNTS = 3 << 19 };

extern const SaLayout multipath_record_layout;

bool multipath_gid(const SaData *data, size_t data_size, unsigned index, SaGid *gid); /* False past the end. */
/* Turns its conditions into those of a path query, and returns that query's mask. */
uint64_t multipath_conditions(uint64_t mask, const SaData *data, SaData *path);

typedef struct {
    SaGid mgid, port_gid;
    uint32_t qkey, flow_label;
    uint16_t mlid, pkey;
    uint8_t mtu, rate, lifetime, sl, traffic_class, hop_limit, scope, join_state;
    bool is_proxy;
} MemberRecord;

enum {
    MEMBER_MGID = UMAD_SA_MCM_COMP_MASK_MGID,
    MEMBER_PORT_GID = UMAD_SA_MCM_COMP_MASK_PORT_GID,
    MEMBER_MLID = UMAD_SA_MCM_COMP_MASK_MLID,
    MEMBER_SCOPE = UMAD_SA_MCM_COMP_MASK_SCOPE,
    /* What is the member's own, and not the group's. */
    MEMBER_OWN = MEMBER_PORT_GID | UMAD_SA_MCM_COMP_MASK_JOIN_STATE | UMAD_SA_MCM_COMP_MASK_PROXY_JOIN,
    MEMBER_TO_JOIN = MEMBER_MGID | MEMBER_PORT_GID | UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
    MEMBER_TO_CREATE = UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_SL |
                       UMAD_SA_MCM_COMP_MASK_FLOW_LABEL | UMAD_SA_MCM_COMP_MASK_TCLASS,
};

extern const SaLayout member_record_layout;

#define SERVICE_ENDLESS UINT32_MAX

typedef struct {
    uint64_t id;
    SaGid gid;
    uint32_t lease_s;
    uint16_t pkey;
    uint8_t key[16], name[64], data[64]; /* Only their users give these a meaning. */
} ServiceRecord;

enum { SERVICE_ID = 1 << 0, SERVICE_GID = 1 << 1, SERVICE_LEASE = 1 << 4, SERVICE_KEY = 1 << 5 };

extern const SaLayout service_record_layout;

enum { GUID_BLOCK_GUIDS = 8 };

typedef struct {
    uint64_t guids[GUID_BLOCK_GUIDS];
    uint16_t lid;
    uint8_t block;
} GuidRecord;

enum { GUID_LID = 1 << 0, GUID_BLOCK = 1 << 1, GUID_FIRST_ENTRY = 1 << 4 };

extern const SaLayout guid_record_layout;

SmpData guid_block_encode(const uint64_t guids[GUID_BLOCK_GUIDS]); /* As the attribute GUIDInfo. */
