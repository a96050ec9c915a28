/* An adapter as ib_core sees it: its coming and going, its attributes, and its port's events. */
#include "hca.h"

#include <linux/module.h>

typedef struct {
    struct ib_pd verbs;
} Domain;

static int query_device(struct ib_device *device, struct ib_device_attr *attributes, struct ib_udata *user)
{
    const Slot *slot = slot_of(device);

    *attributes = (struct ib_device_attr){
        .sys_image_guid = cpu_to_be64(slot->identity.system_guid),
        .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
        .max_pd = INT_MAX,
        .max_ah = INT_MAX,
        .max_cq = INT_MAX,
        .max_qp = INT_MAX,
        .max_cqe = MAX_QUEUE_ENTRIES,
        .max_qp_wr = MAX_QUEUE_ENTRIES,
        .max_send_sge = MAX_SKB_FRAGS + 1,
        .max_recv_sge = MAX_RECEIVE_PIECES,
        .max_mcast_grp = MAX_GROUPS,
        .max_pkeys = slot->port.pkey_count,
    };
    return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attributes)
{
    Slot *slot = slot_of(device);
    const HcaPort *port = &slot->port;
    unsigned long flags;

    spin_lock_irqsave(&slot->lock, flags);
    *attributes = (struct ib_port_attr){
        .state = port->state,
        .phys_state = port->physical_state,
        .lid = port->lid,
        .lmc = port->lmc,
        .sm_lid = port->sm_lid,
        .sm_sl = port->sm_sl,
        .subnet_prefix = port->gid_prefix,
        .subnet_timeout = port->subnet_timeout,
        .port_cap_flags = port->capabilities,
        .max_mtu = port->mtu_cap,
        .active_mtu = port->mtu,
        .max_vl_num = port->vl_cap,
        .active_width = port->width,
        .active_speed = port->speed,
        .max_msg_sz = HCA_MAX_PAYLOAD,
        .gid_tbl_len = 1,
        .pkey_tbl_len = port->pkey_count,
    };
    spin_unlock_irqrestore(&slot->lock, flags);
    return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number, struct ib_port_immutable *constants)
{
    constants->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
    constants->max_mad_size = IB_MGMT_MAD_SIZE;
    constants->gid_tbl_len = 1;
    constants->pkey_tbl_len = slot_of(device)->port.pkey_count;
    return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
    const HcaPort *port = &slot_of(device)->port;

    gid->global.subnet_prefix = cpu_to_be64(READ_ONCE(port->gid_prefix));
    gid->global.interface_id = cpu_to_be64(READ_ONCE(port->guid));
    return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
    if (index >= HCA_MAX_PKEYS)
        return -EINVAL;
    *pkey = READ_ONCE(slot_of(device)->port.pkeys[index]);
    return 0;
}

/* Only the kernel uses these adapters, by its own addresses, so a protection domain holds nothing. */
static int change_domain(struct ib_pd *domain, struct ib_udata *user)
{
    return 0;
}

/* ib_core offers an adapter to its users only if it has the next three, though none of them registers memory. */
static struct ib_mr *get_dma_mr(struct ib_pd *domain, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *domain, u64 start, u64 length, u64 address, int access,
                                 struct ib_udata *user)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *region, struct ib_udata *user)
{
    return -EOPNOTSUPP;
}

static const struct ib_device_ops device_ops = {
    .owner = THIS_MODULE,
    .driver_id = RDMA_DRIVER_UNKNOWN,
    .query_device = query_device,
    .query_port = query_port,
    .get_port_immutable = get_port_immutable,
    .query_gid = query_gid,
    .query_pkey = query_pkey,
    .alloc_pd = change_domain,
    .dealloc_pd = change_domain,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    .size_ib_pd = sizeof(Domain),
};

int adapter_plug(Slot *slot)
{
    Adapter *adapter = ib_alloc_device(Adapter, verbs);
    struct ib_device *device;
    int error;

    if (!adapter)
        return -ENOMEM;
    adapter->slot = slot;
    device = &adapter->verbs;
    device->node_type = RDMA_NODE_IB_CA;
    device->node_guid = cpu_to_be64(slot->identity.node_guid);
    device->phys_port_cnt = 1;
    device->num_comp_vectors = 1;
    strscpy(device->node_desc, slot->identity.name, sizeof device->node_desc);
    ib_set_device_ops(device, &device_ops);
    ib_set_device_ops(device, &firmware_ops);
    ib_set_device_ops(device, &completion_ops);
    ib_set_device_ops(device, &queue_pair_ops);
    ib_set_device_ops(device, &traffic_ops);
    /* With no device for DMA, the addresses in work requests are the kernel's own. */
    error = ib_register_device(device, slot->identity.name, NULL);
    if (error)
        ib_dealloc_device(device);
    else
        WRITE_ONCE(slot->adapter, adapter);
    return error;
}

void adapter_unplug(Slot *slot)
{
    Adapter *adapter = READ_ONCE(slot->adapter);

    if (!adapter)
        return;
    ib_unregister_device(&adapter->verbs);
    spin_lock_irq(&slot->lock);
    slot->adapter = NULL;
    spin_unlock_irq(&slot->lock);
    ib_dealloc_device(&adapter->verbs);
}

void port_update(Slot *slot, const HcaPort *port)
{
    static const enum ib_event_type types[HCA_EVENT_COUNT] = {
        [HCA_GID_CHANGED] = IB_EVENT_GID_CHANGE,    [HCA_LID_CHANGED] = IB_EVENT_LID_CHANGE,
        [HCA_PKEYS_CHANGED] = IB_EVENT_PKEY_CHANGE, [HCA_PORT_FAILED] = IB_EVENT_PORT_ERR,
        [HCA_PORT_ACTIVE] = IB_EVENT_PORT_ACTIVE,   [HCA_REREGISTER] = IB_EVENT_CLIENT_REREGISTER,
    };
    struct ib_event event = {.element.port_num = PORT_NUMBER};

    spin_lock_irq(&slot->lock);
    slot->port = *port;
    if (slot->adapter && ib_device_try_get(&slot->adapter->verbs))
        event.device = &slot->adapter->verbs;
    spin_unlock_irq(&slot->lock);
    if (!event.device)
        return;
    for (unsigned kind = 0; kind < HCA_EVENT_COUNT; kind++)
        if (port->events & BIT(kind)) {
            event.event = types[kind];
            ib_dispatch_event(&event);
        }
    ib_device_put(event.device);
}
