/* Queue pairs: their states, their receive buffers and the groups that they are attached to. */
#include "hca.h"

enum { FIRST_UD_NUMBER = 2, UD_NUMBERS = IB_MULTICAST_QPN - FIRST_UD_NUMBER };

static QueuePair *pair_of(struct ib_qp *verbs)
{
    return container_of(verbs, QueuePair, verbs);
}

const ReceiveBuffer *queue_pair_take_buffer(QueuePair *pair)
{
    const ReceiveBuffer *buffer = &pair->buffers[pair->first];

    if (pair->count == 0)
        return NULL;
    pair->first = (pair->first + 1) % pair->capacity;
    pair->count--;
    return buffer;
}

static void flush_if_failed(QueuePair *pair)
{
    struct ib_wc flushed = {.qp = &pair->verbs, .opcode = IB_WC_RECV, .status = IB_WC_WR_FLUSH_ERR};
    const ReceiveBuffer *buffer;

    while (pair->state == IB_QPS_ERR && (buffer = queue_pair_take_buffer(pair))) {
        flushed.wr_id = buffer->id;
        completion_add(pair->verbs.recv_cq, &flushed);
    }
}

static void forget_work(QueuePair *pair)
{
    pair->count = 0;
    completions_discard(pair->verbs.send_cq, &pair->verbs);
    completions_discard(pair->verbs.recv_cq, &pair->verbs);
}

static int create_qp(struct ib_qp *verbs, struct ib_qp_init_attr *wanted, struct ib_udata *user)
{
    QueuePair *pair = pair_of(verbs);
    Slot *slot = slot_of(verbs->device);
    enum ib_qp_type type = wanted->qp_type;

    if ((type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD) || wanted->srq || wanted->create_flags)
        return -EOPNOTSUPP;
    if (wanted->cap.max_recv_wr > MAX_QUEUE_ENTRIES || wanted->cap.max_recv_sge > MAX_RECEIVE_PIECES)
        return -EINVAL;
    pair->capacity = max(wanted->cap.max_recv_wr, 1U);
    pair->buffers = kvcalloc(pair->capacity, sizeof *pair->buffers, GFP_KERNEL);
    if (!pair->buffers)
        return -ENOMEM;
    pair->signals_every_send = wanted->sq_sig_type == IB_SIGNAL_ALL_WR;
    spin_lock_irq(&slot->lock);
    verbs->qp_num = type == IB_QPT_UD ? FIRST_UD_NUMBER + slot->last_qp_number++ % UD_NUMBERS : type == IB_QPT_GSI;
    list_add_tail(&pair->in_slot, &slot->queue_pairs);
    spin_unlock_irq(&slot->lock);
    return 0;
}

static int destroy_qp(struct ib_qp *verbs, struct ib_udata *user)
{
    QueuePair *pair = pair_of(verbs);
    Slot *slot = slot_of(verbs->device);

    spin_lock_irq(&slot->lock);
    list_del(&pair->in_slot);
    forget_work(pair);
    spin_unlock_irq(&slot->lock);
    kvfree(pair->buffers);
    return 0;
}

static int modify_qp(struct ib_qp *verbs, struct ib_qp_attr *wanted, int mask, struct ib_udata *user)
{
    QueuePair *pair = pair_of(verbs);
    Slot *slot = slot_of(verbs->device);

    if ((mask & IB_QP_PKEY_INDEX) && wanted->pkey_index >= HCA_MAX_PKEYS)
        return -EINVAL;
    spin_lock_irq(&slot->lock);
    if (mask & IB_QP_PKEY_INDEX)
        pair->pkey_index = wanted->pkey_index;
    if (mask & IB_QP_QKEY)
        pair->qkey = wanted->qkey;
    if (mask & IB_QP_STATE)
        pair->state = wanted->qp_state;
    if (pair->state == IB_QPS_RESET)
        forget_work(pair);
    flush_if_failed(pair);
    spin_unlock_irq(&slot->lock);
    return 0;
}

static int query_qp(struct ib_qp *verbs, struct ib_qp_attr *attributes, int mask, struct ib_qp_init_attr *initial)
{
    const QueuePair *pair = pair_of(verbs);

    *attributes = (struct ib_qp_attr){.qp_state = pair->state, .qkey = pair->qkey, .pkey_index = pair->pkey_index};
    return 0;
}

static int post_recv(struct ib_qp *verbs, const struct ib_recv_wr *request, const struct ib_recv_wr **refused)
{
    QueuePair *pair = pair_of(verbs);
    Slot *slot = slot_of(verbs->device);
    unsigned long flags;

    spin_lock_irqsave(&slot->lock, flags);
    for (; request && pair->count < pair->capacity && request->num_sge <= MAX_RECEIVE_PIECES; request = request->next) {
        ReceiveBuffer *buffer = &pair->buffers[(pair->first + pair->count++) % pair->capacity];

        buffer->id = request->wr_id;
        buffer->piece_count = request->num_sge;
        for (int i = 0; i < request->num_sge; i++)
            buffer->pieces[i] = request->sg_list[i];
    }
    flush_if_failed(pair);
    spin_unlock_irqrestore(&slot->lock, flags);
    if (!request)
        return 0;
    *refused = request;
    return -ENOMEM;
}

Group *queue_pair_group(QueuePair *pair, const u8 mgid[16], u16 mlid)
{
    for (Group *group = pair->groups; group < pair->groups + pair->group_count; group++)
        if (group->mlid == mlid && memcmp(group->mgid.raw, mgid, sizeof group->mgid) == 0)
            return group;
    return NULL;
}

static int attach_mcast(struct ib_qp *verbs, union ib_gid *mgid, u16 mlid)
{
    QueuePair *pair = pair_of(verbs);
    Slot *slot = slot_of(verbs->device);
    int error = 0;

    spin_lock_irq(&slot->lock);
    if (!queue_pair_group(pair, mgid->raw, mlid)) {
        if (pair->group_count < MAX_GROUPS)
            pair->groups[pair->group_count++] = (Group){*mgid, mlid};
        else
            error = -ENOMEM;
    }
    spin_unlock_irq(&slot->lock);
    return error;
}

static int detach_mcast(struct ib_qp *verbs, union ib_gid *mgid, u16 mlid)
{
    QueuePair *pair = pair_of(verbs);
    Slot *slot = slot_of(verbs->device);
    Group *group;

    spin_lock_irq(&slot->lock);
    group = queue_pair_group(pair, mgid->raw, mlid);
    if (group)
        *group = pair->groups[--pair->group_count];
    spin_unlock_irq(&slot->lock);
    return group ? 0 : -EINVAL;
}

const struct ib_device_ops queue_pair_ops = {
    .create_qp = create_qp,
    .destroy_qp = destroy_qp,
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .post_recv = post_recv,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    .size_ib_qp = sizeof(QueuePair),
};
