#include "mad/sa_notices.h"

#include <endian.h>

#include "mad/header.h"
#include "mad/sa_tables.h"

/* `in` leads to the InformInfo in the plain struct. */
#define INFORM_INFO(bit, in)                                                                                           \
    FIELD(SA_GID, bit, 128, in gid), FIELD(SA_NUMBER, (bit) + 128, 16, in first_lid),                                  \
        FIELD(SA_NUMBER, (bit) + 144, 16, in last_lid), RESERVED((bit) + 160, 16),                                     \
        FIELD(SA_NUMBER, (bit) + 176, 8, in is_generic), FIELD(SA_NUMBER, (bit) + 184, 8, in subscribes),              \
        FIELD(SA_NUMBER, (bit) + 192, 16, in type), FIELD(SA_NUMBER, (bit) + 208, 16, in trap),                        \
        FIELD(SA_NUMBER, (bit) + 224, 24, in qpn), RESERVED((bit) + 248, 3),                                           \
        FIELD(SA_NUMBER, (bit) + 251, 5, in response_time), RESERVED((bit) + 256, 8),                                  \
        FIELD(SA_NUMBER, (bit) + 264, 24, in producer)

#define PLAIN InformInfo
static const SaComponent inform_info[] = {INFORM_INFO(0, )};
const SaLayout inform_info_layout = LAYOUT(40, inform_info);
#undef PLAIN

#define PLAIN InformRecord
static const SaComponent inform_record[] = {
    FIELD(SA_GID, 0, 128, subscriber),
    FIELD(SA_NUMBER, 128, 16, number),
    RESERVED(144, 48),
    INFORM_INFO(192, info.),
};
const SaLayout inform_record_layout = LAYOUT(64, inform_record);
#undef PLAIN

#define PLAIN SaNotice
#define NOTICE_HEAD                                                                                                    \
    FIELD(SA_NUMBER, 0, 1, is_generic), FIELD(SA_NUMBER, 1, 7, type), FIELD(SA_NUMBER, 8, 24, producer),               \
        FIELD(SA_NUMBER, 32, 16, trap), FIELD(SA_NUMBER, 48, 16, issuer_lid), FIELD(SA_GID, 512, 128, issuer)
static const SaComponent forwarded[] = {NOTICE_HEAD};
static const SaComponent own[] = {NOTICE_HEAD, FIELD(SA_GID, 128, 128, subject)};
static const SaLayout forwarded_layout = LAYOUT_AROUND(80, forwarded, 0, SMP_DATA_BYTES);
static const SaLayout own_layout = LAYOUT(80, own);
#undef PLAIN

SaNotice sa_notice_of_trap(const SmpData *trap)
{
    SaData data = {0};
    SaNotice notice;

    memcpy(data.bytes, trap->bytes, sizeof trap->bytes);
    sa_decode(&forwarded_layout, SA_ALL_COMPONENTS, &data, &notice);
    notice.attribute = *trap;
    return notice;
}

SaNotice sa_notice_of_event(uint16_t trap, SaGid subject)
{
    enum { TYPE_SUBNET_MANAGEMENT = 3, PRODUCER_CLASS_MANAGER = 4 };

    return (SaNotice){.subject = subject,
                      .producer = PRODUCER_CLASS_MANAGER,
                      .trap = trap,
                      .type = TYPE_SUBNET_MANAGEMENT,
                      .is_generic = true};
}

void sa_report_encode(const SaNotice *notice, uint32_t tid, uint8_t mad[MAD_BYTES])
{
    const SaLayout *layout = notice->subject.prefix || notice->subject.id ? &own_layout : &forwarded_layout;
    struct umad_sa_packet *packet = (void *)mad;
    SaData data;

    *packet = (struct umad_sa_packet){.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                                                  .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                                  .class_version = UMAD_SA_CLASS_VERSION,
                                                  .method = UMAD_METHOD_REPORT,
                                                  .tid = htobe64(tid),
                                                  .attr_id = htobe16(UMAD_ATTR_NOTICE)},
                                      .attr_offset = htobe16((uint16_t)(layout->wire_size / 8))};
    sa_encode(layout, notice, &data);
    memcpy(packet->data, data.bytes, layout->wire_size);
}

bool sa_report_answer_decode(const uint8_t *mad, size_t size, uint32_t *tid)
{
    MadHeader header;

    if (!mad_header_decode(mad, size, &header) || header.method != UMAD_METHOD_REPORT_RESP)
        return false;
    *tid = header.tid;
    return true;
}
