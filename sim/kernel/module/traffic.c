/* Datagrams: from a work request to a packet, and from a packet to the queue pairs whose keys admit it. */
#include "hca.h"

enum { FULL_MEMBER = 0x8000, PARTITION_BITS = 0x7FFF, NO_PKEY = -1 };
enum { GRH_VERSION = 6, GRH_NEXT_IS_BTH = 0x1B };
#define USE_OWN_QKEY 0x80000000U /* IBA 10.2.5: a request cannot name a controlled Q_Key. */

static void *memory_of(const struct ib_sge *piece)
{
    return (void *)(uintptr_t)piece->addr; /* NOLINT(performance-no-int-to-ptr): the verbs keep it as a number. */
}

static u16 path_bits_mask(const HcaPort *port)
{
    return (1U << port->lmc) - 1;
}

static int create_ah(struct ib_ah *verbs, struct rdma_ah_init_attr *initial, struct ib_udata *user)
{
    Address *address = container_of(verbs, Address, verbs);
    const struct rdma_ah_attr *wanted = initial->ah_attr;
    const struct ib_global_route *route = rdma_ah_read_grh(wanted);

    address->dlid = rdma_ah_get_dlid(wanted);
    address->sl = rdma_ah_get_sl(wanted);
    address->path_bits = rdma_ah_get_path_bits(wanted);
    address->has_grh = rdma_ah_get_ah_flags(wanted) & IB_AH_GRH;
    if (address->has_grh)
        address->grh = (struct ib_grh){
            .version_tclass_flow = cpu_to_be32(GRH_VERSION << 28 | route->traffic_class << 20 | route->flow_label),
            .next_hdr = GRH_NEXT_IS_BTH,
            .hop_limit = route->hop_limit,
            .sgid = route->sgid_attr->gid,
            .dgid = route->dgid,
        };
    return 0;
}

/* The MAD layer asks, to match a response with its request. */
static int query_ah(struct ib_ah *verbs, struct rdma_ah_attr *attributes)
{
    Address *address = container_of(verbs, Address, verbs);

    *attributes = (struct rdma_ah_attr){.type = verbs->type, .port_num = PORT_NUMBER, .sl = address->sl};
    rdma_ah_set_dlid(attributes, address->dlid);
    rdma_ah_set_path_bits(attributes, address->path_bits);
    if (address->has_grh)
        rdma_ah_set_grh(attributes, &address->grh.dgid, 0, 0, address->grh.hop_limit, 0);
    return 0;
}

static int destroy_ah(struct ib_ah *verbs, u32 flags)
{
    return 0;
}

static void write_headers(HcaPacket *packet, const HcaPort *port, const QueuePair *pair, const struct ib_ud_wr *request)
{
    const Address *address = container_of(request->ah, Address, verbs);
    u16 pkey_index = pair->verbs.qp_type == IB_QPT_GSI ? request->pkey_index : pair->pkey_index;

    packet->slid = port->lid | (address->path_bits & path_bits_mask(port));
    packet->dlid = address->dlid;
    packet->sl = address->sl;
    packet->pkey = pkey_index < port->pkey_count ? port->pkeys[pkey_index] : 0;
    packet->source_qp = pair->verbs.qp_num;
    packet->target_qp = request->remote_qpn;
    packet->qkey = request->remote_qkey & USE_OWN_QKEY ? pair->qkey : request->remote_qkey;
    packet->has_grh = address->has_grh;
    memcpy(packet->grh, &address->grh, sizeof packet->grh);
}

static int transmit(Slot *slot, const QueuePair *pair, const struct ib_send_wr *request)
{
    HcaMessage *message;
    u64 length = 0;

    for (int i = 0; i < request->num_sge; i++)
        length += request->sg_list[i].length;
    if (request->opcode != IB_WR_SEND || length > HCA_MAX_PAYLOAD)
        return -EINVAL;
    message = message_new(HCA_PACKET, length);
    if (!message)
        return -ENOMEM;
    write_headers(&message->packet, &slot->port, pair, ud_wr(request));
    for (const struct ib_sge *piece = request->sg_list; piece < request->sg_list + request->num_sge; piece++) {
        memcpy(message->packet.payload + message->packet.length, memory_of(piece), piece->length);
        message->packet.length += piece->length;
    }
    message_post(slot, message);
    return 0;
}

static int send_one(Slot *slot, QueuePair *pair, const struct ib_send_wr *request)
{
    struct ib_wc done = {.wr_id = request->wr_id, .qp = &pair->verbs, .opcode = IB_WC_SEND};
    int error = 0;

    if (pair->state == IB_QPS_ERR)
        done.status = IB_WC_WR_FLUSH_ERR;
    else
        error = pair->state == IB_QPS_RTS ? transmit(slot, pair, request) : -EINVAL;
    if (!error && (done.status || pair->signals_every_send || (request->send_flags & IB_SEND_SIGNALED)))
        completion_add(pair->verbs.send_cq, &done);
    return error;
}

