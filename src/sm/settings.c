#include "sm/settings.h"

#include "sm/pkeys.h"

enum { VL_STALL_COUNT = 7, ERROR_THRESHOLD = 8, MTU_256 = 1, VL0_ONLY = 1 };

/* Changing the MTU or the VLs of a link past Init would take it down, so an end that is there decides. */
uint8_t agreed_mtu(const Port *port)
{
    const PortInfo *near = &port->info, *far = port->peer ? &port->peer->info : near;
    bool is_fixed_here = port->peer && near->state > PORT_INIT, is_fixed_there = port->peer && far->state > PORT_INIT;
    uint8_t here = is_fixed_here ? near->settings.mtu : near->mtu_capacity;
    uint8_t there = is_fixed_there ? far->settings.mtu : far->mtu_capacity;

    return MAX(MIN(here, there), MTU_256);
}

static uint8_t agreed_vls(const Port *port)
{
    const PortInfo *far = &port->peer->info;
    uint8_t there = far->state > PORT_INIT ? far->settings.vls : far->vl_capacity;

    return MAX(MIN(port->info.vl_capacity, there), VL0_ONLY);
}

static void want_link(const Sm *sm, const Port *port, PortSettings *settings)
{
    const FabricOptions *options = &sm->policy.options;
    const Switch *sw = port->node->sw;
    bool faces_end_port = !port->peer->node->sw;

    if (port->info.state == PORT_INIT) {
        settings->mtu = port->mtu;
        settings->vls = agreed_vls(port);
    }
    settings->physical_error_threshold = settings->overrun_threshold = ERROR_THRESHOLD;
    if (!sw)
        return;
    settings->vl_stall_count = VL_STALL_COUNT;
    settings->head_of_queue_life =
        (uint8_t)(faces_end_port ? options->leaf_head_of_queue_lifetime : options->head_of_queue_lifetime);
    if (!pkey_capacity(port)) {
        settings->enforces_inbound = settings->enforces_outbound = false;
    } else if (port->has_pkeys) {
        settings->enforces_inbound = sw->info.can_enforce_inbound;
        settings->enforces_outbound = sw->info.can_enforce_outbound;
    }
}

PortSettings port_settings_wanted(const Sm *sm, const Port *port)
{
    const FabricOptions *options = &sm->policy.options;
    PortSettings settings = port->info.settings;

    if (port->guid) {
        settings.m_key = options->m_key;
        settings.gid_prefix = options->subnet_prefix;
        settings.lid = port->lid;
        settings.lmc = port->lmc;
        settings.sm_lid = sm->self->lid;
        settings.sm_sl = (uint8_t)options->sm_sl;
        settings.subnet_timeout = (uint8_t)options->subnet_timeout;
    }
    if (port->peer)
        want_link(sm, port, &settings);
    else if (port->node->sw && port->node->sw->info.has_enhanced_port0 && port->info.state == PORT_INIT)
        settings.mtu = port->mtu;
    return settings;
}

bool port_has_settings(const Port *port, const PortSettings *wanted)
{
    return port_settings_equal(wanted, &port->info.settings) ||
           (port->written && port->written == port_settings_hash(wanted));
}

unsigned lft_blocks(const Sm *sm, const Switch *sw)
{
    return MIN(sm->lft_top / LFT_BLOCK_LIDS + 1U, (sw->info.lft_capacity + LFT_BLOCK_LIDS - 1U) / LFT_BLOCK_LIDS);
}

unsigned mft_blocks(const Sm *sm, const Switch *sw)
{
    return MIN(sm->mft_blocks, (sw->info.mft_capacity + MFT_BLOCK_MLIDS - 1U) / MFT_BLOCK_MLIDS);
}

bool holds_blocks(const uint8_t *held, unsigned count)
{
    for (unsigned block = 0; block < count; block++)
        if (!bit_is_set(held, block))
            return false;
    return true;
}

/* A table's top only moves once all that it lets in is as planned. */
SwitchSettings switch_settings_wanted(const Sm *sm, const Node *node)
{
    const Switch *sw = node->sw;
    SwitchSettings settings = sw->info.settings;
    unsigned mlids = MIN(sm->mft_blocks * MFT_BLOCK_MLIDS, sw->info.mft_capacity);

    settings.packet_life = (uint8_t)sm->policy.options.packet_life_time;
    if (sw->info.lft_capacity && holds_blocks(sw->lft_held, lft_blocks(sm, sw)))
        settings.lft_top = (uint16_t)MIN(sm->lft_top, sw->info.lft_capacity - 1);
    if (port_capabilities(node->ports) & CAPABILITY_MFT_TOP && holds_blocks(sw->mft_held, mft_blocks(sm, sw)))
        settings.mft_top = (uint16_t)MIN(MLID_FIRST + mlids - 1, MLID_LAST);
    return settings;
}

bool switch_has_settings(const Switch *sw, const SwitchSettings *wanted)
{
    uint64_t hash = switch_settings_hash(wanted);

    return hash == switch_settings_hash(&sw->info.settings) || hash == sw->written;
}
