/* fabric/fabric.h: a strict model of an InfiniBand fabric: its devices, their limits, and virtual time.
 * It reads no clock and does no I/O, and one seed gives one run. One thread owns a Fab and all that hangs from it.
 * client.h attaches programs, faults.h breaks things, hosts.h adds Linux hosts, foreign.h another SM,
 * inspect.h reads the devices, and breach.h lists the rules that programs broke. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define FAB_NEVER INT64_MAX
#define FAB_MS INT64_C(1000) /* Times are in microseconds. */
#define FAB_SECOND INT64_C(1000000)

typedef struct Fab Fab;
typedef struct FabNode FabNode; /* Nodes and ports last as long as their Fab. */
typedef struct FabPort FabPort;

typedef enum { FAB_HCA = 1, FAB_SWITCH, FAB_ROUTER } FabNodeType;

/* From the text that ibnetdiscover prints or ibsim reads. `source` names it in errors. Links start in Init, with no
 * LIDs. If no node is called sm1, the hosts also answer to sm1, sm2, sm3 and h1, h2, ... */
Fab *fab_new_from_text(const char *text, const char *source, uint32_t seed, GError **error);
/* "ft2 RADIX", "ft3 RADIX [PODS]", "torus SIDE...", "dragonfly GROUPS SIZE" or "random SWITCHES DEGREE".
 * Host number N is hN, except that the first, middle and last are sm1, sm2 and sm3. */
Fab *fab_new_from_shape(const char *shape, uint32_t seed, GError **error);
void fab_free(Fab *fab); /* Also frees its processes and clients, without calling them. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fab, fab_free)

int64_t fab_now(const Fab *fab);
int64_t fab_next_event(const Fab *fab); /* FAB_NEVER if nothing is pending. */
/* Runs every event up to `until_us`, and sets the clock to it. Receive callbacks run only from here. */
void fab_advance(Fab *fab, int64_t until_us);

unsigned fab_node_count(const Fab *fab);
FabNode *fab_node_at(const Fab *fab, unsigned index);
FabNode *fab_node(const Fab *fab, const char *name); /* By name or else by description. NULL if there is none. */
const char *fab_node_name(const FabNode *node);
const char *fab_node_description(const FabNode *node);
FabNodeType fab_node_type(const FabNode *node);
bool fab_node_is_host(const FabNode *node);              /* An HCA, and not the aggregation node inside a switch. */
unsigned fab_node_port_count(const FabNode *node);       /* The highest port number. */
FabPort *fab_port(const FabNode *node, unsigned number); /* NULL if there is none. Only a switch has port 0. */
/* Port 0 of a switch, or the first cabled port of another node. NULL if there is no such node. */
FabPort *fab_end_port(const Fab *fab, const char *name);
FabNode *fab_port_node(const FabPort *port);
unsigned fab_port_number(const FabPort *port);
FabPort *fab_port_peer(const FabPort *port); /* NULL with no cable. */

typedef struct {
    uint32_t hop_us;   /* To cross one link. */
    uint32_t train_us; /* For a link to reach Init. 0 is at once. */
    uint64_t sa_key;   /* The SM_Key that makes an SA request trusted. With 0, every key but 0 does. */
} FabSettings;

FabSettings *fab_settings(Fab *fab); /* May be changed at any time. */

typedef enum { FAB_SDR, FAB_DDR, FAB_QDR, FAB_FDR10, FAB_FDR, FAB_EDR, FAB_HDR, FAB_NDR } FabSpeed;

typedef enum {
    FAB_TRAPS_ONCE,     /* Each trap is sent once. */
    FAB_TRAPS_LIMITED,  /* One per SubnetTimeout; the rest are discarded. */
    FAB_TRAPS_REPEATED, /* The latest is repeated every SubnetTimeout until it is repressed. */
} FabTrapMode;

