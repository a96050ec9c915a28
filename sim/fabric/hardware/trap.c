/* Traps: LID-routed to whatever SM LID the port was last given. */
#include "fabric/hardware/trap.h"

#include "fabric/hardware/forward.h"

typedef struct FabTraps {
    FabPort *port;
    FabTimer timer;
    uint8_t notice[SMP_DATA_BYTES]; /* Of the latest, like the next. */
    uint64_t tid;
    int64_t next_us;
} Traps;

static int64_t subnet_timeout_us(const FabPort *port)
{
    return MAX((INT64_C(4096) << field(port->info, IB_PORT_SUBN_TIMEOUT_F)) / 1000, FAB_MS);
}

static void send_trap(FabTimer *timer)
{
    const Traps *traps = CONTAINER_OF(timer, Traps, timer);
    FabPort *port = traps->port;
    Fab *fab = port->node->fab;
    uint8_t mad[MAD_BYTES] = {0};

    if (port->node->limits.traps == FAB_TRAPS_REPEATED)
        fab_timer_start(fab, timer, subnet_timeout_us(port), send_trap);
    /* A trap for the port's own SM has the source LID 0, and the mlx5 driver swallows those. */
    if (port->node->is_mute || port_has_lid(port, (uint16_t)field(port->info, IB_PORT_SMLID_F)))
        return;
    start_mad(mad, CLASS_SMP, METHOD_TRAP, IB_SA_ATTR_NOTICE, traps->tid);
    memcpy(mad + AT_SMP_DATA, traps->notice, SMP_DATA_BYTES);

    FabPacket *packet = fab_packet_new(port, mad, sizeof mad);
    packet->dlid = (uint16_t)field(port->info, IB_PORT_SMLID_F);
    packet->slid = port_lid(port);
    fab_tally(fab)->traps++;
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
    Traps *traps = OWN_STATE(owner->end->traps);
    Fab *fab = port->node->fab;

    if (port->node->is_off || port_lid(owner) == 0 || field(owner->info, IB_PORT_SMLID_F) == 0)
        return;
    if (port->node->limits.traps == FAB_TRAPS_LIMITED && fab_now(fab) < traps->next_us)
        return;
    traps->next_us = fab_now(fab) + subnet_timeout_us(owner);
    traps->port = owner;
    traps->tid++;
    write_notice(traps->notice, port, number);
    fab_timer_start(fab, &traps->timer, port->node->limits.firmware_us, send_trap);
}

void fab_trap_repress(FabPort *port, uint64_t tid)
{
    Traps *traps = port->end->traps;

    if (traps && traps->tid == tid)
        fab_timer_stop(port->node->fab, &traps->timer);
}

void fab_traps_reset(FabPort *port)
{
    Traps *traps = port->end->traps;

    if (!traps)
        return;
    traps->next_us = 0;
    fab_timer_stop(port->node->fab, &traps->timer);
}
