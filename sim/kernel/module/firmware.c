/* What the kernel asks of an adapter's own firmware, which is the model's. */
#include "hca.h"

#include <rdma/ib_smi.h>

/* The bridge also says when the firmware has dropped an SMP, so this ends only the wait for a bridge that hangs. */
#define FIRMWARE_PATIENCE (60 * HZ)

/* The model takes SMPs off the wire itself. So of those for the firmware, only this host's own get here. */
static bool is_for_firmware(const struct ib_mad_hdr *header)
{
    return header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE && header->attr_id != IB_SMP_ATTR_SM_INFO &&
           (header->method == IB_MGMT_METHOD_GET || header->method == IB_MGMT_METHOD_SET);
}

static bool post_smp(Slot *slot, const struct ib_mad *request)
{
    HcaMessage *message;

    spin_lock_irq(&slot->lock);
    message = message_new(HCA_LOCAL_SMP, 0);
    if (message) {
        message->smp.serial = ++slot->smp.serial;
        memcpy(message->smp.mad, request, HCA_MAD_BYTES);
        slot->is_awaiting_firmware = true;
        message_post(slot, message);
    }
    spin_unlock_irq(&slot->lock);
    return message != NULL;
}

/* The caller sleeps meanwhile, as it does for a command to real firmware. */
static int ask_firmware(Slot *slot, const struct ib_mad *request, struct ib_mad *answer)
{
    int result = IB_MAD_RESULT_FAILURE;

    if (!post_smp(slot, request))
        return result;
    wait_event_timeout(slot->changed, !READ_ONCE(slot->is_awaiting_firmware) || READ_ONCE(slot->is_closing),
                       FIRMWARE_PATIENCE);
    spin_lock_irq(&slot->lock);
    if (!slot->is_awaiting_firmware) {
        memcpy(answer, slot->smp.mad, HCA_MAD_BYTES);
        result = IB_MAD_RESULT_SUCCESS | (slot->smp.is_answered ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
    }
    slot->is_awaiting_firmware = false;
    spin_unlock_irq(&slot->lock);
    return result;
}

void firmware_answered(Slot *slot, const HcaLocalSmp *answer)
{
    spin_lock_irq(&slot->lock);
    if (slot->is_awaiting_firmware && answer->serial == slot->smp.serial) {
        slot->smp = *answer;
        slot->is_awaiting_firmware = false;
        wake_up(&slot->changed);
    }
    spin_unlock_irq(&slot->lock);
}

static int process_mad(struct ib_device *device, int flags, u32 number, const struct ib_wc *arrival,
                       const struct ib_grh *grh, const struct ib_mad *request, struct ib_mad *answer,
                       size_t *answer_size, u16 *answer_pkey_index)
{
    Slot *slot = slot_of(device);
    int result;

    /* mlx5 shows no program a trap that its own port raised. */
    if (request->mad_hdr.method == IB_MGMT_METHOD_TRAP && arrival && arrival->slid == 0)
        return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
    if (!is_for_firmware(&request->mad_hdr))
        return IB_MAD_RESULT_SUCCESS;
    mutex_lock(&slot->firmware_turn);
    result = ask_firmware(slot, request, answer);
    mutex_unlock(&slot->firmware_turn);
    return result;
}

/* It need not wait: the bridge reads this before any SMP that follows it. */
static int modify_port(struct ib_device *device, u32 number, int mask, struct ib_port_modify *change)
{
    Slot *slot = slot_of(device);
    HcaMessage *message;

    spin_lock_irq(&slot->lock);
    message = message_new(HCA_CAPABILITIES, 0);
    if (message) {
        message->capabilities = (HcaCapabilities){change->set_port_cap_mask, change->clr_port_cap_mask};
        slot->port.capabilities = (slot->port.capabilities | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
        message_post(slot, message);
    }
    spin_unlock_irq(&slot->lock);
    return message ? 0 : -ENOMEM;
}

const struct ib_device_ops firmware_ops = {.process_mad = process_mad, .modify_port = modify_port};
