/* fabric/hosts/sa_client.h: a host's SA client: the cached address, queries with the kernel's masks and timeouts, and
 * what was acknowledged. */
#pragma once
#include "fabric/hosts.h"

typedef struct FabSaClient FabSaClient;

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

FabSaClient *sa_client_new(FabPort *port, const FabHostOptions *options); /* It keeps the pointer. */
void sa_client_free(FabSaClient *sa);
void sa_client_read_address(FabSaClient *sa);
void sa_client_ask_class_info(FabSaClient *sa); /* A second from now, as the kernel does after each event. */
void sa_client_view(const FabSaClient *sa, FabHostView *view);

/* `done` may be NULL. It is not called if the host forgets its groups first. */
void sa_client_join(FabSaClient *sa, const uint8_t *record, uint64_t components, FabQueryDone done, void *user);
void sa_client_leave(FabSaClient *sa, const uint8_t mgid[16]);
/* Forgets the joins of that partition, and what it has asked for there, without leaving. With 0, of all. */
void sa_client_forget_groups(FabSaClient *sa, uint16_t pkey);
void sa_client_follow_pkeys(FabSaClient *sa);
void sa_client_lose_link(FabSaClient *sa);

void sa_client_ask_path(FabSaClient *sa, const FabPort *target, FabPathUser user);
void sa_client_resolve(FabSaClient *sa, const FabPort *target, uint16_t pkey, FabPathDone done, void *user);
