/* fabric/hardware/devices.h: nodes and ports as plain types: their wiring, and the attributes that an SMP can read.
 * What else a part keeps about a device lies behind a pointer whose type only that part knows. */
#pragma once
#include "fabric/core/core.h"
#include "fabric/faults.h"
#include "fabric/wire.h"

#include <string.h>

/* For sentences: "... " PORT_FORMAT " ...", PORT_NAME(port). */
#define PORT_FORMAT "\"%s\"[%u]"
#define PORT_NAME(port) (port)->node->name, (port)->number
/* NOLINTBEGIN(bugprone-macro-parentheses): `port` is the name of a new variable. */
#define FOR_EACH_PORT(port, node)                                                                                      \
    for (FabPort *port = (node)->ports + ((node)->type != FAB_SWITCH); (port) <= (node)->ports + (node)->port_count;   \
         (port)++)
/* NOLINTEND(bugprone-macro-parentheses) */

enum { MELLANOX = 0x02C9, MAX_PORTS = 254, JUNK_PKEY = 0xFA7A, VL_ARBITRATION_CAP = 8 };

typedef struct FabPacket FabPacket;
typedef enum { HOST_PORT_CHANGED, HOST_PKEYS_CHANGED, HOST_REREGISTER } FabHostEvent;

/* The software behind an end port: the model's Linux, or a real one. */
typedef struct {
    void (*receive)(void *user, FabPacket *packet); /* A MAD for the host. It takes the packet. */
    void (*notify)(void *user, FabHostEvent event);
    void (*remove)(void *user); /* The host loses its adapter, as by a reboot. fab_node_device() tells its return. */
    void *user;
} FabKernel;

/* What only ports with a LID have. */
typedef struct {
    uint64_t guid;
    uint64_t *aliases;
    int64_t mkey_lease_end_us;
    bool holds_issm; /* IsSM then outlasts a power cycle. */
    const FabKernel *kernel;
    struct FabTraps *traps; /* trap.c */
} FabEnd;

struct FabPort { /* What a passing packet needs comes first: a large fabric waits mostly for memory. */
    FabNode *node;
    FabPort *peer;
    FabEnd *end; /* NULL on a switch's outer ports. */
    FabNoise *noise;
    uint16_t *pkeys;
    unsigned number;
    uint8_t info[SMP_DATA_BYTES];     /* PortInfo, as on the wire. */
    uint8_t trained_mtu, trained_vls; /* What it showed when its link last came up. */
    uint8_t cable_speed, cable_width;
    bool is_fdr10_enabled;
    unsigned restarts; /* Rises whenever it is reset, or its link falls back to Init or Down. */
    FabPort *last_peer;
    uint8_t *sl2vl; /* 8 bytes for each input port. NULL until it is used, like the next. */
    uint8_t *vl_arbitration;
    struct FabTraining *training;   /* link.c */
    struct FabFlap *flap;           /* cables.c */
    struct FabPortHistory *history; /* firmware/sma_port.c */
};

struct FabNode {
    Fab *fab;
    FabNodeType type;
    unsigned port_count;
    FabPort *ports; /* Indexed by port number. */
    GByteArray *lft;
    uint8_t switch_info[SMP_DATA_BYTES];
    FabLimits limits;

    unsigned index;
    char *name, *description;
    uint64_t guid, system_guid;
    uint32_t vendor_id, device_id;

    GArray *mft;                 /* For each MLID, a uint16_t for each group of 16 ports. */
    unsigned lft_junk, mft_junk; /* A bit for each block, and each group of ports, that still holds junk. */
    bool is_mute, is_off;

    void (*receive_smp)(FabPacket *packet); /* Its firmware, which takes the packet. */
    struct FabFirmware *firmware;           /* firmware/sma.c */
    struct FabPower *power;                 /* power.c */
};

/* One of those pointers, to a flat struct that is made on first use and freed with the node. */
#define OWN_STATE(pointer) ((pointer) ? (pointer) : ((pointer) = g_malloc0(sizeof *(pointer))))

FabNode *fab_add_node(Fab *fab, FabNodeType type, const char *name, unsigned port_count, uint64_t guid);
void fab_add_node_name(FabNode *node, const char *name);   /* Unless another node has it. */
FabNode *fab_node_named(const Fab *fab, const char *name); /* Unlike fab_node(), it ignores descriptions. */