static int post_send(struct ib_qp *verbs, const struct ib_send_wr *request, const struct ib_send_wr **refused)
{
    Slot *slot = slot_of(verbs->device);
    unsigned long flags;
    int error = 0;

    spin_lock_irqsave(&slot->lock, flags);
    for (; request && !error; request = request->next) {
        error = send_one(slot, container_of(verbs, QueuePair, verbs), request);
        if (error)
            *refused = request;
    }
    spin_unlock_irqrestore(&slot->lock, flags);
    return error;
}

/* IBA 10.9.3: the partitions are the same, and at least one side is a full member. */
static bool pkeys_match(u16 ours, u16 theirs)
{
    return (ours & PARTITION_BITS) && (ours & PARTITION_BITS) == (theirs & PARTITION_BITS) &&
           ((ours | theirs) & FULL_MEMBER);
}

/* QP 0 takes any key, QP 1 any of the port's, and another only its own. */
static int admitting_index(const HcaPort *port, const QueuePair *pair, u16 pkey)
{
    int found = NO_PKEY;

    if (pair->verbs.qp_type == IB_QPT_SMI)
        return 0;
    if (pair->verbs.qp_type == IB_QPT_UD)
        return pkeys_match(port->pkeys[pair->pkey_index], pkey) ? pair->pkey_index : NO_PKEY;
    for (int index = 0; index < port->pkey_count; index++)
        if (pkeys_match(port->pkeys[index], pkey)) {
            if (port->pkeys[index] & FULL_MEMBER)
                return index;
            found = index;
        }
    return found;
}

static bool is_addressed(QueuePair *pair, const HcaPacket *packet)
{
    if (pair->state != IB_QPS_RTR && pair->state != IB_QPS_RTS)
        return false;
    if (pair->verbs.qp_type != IB_QPT_SMI && packet->qkey != pair->qkey)
        return false;
    if (packet->target_qp == IB_MULTICAST_QPN)
        return packet->has_grh && queue_pair_group(pair, packet->grh + HCA_GRH_TARGET, packet->dlid);
    return packet->target_qp == pair->verbs.qp_num;
}

/* A buffer starts with room for a GRH, whether or not the packet has one. False if it is too small. */
static bool scatter(const ReceiveBuffer *buffer, const HcaPacket *packet)
{
    const u8 *next = (const u8 *)packet + offsetof(HcaPacket, grh);
    unsigned left = HCA_GRH_BYTES + packet->length;

    static_assert(offsetof(HcaPacket, payload) == offsetof(HcaPacket, grh) + HCA_GRH_BYTES);
    for (int i = 0; i < buffer->piece_count; i++) {
        unsigned length = min(left, buffer->pieces[i].length);

        memcpy(memory_of(&buffer->pieces[i]), next, length);
        next += length;
        left -= length;
    }
    return left == 0;
}

static void deliver(const HcaPort *port, QueuePair *pair, const HcaPacket *packet)
{
    int pkey_index = admitting_index(port, pair, packet->pkey);
    const ReceiveBuffer *buffer = pkey_index == NO_PKEY ? NULL : queue_pair_take_buffer(pair);
    struct ib_wc arrival = {
        .qp = &pair->verbs,
        .opcode = IB_WC_RECV,
        .port_num = PORT_NUMBER,
        .byte_len = HCA_GRH_BYTES + packet->length,
        .wc_flags = packet->has_grh ? IB_WC_GRH : 0,
        .src_qp = packet->source_qp,
        .slid = packet->slid,
        .sl = packet->sl,
        .dlid_path_bits = packet->dlid & path_bits_mask(port),
        .pkey_index = pkey_index,
    };

    if (!buffer)
        return;
    arrival.wr_id = buffer->id;
    arrival.status = scatter(buffer, packet) ? IB_WC_SUCCESS : IB_WC_LOC_LEN_ERR;
    completion_add(pair->verbs.recv_cq, &arrival);
}

void packet_receive(Slot *slot, const HcaPacket *packet)
{
    unsigned long flags;
    QueuePair *pair;

    local_bh_disable(); /* So that the interrupts run at the end, and do not wait for the next tick. */
    spin_lock_irqsave(&slot->lock, flags);
    list_for_each_entry(pair, &slot->queue_pairs, in_slot)
    {
        if (is_addressed(pair, packet))
            deliver(&slot->port, pair, packet);
    }
    spin_unlock_irqrestore(&slot->lock, flags);
    local_bh_enable();
}

const struct ib_device_ops traffic_ops = {
    .create_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    .post_send = post_send,
    .size_ib_ah = sizeof(Address),
};
