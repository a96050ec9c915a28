#include "mad/attributes.h"

#include <infiniband/mad.h>
#include <string.h>
#include <xxhash.h>

enum { PHYSICAL_LINK_UP = 5, NOTICE_INFORMATIONAL = 4, NOTICE_144_LOCAL_CHANGES = 15, NOTICE_144_CHANGE_FLAGS = 21 };

static uint32_t get(const SmpData *data, enum MAD_FIELDS field)
{
    return mad_get_field((void *)data->bytes, 0, field);
}

static uint64_t get64(const SmpData *data, enum MAD_FIELDS field)
{
    return mad_get_field64((void *)data->bytes, 0, field);
}

static void set(SmpData *data, enum MAD_FIELDS field, uint32_t value)
{
    mad_set_field(data->bytes, 0, field, value);
}

NodeInfo node_info_decode(const SmpData *data)
{
    return (NodeInfo){
        .guid = get64(data, IB_NODE_GUID_F),
        .port_guid = get64(data, IB_NODE_PORT_GUID_F),
        .type = (NodeType)get(data, IB_NODE_TYPE_F),
        .pkey_capacity = (uint16_t)get(data, IB_NODE_PARTITION_CAP_F),
        .port_count = (uint8_t)get(data, IB_NODE_NPORTS_F),
        .entry_port = (uint8_t)get(data, IB_NODE_LOCAL_PORT_F),
    };
}

SmpData node_info_of_node(const SmpData *data)
{
    enum { NODE_INFO_BYTES = 40 };
    SmpData node = {0};

    memcpy(node.bytes, data->bytes, NODE_INFO_BYTES);
    mad_set_field64(node.bytes, 0, IB_NODE_PORT_GUID_F, 0);
    set(&node, IB_NODE_LOCAL_PORT_F, 0);
    return node;
}

/* The best that the bits allow. */
static uint32_t rate_of(uint32_t widths, uint32_t speeds, uint32_t extended_speeds)
{
    static const uint32_t lanes[] = {1, 4, 8, 12, 2}, lane_mbps[] = {2500, 5000, 10000, 14000, 25000, 50000, 100000};
    uint32_t all_speeds = (speeds & 7) | (extended_speeds & 15) << 3, most_lanes = 0, fastest = 0;

    for (unsigned bit = 0; bit < sizeof lanes / sizeof *lanes; bit++)
        if (widths >> bit & 1 && lanes[bit] > most_lanes)
            most_lanes = lanes[bit];
    for (unsigned bit = 0; bit < sizeof lane_mbps / sizeof *lane_mbps; bit++)
        if (all_speeds >> bit & 1)
            fastest = lane_mbps[bit];
    return most_lanes * fastest;
}

static uint32_t rate_mbps(const SmpData *data, bool has_extended_speeds)
{
    return rate_of(get(data, IB_PORT_LINK_WIDTH_ACTIVE_F), get(data, IB_PORT_LINK_SPEED_ACTIVE_F),
                   has_extended_speeds ? get(data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) : 0);
}

uint32_t port_info_best_rate(const SmpData *a, bool is_a_extended, const SmpData *b, bool is_b_extended)
{
    uint32_t extended = get(a, IB_PORT_LINK_SPEED_EXT_ENABLED_F) & get(b, IB_PORT_LINK_SPEED_EXT_ENABLED_F);

    return rate_of(get(a, IB_PORT_LINK_WIDTH_ENABLED_F) & get(b, IB_PORT_LINK_WIDTH_ENABLED_F),
                   get(a, IB_PORT_LINK_SPEED_ENABLED_F) & get(b, IB_PORT_LINK_SPEED_ENABLED_F),
                   is_a_extended && is_b_extended ? extended : 0);
}

static LinkRates enabled_rates(const SmpData *data)
{
    return (LinkRates){(uint8_t)get(data, IB_PORT_LINK_WIDTH_ENABLED_F),
                       (uint8_t)get(data, IB_PORT_LINK_SPEED_ENABLED_F),
                       (uint8_t)get(data, IB_PORT_LINK_SPEED_EXT_ENABLED_F)};
}