static inline FabPortState port_state(const FabPort *port)
{
    return port->info[32] & 0xF;
}

static inline bool port_is_up(const FabPort *port)
{
    return port_state(port) >= FAB_INIT;
}

static inline bool port_awaits_reset(const FabPort *port)
{
    return port->node->limits.needs_reset && (port->trained_mtu != field(port->info, IB_PORT_NEIGHBOR_MTU_F) ||
                                              port->trained_vls != field(port->info, IB_PORT_OPER_VLS_F));
}

/* An Armed port receives data but sends none. */
static inline bool port_carries_data(const FabPort *out)
{
    return out->peer && port_state(out) == FAB_ACTIVE && port_state(out->peer) >= FAB_ARMED &&
           !port_awaits_reset(out) && !port_awaits_reset(out->peer);
}

/* The port that holds this one's LID, key and capabilities. */
static inline FabPort *port_owner(const FabPort *port)
{
    return port->end ? (FabPort *)port : port->node->ports;
}

/* 0 if it has none, whatever it shows. */
static inline uint16_t port_lid(const FabPort *port)
{
    uint16_t lid = load16(port_owner(port)->info + 16);

    return lid == PERMISSIVE_LID ? 0 : lid;
}

static inline uint16_t port_lmc_mask(const FabPort *port)
{
    return (uint16_t)((1U << (port_owner(port)->info[34] & 7)) - 1);
}

static inline bool port_has_lid(const FabPort *port, uint16_t lid)
{
    return port_lid(port) != 0 && (lid | port_lmc_mask(port)) == (port_lid(port) | port_lmc_mask(port));
}

static inline bool port_can(const FabPort *port, uint32_t capability)
{
    return (load(port_owner(port)->info + 20, 4) & capability) != 0;
}

static inline bool port_is_base0(const FabPort *port)
{
    return port->number == 0 && !port->node->limits.enhanced_port0;
}

static inline unsigned port_pkey_cap(const FabPort *port)
{
    return port->end ? port->node->limits.pkey_cap : port->node->limits.enforcement_cap;
}

/* The entry that accepts a packet's key, or -1. */
static inline int fab_pkey_index(const FabPort *port, uint16_t pkey)
{
    int limited = -1;

    for (unsigned i = 0; (pkey & PKEY_BASE) && i < port_pkey_cap(port); i++) {
        if (port->pkeys[i] == (pkey | PKEY_FULL))
            return (int)i;
        if (limited < 0 && (pkey & PKEY_FULL) && port->pkeys[i] == (pkey & PKEY_BASE))
            limited = (int)i;
    }
    return limited;
}

static inline void port_gid(const FabPort *port, uint8_t *gid)
{
    memcpy(gid, port->info + 8, 8);
    store(gid + 8, 8, port->end->guid);
}

/* How many LIDs a switch has routes for. */
static inline unsigned fab_switch_entries(const FabNode *node)
{
    return MIN(node->lft->len, load16(node->switch_info + 6) + 1U);
}

/* How many MLIDs a switch forwards. A MulticastFDBTop of 0 is not in use, and bounds nothing. */
static inline unsigned fab_switch_mlids(const FabNode *node)
{
    unsigned top = field(node->switch_info, IB_SW_MCAST_FDB_TOP_F);

    return top && port_can(node->ports, FAB_CAP_MFT_TOP) ? MAX(top + 1, FIRST_MLID) - FIRST_MLID : node->limits.mft_cap;
}

static inline unsigned mft_groups(const FabNode *node)
{
    return node->port_count / 16 + 1;
}

/* `entry` is the MLID less 0xC000. */
static inline bool fab_port_forwards_multicast(const FabPort *port, unsigned entry)
{
    const FabNode *node = port->node;
    unsigned index = entry * mft_groups(node) + port->number / 16;

    if (index >= node->mft->len || !(g_array_index(node->mft, uint16_t, index) >> port->number % 16 & 1))
        return false;
    return entry < fab_switch_mlids(node);
}

static inline void port_notify(const FabPort *port, FabHostEvent event)
{
    if (port->end)
        port->end->kernel->notify(port->end->kernel->user, event);
}
