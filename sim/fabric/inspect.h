/* fabric/inspect.h: what the devices really hold, read without MADs, for checking an SM's promises. */
#pragma once
#include "fabric/fabric.h"

typedef enum { FAB_DOWN = 1, FAB_INIT, FAB_ARMED, FAB_ACTIVE } FabPortState;

/* A switch's outer ports show the GUID, LIDs and key of its port 0. */
typedef struct {
    uint64_t guid, node_guid, system_guid, gid_prefix, mkey;
    uint8_t mkey_level;
    uint16_t lid, sm_lid;
    uint8_t lmc, sm_sl, physical_state, mtu, vls, width;
    FabPortState state;
    FabSpeed speed;
    uint32_t capabilities;
    bool enforces_inbound, enforces_outbound;
    const uint16_t *pkeys; /* Valid until the model next changes. */
    unsigned pkey_count;
} FabPortView;

FabPortView fab_port_view(const FabPort *port);
const char *fab_speed_name(FabSpeed speed);
unsigned fab_switch_route(const FabNode *node, uint16_t lid); /* The port that it forwards to, or 255. */

/* Where a data packet would end, or NULL. It needs Active links. A nonzero `pkey` must pass the switches' enforcement
 * and be accepted at the end. The port that it leaves each node by is added to `exits`, unless that is NULL. */
FabPort *fab_trace(const FabPort *from, uint16_t lid, uint16_t pkey, GPtrArray *exits);
/* Of all ordered pairs of these end ports, those for which fab_trace() fails. It sorts the array. */
uint64_t fab_count_unreachable(const Fab *fab, GPtrArray *ends);
/* The end ports that a packet to `mlid` reaches, once for each copy. NULL if it circles. The caller frees it. */
GPtrArray *fab_multicast_reach(const FabPort *from, uint16_t mlid);
/* NULL, or a sentence that names the links of a credit loop, which the caller frees. It takes every switch as a source
 * for every entry of the unicast and multicast tables, over Active links, with all traffic on one VL. */
char *fab_find_credit_loop(const Fab *fab);
/* The shortest directed route over links that are up. Returns the hop count, or -1. */
int fab_directed_route(const FabPort *from, const FabPort *to, uint8_t path[64]);

/* Of LIDs, port states, MTUs, VLs, P_Keys, enforcement, QoS and forwarding tables. The SM's LID is left out. */
uint64_t fab_tables_digest(const Fab *fab);
/* Rises whenever a device may have changed, so that a costly check can be skipped while it stands still. */
uint64_t fab_change_count(const Fab *fab);

typedef struct {
    uint64_t mads, sets, traps;           /* Sent by clients; applied; sent by devices. */
    uint64_t lost, unroutable, overflows; /* To noise; to tables, links or P_Keys; to a full VL15 buffer. */
    uint64_t mkey_violations, reregisters;
    uint64_t busy; /* SMPs that were answered so. */
} FabCounters;

FabCounters fab_counters(const Fab *fab);

/* Tells of the M_Key in each SMP that comes to an end port, even one that is mute. NULL ends that. */
typedef void FabOverhear(void *user, const FabPort *port, uint64_t m_key);
void fab_overhear(Fab *fab, FabOverhear *overhear, void *user);
