/* The character device through which the bridge drives the adapters. */
#include "hca.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

enum { MAX_WAITING_PACKETS = 8192 };

typedef struct {
    struct list_head in_outbox;
    u8 message[] __aligned(8);
} Envelope;

HcaMessage *message_new(HcaKind kind, unsigned payload_bytes)
{
    Envelope *envelope = kzalloc(sizeof *envelope + hca_fixed_size(kind) + payload_bytes, GFP_ATOMIC);
    HcaMessage *message = envelope ? (HcaMessage *)envelope->message : NULL;

    if (message)
        message->kind = kind;
    return message;
}

void message_post(Slot *slot, HcaMessage *message)
{
    Envelope *envelope = (Envelope *)((u8 *)message - offsetof(Envelope, message));

    if (message->kind == HCA_PACKET && slot->outbox_length >= MAX_WAITING_PACKETS) {
        kfree(envelope);
        return;
    }
    list_add_tail(&envelope->in_outbox, &slot->outbox);
    slot->outbox_length++;
    wake_up(&slot->changed);
}

static Envelope *take_envelope(Slot *slot)
{
    Envelope *envelope;

    spin_lock_irq(&slot->lock);
    envelope = list_first_entry_or_null(&slot->outbox, Envelope, in_outbox);
    if (envelope) {
        list_del(&envelope->in_outbox);
        slot->outbox_length--;
    }
    spin_unlock_irq(&slot->lock);
    return envelope;
}

static void confirm(Slot *slot, HcaKind kind, int error)
{
    HcaMessage *message;

    spin_lock_irq(&slot->lock);
    message = message_new(kind, 0);
    if (!WARN_ON(!message)) {
        if (kind == HCA_PLUG)
            message->plug.error = error;
        message_post(slot, message);
    }
    spin_unlock_irq(&slot->lock);
}

/* These run on a worker, since the kernel's users of an adapter send MADs while it comes and goes. */
static void plug(struct work_struct *work)
{
    Slot *slot = container_of(work, Slot, plugging);

    confirm(slot, HCA_PLUG, -adapter_plug(slot));
}

static void unplug(struct work_struct *work)
{
    Slot *slot = container_of(work, Slot, unplugging);

    adapter_unplug(slot);
    confirm(slot, HCA_UNPLUG, 0);
}

static int obey(Slot *slot, const HcaMessage *message)
{
    switch ((HcaKind)message->kind) {
    case HCA_PACKET:
        packet_receive(slot, &message->packet);
        return 0;
    case HCA_PORT:
        if (message->port.pkey_count > HCA_MAX_PKEYS)
            return -EINVAL;
        port_update(slot, &message->port);
        return 0;
    case HCA_PLUG:
        flush_work(&slot->plugging);
        if (READ_ONCE(slot->adapter))
            return -EBUSY;
        slot->identity = message->plug;
        slot->identity.name[HCA_NAME_BYTES - 1] = '\0';
        queue_work(system_long_wq, &slot->plugging);
        return 0;
    case HCA_UNPLUG:
        queue_work(system_long_wq, &slot->unplugging);
        return 0;
    case HCA_LOCAL_SMP:
        firmware_answered(slot, &message->smp);
        return 0;
    case HCA_CAPABILITIES:
        break;
    }
    return -EINVAL;
}

static ssize_t slot_write(struct file *file, const char __user *bytes, size_t size, loff_t *position)
{
    HcaMessage *message;
    int error = -EINVAL;

    if (size < hca_fixed_size(HCA_UNPLUG) || size > sizeof *message)
        return -EINVAL;
    message = memdup_user(bytes, size);
    if (IS_ERR(message))
        return PTR_ERR(message);
    if (size >= hca_fixed_size(message->kind) && size == hca_message_size(message))
        error = obey(file->private_data, message);
    kfree(message);
    return error ? error : (ssize_t)size;
}

/* It never waits. */
static ssize_t slot_read(struct file *file, char __user *bytes, size_t room, loff_t *position)
{
    Envelope *envelope;
    ssize_t size;

    if (room < sizeof(HcaMessage))
        return -EINVAL;
    envelope = take_envelope(file->private_data);
    if (!envelope)
        return -EAGAIN;
    size = (ssize_t)hca_message_size((HcaMessage *)envelope->message);
    if (copy_to_user(bytes, envelope->message, size))
        size = -EFAULT;
    kfree(envelope);
    return size;
}

static __poll_t slot_poll(struct file *file, poll_table *table)
{
    Slot *slot = file->private_data;

    poll_wait(file, &slot->changed, table);
    return EPOLLOUT | (READ_ONCE(slot->outbox_length) ? EPOLLIN : 0);
}

static int slot_open(struct inode *inode, struct file *file)
{
    Slot *slot = kzalloc(sizeof *slot, GFP_KERNEL);

    if (!slot)
        return -ENOMEM;
    spin_lock_init(&slot->lock);
    mutex_init(&slot->firmware_turn);
    init_waitqueue_head(&slot->changed);
    INIT_LIST_HEAD(&slot->queue_pairs);
    INIT_LIST_HEAD(&slot->outbox);
    INIT_WORK(&slot->plugging, plug);
    INIT_WORK(&slot->unplugging, unplug);
    file->private_data = slot;
    return 0;
}

static int slot_release(struct inode *inode, struct file *file)
{
    Slot *slot = file->private_data;
    Envelope *envelope;

    WRITE_ONCE(slot->is_closing, true);
    wake_up(&slot->changed);
    flush_work(&slot->plugging);
    flush_work(&slot->unplugging);
    adapter_unplug(slot);
    while ((envelope = take_envelope(slot)))
        kfree(envelope);
    kfree(slot);
    return 0;
}

static const struct file_operations slot_ops = {
    .owner = THIS_MODULE,
    .open = slot_open,
    .release = slot_release,
    .read = slot_read,
    .write = slot_write,
    .poll = slot_poll,
};
static struct miscdevice slots = {.minor = MISC_DYNAMIC_MINOR, .name = HCA_DEVICE_NAME, .fops = &slot_ops};

module_misc_device(slots);
MODULE_DESCRIPTION("Virtual InfiniBand adapters for QuorumSM's test bed");
MODULE_LICENSE("Dual MIT/GPL");
