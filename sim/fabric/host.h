/* fabric/host.h: a Linux host, as hosts.c (its SA queries) and ipoib.c share it. Private to the model. */
#pragma once
#include "fabric/state.h"

enum { MEMBER_RECORD_BYTES = 52, JOIN_FULL = 1, JOIN_SEND_ONLY_FULL = 8 };

enum { /* Offsets in an MCMemberRecord. */
       MEMBER_PORT_GID = 16,
       MEMBER_QKEY = 32,
       MEMBER_MLID = 36,
       MEMBER_MTU = 38,
       MEMBER_PKEY = 40,
       MEMBER_RATE = 42,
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
    FabTimer asking;
    FabHostView view;
    char *last_error;
};

/* `done` may be NULL. It is not called if the host forgets its groups first. */
void fab_host_send_join(FabHost *host, const uint8_t *record, uint64_t components, FabQueryDone done, void *user);
void fab_host_ask_any_path(FabHost *host);

void fab_ipoib_start(FabHost *host); /* Brings up each interface that is not yet up. */
void fab_ipoib_stop(FabHost *host);
void fab_ipoib_follow_pkeys(FabHost *host);
