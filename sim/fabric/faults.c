#include "fabric/state.h"

void fab_set_noise(Fab *fab, const FabNoise *noise)
{
    fab->noise = noise ? *noise : (FabNoise){0};
}

void fab_port_set_noise(FabPort *port, const FabNoise *noise)
{
    g_free(port->noise);
    port->noise = g_memdup2(noise, sizeof *noise);
}

void fab_unlink(FabPort *port)
{
    FabPort *peer = port->peer;

    if (!peer)
        return;
    fab_link_drop(port);
    port->last_peer = peer;
    peer->last_peer = port;
    port->peer = peer->peer = NULL;
}

bool fab_link(FabPort *a, FabPort *b)
{
    if (a == b || a->peer || b->peer || a->number == 0 || b->number == 0)
        return false;
    a->peer = b;
    b->peer = a;
    fab_link_train(a);
    return true;
}

bool fab_relink(FabPort *port)
{
    return port->last_peer && fab_link(port, port->last_peer);
}

void fab_port_clear(FabPort *port)
{
    fab_unlink(port);
    fab_port_reset(port);
}

static void flap(FabTimer *timer)
{
    FabPort *port = CONTAINER_OF(timer, FabPort, flapping);

    if (--port->flap_steps % 2)
        fab_unlink(port);
    else
        fab_relink(port);
    if (port->flap_steps > 0)
        fab_timer_start(port->node->fab, timer, port->flap_period_us, flap);
}

void fab_flap(FabPort *port, int64_t period_us, unsigned count)
{
    if (port->flap_steps % 2)
        fab_relink(port);
    fab_timer_stop(port->node->fab, &port->flapping);
    port->flap_period_us = period_us;
    port->flap_steps = 2 * MIN(count, G_MAXINT);
    if (count > 0)
        flap(&port->flapping);
}

void fab_unlink_after_switch_info(FabPort *port)
{
    port->node->unlink_after_switch_info = port;
}

void fab_port_refuse_info(FabPort *port, bool refuses)
{
    port->refuses_info = refuses;
}

void fab_node_refuse(FabNode *node, uint16_t attribute)
{
    node->refused_attribute = attribute;
}

void fab_node_mute(FabNode *node, bool is_mute)
{
    node->is_mute = is_mute;
}

void fab_node_reboot(FabNode *node, int64_t down_us)
{
    fab_node_end_clients(node);
    fab_node_power_cycle(node, down_us);
}

void fab_node_set_guid(FabNode *node, uint64_t guid)
{
    node->guid = guid;
    node->fab->changes++;
}

void fab_port_set_guid(FabPort *port, uint64_t guid)
{
    port_owner(port)->end->guid = guid;
    port->node->fab->changes++;
}

void fab_node_copy_guids(FabNode *node, const FabNode *original)
{
    fab_node_set_guid(node, original->guid);
    FOR_EACH_PORT (port, node) {
        const FabPort *twin = fab_port(original, port->number);

        if (port->end && twin)
            fab_port_set_guid(port, port_owner(twin)->end->guid);
    }
}

void fab_port_set_lid(FabPort *port, uint16_t lid, uint8_t lmc)
{
    Fab *fab = port->node->fab;

    port = port_owner(port);
    set_field(port->info, IB_PORT_LID_F, lid);
    set_field(port->info, IB_PORT_LMC_F, lmc & 7);
    port->end->lid_writer = NULL;
    for (unsigned each = lid; lid && each <= (lid | port_lmc_mask(port)); each++)
        if (!g_slist_find(fab->lid_holders[each], port))
            fab->lid_holders[each] = g_slist_prepend(fab->lid_holders[each], port);
    fab->changes++;
    fab_host_notify(port, HOST_PORT_CHANGED);
}

void fab_port_set_mkey(FabPort *port, uint64_t key, uint8_t protection, uint16_t lease_s)
{
    port = port_owner(port);
    store(port->info, 8, key);
    set_field(port->info, IB_PORT_MKEY_PROT_BITS_F, protection & 3);
    set_field(port->info, IB_PORT_MKEY_LEASE_F, lease_s);
}

void fab_node_set_device(FabNode *node, FabDeviceState state)
{
    node->device = state;
    if (state == FAB_DEVICE_ABSENT)
        fab_node_end_clients(node);
}

FabDeviceState fab_node_device(const FabNode *node)
{
    return node->is_off ? FAB_DEVICE_ABSENT : node->device;
}
