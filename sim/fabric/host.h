/* fabric/host.h: a Linux host, as hosts.c (its SA queries), ipoib.c and neighbours.c share it. Private to the model. */
#pragma once
#include "fabric/state.h"

enum { MEMBER_RECORD_BYTES = 52, JOIN_FULL = 1, JOIN_SEND_ONLY_FULL = 8 };

enum { /* Offsets in an MCMemberRecord. */
       MEMBER_PORT_GID = 16,
       MEMBER_QKEY = 32,
       MEMBER_MLID = 36,
       MEMBER_MTU = 38,
       MEMBER_TRAFFIC_CLASS = 39,
       MEMBER_PKEY = 40,
       MEMBER_RATE = 42,
       MEMBER_SL_AND_FLOW = 44,
       MEMBER_STATE = 48,
};

/* `record` is the answer, or NULL after a failure. */
typedef void (*FabQueryDone)(void *user, const uint8_t *record);

struct FabHost {
    FabPort *port;
    FabHostOptions options;
    FabClient *client;
    uint32_t agent_id, last_tid;
    ib_mad_addr_t sa;
    GHashTable *queries; /* By TID. */
    GArray *joins;
    GPtrArray *groups; /* IPoIB's. */
    GArray *peers;
    FabTimer asking, asking_class;
    bool joins_late;
    FabHostView view;
    char *last_error;
};

/* `done` may be NULL. It is not called if the host forgets its groups first. */
void fab_host_send_join(FabHost *host, const uint8_t *record, uint64_t components, FabQueryDone done, void *user);
/* Forgets the joins of that partition, and what it has asked for there, without leaving. With 0, of all. */
void fab_host_forget_groups(FabHost *host, uint16_t pkey);

void fab_neighbours_start(FabHost *host); /* When the parent interface gets its carrier. */
void fab_neighbours_flush(FabHost *host); /* When it loses that. */

void fab_ipoib_start(FabHost *host); /* Brings up each interface that is not yet up. */
void fab_ipoib_stop(FabHost *host);
void fab_ipoib_follow_pkeys(FabHost *host);
unsigned fab_ipoib_count_unjoined(const FabHost *host);
