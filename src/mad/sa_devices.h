/* mad/sa_devices.h: the subnet administrator's records of what nodes, ports and switches hold. Pure functions.
 * The matcher ignores their LIDs: any LID of a port names it, which only the fabric can tell. */
#pragma once
#include "mad/sa_layout.h"
#include "mad/smp.h"

enum { RECORD_LID = 1 << 0 }; /* In the mask of each of these. */

typedef struct {
    SmpData attribute; /* NodeInfo. */
    uint64_t node_guid, port_guid;
    uint16_t lid;
    uint8_t port;
    char description[SMP_DATA_BYTES];
} NodeRecord;

enum { NODE_RECORD_NODE_GUID = 1 << 7, NODE_RECORD_PORT_GUID = 1 << 8 };

extern const SaLayout node_record_layout;

/* An attribute, with as much as it takes to say which one. */
typedef struct {
    SmpData attribute;
    uint16_t lid, block;
    uint8_t port, input_port, position, options;
} DeviceRecord;

enum { PORT_RECORD_M_KEY = 1 << 3, PORT_RECORD_KNOWS_EXTENDED_SPEEDS = 0x80 };
/* The components that say which part of a device is meant. */
enum {
    PORT_RECORD_PORT = 1 << 1,
    LFT_RECORD_BLOCK = 1 << 1,
    SL_TO_VL_RECORD_INPUT = 1 << 1,
    SL_TO_VL_RECORD_PORT = 1 << 2,
    ARBITRATION_RECORD_PORT = 1 << 1,
};

extern const SaLayout port_record_layout, switch_record_layout, lft_record_layout, mft_record_layout,
    pkey_record_layout, sl_to_vl_record_layout, arbitration_record_layout, manager_record_layout;

/* `shows_qdr` is for a requester that knows no extended speed: a link that has one then looks like QDR. */
SmpData port_info_for_record(const SmpData *answer, uint8_t local_port, bool shows_qdr);
uint16_t sl_to_vl_dropped_sls(const uint8_t *table); /* A bit for each SL that it maps to VL 15. */
unsigned port_info_guid_capacity(const SmpData *answer);

typedef struct {
    uint16_t lid, to_lid;
    uint8_t port, to_port;
} LinkRecord;

enum { LINK_TO_LID = 1 << 3 };

extern const SaLayout link_record_layout;
