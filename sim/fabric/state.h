/* fabric/state.h: the model's insides, shared by its files and by nothing else. */
#pragma once
#include "fabric/breach.h"
#include "fabric/faults.h"
#include "fabric/foreign.h"
#include "fabric/hosts.h"
#include "fabric/inspect.h"
#include "fabric/wire.h"

#include <string.h>

#define CONTAINER_OF(pointer, Type, member) ((Type *)(void *)((char *)(pointer)-offsetof(Type, member)))
/* For sentences: "... " PORT_FORMAT " ...", PORT_NAME(port). */
#define PORT_FORMAT "\"%s\"[%u]"
#define PORT_NAME(port) (port)->node->name, (port)->number
/* NOLINTBEGIN(bugprone-macro-parentheses): `port` is the name of a new variable. */
#define FOR_EACH_PORT(port, node)                                                                                      \
    for (FabPort *port = (node)->ports + ((node)->type != FAB_SWITCH); (port) <= (node)->ports + (node)->port_count;   \
         (port)++)
/* NOLINTEND(bugprone-macro-parentheses) */

enum { MELLANOX = 0x02C9, MAX_PORTS = 254, JUNK_PKEY = 0xFA7A, VL_ARBITRATION_CAP = 8 };

typedef struct FabTimer FabTimer;
struct FabTimer {
    int64_t at_us;
    uint64_t order; /* Breaks ties. 0 while it is stopped. */
    void (*fire)(FabTimer *timer);
    bool is_packet; /* The queue owns it. */
};

typedef struct {
    FabTimer timer;
    FabPort *origin;
    FabPort *at;        /* The port that it enters its last node by. */
    FabProcess *sender; /* NULL for a device or a kernel. */
    int64_t sent_us;
    uint16_t slid, dlid, pkey;
    uint8_t sl;
    uint32_t source_qp, target_qp;
    bool has_grh, is_rmpp, is_garbled;
    bool is_blameless; /* Noise delayed or copied it, so its sender is not to blame for what it meets. */
    uint8_t source_gid[16], target_gid[16];
    size_t length;
    uint8_t mad[];
} FabPacket;

typedef struct FabOutsideKernel FabOutsideKernel;

/* What only ports with a LID have. */
typedef struct {
    FabPort *port;
    uint64_t guid;
    uint64_t *aliases;
    const FabProcess *lid_writer;
    int64_t mkey_lease_end_us;

    FabTimer trap_timer;
    uint8_t notice[SMP_DATA_BYTES];
    uint64_t trap_tid;
    int64_t next_trap_us;

    GQueue clients;
    FabClient *issm_holder;
    const FabProcess *last_sa; /* The last process to give up the SA's registration. */
    GHashTable *requests, *older_requests;
    FabHost *host;
    const FabOutsideKernel *outside;
} FabEnd;

struct FabPort { /* What a passing packet needs comes first: a large fabric waits mostly for memory. */
    FabNode *node;
    FabPort *peer;
    FabEnd *end; /* NULL on a switch's outer ports. */
    FabNoise *noise;
    uint16_t *pkeys;
    unsigned number;
    uint8_t info[SMP_DATA_BYTES]; /* PortInfo, as on the wire. */
    FabPort *last_peer;
    uint8_t trained_mtu, trained_vls; /* What it showed when its link last came up. */
    uint8_t cable_speed, cable_width;
    bool is_fdr10_enabled, was_armed;
    bool trains_narrow, trains_slow, refuses_info;
    uint8_t *sl2vl; /* 8 bytes for each input port. NULL until it is used, like the next. */
    uint8_t *vl_arbitration;
    const FabProcess *reregistered_by; /* If the last PortInfo Set had ClientReregister, its sender and hash. */
    uint64_t reregister_hash;
    FabTimer training, flapping;
    int64_t flap_period_us;
    unsigned flap_steps;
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
    FabPort *unlink_after_switch_info;

