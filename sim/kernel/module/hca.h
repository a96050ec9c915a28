/* module/hca.h: virtual InfiniBand adapters for a guest's kernel. Load the module in no other.
 * An adapter has QP 0, QP 1 and UD queue pairs, and a copy of its port's state. Its firmware and its cable are in user
 * space. A slot's lock guards the port, the outbox and every queue of its adapter. */
#pragma once
#include "messages.h"

#include <linux/interrupt.h>
#include <linux/version.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

enum { PORT_NUMBER = 1, MAX_RECEIVE_PIECES = 2, MAX_QUEUE_ENTRIES = 1 << 16, MAX_GROUPS = 256 };

typedef struct Adapter Adapter;

/* One open descriptor. It outlives the adapters that are plugged into it. */
typedef struct {
    spinlock_t lock;
    HcaPort port;
    Adapter *adapter; /* NULL unless the kernel has it. */
    struct list_head queue_pairs;
    u32 last_qp_number;

    struct list_head outbox;
    unsigned outbox_length;
    wait_queue_head_t changed; /* The outbox has a message, or the firmware has answered. */
    bool is_closing;

    struct mutex firmware_turn;
    HcaLocalSmp smp; /* The one that the firmware has, and then its answer. */
    bool is_awaiting_firmware;

    HcaPlug identity;
    struct work_struct plugging, unplugging;
} Slot;

struct Adapter {
    struct ib_device verbs;
    Slot *slot;
};

typedef struct {
    struct ib_ah verbs;
    u16 dlid;
    u8 sl, path_bits;
    bool has_grh;
    struct ib_grh grh;
} Address;

typedef struct {
    struct ib_cq verbs;
    struct ib_wc *entries;
    unsigned capacity, first, count;
    bool is_armed;
    struct tasklet_struct interrupt;
} CompletionQueue;

typedef struct {
    u64 id;
    int piece_count;
    struct ib_sge pieces[MAX_RECEIVE_PIECES];
} ReceiveBuffer;

typedef struct {
    union ib_gid mgid;
    u16 mlid;
} Group;

typedef struct {
    struct ib_qp verbs;
    struct list_head in_slot;
    enum ib_qp_state state;
    u32 qkey;
    u16 pkey_index;
    bool signals_every_send;
    ReceiveBuffer *buffers;
    unsigned capacity, first, count;
    Group groups[MAX_GROUPS];
    unsigned group_count;
} QueuePair;

static inline Slot *slot_of(struct ib_device *device)
{
    return container_of(device, Adapter, verbs)->slot;
}

/* descriptor.c. Call these with the lock held. */
HcaMessage *message_new(HcaKind kind, unsigned payload_bytes); /* Zeroed. NULL if there is no memory. */
void message_post(Slot *slot, HcaMessage *message);            /* Takes the message. */

/* device.c */
int adapter_plug(Slot *slot); /* This and the next can sleep for seconds, and need the bridge meanwhile. */
void adapter_unplug(Slot *slot);
void port_update(Slot *slot, const HcaPort *port);

/* firmware.c */
extern const struct ib_device_ops firmware_ops;
void firmware_answered(Slot *slot, const HcaLocalSmp *answer);

/* completions.c. Call these with the lock held. */
extern const struct ib_device_ops completion_ops;
void completion_add(struct ib_cq *queue, const struct ib_wc *completion);
void completions_discard(struct ib_cq *queue, const struct ib_qp *of);

/* queue_pairs.c. Call these with the lock held. */
extern const struct ib_device_ops queue_pair_ops;
const ReceiveBuffer *queue_pair_take_buffer(QueuePair *pair);          /* NULL if none is posted. */
Group *queue_pair_group(QueuePair *pair, const u8 mgid[16], u16 mlid); /* NULL if it is not attached. */

/* traffic.c */
extern const struct ib_device_ops traffic_ops;
void packet_receive(Slot *slot, const HcaPacket *packet);
