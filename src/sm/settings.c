#include "sm/settings.h"

#include "sm/key_hold.h"
#include "sm/lft.h"
#include "sm/m_keys.h"
#include "sm/pkeys.h"
#include "sm/qos_plan.h"

enum { MTU_256 = 1, VL0_ONLY = 1 };

/* Changing the MTU or the VLs of a link past Init would take it down, so an end that is there decides. */
uint8_t agreed_mtu(const Port *port)
{
    const PortInfo *near = &port->info, *far = port->peer ? &port->peer->info : near;
    bool is_fixed_here = port->peer && near->state > PORT_INIT, is_fixed_there = port->peer && far->state > PORT_INIT;
    uint8_t here = is_fixed_here ? near->settings.mtu : near->mtu_capacity;
    uint8_t there = is_fixed_there ? far->settings.mtu : far->mtu_capacity;

    return MAX(MIN(here, there), MTU_256);
}

uint8_t agreed_vls(const Sm *sm, const Port *port)
{
    const PortInfo *near = &port->info, *far = port->peer ? &port->peer->info : NULL;
    uint8_t limit = (uint8_t)sm->policy.options.max_op_vls;

    if (near->state != PORT_INIT)
        return MAX(near->settings.vls, VL0_ONLY);
    if (!far)
        return MAX(MIN(near->settings.vls, limit), VL0_ONLY);
    uint8_t there = far->state > PORT_INIT ? far->settings.vls : MIN(far->vl_capacity, limit);

    return MAX(MIN(near->vl_capacity, there), VL0_ONLY);
}

/* A port that supports none of what is forced is left as it is. */
static void force_rate(uint8_t *enabled, uint8_t supported, uint32_t forced)
{
    if (forced & supported)
        *enabled = (uint8_t)(forced & supported);
}

static void want_rates(const FabricOptions *options, const Port *port, LinkRates *enabled)
{
    const LinkRates *supported = &port->info.supported;

    force_rate(&enabled->widths, supported->widths, options->force_link_width);
    force_rate(&enabled->speeds, supported->speeds, options->force_link_speed);
    if (!port->peer || !(port_capabilities(port) & port_capabilities(port->peer) & CAPABILITY_EXTENDED_SPEEDS))
        return;
    if (options->force_link_speed_ext == NO_EXTENDED_SPEEDS)
        enabled->extended_speeds = 0;
    else
        force_rate(&enabled->extended_speeds, supported->extended_speeds, options->force_link_speed_ext);
}

static void want_enforcement(const Sm *sm, const Port *port, PortSettings *settings)
{
    const SwitchInfo *info = &port->node->sw->info;
    unsigned enforcement = fabric_options_enforcement(&sm->policy.options);

    if (!pkey_blocks(sm, port)) {
        settings->enforces_inbound = settings->enforces_outbound = false;
    } else if (port->has_pkeys || sm->duty == SM_OBSERVE) {
        settings->enforces_inbound = info->can_enforce_inbound && enforcement & ENFORCE_IN;
        settings->enforces_outbound = info->can_enforce_outbound && enforcement & ENFORCE_OUT;
    }
    const PortSettings *found = &port->info.settings;
    bool differs = settings->enforces_inbound != found->enforces_inbound ||
                   settings->enforces_outbound != found->enforces_outbound;

    /* A table that is left as it was found may not be one to enforce, or may be all that keeps a tenant in. */
    if (differs && port->info.state == PORT_ACTIVE && key_hold_spares_live_ports(sm)) {
        settings->enforces_inbound = found->enforces_inbound;
        settings->enforces_outbound = found->enforces_outbound;
    }
}

static void want_link(const Sm *sm, const Port *port, PortSettings *settings)
{
    const FabricOptions *options = &sm->policy.options;

    if (port->info.state == PORT_INIT) {
        settings->mtu = port->mtu;
        settings->vls = agreed_vls(sm, port);
    }
    if (options->qos)
        settings->vl_high_limit = qos_high_limit(sm, port);
    settings->physical_error_threshold = (uint8_t)options->local_phy_errors_threshold;
    settings->overrun_threshold = (uint8_t)options->overrun_errors_threshold;
    want_rates(options, port, &settings->enabled);
    if (!port->peer)
        return;
    bool is_trunk = port->node->sw && port->peer->node->sw;

    if (port->node->info.type != NODE_CA)
        settings->head_of_queue_life =
            (uint8_t)(is_trunk ? options->head_of_queue_lifetime : options->leaf_head_of_queue_lifetime);
    if (port->node->sw) {
        settings->vl_stall_count = (uint8_t)(is_trunk ? options->vl_stall_count : options->leaf_vl_stall_count);
        want_enforcement(sm, port, settings);
    }
}

bool port_carries_data(const Port *port)
{
    return port->peer || (port->node->sw && port->number == 0 && port->node->sw->info.has_enhanced_port0);
}

PortSettings port_settings_wanted(const Sm *sm, const Port *port)
{
    const FabricOptions *options = &sm->policy.options;
    PortSettings settings = port->info.settings;

    if (port->guid) {
        m_key_guard(sm, port, &settings);
        settings.gid_prefix = options->subnet_prefix;
        settings.lid = port->lid;
        settings.lmc = port->lmc;
        settings.sm_lid = sm->self->lid;
        settings.sm_sl = (uint8_t)options->sm_sl;
        settings.subnet_timeout = (uint8_t)options->subnet_timeout;
    }
    if (port_carries_data(port))
        want_link(sm, port, &settings);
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

uint16_t planned_lft_top(const Sm *sm, const Switch *sw)
{
    return (uint16_t)MIN(sm->lft_top, sw->info.lft_capacity - 1);
}

uint16_t planned_mft_top(const Sm *sm, const Switch *sw)
{
    unsigned mlids = MIN(sm->mft_blocks * MFT_BLOCK_MLIDS, sw->info.mft_capacity);

    return (uint16_t)MIN(MLID_FIRST + mlids - 1, MLID_LAST);
}

uint16_t declined_mft_top(const Switch *sw)
{
    return sw->info.settings.mft_top ? 0 : switch_hash_mft_top(sw->written);
}

/* A table's top falls at once, and only rises when all that it lets in is as planned. */
SwitchSettings switch_settings_wanted(const Sm *sm, Node *node)
{
    const Switch *sw = node->sw;
    SwitchSettings settings = sw->info.settings;
    uint16_t lft_top = planned_lft_top(sm, sw), mft_top = planned_mft_top(sm, sw);
    bool has_lft =
        node_notes(node)->is_dark ? lft_is_written(sm, node) : holds_blocks(sw->lft_held, lft_blocks(sm, sw));

    settings.packet_life = (uint8_t)sm->policy.options.packet_life_time;
    if (sw->info.lft_capacity && (has_lft || lft_top < settings.lft_top))
        settings.lft_top = lft_top;
    if (declined_mft_top(sw)) /* It forwards every MLID, so no other top is worth a Set. */
        settings.mft_top = declined_mft_top(sw);
    else if (port_capabilities(node->ports) & CAPABILITY_MFT_TOP &&
             (holds_blocks(sw->mft_held, mft_blocks(sm, sw)) || mft_top < settings.mft_top))
        settings.mft_top = mft_top;
    return settings;
}

bool switch_has_settings(const Switch *sw, const SwitchSettings *wanted)
{
    uint64_t hash = switch_settings_hash(wanted);

    return hash == switch_settings_hash(&sw->info.settings) || hash == sw->written;
}
