/* SwitchInfo, and the tables that are read and written in blocks. */
#include "fabric/firmware/sma.h"

static bool block_exists(FabSmp *smp, const char *table, unsigned block, unsigned per_block, unsigned cap)
{
    if ((uint64_t)block * per_block >= cap)
        REFUSE(smp, FAB_RULE_BEYOND_CAP, "block %u is beyond the %u entries of the %s table of \"%s\"", block, cap,
               table, smp->node->name);
    return smp->status == 0;
}

/* No rule says that the top must rise first, so this refusal blames nobody. */
static bool is_below_top(FabSmp *smp, unsigned first, unsigned entries)
{
    if (smp->node->limits.refuses_above_top && first >= entries)
        smp->status = STATUS_INVALID;
    return smp->status == 0;
}

static void refuse_entry(FabSmp *smp, const char *table, unsigned index, unsigned cap)
{
    REFUSE(smp, FAB_RULE_BEYOND_CAP, "entry %u is beyond the %u entries of the %s table of \"%s\"", index, cap, table,
           smp->node->name);
}

static void set_switch_info(FabSmp *smp)
{
    static const enum MAD_FIELDS plain[] = {IB_SW_DEF_PORT_F, IB_SW_DEF_MCAST_PRIM_F, IB_SW_DEF_MCAST_NOT_PRIM_F,
                                            IB_SW_LIFE_TIME_F};
    FabNode *node = smp->node;
    unsigned top = field(smp->in, IB_SW_LINEAR_FDB_TOP_F), mft_top = field(smp->in, IB_SW_MCAST_FDB_TOP_F);

    if (mft_top && node->limits.refuses_mft_top) {
        smp->status = STATUS_INVALID;
        mft_top = 0;
        if (node->limits.refuses_mft_top == FAB_MFT_TOP_SPOILS_SET)
            return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        set_field(node->switch_info, plain[i], field(smp->in, plain[i]));
    if (field(smp->in, IB_SW_STATE_CHANGE_F))
        set_field(node->switch_info, IB_SW_STATE_CHANGE_F, 0);
    if (top >= node->limits.lft_cap)
        refuse_entry(smp, "unicast", top, node->limits.lft_cap);
    else
        set_field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F, top);
    if (mft_top && !port_can(smp->entry, FAB_CAP_MFT_TOP))
        fab_blame(smp->blamed, FAB_RULE_NO_CAPABILITY, "\"%s\" was given a MulticastFDBTop, which it does not have",
                  node->name);
    else if (mft_top >= FIRST_MLID + node->limits.mft_cap)
        refuse_entry(smp, "multicast", mft_top - FIRST_MLID, node->limits.mft_cap);
    else
        set_field(node->switch_info, IB_SW_MCAST_FDB_TOP_F, mft_top);
}

void fab_sma_switch_info(FabSmp *smp)
{
    if (smp->is_set)
        set_switch_info(smp);
    memcpy(smp->out, smp->node->switch_info, SMP_DATA_BYTES);
}

static void set_lft(FabSmp *smp, unsigned first)
{
    FabNode *node = smp->node;
    unsigned old_length = node->lft->len;

    if (first >= old_length) {
        g_byte_array_set_size(node->lft, first + 64);
        memset(node->lft->data + old_length, NO_ROUTE, first + 64 - old_length);
    }
    for (unsigned i = 0; i < 64; i++) {
        uint8_t port = smp->in[i];

        if (port != NO_ROUTE && first + i >= node->limits.lft_cap)
            refuse_entry(smp, "unicast", first + i, node->limits.lft_cap);
        else if (port != NO_ROUTE && port > node->port_count)
            REFUSE(smp, FAB_RULE_BEYOND_CAP, "\"%s\" has no port %u for LID %u", node->name, port, first + i);
        else
            node->lft->data[first + i] = port;
    }
    if (first / 64 < 32)
        node->lft_junk &= ~(1U << first / 64);
}

