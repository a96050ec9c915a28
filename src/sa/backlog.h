/* sa/backlog.h: requests, from their arrival to their answer. Each port has queues of its own, and the ports take
 * turns, so one that floods the SA delays only itself. The Sa owns it. */
#pragma once
#include "sa/query.h"
#include "transport/buffer.h"

enum {
    SA_MAX_BACKLOG = 1 << 16,
    SA_MAX_PORT_BACKLOG = 1 << 14, /* With IPv6 a host may join a group for each of its peers at once. */
    SA_SURE_PORT_BACKLOG = 4,      /* A port has room for these, whatever the others do. */
};

typedef enum {
    LANE_ARRIVED,
    LANE_WRITES, /* They wait for a batch. */
    LANE_TABLES, /* They take more than one slice, and wait to be built. */
    LANES,
} Lane;

typedef struct Client Client;

typedef struct {
    SaRequest request;
    ib_mad_addr_t address; /* Copies: holding the pool's buffers would let one port starve the others. */
    uint64_t requester;
    uint16_t requester_lid; /* Its base LID. */
    int64_t heard_ms;       /* When it was last sent. */

    Query query;
    SaStatus status; /* Of a write that is in a batch. */
    bool is_write;   /* It has been in LANE_WRITES. */
    bool is_listed;  /* In `transactions`. */
    Client *client;
    GList link;
} Pending;

typedef struct {
    Client **clients; /* By base LID. NULL for a port with nothing here. */
    unsigned client_count, pending_count;
    GHashTable *transactions; /* Those that may wait long enough to be sent again. */
    Pending *draft;
    GQueue spare_clients, spare_pendings;
    GQueue turns[LANES]; /* Of the Clients that have something in the lane. */
} Backlog;

typedef enum { BACKLOG_ADDED, BACKLOG_HAS_IT, BACKLOG_FULL } BacklogResult;

void backlog_init(Backlog *backlog);
void backlog_clear(Backlog *backlog);

/* Where to fill in the request, address, requester and time for the next backlog_add(). */
Pending *backlog_draft(Backlog *backlog);
BacklogResult backlog_add(Backlog *backlog);       /* Into LANE_ARRIVED. */
Pending *backlog_pop(Backlog *backlog, Lane lane); /* NULL if it is empty. Push it again, or release it. */
void backlog_push(Backlog *backlog, Lane lane, Pending *pending);
void backlog_release(Backlog *backlog, Pending *pending);

bool backlog_has(const Backlog *backlog, Lane lane);
bool pending_follows_a_write(const Pending *pending); /* Of its own port, which it must not overtake. */
