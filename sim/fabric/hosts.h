/* fabric/hosts.h: ports that use the SA as Linux does. There are none until they are started. */
#pragma once
#include "fabric/fabric.h"

typedef struct FabHost FabHost;

typedef struct {
    bool is_old_kernel;       /* Sends each request once, where a newer one resends it ten times. */
    bool has_children;        /* An IPoIB interface for every P_Key, and not only for index 0. */
    bool has_ipv6;            /* Also joins a solicited-node group of its own. */
    bool uses_grh;            /* Calls the SA by its well-known GUID. */
    int64_t path_interval_us; /* How often it asks for a path to a random host, besides those to its peers. */
} FabHostOptions;

/* On a port that has a host already, these only change its options. */
FabHost *fab_host_start(FabPort *port, const FabHostOptions *options);
void fab_hosts_start(Fab *fab, const FabHostOptions *options); /* On every HCA port but aggregation nodes'. */
FabHost *fab_port_host(const FabPort *port);                   /* NULL if it has none. */

/* As when IPoIB outruns the SA client after an event: its first join fails inside the kernel, and is made 2 s late. */
void fab_host_delay_joins(FabHost *host, bool is_late);

/* These do nothing unless the port is Active. A join is as rdma_cm makes it: tried once, and not made again after
 * ClientReregister. */
void fab_host_join(FabHost *host, const uint8_t mgid[16], uint16_t pkey, uint8_t join_state);
void fab_host_leave(FabHost *host, const uint8_t mgid[16]);
typedef enum { FAB_PATH_IPOIB, FAB_PATH_SRP, FAB_PATH_RDMA_CM } FabPathUser;
void fab_host_ask_path(FabHost *host, const FabPort *target, FabPathUser user);
/* Asks as IPoIB does in that partition. `done` gets the target's LID, or 0 after a failure. */
typedef void (*FabPathDone)(void *user, const FabPort *target, uint16_t lid);
void fab_host_resolve(FabHost *host, const FabPort *target, uint16_t pkey, FabPathDone done, void *user);

typedef struct {
    uint8_t mgid[16];
    uint16_t pkey, mlid;
    uint8_t join_state, mtu, rate, sl, traffic_class; /* Like the next, as the SA last gave them. */
    uint32_t qkey, flow_label;
    int pkey_index;
    int64_t acknowledged_us; /* The latest time. */
    bool is_held;            /* False once the host has forgotten it, which it does without leaving. */
} FabJoin;

/* A host talks to a few others, and asks for all their paths again whenever it has joined its broadcast group anew. */
typedef struct {
    const FabPort *port;
    uint64_t guid; /* That it last asked about. */
    uint16_t lid;  /* From the path that it has cached, or 0 without one. */
} FabPeer;

typedef struct {
    uint16_t sa_lid;  /* Where it believes the SA to be. */
    bool has_carrier; /* The parent interface has joined its broadcast group. */
    uint64_t paths, reregisters;
    uint64_t timeouts, refusals; /* Queries that failed for silence, and for a nonzero status. */
    const char *last_error;      /* NULL if there has been none. */
    /* Each acknowledged join, until the host asks to leave or its port goes down. Valid until time advances. */
    const FabJoin *joins;
    unsigned join_count;
    const FabPeer *peers; /* Likewise. */
    unsigned peer_count;
    unsigned unjoined_groups; /* That interfaces with a carrier are still asking for. */
    FabHostOptions options;
} FabHostView;

FabHostView fab_host_view(const FabHost *host);
