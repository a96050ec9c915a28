#include "mad/sa_records.h"

#include <endian.h>

#include "mad/sa_tables.h"

#define PLAIN ClassPortInfo
static const SaComponent class_port_info[] = {
    FIELD(SA_IGNORED, 0, 8, base_version),   FIELD(SA_IGNORED, 8, 8, class_version),
    FIELD(SA_IGNORED, 16, 16, capabilities), FIELD(SA_IGNORED, 32, 27, capabilities2),
    FIELD(SA_IGNORED, 59, 5, response_time),
};
const SaLayout class_port_info_layout = LAYOUT(sizeof(struct umad_class_port_info), class_port_info);
#undef PLAIN

#define PLAIN PathRecord
static const SaComponent path_record[] = {
    FIELD(SA_NUMBER, 0, 64, service_id), /* It has two bits, which are only ever set together. */
    RESERVED(0, 64),
    FIELD(SA_GID, 64, 128, dgid),
    FIELD(SA_GID, 192, 128, sgid),
    FIELD(SA_NUMBER, 320, 16, dlid),
    FIELD(SA_NUMBER, 336, 16, slid),
    UNKEPT(SA_NUMBER, 352, 1), /* RawTraffic */
    RESERVED(353, 3),
    FIELD(SA_NUMBER, 356, 20, flow_label),
    FIELD(SA_NUMBER, 376, 8, hop_limit),
    FIELD(SA_NUMBER, 384, 8, traffic_class),
    FIELD(SA_REQUIRED, 392, 1, is_reversible),
    FIELD(SA_IGNORED, 393, 7, path_count),
    FIELD(SA_PKEY, 400, 16, pkey),
    FIELD(SA_NUMBER, 416, 12, qos_class),
    FIELD(SA_NUMBER, 428, 4, sl),
    SELECTED(SA_MTU, 432, mtu),
    SELECTED(SA_RATE, 440, rate),
    SELECTED(SA_LIFETIME, 448, lifetime),
    RESERVED(456, 8), /* Preference */
};
const SaLayout path_record_layout = LAYOUT(64, path_record);
#undef PLAIN

#define PLAIN MultiPathRecord
static const SaComponent multipath_record[] = {
    UNKEPT(SA_NUMBER, 0, 1), /* RawTraffic */
    RESERVED(1, 3),
    UNKEPT(SA_NUMBER, 4, 20), /* FlowLabel */
    UNKEPT(SA_NUMBER, 24, 8), /* HopLimit */
    UNKEPT(SA_NUMBER, 32, 8), /* TClass */
    UNKEPT(SA_NUMBER, 40, 1), /* Reversible */
    FIELD(SA_NUMBER, 41, 7, path_count),
    UNKEPT(SA_NUMBER, 48, 16), /* P_Key */
    UNKEPT(SA_NUMBER, 64, 12), /* QoSClass */
    UNKEPT(SA_NUMBER, 76, 4),  /* SL */
    UNKEPT(SA_NUMBER, 80, 2),  /* The selector and value of MTU, */
    UNKEPT(SA_NUMBER, 82, 6),
    UNKEPT(SA_NUMBER, 88, 2), /* of rate */
    UNKEPT(SA_NUMBER, 90, 6),
    UNKEPT(SA_NUMBER, 96, 2), /* and of lifetime. */
    UNKEPT(SA_NUMBER, 98, 6),
    FIELD(SA_NUMBER, 104, 8, service_id_high),
    RESERVED(112, 2), /* IndependenceSelector: paths always differ as much as they can. */
    RESERVED(114, 6),
    FIELD(SA_NUMBER, 120, 8, source_count),
    FIELD(SA_NUMBER, 128, 8, target_count),
    FIELD(SA_NUMBER, 136, 56, service_id_low),
};
const SaLayout multipath_record_layout = LAYOUT(24, multipath_record);
#undef PLAIN

bool multipath_gid(const SaData *data, size_t data_size, unsigned index, SaGid *gid)
{
    size_t at = multipath_record_layout.wire_size + index * sizeof *gid;

    if (at + sizeof *gid > data_size)
        return false;
    memcpy(gid, data->bytes + at, sizeof *gid);
    *gid = (SaGid){be64toh(gid->prefix), be64toh(gid->id)};
    return true;
}