static LinkRates supported_rates(const SmpData *data)
{
    return (LinkRates){(uint8_t)get(data, IB_PORT_LINK_WIDTH_SUPPORTED_F),
                       (uint8_t)get(data, IB_PORT_LINK_SPEED_SUPPORTED_F),
                       (uint8_t)get(data, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F)};
}

uint32_t port_info_capabilities(const SmpData *data)
{
    return get(data, IB_PORT_CAPMASK_F);
}

PortState port_info_state(const SmpData *data)
{
    uint32_t state = get(data, IB_PORT_STATE_F);

    return state > PORT_ACTIVE ? PORT_ACTIVE : (PortState)state; /* 5 is Active, riding out an error. */
}

SmpData port_info_with_state(const SmpData *answer, PortState state)
{
    SmpData data = *answer;

    set(&data, IB_PORT_STATE_F, state);
    return data;
}

/* An adapter that has not been given a LID may show 0xFFFF. */
static uint16_t lid_or_none(const SmpData *data, enum MAD_FIELDS field)
{
    return get(data, field) == LID_PERMISSIVE ? 0 : (uint16_t)get(data, field);
}

PortInfo port_info_decode(const SmpData *data, bool has_extended_speeds)
{
    PortState state = port_info_state(data);

    return (PortInfo){
        .settings = {.m_key = get64(data, IB_PORT_MKEY_F),
                     .gid_prefix = get64(data, IB_PORT_GID_PREFIX_F),
                     .lid = lid_or_none(data, IB_PORT_LID_F),
                     .sm_lid = lid_or_none(data, IB_PORT_SMLID_F),
                     .m_key_lease = (uint16_t)get(data, IB_PORT_MKEY_LEASE_F),
                     .m_key_protection = (uint8_t)get(data, IB_PORT_MKEY_PROT_BITS_F),
                     .lmc = (uint8_t)get(data, IB_PORT_LMC_F),
                     .sm_sl = (uint8_t)get(data, IB_PORT_SMSL_F),
                     .subnet_timeout = (uint8_t)get(data, IB_PORT_SUBN_TIMEOUT_F),
                     .mtu = (uint8_t)get(data, IB_PORT_NEIGHBOR_MTU_F),
                     .vls = (uint8_t)get(data, IB_PORT_OPER_VLS_F),
                     .head_of_queue_life = (uint8_t)get(data, IB_PORT_HOQ_LIFE_F),
                     .vl_stall_count = (uint8_t)get(data, IB_PORT_VL_STALL_COUNT_F),
                     .physical_error_threshold = (uint8_t)get(data, IB_PORT_LOCAL_PHYS_ERR_F),
                     .overrun_threshold = (uint8_t)get(data, IB_PORT_OVERRUN_ERR_F),
                     .vl_high_limit = (uint8_t)get(data, IB_PORT_VL_HIGH_LIMIT_F),
                     .enabled = enabled_rates(data),
                     .enforces_inbound = get(data, IB_PORT_PART_EN_INB_F),
                     .enforces_outbound = get(data, IB_PORT_PART_EN_OUTB_F)},
        .capabilities = port_info_capabilities(data),
        .rate_mbps = rate_mbps(data, has_extended_speeds),
        .state = state,
        .mtu_capacity = (uint8_t)get(data, IB_PORT_MTU_CAP_F),
        .vl_capacity = (uint8_t)get(data, IB_PORT_VL_CAP_F),
        .low_arbitration_capacity = (uint8_t)get(data, IB_PORT_VL_ARBITRATION_LOW_CAP_F),
        .high_arbitration_capacity = (uint8_t)get(data, IB_PORT_VL_ARBITRATION_HIGH_CAP_F),
        .supported = supported_rates(data),
        .runs_extended_speed = has_extended_speeds && get(data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F),
        .is_link_up = get(data, IB_PORT_PHYS_STATE_F) == PHYSICAL_LINK_UP || state >= PORT_INIT,
    };
}

