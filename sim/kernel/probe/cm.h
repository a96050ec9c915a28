/* probe/cm.h: the kernel's rdma_cm, driven through its device, since the virtual adapters have no verbs for programs.
 * Each route costs a PathRecord query, where IPoIB keeps the paths that it has. */
#pragma once
#include "host.h"

typedef enum { CM_PENDING, CM_ROUTED, CM_JOINED, CM_FAILED } CmOutcome;

/* The caller keeps it in place while it is pending or joined. */
typedef struct {
    uint32_t id;
    Address target;
    bool is_join;
    CmOutcome outcome;
    int64_t began_us;
} CmRequest;

int cm_open(void); /* A descriptor that never waits. Closing it ends its requests. */
/* Resolves a route to `target`, or joins it if it is an IPv4 multicast address. It may fail at once. */
void cm_start(int cm, CmRequest *request, const Host *from, const Address *target);
/* The next request with a new outcome, or NULL. One that has joined fails when the kernel drops its membership. */
CmRequest *cm_next(int cm);
