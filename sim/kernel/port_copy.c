#include "kernel/port_copy.h"

#include "fabric/outside.h"

void port_copy_take(HcaPort *copy, const FabPort *port)
{
    FabPortView view = fab_port_view(port);

    memset(copy, 0, sizeof *copy); /* With its padding, so that two can be compared as bytes. */
    copy->guid = view.guid;
    copy->gid_prefix = view.gid_prefix;
    copy->capabilities = view.capabilities;
    copy->lid = view.lid;
    copy->lmc = view.lmc;
    copy->sm_lid = view.sm_lid;
    copy->sm_sl = view.sm_sl;
    copy->state = (uint8_t)view.state;
    copy->physical_state = view.physical_state;
    copy->speed = (uint16_t)(1U << view.speed);
    copy->width = (uint8_t)field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F);
    copy->mtu = view.mtu;
    copy->mtu_cap = (uint8_t)field(port->info, IB_PORT_MTU_CAP_F);
    copy->vl_cap = (uint8_t)field(port->info, IB_PORT_VL_CAP_F);
    copy->subnet_timeout = (uint8_t)field(port->info, IB_PORT_SUBN_TIMEOUT_F);
    copy->pkey_count = (uint16_t)MIN(view.pkey_count, HCA_MAX_PKEYS);
    memcpy(copy->pkeys, view.pkeys, copy->pkey_count * sizeof *copy->pkeys);
}

uint32_t port_copy_events(const HcaPort *before, const HcaPort *after)
{
    bool has_new_state = after->state != before->state;
    const bool happened[HCA_EVENT_COUNT] = {
        [HCA_GID_CHANGED] = after->guid != before->guid || after->gid_prefix != before->gid_prefix,
        [HCA_LID_CHANGED] = after->lid != before->lid || after->lmc != before->lmc,
        [HCA_PKEYS_CHANGED] = memcmp(after->pkeys, before->pkeys, sizeof after->pkeys) != 0,
        [HCA_PORT_FAILED] = has_new_state && after->state <= FAB_INIT,
        [HCA_PORT_ACTIVE] = has_new_state && after->state == FAB_ACTIVE,
    };
    uint32_t events = 0;

    for (unsigned event = 0; event < HCA_EVENT_COUNT; event++)
        events |= (uint32_t)happened[event] << event;
    return events;
}