uint32_t port_info_modifier(uint8_t port, bool has_extended_speeds)
{
    return port | (uint32_t)has_extended_speeds << 31;
}

SmpData port_info_at_rest(const SmpData *answer)
{
    SmpData data = *answer;

    set(&data, IB_PORT_LOCAL_PORT_F, 0);
    set(&data, IB_PORT_CLIENT_REREG_F, 0);
    set(&data, IB_PORT_MKEY_VIOL_F, 0);
    set(&data, IB_PORT_PKEY_VIOL_F, 0);
    set(&data, IB_PORT_QKEY_VIOL_F, 0);
    return data;
}

static void set_enabled_rates(SmpData *data, LinkRates rates)
{
    set(data, IB_PORT_LINK_WIDTH_ENABLED_F, rates.widths);
    set(data, IB_PORT_LINK_SPEED_ENABLED_F, rates.speeds);
    set(data, IB_PORT_LINK_SPEED_EXT_ENABLED_F, rates.extended_speeds);
}

static void set_port_settings(SmpData *data, const PortSettings *settings)
{
    mad_set_field64(data->bytes, 0, IB_PORT_MKEY_F, settings->m_key);
    mad_set_field64(data->bytes, 0, IB_PORT_GID_PREFIX_F, settings->gid_prefix);
    set(data, IB_PORT_LID_F, settings->lid);
    set(data, IB_PORT_SMLID_F, settings->sm_lid);
    set(data, IB_PORT_MKEY_LEASE_F, settings->m_key_lease);
    set(data, IB_PORT_MKEY_PROT_BITS_F, settings->m_key_protection);
    set(data, IB_PORT_LMC_F, settings->lmc);
    set(data, IB_PORT_SMSL_F, settings->sm_sl);
    set(data, IB_PORT_SUBN_TIMEOUT_F, settings->subnet_timeout);
    set(data, IB_PORT_NEIGHBOR_MTU_F, settings->mtu);
    set(data, IB_PORT_OPER_VLS_F, settings->vls);
    set(data, IB_PORT_HOQ_LIFE_F, settings->head_of_queue_life);
    set(data, IB_PORT_VL_STALL_COUNT_F, settings->vl_stall_count);
    set(data, IB_PORT_LOCAL_PHYS_ERR_F, settings->physical_error_threshold);
    set(data, IB_PORT_OVERRUN_ERR_F, settings->overrun_threshold);
    set(data, IB_PORT_VL_HIGH_LIMIT_F, settings->vl_high_limit);
    set_enabled_rates(data, settings->enabled);
    set(data, IB_PORT_PART_EN_INB_F, settings->enforces_inbound);
    set(data, IB_PORT_PART_EN_OUTB_F, settings->enforces_outbound);
}

/* In a Set 0 changes nothing, and only extended speeds can be none. */
static uint8_t rate_code(uint8_t wanted, uint8_t enabled, uint8_t supported, uint8_t all)
{
    if (wanted == enabled)
        return 0;
    if (!wanted)
        return NO_EXTENDED_SPEEDS;
    return wanted == supported ? all : wanted;
}

static uint8_t rates_of_code(uint8_t code, uint8_t enabled, uint8_t supported, uint8_t all)
{
    if (all == ALL_EXTENDED_SPEEDS && code == NO_EXTENDED_SPEEDS)
        return 0;
    if (!code)
        return enabled;
    return code == all ? supported : code;
}

static LinkRates convert_rates(uint8_t (*convert)(uint8_t, uint8_t, uint8_t, uint8_t), LinkRates rates,
                               LinkRates enabled, LinkRates supported)
{
    return (LinkRates){
        convert(rates.widths, enabled.widths, supported.widths, ALL_WIDTHS),
        convert(rates.speeds, enabled.speeds, supported.speeds, ALL_SPEEDS),
        convert(rates.extended_speeds, enabled.extended_speeds, supported.extended_speeds, ALL_EXTENDED_SPEEDS)};
}

