/* fabric/linux/replies.h: judges each reply that leaves a port against the request that it answers. */
#pragma once
#include "fabric/client.h"

/* The requests that have come to one port. It starts as zeros, but for the port. */
typedef struct {
    const FabPort *port;
    GHashTable *recent, *older;
} FabRequests;

void fab_requests_note(FabRequests *requests, const struct ib_user_mad *umad);
void fab_requests_age(FabRequests *requests); /* Forgets those that came before the last call. */
void fab_requests_clear(FabRequests *requests);
void fab_reply_check(const FabRequests *requests, FabProcess *process, const struct ib_user_mad *umad, size_t length,
                     bool is_rmpp);
