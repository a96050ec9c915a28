#include "mad/sa_devices.h"

#include <infiniband/mad.h>

#include "mad/qos_tables.h"
#include "mad/sa_tables.h"

#define LID FIELD(SA_IGNORED, 0, 16, lid)
/* A field of an attribute that starts at byte 4 of its record. */
#define INNER(bit, bits) UNKEPT(SA_NUMBER, 32 + (bit), bits)
#define WHOLE(byte, bytes) UNKEPT(SA_BYTES, 8 * (byte), 8 * (bytes))

#define PLAIN NodeRecord
static const SaComponent node_record[] = {
    LID,
    RESERVED(16, 16),
    INNER(0, 8),   /* BaseVersion */
    INNER(8, 8),   /* ClassVersion */
    INNER(16, 8),  /* NodeType */
    INNER(24, 8),  /* NumPorts */
    INNER(32, 64), /* SystemImageGUID */
    FIELD(SA_NUMBER, 128, 64, node_guid),
    FIELD(SA_NUMBER, 192, 64, port_guid),
    INNER(224, 16), /* PartitionCap */
    INNER(240, 16), /* DeviceID */
    INNER(256, 32), /* Revision */
    FIELD(SA_NUMBER, 320, 8, port),
    INNER(296, 24), /* VendorID */
    FIELD(SA_TEXT, 352, 512, description),
};
const SaLayout node_record_layout = LAYOUT_AROUND(112, node_record, 4, 40);
#undef PLAIN

#define PLAIN DeviceRecord
static const SaComponent port_record[] = {
    LID,
    FIELD(SA_NUMBER, 16, 8, port),
    FIELD(SA_IGNORED, 24, 8, options),
    INNER(0, 64),   /* M_Key */
    INNER(64, 64),  /* GidPrefix */
    INNER(128, 16), /* LID */
    INNER(144, 16), /* MasterSMLID */
    UNKEPT(SA_CAPABILITIES, 32 + 160, 32),
    INNER(192, 16), /* DiagCode */
    INNER(208, 16), /* M_KeyLeasePeriod */
    INNER(224, 8),  /* LocalPortNum */
    INNER(232, 8),  /* LinkWidthEnabled */
    INNER(240, 8),  /* LinkWidthSupported */
    INNER(248, 8),  /* LinkWidthActive */
    INNER(256, 4),  /* LinkSpeedSupported */
    INNER(260, 4),  /* PortState */
    INNER(264, 4),  /* PortPhysicalState */
    INNER(268, 4),  /* LinkDownDefaultState */
    INNER(272, 2),  /* M_KeyProtectBits */
    RESERVED(32 + 274, 3),
    INNER(277, 3),  /* LMC */
    INNER(280, 4),  /* LinkSpeedActive */
    INNER(284, 4),  /* LinkSpeedEnabled */
    INNER(288, 4),  /* NeighborMTU */
    INNER(292, 4),  /* MasterSMSL */
    INNER(296, 4),  /* VLCap */
    INNER(300, 4),  /* InitType */
    INNER(304, 8),  /* VLHighLimit */
    INNER(312, 8),  /* VLArbitrationHighCap */
    INNER(320, 8),  /* VLArbitrationLowCap */
    INNER(328, 4),  /* InitTypeReply */
    INNER(332, 4),  /* MTUCap */
    INNER(336, 3),  /* VLStallCount */
    INNER(339, 5),  /* HOQLife */
    INNER(344, 4),  /* OperationalVLs */
    INNER(348, 1),  /* PartitionEnforcementInbound */
    INNER(349, 1),  /* PartitionEnforcementOutbound */
    INNER(350, 1),  /* FilterRawInbound */
    INNER(351, 1),  /* FilterRawOutbound */
    INNER(352, 16), /* M_KeyViolations */
    INNER(368, 16), /* P_KeyViolations */
    INNER(384, 16), /* Q_KeyViolations */
    INNER(400, 8),  /* GUIDCap */
    INNER(408, 1),  /* ClientReregister */
    INNER(409, 2),  /* MulticastPKeyTrapSuppressionEnabled */
    INNER(411, 5),  /* SubnetTimeOut */
    RESERVED(32 + 416, 3),
    INNER(419, 5),  /* RespTimeValue */
    INNER(424, 4),  /* LocalPhyErrors */
    INNER(428, 4),  /* OverrunErrors */
    INNER(432, 16), /* MaxCreditHint */
    RESERVED(32 + 448, 8),
    INNER(456, 24), /* LinkRoundTripLatency */
    UNKEPT(SA_CAPABILITIES, 32 + 480, 16),
    INNER(496, 4), /* LinkSpeedExtActive */
    INNER(500, 4), /* LinkSpeedExtSupported */
    RESERVED(32 + 504, 3),
    INNER(507, 5), /* LinkSpeedExtEnabled */
};
const SaLayout port_record_layout = LAYOUT_AROUND(72, port_record, 4, 64);