SmpData port_info_encode(const SmpData *answer, const PortSettings *settings, PortState state, bool reregister)
{
    SmpData data = *answer;

    set_port_settings(&data, settings);
    set_enabled_rates(&data,
                      convert_rates(rate_code, settings->enabled, enabled_rates(answer), supported_rates(answer)));
    set(&data, IB_PORT_PHYS_STATE_F, 0);
    set(&data, IB_PORT_LINK_DOWN_DEF_F, 0);
    set(&data, IB_PORT_STATE_F, state);
    set(&data, IB_PORT_CLIENT_REREG_F, reregister);
    return data;
}

PortSettings port_settings_asked(const SmpData *request, const PortSettings *before)
{
    PortInfo asked = port_info_decode(request, false);

    asked.settings.enabled = convert_rates(rates_of_code, asked.settings.enabled, before->enabled, asked.supported);
    return asked.settings;
}

bool port_settings_equal(const PortSettings *a, const PortSettings *b)
{
    return a->m_key == b->m_key && a->gid_prefix == b->gid_prefix && a->lid == b->lid && a->sm_lid == b->sm_lid &&
           a->lmc == b->lmc && a->sm_sl == b->sm_sl && a->subnet_timeout == b->subnet_timeout && a->mtu == b->mtu &&
           a->vls == b->vls && a->head_of_queue_life == b->head_of_queue_life &&
           a->vl_stall_count == b->vl_stall_count && a->physical_error_threshold == b->physical_error_threshold &&
           a->overrun_threshold == b->overrun_threshold && a->enforces_inbound == b->enforces_inbound &&
           a->enforces_outbound == b->enforces_outbound && a->m_key_lease == b->m_key_lease &&
           a->m_key_protection == b->m_key_protection && a->vl_high_limit == b->vl_high_limit &&
           memcmp(&a->enabled, &b->enabled, sizeof a->enabled) == 0;
}

uint64_t port_settings_hash(const PortSettings *settings)
{
    SmpData data = {0};

    set_port_settings(&data, settings);
    return XXH3_64bits(data.bytes, sizeof data.bytes);
}

uint64_t port_info_m_key(const SmpData *data)
{
    return get64(data, IB_PORT_MKEY_F);
}

bool port_info_may_hide_m_key(const SmpData *answer)
{
    return get(answer, IB_PORT_MKEY_PROT_BITS_F) == 1 && !port_info_m_key(answer);
}

SmpData port_info_with_m_key(const SmpData *answer, uint64_t m_key)
{
    SmpData data = *answer;

    mad_set_field64(data.bytes, 0, IB_PORT_MKEY_F, m_key);
    return data;
}

SwitchInfo switch_info_decode(const SmpData *data)
{
    uint16_t lft_top = (uint16_t)get(data, IB_SW_LINEAR_FDB_TOP_F);

    return (SwitchInfo){
        .settings = {.lft_top = lft_top < 0xc000 ? lft_top : 0, /* Some switches start with a top that is no LID. */
                     .mft_top = (uint16_t)get(data, IB_SW_MCAST_FDB_TOP_F),
                     .packet_life = (uint8_t)get(data, IB_SW_LIFE_TIME_F)},
        .lft_capacity = (uint16_t)get(data, IB_SW_LINEAR_FDB_CAP_F),
        .mft_capacity = (uint16_t)get(data, IB_SW_MCAST_FDB_CAP_F),
        .pkey_capacity = (uint16_t)get(data, IB_SW_PARTITION_ENFORCE_CAP_F),
        .has_port_change = get(data, IB_SW_STATE_CHANGE_F),
        .has_enhanced_port0 = get(data, IB_SW_ENHANCED_PORT0_F),
        .can_enforce_inbound = get(data, IB_SW_PARTITION_ENF_INB_F),
        .can_enforce_outbound = get(data, IB_SW_PARTITION_ENF_OUTB_F),
        .can_map_all_inputs = get(data, IB_SW_OPT_SLTOVL_MAPPING_F) & 1,
    };
}

