/* What a device holds when it is switched on. */
#include "fabric/hardware/power.h"

#include "fabric/hardware/limits.h"
#include "fabric/hardware/link.h"
#include "fabric/hardware/trap.h"

enum { JUNK_LFT_BLOCKS = 4 };

typedef struct FabPower {
    FabNode *node;
    FabTimer booting;
    FabDeviceState device;
} Power;

static void reset_rates(FabPort *port)
{
    static const uint8_t plain[] = {[FAB_SDR] = 1, [FAB_DDR] = 3, [FAB_QDR] = 7};
    const FabLimits *limits = &port->node->limits;
    unsigned speed = MIN(limits->speed, port->cable_speed), lanes = MIN(limits->width, port->cable_width);
    unsigned widths = lanes >= 12 ? 15 : lanes >= 8 ? 7 : lanes >= 4 ? 3 : lanes >= 2 ? 17 : 1;
    bool is_extended = speed >= FAB_FDR && (limits->capabilities & FAB_CAP_EXTENDED_SPEEDS);
    unsigned extended = is_extended ? (2U << (speed - FAB_FDR)) - 1 : 0;

    set_field(port->info, IB_PORT_LINK_WIDTH_SUPPORTED_F, widths);
    set_field(port->info, IB_PORT_LINK_WIDTH_ENABLED_F, widths);
    set_field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F, lanes >= 4 ? 2 : 1);
    set_field(port->info, IB_PORT_LINK_SPEED_SUPPORTED_F, plain[MIN(speed, FAB_QDR)]);
    set_field(port->info, IB_PORT_LINK_SPEED_ENABLED_F, plain[MIN(speed, FAB_QDR)]);
    set_field(port->info, IB_PORT_LINK_SPEED_ACTIVE_F, port->number == 0 ? 1U << MIN(speed, FAB_QDR) : 1);
    set_field(port->info, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, extended);
    set_field(port->info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, extended);
    port->is_fdr10_enabled = speed >= FAB_FDR10 && limits->ext_port_info;
}

static void reset_end(FabPort *port)
{
    enum { WIDTH_2X = 1 << 4, HDR = 1 << 5, NDR = 1 << 10 };
    const FabLimits *limits = &port->node->limits;
    FabEnd *end = port->end;
    uint32_t lacking = FAB_CAP_IS_SM | (limits->speed < FAB_FDR ? FAB_CAP_EXTENDED_SPEEDS : 0);

    store(port->info + 8, 8, UINT64_C(0xFE80) << 48);
    set_field(port->info, IB_PORT_CAPMASK_F, (limits->capabilities & ~lacking) | (end->holds_issm ? FAB_CAP_IS_SM : 0));
    set_field(port->info, IB_PORT_CAPMASK2_F,
              WIDTH_2X | (limits->speed >= FAB_HDR ? HDR : 0) | (limits->speed >= FAB_NDR ? NDR : 0));
    set_field(port->info, IB_PORT_GUID_CAP_F, limits->guid_cap);
    set_field(port->info, IB_PORT_SUBN_TIMEOUT_F, 18);
    set_field(port->info, IB_PORT_RESP_TIME_VAL_F, 16);
    if (limits->lid_ffff) {
        set_field(port->info, IB_PORT_LID_F, PERMISSIVE_LID);
        set_field(port->info, IB_PORT_SMLID_F, PERMISSIVE_LID);
    }
    g_clear_pointer(&end->aliases, g_free);
    end->mkey_lease_end_us = 0;
    fab_traps_reset(port);
    if (limits->junk && port->number > 0 && limits->pkey_cap > 1)
        port->pkeys[1] = JUNK_PKEY;
}

void fab_port_reset(FabPort *port)
{
    const FabLimits *limits = &port->node->limits;

    fab_note_change(port->node->fab);
    memset(port->info, 0, sizeof port->info);
    set_field(port->info, IB_PORT_STATE_F, port->number > 0 ? FAB_DOWN : port_is_base0(port) ? FAB_ACTIVE : FAB_INIT);
    set_field(port->info, IB_PORT_PHYS_STATE_F, port->number > 0 ? PHYSICAL_POLLING : PHYSICAL_UP);
    set_field(port->info, IB_PORT_LINK_DOWN_DEF_F, PHYSICAL_POLLING);
    set_field(port->info, IB_PORT_MTU_CAP_F, limits->mtu);
    set_field(port->info, IB_PORT_NEIGHBOR_MTU_F, limits->mtu);
    set_field(port->info, IB_PORT_VL_CAP_F, limits->vls);
    set_field(port->info, IB_PORT_OPER_VLS_F, limits->vls);
    if (!port_is_base0(port) && limits->vls > 1) {
        set_field(port->info, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, VL_ARBITRATION_CAP);
        set_field(port->info, IB_PORT_VL_ARBITRATION_LOW_CAP_F, VL_ARBITRATION_CAP);
    }
    reset_rates(port);
    g_clear_pointer(&port->sl2vl, g_free);
    g_clear_pointer(&port->vl_arbitration, g_free);
    g_free(port->pkeys);
    port->pkeys = g_new0(uint16_t, MAX(port_pkey_cap(port), 1));
    port->pkeys[0] = PKEY_FULL | PKEY_BASE;
    port->restarts++;
    if (port->end)
        reset_end(port);
}

