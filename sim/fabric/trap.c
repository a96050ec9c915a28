/* Traps: LID-routed to whatever SM LID the port was last given. */
#include "fabric/state.h"

static int64_t subnet_timeout_us(const FabPort *port)
{
    return MAX((INT64_C(4096) << field(port->info, IB_PORT_SUBN_TIMEOUT_F)) / 1000, FAB_MS);
}

static void send_trap(FabTimer *timer)
{
    FabEnd *end = CONTAINER_OF(timer, FabEnd, trap_timer);
    FabPort *port = end->port;
    Fab *fab = port->node->fab;
    uint8_t mad[MAD_BYTES] = {0};

    if (port->node->limits.traps == FAB_TRAPS_REPEATED)
        fab_timer_start(fab, timer, subnet_timeout_us(port), send_trap);
    /* A trap for the port's own SM has the source LID 0, and the mlx5 driver swallows those. */
    if (port->node->is_mute || port_has_lid(port, (uint16_t)field(port->info, IB_PORT_SMLID_F)))
        return;
    start_mad(mad, CLASS_SMP, METHOD_TRAP, IB_SA_ATTR_NOTICE, end->trap_tid);
    memcpy(mad + AT_SMP_DATA, end->notice, SMP_DATA_BYTES);

    FabPacket *packet = fab_packet_new(port, mad, sizeof mad);
    packet->dlid = (uint16_t)field(port->info, IB_PORT_SMLID_F);
    packet->slid = port_lid(port);
    fab->counters.traps++;
    fab_packet_send(packet);
}

static void write_notice(uint8_t *notice, const FabPort *port, uint16_t number)
{
    enum { URGENT = 1, SECURITY = 2, INFORMATIONAL = 4, AT_DETAILS = 10 };
    uint8_t *details = notice + AT_DETAILS;
    uint16_t lid = port_lid(port);

    memset(notice, 0, SMP_DATA_BYTES);
    set_field(notice, IB_NOTICE_IS_GENERIC_F, 1);
    set_field(notice, IB_NOTICE_TYPE_F, number >= 256 ? SECURITY : number >= 144 ? INFORMATIONAL : URGENT);
    set_field(notice, IB_NOTICE_PRODUCER_F, port->node->type);
    set_field(notice, IB_NOTICE_TRAP_NUMBER_F, number);
    set_field(notice, IB_NOTICE_ISSUER_LID_F, lid);
    store(number == 128 ? details : details + 2, 2, lid);
    if (number >= 129 && number <= 131)
        details[4] = (uint8_t)port->number;
    else if (number == 144)
        store(details + 6, 4, field(port_owner(port)->info, IB_PORT_CAPMASK_F));
    else if (number == 145)
        store(details + 6, 8, port->node->system_guid);
}

void fab_port_raise_trap(FabPort *port, uint16_t number)
{
    FabPort *owner = port_owner(port);
    FabEnd *end = owner->end;
    Fab *fab = port->node->fab;

    if (port->node->is_off || port_lid(owner) == 0 || field(owner->info, IB_PORT_SMLID_F) == 0)
        return;
    if (port->node->limits.traps == FAB_TRAPS_LIMITED && fab->now_us < end->next_trap_us)
        return;
    end->next_trap_us = fab->now_us + subnet_timeout_us(owner);
    end->trap_tid++;
    write_notice(end->notice, port, number);
    fab_timer_start(fab, &end->trap_timer, port->node->limits.firmware_us, send_trap);
}

void fab_trap_repress(FabPort *port, uint64_t tid)
{
    if (port->end->trap_tid == tid)
        fab_timer_stop(port->node->fab, &port->end->trap_timer);
}
