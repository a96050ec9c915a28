/* fabric/linux/kernel.h: ports and their open umad descriptors. Private to client.c and kernel.c. */
#pragma once
#include "fabric/core/processes.h"
#include "fabric/hardware/forward.h"
#include "fabric/linux/inbox.h"
#include "fabric/linux/replies.h"

enum { MAX_AGENTS = 32 };

typedef struct {
    FabAgentSpec spec;
    uint32_t high_tid; /* 0 in a free slot. */
} FabAgent;

/* The kernel's side of one end port. */
typedef struct {
    FabPort *port;
    FabKernel hooks;
    GQueue clients;
    FabClient *issm_holder;
    const FabProcess *last_sa; /* The last process to give up the SA's registration. */
    FabRequests requests;
    void (*listener)(void *user, FabHostEvent event);
    void *listener_user;
    uint32_t agents_made; /* By the whole host. Only its first port counts. */
} FabLinuxPort;

struct FabClient {
    FabProcess *process;
    FabPort *port;
    FabLinuxPort *linux_port;
    FabInbox *inbox;
    uint32_t qp;
    GHashTable *sends; /* Those in flight. */
    bool is_removed;
    FabAgent agents[MAX_AGENTS];
};

static inline bool agent_claims(const FabAgent *agent, uint8_t mgmt_class, uint8_t version, unsigned method)
{
    return agent->high_tid && agent->spec.mgmt_class == mgmt_class && agent->spec.class_version == version &&
           (agent->spec.methods[method / 64] >> method % 64 & 1);
}

GHashTable *fab_sends_new(void);
void fab_sends_cancel(FabClient *client, uint32_t agent_id);
void fab_linux_receive(void *linux_port, FabPacket *taken);