SmpData switch_info_encode(const SmpData *answer, const SwitchSettings *settings, bool clears_port_change)
{
    SmpData data = *answer;

    set(&data, IB_SW_LINEAR_FDB_TOP_F, settings->lft_top);
    set(&data, IB_SW_MCAST_FDB_TOP_F, settings->mft_top);
    set(&data, IB_SW_LIFE_TIME_F, settings->packet_life);
    set(&data, IB_SW_STATE_CHANGE_F, clears_port_change);
    return data;
}

uint64_t switch_settings_hash(const SwitchSettings *settings)
{
    return 1ULL << 40 | (uint64_t)settings->packet_life << 32 | (uint32_t)settings->mft_top << 16 | settings->lft_top;
}

uint16_t switch_hash_mft_top(uint64_t hash)
{
    return (uint16_t)(hash >> 16);
}

uint32_t pkey_block_modifier(uint8_t switch_port, unsigned block)
{
    return (uint32_t)switch_port << 16 | block;
}

void pkey_block_decode(const SmpData *data, uint16_t keys[PKEY_BLOCK_KEYS])
{
    memcpy(keys, data->bytes, sizeof data->bytes);
    for (unsigned i = 0; i < PKEY_BLOCK_KEYS; i++)
        keys[i] = be16toh(keys[i]);
}

SmpData pkey_block_encode(const uint16_t keys[PKEY_BLOCK_KEYS])
{
    SmpData data;

    for (unsigned i = 0; i < PKEY_BLOCK_KEYS; i++)
        memcpy(data.bytes + 2 * i, &(uint16_t){htobe16(keys[i])}, 2);
    return data;
}

uint32_t mft_modifier(unsigned block, unsigned position)
{
    return position << 28 | block;
}

unsigned mft_modifier_block(uint32_t modifier)
{
    return modifier & 0x1ff;
}

void mft_decode(const SmpData *data, uint32_t modifier, uint8_t *rows, unsigned row_bytes)
{
    uint8_t *mask = rows + 2 * (modifier >> 28);

    for (unsigned i = 0; i < MFT_BLOCK_MLIDS; i++, mask += row_bytes) {
        mask[1] = data->bytes[2 * i];
        mask[0] = data->bytes[2 * i + 1];
    }
}

SmpData mft_encode(const uint8_t *rows, unsigned row_bytes, unsigned position)
{
    const uint8_t *mask = rows + 2 * position;
    SmpData data;

    for (unsigned i = 0; i < MFT_BLOCK_MLIDS; i++, mask += row_bytes) {
        data.bytes[2 * i] = mask[1];
        data.bytes[2 * i + 1] = mask[0];
    }
    return data;
}

Notice notice_decode(const SmpData *data)
{
    return (Notice){.is_generic = get(data, IB_NOTICE_IS_GENERIC_F),
                    .trap = (uint16_t)get(data, IB_NOTICE_TRAP_NUMBER_F),
                    .issuer_lid = (uint16_t)get(data, IB_NOTICE_ISSUER_LID_F)};
}

SmpData notice_of_priority(uint16_t lid, uint32_t capabilities)
{
    enum { SM_PRIORITY_CHANGED = 1 << 3 };
    SmpData data = {0};

    set(&data, IB_NOTICE_IS_GENERIC_F, 1);
    set(&data, IB_NOTICE_TYPE_F, NOTICE_INFORMATIONAL);
    set(&data, IB_NOTICE_PRODUCER_F, NODE_CA);
    set(&data, IB_NOTICE_TRAP_NUMBER_F, UMAD_SM_LOCAL_CHANGES_TRAP);
    set(&data, IB_NOTICE_ISSUER_LID_F, lid);
    set(&data, IB_NOTICE_DATA_144_LID_F, lid);
    set(&data, IB_NOTICE_DATA_144_CAPMASK_F, capabilities);
    data.bytes[NOTICE_144_LOCAL_CHANGES] = 1;
    data.bytes[NOTICE_144_CHANGE_FLAGS] = SM_PRIORITY_CHANGED;
    return data;
}