void fab_sma_lft(FabSmp *smp)
{
    if (!block_exists(smp, "unicast", smp->modifier, 64, smp->node->limits.lft_cap) ||
        !is_below_top(smp, smp->modifier * 64, field(smp->node->switch_info, IB_SW_LINEAR_FDB_TOP_F) + 1))
        return;
    unsigned first = smp->modifier * 64;
    if (smp->is_set)
        set_lft(smp, first);
    if (first < smp->node->lft->len)
        memcpy(smp->out, smp->node->lft->data + first, 64);
    else
        memset(smp->out, NO_ROUTE, 64);
}

void fab_sma_mft(FabSmp *smp)
{
    FabNode *node = smp->node;
    unsigned block = smp->modifier & 0x1FF, group = smp->modifier >> 28, groups = mft_groups(node);

    if (group >= groups)
        REFUSE(smp, FAB_RULE_BEYOND_CAP, "\"%s\" has no port in multicast group position %u", node->name, group);
    if (!block_exists(smp, "multicast", block, 32, node->limits.mft_cap) ||
        !is_below_top(smp, block * 32, fab_switch_mlids(node)))
        return;
    if (smp->is_set)
        g_array_set_size(node->mft, MAX(node->mft->len, (block + 1) * 32 * groups));
    if (smp->is_set && block == 0)
        node->mft_junk &= ~(1U << group);
    for (unsigned i = 0, entry = block * 32; i < 32 && entry * groups < node->mft->len; i++, entry++) {
        uint16_t *mask = &g_array_index(node->mft, uint16_t, entry * groups + group);

        if (smp->is_set && entry < node->limits.mft_cap)
            *mask = load16(smp->in + 2 * i);
        else if (smp->is_set && load16(smp->in + 2 * i))
            refuse_entry(smp, "multicast", entry, node->limits.mft_cap);
        store(smp->out + 2 * i, 2, *mask);
    }
}

static bool set_pkey(FabSmp *smp, FabPort *port, unsigned index, uint16_t pkey)
{
    uint16_t old = port->pkeys[index];

    /* Index 0 stands for the host's main partition, whichever that is. */
    if (index && port->node->type == FAB_HCA && port_state(port) == FAB_ACTIVE && (old & PKEY_BASE) &&
        (pkey & PKEY_BASE) && ((old ^ pkey) & PKEY_BASE))
        fab_blame(smp->blamed, FAB_RULE_PKEY_SLOT_REUSED,
                  "index %u of Active " PORT_FORMAT " went from 0x%04x to 0x%04x, which moves live QPs between "
                  "partitions",
                  index, PORT_NAME(port), old, pkey);
    port->pkeys[index] = index > 0 && (port->node->limits.forgets & FAB_FORGETS_PKEYS) ? 0 : pkey;
    return port->pkeys[index] != old;
}

void fab_sma_pkeys(FabSmp *smp)
{
    FabPort *port = fab_smp_port(smp, smp->node->type == FAB_SWITCH ? smp->modifier >> 16 : 0);
    unsigned block = smp->modifier & 0xFFFF;
    bool has_changed = false;

    if (!port || !block_exists(smp, "P_Key", block, 32, port_pkey_cap(port)))
        return;
    for (unsigned i = 0, index = block * 32; i < 32; i++, index++) {
        uint16_t pkey = load16(smp->in + 2 * i);

        if (index < port_pkey_cap(port)) {
            has_changed |= smp->is_set && set_pkey(smp, port, index, pkey);
            store(smp->out + 2 * i, 2, port->pkeys[index]);
        } else if (smp->is_set && (pkey & PKEY_BASE)) {
            refuse_entry(smp, "P_Key", index, port_pkey_cap(port));
        }
    }
    if (has_changed)
        port_notify(port, HOST_PKEYS_CHANGED);
}

void fab_sma_guids(FabSmp *smp)
{
    FabEnd *end = port_owner(smp->entry)->end;
    unsigned cap = smp->node->limits.guid_cap;

    if (!block_exists(smp, "GUID", smp->modifier, 8, cap))
        return;
    if (!end->aliases)
        end->aliases = g_new0(uint64_t, cap);
    for (unsigned i = 0, index = smp->modifier * 8; i < 8; i++, index++) {
        uint64_t guid = load(smp->in + 8 * i, 8);

        if (index < cap) {
            if (smp->is_set)
                end->aliases[index] = guid;
            store(smp->out + 8 * i, 8, index == 0 ? end->guid : end->aliases[index]);
        } else if (smp->is_set && guid) {
            refuse_entry(smp, "GUID", index, cap);
        }
    }
}

