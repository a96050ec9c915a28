#include "fabric/outside.h"

#include "fabric/linux/linux.h"

void fab_port_attach_kernel(FabPort *port, const FabKernel *kernel)
{
    port->end->kernel = kernel ? kernel : fab_linux_on(port);
}

bool fab_port_has_outside_kernel(const FabPort *port)
{
    return port->end && port->end->kernel != fab_linux_on(port);
}

void fab_outside_send(FabPacket *packet)
{
    uint8_t *mad = packet->mad;

    if (mad[AT_CLASS] == CLASS_DIRECTED) {
        packet->slid = packet->dlid = PERMISSIVE_LID;
        mad[AT_HOP_POINTER] = is_response(mad) ? (uint8_t)(mad[AT_HOP_COUNT] + 1) : 0;
    }
    fab_tally(packet->origin->node->fab)->mads++;
    fab_packet_send(packet);
}

void fab_outside_adapt(FabPacket *received)
{
    uint8_t *mad = received->mad;

    if (mad[AT_CLASS] == CLASS_DIRECTED && mad[AT_HOP_COUNT] > 0)
        mad[AT_HOP_POINTER] = is_response(mad) ? 1 : mad[AT_HOP_COUNT];
}

void fab_port_change_capabilities(FabPort *port, uint32_t set, uint32_t clear)
{
    uint32_t before = field(port->info, IB_PORT_CAPMASK_F), after = (before | set) & ~clear;

    if (after == before)
        return;
    set_field(port->info, IB_PORT_CAPMASK_F, after);
    fab_note_change(port->node->fab);
    fab_port_raise_trap(port, 144);
}

static bool all_carry(const GPtrArray *exits, unsigned bytes)
{
    for (unsigned i = 0; i < exits->len; i++)
        if (bytes > 128U << fab_port_view(exits->pdata[i]).mtu)
            return false;
    return true;
}

GPtrArray *fab_data_reach(const FabPort *from, uint16_t lid, uint16_t pkey, unsigned bytes)
{
    if (port_state(from) != FAB_ACTIVE || !(pkey & PKEY_BASE))
        return g_ptr_array_new();
    if (lid >= FIRST_MLID) {
        GPtrArray *copies = fab_multicast_reach(from, lid);

        return copies ? copies : g_ptr_array_new();
    }
    g_autoptr(GPtrArray) exits = g_ptr_array_new();
    FabPort *end = fab_trace(from, lid, pkey, exits);
    GPtrArray *reached = g_ptr_array_new();

    if (end && all_carry(exits, bytes))
        g_ptr_array_add(reached, end);
    return reached;
}