static void fill_with_junk(FabNode *node)
{
    GRand *random = fab_random(node->fab);
    unsigned lids = MIN(JUNK_LFT_BLOCKS * 64, node->limits.lft_cap), mlids = MIN(32, node->limits.mft_cap);

    g_byte_array_set_size(node->lft, (lids + 63) / 64 * 64);
    for (unsigned lid = 0; lid < node->lft->len; lid++)
        node->lft->data[lid] = (uint8_t)g_rand_int_range(random, 1, (int)node->port_count + 1);
    node->lft_junk = (1U << node->lft->len / 64) - 1;
    set_field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F, lids - 1);
    if (mlids == 0)
        return;
    g_array_set_size(node->mft, 32 * mft_groups(node));
    for (unsigned i = 0; i < mlids * mft_groups(node); i++)
        g_array_index(node->mft, uint16_t, i) = (uint16_t)g_rand_int(random);
    node->mft_junk = (1U << mft_groups(node)) - 1;
    if (node->limits.capabilities & FAB_CAP_MFT_TOP && !node->limits.refuses_mft_top)
        set_field(node->switch_info, IB_SW_MCAST_FDB_TOP_F, FIRST_MLID + mlids - 1);
}

void fab_node_reset(FabNode *node)
{
    const FabLimits *limits = &node->limits;
    uint8_t *info = node->switch_info;

    FOR_EACH_PORT (port, node)
        fab_port_reset(port);
    if (node->type != FAB_SWITCH)
        return;
    memset(info, 0, sizeof node->switch_info);
    set_field(info, IB_SW_LINEAR_FDB_CAP_F, limits->lft_cap);
    set_field(info, IB_SW_MCAST_FDB_CAP_F, limits->mft_cap);
    set_field(info, IB_SW_OPT_SLTOVL_MAPPING_F, limits->optimized_sl2vl);
    set_field(info, IB_SW_PARTITION_ENFORCE_CAP_F, limits->enforcement_cap);
    set_field(info, IB_SW_PARTITION_ENF_INB_F, limits->enforcement_cap > 0);
    set_field(info, IB_SW_PARTITION_ENF_OUTB_F, limits->enforcement_cap > 0);
    set_field(info, IB_SW_ENHANCED_PORT0_F, limits->enhanced_port0);
    g_byte_array_set_size(node->lft, 0);
    g_array_set_size(node->mft, 0);
    node->lft_junk = node->mft_junk = 0;
    if (limits->junk)
        fill_with_junk(node);
}

static void boot(FabTimer *timer)
{
    FabNode *node = CONTAINER_OF(timer, Power, booting)->node;

    node->is_off = false;
    FOR_EACH_PORT (port, node)
        fab_link_train(port);
}

static void power_cycle(FabNode *node, int64_t down_us)
{
    OWN_STATE(node->power)->node = node;
    node->is_off = true;
    FOR_EACH_PORT (port, node)
        fab_link_drop(port);
    fab_node_reset(node);
    fab_timer_stop(node->fab, &node->power->booting);
    if (down_us > 0)
        fab_timer_start(node->fab, &node->power->booting, down_us, boot);
    else
        boot(&node->power->booting);
}

bool fab_node_set_limits(FabNode *node, const FabLimits *limits, GError **error)
{
    bool is_new_hardware = memcmp(&node->limits, limits, offsetof(FabLimits, vl15_buffer)) != 0;

    if (!fab_limits_check(limits, error))
        return false;
    node->limits = *limits;
    if (is_new_hardware)
        power_cycle(node, 0);
    return true;
}

static void remove_from_host(const FabNode *node)
{
    FOR_EACH_PORT (port, node)
        if (port->end)
            port->end->kernel->remove(port->end->kernel->user);
}

void fab_node_reboot(FabNode *node, int64_t down_us)
{
    remove_from_host(node);
    power_cycle(node, down_us);
}

void fab_node_set_device(FabNode *node, FabDeviceState state)
{
    OWN_STATE(node->power)->device = state;
    if (state == FAB_DEVICE_ABSENT)
        remove_from_host(node);
}

FabDeviceState fab_node_device(const FabNode *node)
{
    if (node->is_off)
        return FAB_DEVICE_ABSENT;
    return node->power ? node->power->device : FAB_DEVICE_PRESENT;
}