static const SaComponent switch_record[] = {
    LID,
    RESERVED(16, 16),
    INNER(0, 16),   /* LinearFDBCap */
    INNER(16, 16),  /* RandomFDBCap */
    INNER(32, 16),  /* MulticastFDBCap */
    INNER(48, 16),  /* LinearFDBTop */
    INNER(64, 8),   /* DefaultPort */
    INNER(72, 8),   /* DefaultMulticastPrimaryPort */
    INNER(80, 8),   /* DefaultMulticastNotPrimaryPort */
    INNER(88, 5),   /* LifeTimeValue */
    INNER(93, 1),   /* PortStateChange */
    INNER(94, 2),   /* OptimizedSLtoVLMappingProgramming */
    INNER(96, 16),  /* LIDsPerPort */
    INNER(112, 16), /* PartitionEnforcementCap */
    INNER(128, 1),  /* InboundEnforcementCap */
    INNER(129, 1),  /* OutboundEnforcementCap */
    INNER(130, 1),  /* FilterRawInboundCap */
    INNER(131, 1),  /* FilterRawOutboundCap */
    INNER(132, 1),  /* EnhancedPort0 */
    RESERVED(32 + 133, 11),
    INNER(144, 16), /* MulticastFDBTop */
};
const SaLayout switch_record_layout = LAYOUT_AROUND(24, switch_record, 4, 20);

static const SaComponent lft_record[] = {LID, FIELD(SA_NUMBER, 16, 16, block), RESERVED(32, 32), WHOLE(8, 64)};
const SaLayout lft_record_layout = LAYOUT_AROUND(72, lft_record, 8, 64);

static const SaComponent mft_record[] = {
    LID,          FIELD(SA_NUMBER, 16, 4, position), RESERVED(20, 3), FIELD(SA_NUMBER, 23, 9, block), RESERVED(32, 32),
    WHOLE(8, 64),
};
const SaLayout mft_record_layout = LAYOUT_AROUND(72, mft_record, 8, 64);

static const SaComponent pkey_record[] = {
    LID, FIELD(SA_NUMBER, 16, 16, block), FIELD(SA_NUMBER, 32, 8, port), RESERVED(40, 24), WHOLE(8, 64),
};
const SaLayout pkey_record_layout = LAYOUT_AROUND(72, pkey_record, 8, 64);

static const SaComponent sl_to_vl_record[] = {
    LID, FIELD(SA_NUMBER, 16, 8, input_port), FIELD(SA_NUMBER, 24, 8, port), RESERVED(32, 32), WHOLE(8, SL2VL_BYTES),
};
const SaLayout sl_to_vl_record_layout = LAYOUT_AROUND(16, sl_to_vl_record, 8, SL2VL_BYTES);

static const SaComponent arbitration_record[] = {
    LID, FIELD(SA_NUMBER, 16, 8, port), FIELD(SA_NUMBER, 24, 8, block), RESERVED(32, 32), WHOLE(8, 64),
};
const SaLayout arbitration_record_layout = LAYOUT_AROUND(72, arbitration_record, 8, 64);

static const SaComponent manager_record[] = {
    LID,
    RESERVED(16, 16),
    INNER(0, 64),   /* GUID */
    INNER(64, 64),  /* SM_Key */
    INNER(128, 32), /* ActCount */
    INNER(160, 4),  /* Priority */
    INNER(164, 4),  /* SMState */
};
const SaLayout manager_record_layout = LAYOUT_AROUND(32, manager_record, 4, 21);
#undef PLAIN

#define PLAIN LinkRecord
static const SaComponent link_record[] = {
    LID,
    FIELD(SA_NUMBER, 16, 8, port),
    FIELD(SA_NUMBER, 24, 8, to_port),
    FIELD(SA_IGNORED, 32, 16, to_lid),
};
const SaLayout link_record_layout = LAYOUT(8, link_record);
#undef PLAIN

SmpData port_info_for_record(const SmpData *answer, uint8_t local_port, bool shows_qdr)
{
    enum { QDR = 4 };
    SmpData data = *answer;
    void *bytes = data.bytes;

    mad_set_field(bytes, 0, IB_PORT_LOCAL_PORT_F, local_port);
    if (shows_qdr && mad_get_field(bytes, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F)) {
        mad_set_field(bytes, 0, IB_PORT_LINK_SPEED_ACTIVE_F, QDR);
        mad_set_field(bytes, 0, IB_PORT_LINK_SPEED_ENABLED_F,
                      mad_get_field(bytes, 0, IB_PORT_LINK_SPEED_ENABLED_F) | QDR);
        mad_set_field(bytes, 0, IB_PORT_LINK_SPEED_SUPPORTED_F,
                      mad_get_field(bytes, 0, IB_PORT_LINK_SPEED_SUPPORTED_F) | QDR);
    }
    return data;
}

uint16_t sl_to_vl_dropped_sls(const uint8_t *table)
{
    unsigned dropped = 0;

    for (unsigned sl = 0; sl < 2 * SL2VL_BYTES; sl++)
        dropped |= (unsigned)((table[sl / 2] >> (sl % 2 ? 0 : 4) & 0xf) == 0xf) << sl;
    return (uint16_t)dropped;
}

unsigned port_info_guid_capacity(const SmpData *answer)
{
    return mad_get_field((void *)answer->bytes, 0, IB_PORT_GUID_CAP_F);
}
