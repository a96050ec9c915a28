/* fabric/hosts.h: ports that use the SA as Linux does. There are none until they are started. */
#pragma once
#include "fabric/fabric.h"

typedef struct FabHost FabHost;

typedef struct {
    bool is_old_kernel;       /* Sends each request once, where a newer one sends it ten times. */
    bool has_children;        /* An IPoIB interface for every P_Key, and not only for index 0. */
    bool has_ipv6;            /* Also joins a solicited-node group of its own. */
    bool uses_grh;            /* Calls the SA by its well-known GUID. */
    int64_t path_interval_us; /* How often it asks for a path to a random host. With 0, once for each broadcast join. */
} FabHostOptions;

/* On a port that has a host already, these only change its options. */
FabHost *fab_host_start(FabPort *port, const FabHostOptions *options);
void fab_hosts_start(Fab *fab, const FabHostOptions *options); /* On every HCA port but aggregation nodes'. */
FabHost *fab_port_host(const FabPort *port);                   /* NULL if it has none. */

/* These do nothing unless the port is Active. A join is as rdma_cm makes it: tried once, and not made again after
 * ClientReregister. */
void fab_host_join(FabHost *host, const uint8_t mgid[16], uint16_t pkey, uint8_t join_state);
void fab_host_leave(FabHost *host, const uint8_t mgid[16]);
typedef enum { FAB_PATH_IPOIB, FAB_PATH_SRP, FAB_PATH_RDMA_CM } FabPathUser;
void fab_host_ask_path(FabHost *host, const FabPort *target, FabPathUser user);

typedef struct {
    uint8_t mgid[16];
    uint16_t pkey, mlid;
    uint8_t join_state;
    int64_t acknowledged_us; /* The latest time. */
    bool is_held;            /* False once the host has forgotten it, which it does without leaving. */
} FabJoin;

typedef struct {
    uint16_t sa_lid;  /* Where it believes the SA to be. */
    bool has_carrier; /* The parent interface has joined its broadcast group. */
    uint64_t paths, reregisters;
    uint64_t timeouts, refusals; /* Queries that failed for silence, and for a nonzero status. */
    const char *last_error;      /* NULL if there has been none. */
    /* Each acknowledged join, until the host asks to leave or its port goes down. Valid until time advances. */
    const FabJoin *joins;
    unsigned join_count;
} FabHostView;

FabHostView fab_host_view(const FabHost *host);