uint64_t multipath_conditions(uint64_t mask, const SaData *data, SaData *path)
{
    enum { SHARED_COMPONENTS = 16, FIRST_IN_PATH = 6 }; /* RawTraffic to PacketLifeTime are in the same order. */
    MultiPathRecord record;

    sa_decode(&multipath_record_layout, mask, data, &record);
    sa_encode(&path_record_layout,
              &(PathRecord){.service_id = (uint64_t)record.service_id_high << 56 | record.service_id_low}, path);
    for (unsigned i = 0; i < SHARED_COMPONENTS; i++)
        sa_copy(&multipath_record_layout, i, data, &path_record_layout, FIRST_IN_PATH + i, path);
    return (mask & ((1U << SHARED_COMPONENTS) - 1)) << FIRST_IN_PATH |
           (mask & MULTIPATH_SERVICE_ID ? PATH_SERVICE_ID : 0);
}

#define PLAIN MemberRecord
static const SaComponent member_record[] = {
    FIELD(SA_GID, 0, 128, mgid),
    FIELD(SA_GID, 128, 128, port_gid),
    FIELD(SA_NUMBER, 256, 32, qkey),
    FIELD(SA_NUMBER, 288, 16, mlid),
    SELECTED(SA_MTU, 304, mtu),
    FIELD(SA_NUMBER, 312, 8, traffic_class),
    FIELD(SA_PKEY, 320, 16, pkey),
    SELECTED(SA_RATE, 336, rate),
    SELECTED(SA_LIFETIME, 344, lifetime),
    FIELD(SA_NUMBER, 352, 4, sl),
    FIELD(SA_NUMBER, 356, 20, flow_label),
    FIELD(SA_NUMBER, 376, 8, hop_limit),
    FIELD(SA_NUMBER, 384, 4, scope),
    FIELD(SA_REQUIRED, 388, 4, join_state),
    FIELD(SA_NUMBER, 392, 1, is_proxy),
};
const SaLayout member_record_layout = LAYOUT(sizeof(struct umad_sa_mcmember_record), member_record);
#undef PLAIN

#define PLAIN ServiceRecord
#define DATA_1(at, size)                                                                                               \
    {                                                                                                                  \
        SA_BYTES, (112 + (at)) * 8, (size)*8, offsetof(PLAIN, data) + (at), size                                       \
    }
#define DATA_2(at, size) DATA_1(at, size), DATA_1((at) + (size), size)
#define DATA_4(at, size) DATA_2(at, size), DATA_2((at) + 2 * (size), size)
#define DATA_8(at, size) DATA_4(at, size), DATA_4((at) + 4 * (size), size)
static const SaComponent service_record[] = {
    FIELD(SA_NUMBER, 0, 64, id),
    FIELD(SA_GID, 64, 128, gid),
    FIELD(SA_PKEY, 192, 16, pkey),
    RESERVED(208, 16),
    FIELD(SA_NUMBER, 224, 32, lease_s),
    FIELD(SA_BYTES, 256, 128, key),
    FIELD(SA_BYTES, 384, 512, name),
    DATA_8(0, 1),
    DATA_8(8, 1),
    DATA_8(16, 2),
    DATA_4(32, 4),
    DATA_2(48, 8),
};
const SaLayout service_record_layout = LAYOUT(176, service_record);
#undef PLAIN

#define PLAIN GuidRecord
#define ENTRY(index) FIELD(SA_NUMBER, 64 + 64 * (index), 64, guids[index])
static const SaComponent guid_record[] = {
    FIELD(SA_IGNORED, 0, 16, lid),
    FIELD(SA_NUMBER, 16, 8, block),
    RESERVED(24, 8),
    RESERVED(32, 32),
    ENTRY(0),
    ENTRY(1),
    ENTRY(2),
    ENTRY(3),
    ENTRY(4),
    ENTRY(5),
    ENTRY(6),
    ENTRY(7),
};
const SaLayout guid_record_layout = LAYOUT(72, guid_record);
#undef PLAIN

SmpData guid_block_encode(const uint64_t guids[GUID_BLOCK_GUIDS])
{
    SmpData data;

    for (size_t i = 0; i < GUID_BLOCK_GUIDS; i++)
        memcpy(data.bytes + i * sizeof *guids, &(uint64_t){htobe64(guids[i])}, sizeof *guids);
    return data;
}