static bool vl_exists(FabSmp *smp, const char *table, unsigned vl)
{
    unsigned count = MIN(1U << (smp->node->limits.vls - 1), 15);

    if (vl >= count)
        REFUSE(smp, FAB_RULE_BEYOND_CAP, "the %s table of \"%s\" was given VL %u, but it has %u VLs", table,
               smp->node->name, vl, count);
    return vl < count;
}

static uint8_t *sl2vl_row(FabPort *out, unsigned in)
{
    if (!out->sl2vl)
        out->sl2vl = g_new0(uint8_t, 8 * (out->node->port_count + 1));
    return out->sl2vl + 8 * in;
}

void fab_sma_sl2vl(FabSmp *smp)
{
    enum { DROP = 15 };
    FabNode *node = smp->node;
    uint32_t modifier = node->type == FAB_SWITCH ? smp->modifier : 0;
    const FabPort *in = fab_smp_port(smp, modifier >> 8 & 0xFF);
    FabPort *out = fab_smp_port(smp, modifier & 0xFF);

    if (!in || !out)
        return;
    if (out->end && !(modifier & ALL_OUTPUTS) && !port_can(out, FAB_CAP_SL_MAPPING))
        REFUSE(smp, FAB_RULE_NO_CAPABILITY, PORT_FORMAT " has no SL-to-VL table", PORT_NAME(out));
    if ((modifier & (ALL_OUTPUTS | ALL_INPUTS)) && !node->limits.optimized_sl2vl)
        REFUSE(smp, FAB_RULE_NO_CAPABILITY, "\"%s\" cannot set SL-to-VL tables for all ports at once", node->name);
    for (unsigned sl = 0; smp->is_set && sl < 16; sl++) {
        unsigned vl = smp->in[sl / 2] >> (sl % 2 ? 0 : 4) & 0xF;

        if (vl != DROP && !vl_exists(smp, "SL-to-VL", vl))
            break;
    }
    if (smp->status)
        return;
    FOR_EACH_PORT (port, node)
        for (unsigned row = 0; smp->is_set && (port == out || (modifier & ALL_OUTPUTS)) && row <= node->port_count;
             row++)
            if (row == in->number || (modifier & ALL_INPUTS))
                memcpy(sl2vl_row(port, row), smp->in, 8);
    if (out->sl2vl)
        memcpy(smp->out, sl2vl_row(out, in->number), 8);
}

void fab_sma_vl_arbitration(FabSmp *smp)
{
    enum { LOW = 1, HIGH = 3, BYTES = 2 * VL_ARBITRATION_CAP };
    FabPort *port = fab_smp_port(smp, smp->node->type == FAB_SWITCH ? smp->modifier & 0xFFFF : 0);
    unsigned block = smp->modifier >> 16;

    if (!port)
        return;
    unsigned cap = field(port->info, IB_PORT_VL_ARBITRATION_LOW_CAP_F);
    if (!block_exists(smp, "VL arbitration", block == LOW || block == HIGH ? 0 : MAX(block, 1), 32, cap))
        return;
    for (unsigned i = 0; smp->is_set && i < 32; i++) {
        bool has_weight = smp->in[2 * i + 1] > 0;

        if (has_weight && i >= cap)
            refuse_entry(smp, "VL arbitration", i, cap);
        else if (has_weight)
            vl_exists(smp, "VL arbitration", smp->in[2 * i] & 0xF);
    }
    if (smp->is_set && !smp->status) {
        if (!port->vl_arbitration)
            port->vl_arbitration = g_malloc0(2 * BYTES);
        memcpy(port->vl_arbitration + (block == HIGH ? BYTES : 0), smp->in, BYTES);
    }
    if (port->vl_arbitration)
        memcpy(smp->out, port->vl_arbitration + (block == HIGH ? BYTES : 0), BYTES);
}
