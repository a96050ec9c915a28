/* fabric/kernel.h: an open umad descriptor, as client.c and kernel.c share it. Private to the model. */
#pragma once
#include "fabric/state.h"

enum { MAX_AGENTS = 32 };

typedef struct {
    FabAgentSpec spec;
    uint32_t high_tid; /* 0 in a free slot. */
} FabAgent;

struct FabClient {
    FabProcess *process;
    FabPort *port;
    FabClientCalls calls;
    uint32_t qp;
    GHashTable *sends; /* Those in flight. */
    GQueue inbox;
    FabTimer waking;
    bool is_paused, is_removed;
    FabAgent agents[MAX_AGENTS];
};

static inline bool agent_claims(const FabAgent *agent, uint8_t mgmt_class, uint8_t version, unsigned method)
{
    return agent->high_tid && agent->spec.mgmt_class == mgmt_class && agent->spec.class_version == version &&
           (agent->spec.methods[method / 64] >> method % 64 & 1);
}

GHashTable *fab_sends_new(void);
void fab_sends_cancel(FabClient *client, uint32_t agent_id);
/* Takes `umad`, whose length field counts the header too. The client may be closed when this returns. */
void fab_client_deliver(FabClient *client, struct ib_user_mad *umad);
