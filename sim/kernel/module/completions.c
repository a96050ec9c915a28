/* Completion queues. A tasklet stands in for the adapter's interrupt. */
#include "hca.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
typedef struct uverbs_attr_bundle Caller;
#else
typedef struct ib_udata Caller;
#endif

static CompletionQueue *queue_of(struct ib_cq *verbs)
{
    return container_of(verbs, CompletionQueue, verbs);
}

static struct ib_wc *entry_at(CompletionQueue *queue, unsigned place)
{
    return &queue->entries[(queue->first + place) % queue->capacity];
}

void completion_add(struct ib_cq *verbs, const struct ib_wc *completion)
{
    CompletionQueue *queue = queue_of(verbs);

    if (WARN_ONCE(queue->count == queue->capacity, "a completion queue overran"))
        return;
    *entry_at(queue, queue->count++) = *completion;
    if (queue->is_armed)
        tasklet_schedule(&queue->interrupt);
    queue->is_armed = false;
}

void completions_discard(struct ib_cq *verbs, const struct ib_qp *of)
{
    CompletionQueue *queue = queue_of(verbs);
    unsigned kept = 0;

    for (unsigned place = 0; place < queue->count; place++)
        if (entry_at(queue, place)->qp != of)
            *entry_at(queue, kept++) = *entry_at(queue, place);
    queue->count = kept;
}

static void interrupt(struct tasklet_struct *tasklet)
{
    struct ib_cq *verbs = &container_of(tasklet, CompletionQueue, interrupt)->verbs;

    if (verbs->comp_handler)
        verbs->comp_handler(verbs, verbs->cq_context);
}

static int create_cq(struct ib_cq *verbs, const struct ib_cq_init_attr *wanted, Caller *caller)
{
    CompletionQueue *queue = queue_of(verbs);

    if (wanted->flags || wanted->cqe == 0 || wanted->cqe > MAX_QUEUE_ENTRIES)
        return -EINVAL;
    queue->entries = kvcalloc(wanted->cqe, sizeof *queue->entries, GFP_KERNEL);
    if (!queue->entries)
        return -ENOMEM;
    queue->capacity = wanted->cqe;
    verbs->cqe = (int)wanted->cqe;
    tasklet_setup(&queue->interrupt, interrupt);
    return 0;
}

static int destroy_cq(struct ib_cq *verbs, struct ib_udata *user)
{
    tasklet_kill(&queue_of(verbs)->interrupt);
    kvfree(queue_of(verbs)->entries);
    return 0;
}

static int poll_cq(struct ib_cq *verbs, int room, struct ib_wc *completions)
{
    CompletionQueue *queue = queue_of(verbs);
    Slot *slot = slot_of(verbs->device);
    unsigned long flags;
    int taken = 0;

    spin_lock_irqsave(&slot->lock, flags);
    for (; taken < room && queue->count > 0; queue->count--) {
        completions[taken++] = *entry_at(queue, 0);
        queue->first = (queue->first + 1) % queue->capacity;
    }
    spin_unlock_irqrestore(&slot->lock, flags);
    return taken;
}

static int req_notify_cq(struct ib_cq *verbs, enum ib_cq_notify_flags wanted)
{
    CompletionQueue *queue = queue_of(verbs);
    Slot *slot = slot_of(verbs->device);
    unsigned long flags;
    bool has_missed;

    spin_lock_irqsave(&slot->lock, flags);
    queue->is_armed = true;
    has_missed = queue->count > 0;
    spin_unlock_irqrestore(&slot->lock, flags);
    return has_missed && (wanted & IB_CQ_REPORT_MISSED_EVENTS);
}

const struct ib_device_ops completion_ops = {
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    .size_ib_cq = sizeof(CompletionQueue),
};
