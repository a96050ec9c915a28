/* Links: training, the rate that both ends settle on, and what a change of state sets off. */
#include "fabric/hardware/link.h"

typedef struct FabTraining {
    FabPort *port;
    FabTimer timer;
    bool is_narrow, is_slow;
} Training;

static const struct {
    uint8_t code, lanes;
} widths[] = {{8, 12}, {4, 8}, {2, 4}, {16, 2}, {1, 1}};

void fab_port_enter_state(FabPort *port, FabPortState state)
{
    FabPortState old = port_state(port);

    if (state == old)
        return;
    set_field(port->info, IB_PORT_STATE_F, state);
    fab_note_change(port->node->fab);
    port->restarts += state <= FAB_INIT;
    if (state <= FAB_INIT && port->node->type == FAB_SWITCH) {
        set_field(port->node->switch_info, IB_SW_STATE_CHANGE_F, 1);
        fab_port_raise_trap(port, 128);
    }
    if (old == FAB_ACTIVE || state == FAB_ACTIVE)
        port_notify(port, HOST_PORT_CHANGED);
}

static void drop_end(FabPort *port)
{
    if (port->training)
        fab_timer_stop(port->node->fab, &port->training->timer);
    if (field(port->info, IB_PORT_PHYS_STATE_F) != PHYSICAL_DISABLED)
        set_field(port->info, IB_PORT_PHYS_STATE_F, PHYSICAL_POLLING);
    set_field(port->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, 0);
    fab_port_enter_state(port, FAB_DOWN);
}

void fab_link_drop(FabPort *port)
{
    if (port->number > 0)
        drop_end(port);
    if (port->peer)
        drop_end(port->peer);
}

static unsigned shared(const FabPort *port, enum MAD_FIELDS name)
{
    return field(port->info, name) & field(port->peer->info, name);
}

static unsigned highest_bit(unsigned bits)
{
    return bits ? 1U << g_bit_nth_msf(bits, -1) : 0;
}

void fab_port_degrade(FabPort *port, bool is_narrow, bool is_slow)
{
    OWN_STATE(port->training)->is_narrow = is_narrow;
    port->training->is_slow = is_slow;
}

static void take_up_link_sizes(FabPort *port)
{
    const FabLimits *limits = &port->node->limits;

    if (limits->forgets & FAB_FORGETS_LINK_SIZES) {
        set_field(port->info, IB_PORT_NEIGHBOR_MTU_F, limits->mtu);
        set_field(port->info, IB_PORT_OPER_VLS_F, limits->vls);
    }
    port->trained_mtu = (uint8_t)field(port->info, IB_PORT_NEIGHBOR_MTU_F);
    port->trained_vls = (uint8_t)field(port->info, IB_PORT_OPER_VLS_F);
}

static void suffer(FabPort *port, const Training *faults)
{
    if (faults && faults->is_narrow)
        set_field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F, 1);
    if (faults && faults->is_slow)
        set_field(port->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, 0);
}

static void raise_end(FabPort *port)
{
    unsigned enabled = shared(port, IB_PORT_LINK_WIDTH_ENABLED_F), width = 0;

    while (width < G_N_ELEMENTS(widths) - 1 && !(enabled & widths[width].code))
        width++;
    set_field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F, widths[width].code);
    set_field(port->info, IB_PORT_LINK_SPEED_ACTIVE_F, highest_bit(shared(port, IB_PORT_LINK_SPEED_ENABLED_F) | 1));
    set_field(port->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, highest_bit(shared(port, IB_PORT_LINK_SPEED_EXT_ENABLED_F)));
    suffer(port, port->training);
    suffer(port, port->peer->training);
    take_up_link_sizes(port);
    set_field(port->info, IB_PORT_PHYS_STATE_F, PHYSICAL_UP);
    fab_port_enter_state(port, FAB_INIT);
}

static void raise_link(FabPort *port)
{
    raise_end(port);
    raise_end(port->peer);
}

static void finish_training(FabTimer *timer)
{
    raise_link(CONTAINER_OF(timer, Training, timer)->port);
}

static void after(FabPort *port, int64_t delay_us, void (*fire)(FabTimer *timer))
{
    OWN_STATE(port->training)->port = port;
    fab_timer_start(port->node->fab, &port->training->timer, delay_us, fire);
}

static bool is_polling(const FabPort *port)
{
    return !port->node->is_off && field(port->info, IB_PORT_PHYS_STATE_F) == PHYSICAL_POLLING;
}

void fab_link_train(FabPort *port)
{
    uint32_t train_us = fab_settings(port->node->fab)->train_us;

    if (!port->peer || !is_polling(port) || !is_polling(port->peer))
        return;
    set_field(port->info, IB_PORT_PHYS_STATE_F, PHYSICAL_TRAINING);
    set_field(port->peer->info, IB_PORT_PHYS_STATE_F, PHYSICAL_TRAINING);
    if (train_us > 0)
        after(port, train_us, finish_training);
    else
        raise_link(port);
}

static void retrain(FabTimer *timer)
{
    FabPort *port = CONTAINER_OF(timer, Training, timer)->port;

    fab_link_drop(port);
    fab_link_train(port);
}

/* The answer to the Set that asked for it still gets out. */
void fab_link_reinitialise(FabPort *port)
{
    if (!port->peer || !port_is_up(port))
        return;
    fab_port_enter_state(port, FAB_INIT);
    fab_port_enter_state(port->peer, FAB_INIT);
    after(port, 0, retrain);
}

FabSpeed fab_link_speed(const FabPort *port)
{
    unsigned extended = field(port->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
    FabSpeed plain = (FabSpeed)g_bit_nth_msf(field(port->info, IB_PORT_LINK_SPEED_ACTIVE_F), -1);

    if (extended)
        return (FabSpeed)(FAB_FDR + g_bit_nth_msf(extended, -1));
    return plain == FAB_QDR && port->peer && port->is_fdr10_enabled && port->peer->is_fdr10_enabled ? FAB_FDR10 : plain;
}

unsigned fab_link_width(const FabPort *port)
{
    unsigned width = 0;

    while (widths[width].code != field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F))
        width++;
    return widths[width].lanes;
}
