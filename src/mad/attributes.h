/* mad/attributes.h: the attributes of subnet management, between their wire form and plain structs. */
#pragma once
#include "mad/smp.h"

enum { LID_UNICAST_LAST = 0xbfff, MLID_FIRST = 0xc000, MLID_LAST = 0xfffe };

typedef enum { NODE_CA = 1, NODE_SWITCH, NODE_ROUTER } NodeType;

typedef struct {
    uint64_t guid, port_guid;
    NodeType type;
    uint16_t pkey_capacity;
    uint8_t port_count;
    uint8_t entry_port; /* The port by which the request came in. */
} NodeInfo;

NodeInfo node_info_decode(const SmpData *data);
/* Without what depends on the port that was asked, so that every way to a node gives the same bytes. */
SmpData node_info_of_node(const SmpData *data);

typedef enum { PORT_KEEP_STATE, PORT_DOWN, PORT_INIT, PORT_ARMED, PORT_ACTIVE } PortState;

enum {
    CAPABILITY_IS_SM = 1 << 1,
    CAPABILITY_SL_MAPPING = 1 << 6,
    CAPABILITY_EXTENDED_SPEEDS = 1 << 14,
    CAPABILITY_REREGISTER = 1 << 25,
    CAPABILITY_MFT_TOP = 1 << 30,
};

/* Each has a bit for every width or speed. */
typedef struct {
    uint8_t widths, speeds, extended_speeds;
} LinkRates;

/* In place of those bits: all that the port supports, and no extended speed. */
enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, ALL_EXTENDED_SPEEDS = 31, NO_EXTENDED_SPEEDS = 30 };

/* The fields of PortInfo that the subnet manager owns. */
typedef struct {
    uint64_t m_key, gid_prefix;
    uint16_t lid, sm_lid, m_key_lease;
    uint8_t lmc, sm_sl, subnet_timeout, m_key_protection;
    uint8_t mtu, vls, head_of_queue_life, vl_stall_count, physical_error_threshold, overrun_threshold;
    uint8_t vl_high_limit;
    LinkRates enabled;
    bool enforces_inbound, enforces_outbound;
} PortSettings;

typedef struct {
    uint32_t capabilities; /* On a switch, valid for port 0 only. */
    uint32_t rate_mbps;    /* 0 if the width or speed is unknown. */
    PortState state;
    uint8_t mtu_capacity, vl_capacity, low_arbitration_capacity, high_arbitration_capacity;
    LinkRates supported;
    bool is_link_up, runs_extended_speed;
    PortSettings settings;
} PortInfo;

PortInfo port_info_decode(const SmpData *data, bool has_extended_speeds);
uint32_t port_info_capabilities(const SmpData *data);
PortState port_info_state(const SmpData *data);
SmpData port_info_with_state(const SmpData *answer, PortState state);
/* The rate that two ports have both enabled. Each flag tells whether that port has extended speeds. */
uint32_t port_info_best_rate(const SmpData *a, bool is_a_extended, const SmpData *b, bool is_b_extended);
uint32_t port_info_modifier(uint8_t port, bool has_extended_speeds);
/* An answer without its counters and echoes, so that a port that has not changed gives the same bytes. */
SmpData port_info_at_rest(const SmpData *answer);
/* A Set writes every field, so it starts from an answer, and asks for no change wherever the port allows that. */
SmpData port_info_encode(const SmpData *answer, const PortSettings *settings, PortState state, bool reregister);
/* What the Set `request` asks of a port that had `before`. */
PortSettings port_settings_asked(const SmpData *request, const PortSettings *before);
bool port_settings_equal(const PortSettings *a, const PortSettings *b);
uint64_t port_settings_hash(const PortSettings *settings); /* Stored, so it never changes. */

uint64_t port_info_m_key(const SmpData *data);
/* At protection level 1 a port answers a Get that has the wrong key, but shows 0 as its own. */
bool port_info_may_hide_m_key(const SmpData *answer);
SmpData port_info_with_m_key(const SmpData *answer, uint64_t m_key);

typedef struct {
    uint16_t lft_top, mft_top;
    uint8_t packet_life;
} SwitchSettings;

typedef struct {
    SwitchSettings settings;
    uint16_t lft_capacity, mft_capacity, pkey_capacity;
    bool has_port_change, has_enhanced_port0, can_enforce_inbound, can_enforce_outbound;
    bool can_map_all_inputs; /* One Set can give an output its SL-to-VL table for every input. */
} SwitchInfo;

SwitchInfo switch_info_decode(const SmpData *data);
/* PortStateChange is cleared by writing 1, so any other Set must write 0 or it would swallow an event. */
SmpData switch_info_encode(const SmpData *answer, const SwitchSettings *settings, bool clears_port_change);
uint64_t switch_settings_hash(const SwitchSettings *settings); /* Stored, and equal only for equal settings. */
uint16_t switch_hash_mft_top(uint64_t hash);

enum { PKEY_BLOCK_KEYS = 32 };

uint32_t pkey_block_modifier(uint8_t switch_port, unsigned block); /* `switch_port` is 0 on other nodes. */
void pkey_block_decode(const SmpData *data, uint16_t keys[PKEY_BLOCK_KEYS]);
SmpData pkey_block_encode(const uint16_t keys[PKEY_BLOCK_KEYS]);

enum { MFT_BLOCK_MLIDS = 32, MFT_POSITION_PORTS = 16 };

/* In memory an MFT block is a row of bytes for each MLID, with port n at bit n % 8 of byte n / 8. On the wire it is
 * one attribute for each position of 16 ports. */
static inline unsigned mft_positions(uint8_t port_count)
{
    return port_count / (unsigned)MFT_POSITION_PORTS + 1;
}
static inline unsigned mft_row_bytes(uint8_t port_count)
{
    return mft_positions(port_count) * MFT_POSITION_PORTS / 8;
}
uint32_t mft_modifier(unsigned block, unsigned position);
unsigned mft_modifier_block(uint32_t modifier);
void mft_decode(const SmpData *data, uint32_t modifier, uint8_t *rows, unsigned row_bytes);
SmpData mft_encode(const uint8_t *rows, unsigned row_bytes, unsigned position);

typedef struct {
    bool is_generic;
    uint16_t trap, issuer_lid;
} Notice;

Notice notice_decode(const SmpData *data);
/* Trap 144, by which a standby tells a master to look at its priority. */
SmpData notice_of_priority(uint16_t lid, uint32_t capabilities);