enum {                              /* What a device accepts but does not store. */
       FAB_FORGETS_TIMEOUTS = 1,    /* SubnetTimeout, HOQLife and VLStallCount. */
       FAB_FORGETS_PKEYS = 2,       /* Every P_Key after index 0. */
       FAB_FORGETS_ENFORCEMENT = 4, /* The partition enforcement bits. */
       FAB_FORGETS_LINK_SIZES = 8,  /* NeighborMTU and OperationalVLs, each time that the link trains. */
};

enum { FAB_MFT_TOP_TAKEN, FAB_MFT_TOP_REFUSED, FAB_MFT_TOP_SPOILS_SET };

enum { /* Bits of PortInfo's CapabilityMask. */
       FAB_CAP_IS_SM = 1 << 1,
       FAB_CAP_SL_MAPPING = 1 << 6,
       FAB_CAP_SM_DISABLED = 1 << 10,
       FAB_CAP_EXTENDED_SPEEDS = 1 << 14,
       FAB_CAP_REREGISTER = 1 << 25,
       FAB_CAP_MFT_TOP = 1 << 30,
};

typedef struct {
    uint32_t lft_cap, mft_cap;
    uint32_t pkey_cap;        /* Of an end port. */
    uint32_t enforcement_cap; /* P_Keys of a switch's outer port. 0 means that it cannot enforce. */
    uint32_t guid_cap;
    uint32_t mtu;   /* 1 to 5: 256 to 4096 bytes. */
    uint32_t vls;   /* 1 to 5: 1, 2, 4, 8 or 15 data VLs. */
    uint32_t speed; /* A FabSpeed. */
    uint32_t width; /* Lanes: 1, 2, 4, 8 or 12. */
    uint32_t capabilities;
    uint32_t enhanced_port0, optimized_sl2vl, ext_port_info; /* 0 or 1. */
    uint32_t junk;                                           /* 1: tables hold junk after power-on. */
    uint32_t forgets;                                        /* FAB_FORGETS bits. */
    uint32_t lid_ffff;        /* 1: an end port shows 0xFFFF as its LID and the SM's until it is given others. */
    uint32_t needs_reset;     /* 1: a link carries no data unless it has trained with the MTU and VLs that it shows. */
    uint32_t refuses_mft_top; /* A FAB_MFT_TOP value. With the last, no other field of that Set is applied either. */
    /* The rest take effect without a power cycle. */
    uint32_t vl15_buffer;       /* SMPs that can wait for the firmware, with the one that it works on. */
    uint32_t firmware_us;       /* For each SMP. */
    uint32_t traps;             /* A FabTrapMode. */
    uint32_t hides_speeds;      /* 1: PortInfo shows extended speeds only to a request that sets modifier bit 31. */
    uint32_t hides_port0_state; /* 1: a base port 0 shows PortState 0. */
    uint32_t activates_itself;  /* 1: an Armed port goes Active when its peer does, and so refuses that step. */
    uint32_t refuses_above_top; /* 1: a forwarding table's blocks above its top can be neither read nor written. */
    uint32_t busy;              /* So many more SMPs are discarded with the status Busy. It counts down. */
    uint32_t busy_percent;      /* And this share of the others. */
    uint32_t busy_attribute, busy_method; /* Unless 0, only such SMPs are. */
    uint32_t port0_us;                    /* More time for PortInfo of a switch's port 0. */
    uint32_t sl2vl_us;                    /* For an SL-to-VL table for all inputs. */
    uint32_t slow_attribute, slow_us;     /* For any one attribute. */
} FabLimits;

FabLimits fab_node_limits(const FabNode *node);
/* A change of hardware power-cycles the node, which loses its tables. Its clients stay open. */
bool fab_node_set_limits(FabNode *node, const FabLimits *limits, GError **error);
/* Changes the field that `assignment` names, as in "lft_cap=1024" or "speed=NDR". */
bool fab_limits_assign(FabLimits *limits, const char *assignment, GError **error);