    int64_t firmware_free_us;
    unsigned waiting_smps;
    uint16_t refused_attribute;
    bool is_mute, is_off;
    FabTimer booting;
    FabDeviceState device;
    uint32_t agents_made;
};

struct FabProcess {
    Fab *fab;
    char *name;
    bool is_model; /* Part of the model, so never in breach. */
    bool is_paused;
    GQueue clients;
    FabBreach *breaches[FAB_RULE_COUNT];
};

struct Fab {
    int64_t now_us;
    GTree *timers;
    uint64_t timers_started, changes;
    GRand *random;
    FabSettings settings;
    FabNoise noise;
    FabObserver observer;
    FabOverhear *overhear;
    void *overhear_user;
    FabCounters counters;
    GPtrArray *nodes, *processes, *breaches, *hosts, *foreign_sms;
    GHashTable *names;    /* Of nodes. */
    GSList **lid_holders; /* For each LID, the ports that have been given it. Some may have lost it since. */
};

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

/* fabric.c */
Fab *fab_new_empty(uint32_t seed);
FabNode *fab_add_node(Fab *fab, FabNodeType type, const char *name, unsigned port_count, uint64_t guid);
bool fab_power_on(Fab *fab, GError **error); /* Once every node and cable is in place. */
void fab_timer_start(Fab *fab, FabTimer *timer, int64_t delay_us, void (*fire)(FabTimer *timer));
void fab_timer_stop(Fab *fab, FabTimer *timer);

/* limits.c */
FabLimits fab_default_limits(FabNodeType type);
bool fab_speed_parse(const char *name, uint32_t *speed);

/* breach.c. A NULL process is nobody's fault. */
void fab_blame(FabProcess *process, FabRule rule, const char *format, ...) G_GNUC_PRINTF(3, 4);
void fab_breach_free(void *breach);

/* power.c */
void fab_node_reset(FabNode *node);
void fab_port_reset(FabPort *port);
void fab_node_power_cycle(FabNode *node, int64_t down_us);

/* link.c */
void fab_link_drop(FabPort *port);  /* Both ends go Down. */
void fab_link_train(FabPort *port); /* If it is Down and able, it is on its way to Init. */
void fab_link_reinitialise(FabPort *port);
void fab_port_enter_state(FabPort *port, FabPortState state);
FabSpeed fab_link_speed(const FabPort *port);
unsigned fab_link_width(const FabPort *port);

/* forward.c */
FabPacket *fab_packet_new(FabPort *origin, const uint8_t *mad, size_t length);
FabPacket *fab_packet_copy(const FabPacket *packet);
void fab_packet_send(FabPacket *packet);                /* Takes the packet, like the next. */
void fab_packet_answer(FabPacket *packet);              /* Its MAD, now a response, goes back where it came from. */
int fab_pkey_index(const FabPort *port, uint16_t pkey); /* The entry that accepts a packet's key, or -1. */

/* inspect.c */
bool fab_port_forwards_multicast(const FabPort *port, unsigned entry); /* `entry` is the MLID less 0xC000. */

/* sma.c */
void fab_sma_receive(FabPacket *packet); /* Takes the packet. */

/* trap.c */
void fab_trap_repress(FabPort *port, uint64_t tid);

/* kernel.c */
void fab_kernel_receive(FabPacket *packet); /* Takes the packet. */

/* client.c */
FabProcess *fab_model_process(Fab *fab, const char *name);
void fab_process_free(void *process);
void fab_node_end_clients(FabNode *node);

/* replies.c */
void fab_request_note(FabPort *port, const struct ib_user_mad *umad);
void fab_reply_check(FabProcess *process, FabPort *port, const struct ib_user_mad *umad, size_t length, bool is_rmpp);

/* hosts.c */
typedef enum { HOST_PORT_CHANGED, HOST_PKEYS_CHANGED, HOST_REREGISTER } FabHostEvent;
void fab_host_notify(FabPort *port, FabHostEvent event);
void fab_host_free(void *host);
