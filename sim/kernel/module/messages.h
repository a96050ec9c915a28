/* module/messages.h: what the module and the bridge tell each other through /dev/qsm_hca.
 * One open descriptor is one slot for an adapter with one port. One read or write is one message, in host byte order.
 */
#pragma once
#include <linux/types.h>

#define HCA_DEVICE_NAME "qsm_hca"

enum { HCA_MAX_PAYLOAD = 4096, HCA_MAX_PKEYS = 128, HCA_MAD_BYTES = 256, HCA_GRH_BYTES = 40, HCA_NAME_BYTES = 64 };
enum { HCA_GRH_SOURCE = 8, HCA_GRH_TARGET = 24 }; /* Offsets of the GIDs. */

typedef enum {
    HCA_PACKET,       /* Either way. */
    HCA_PORT,         /* To the module. */
    HCA_PLUG,         /* To the module, which sends it back once the kernel has the adapter. */
    HCA_UNPLUG,       /* The same, once the adapter is gone. It has no body. */
    HCA_LOCAL_SMP,    /* To the bridge, which sends it back with the firmware's answer. */
    HCA_CAPABILITIES, /* To the bridge. */
} HcaKind;

typedef struct {
    __u32 source_qp, target_qp, qkey;
    __u16 slid, dlid, pkey, length;
    __u8 sl, has_grh;
    __u8 grh[HCA_GRH_BYTES];
    __u8 payload[HCA_MAX_PAYLOAD]; /* The message ends after `length` bytes of it. */
} HcaPacket;

typedef enum {
    HCA_GID_CHANGED,
    HCA_LID_CHANGED,
    HCA_PKEYS_CHANGED,
    HCA_PORT_FAILED,
    HCA_PORT_ACTIVE,
    HCA_REREGISTER,
    HCA_EVENT_COUNT,
} HcaEvent;

typedef struct {
    __u64 guid, gid_prefix;
    __u32 capabilities;
    __u32 events; /* A bit for each HcaEvent to raise. */
    __u16 lid, sm_lid, pkey_count;
    __u16 speed; /* As the verbs give it. The rest have PortInfo's codes. */
    __u8 state, physical_state, lmc, sm_sl, mtu, mtu_cap, vl_cap, width, subnet_timeout;
    __u16 pkeys[HCA_MAX_PKEYS];
} HcaPort;

typedef struct {
    __u64 node_guid, system_guid;
    __s32 error; /* On the way back: 0 or an errno. */
    char name[HCA_NAME_BYTES];
} HcaPlug;

typedef struct {
    __u32 serial, is_answered;
    __u8 mad[HCA_MAD_BYTES];
} HcaLocalSmp;

typedef struct {
    __u32 set, clear;
} HcaCapabilities;

typedef struct {
    __u32 kind;
    union {
        HcaPacket packet;
        HcaPort port;
        HcaPlug plug;
        HcaLocalSmp smp;
        HcaCapabilities capabilities;
    };
} HcaMessage;

/* Of a message of this kind, but for a packet's payload. 0 if there is no such kind. */
static inline unsigned long hca_fixed_size(__u32 kind)
{
    const unsigned long head = __builtin_offsetof(HcaMessage, packet);

    switch ((HcaKind)kind) {
    case HCA_PACKET:
        return __builtin_offsetof(HcaMessage, packet.payload);
    case HCA_PORT:
        return head + sizeof(HcaPort);
    case HCA_PLUG:
        return head + sizeof(HcaPlug);
    case HCA_UNPLUG:
        return head;
    case HCA_LOCAL_SMP:
        return head + sizeof(HcaLocalSmp);
    case HCA_CAPABILITIES:
        return head + sizeof(HcaCapabilities);
    }
    return 0;
}

static inline unsigned long hca_message_size(const HcaMessage *message)
{
    return hca_fixed_size(message->kind) + (message->kind == HCA_PACKET ? message->packet.length : 0);
}
