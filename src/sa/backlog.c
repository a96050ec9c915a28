#include "sa/backlog.h"

enum {
    SHALLOW = 64, /* A Get that finds fewer waiting is answered before it can be sent again. */
    MAX_SPARES = 256,
};

struct Client {
    unsigned held, writes;
    GQueue lanes[LANES];
    GList turns[LANES];
    GList link; /* While it is spare. */
};

static unsigned hash_transaction(const void *key)
{
    const Pending *pending = key;

    return g_int64_hash(&pending->request.tid) * 40503 + g_int64_hash(&pending->requester);
}

static gboolean is_same_transaction(const void *left, const void *right)
{
    const Pending *a = left, *b = right;

    return a->request.tid == b->request.tid && a->requester == b->requester && a->address.qpn == b->address.qpn;
}

void backlog_init(Backlog *backlog)
{
    *backlog = (Backlog){.clients = g_new0(Client *, MLID_FIRST),
                         .transactions = g_hash_table_new(hash_transaction, is_same_transaction)};
}

static void push_link(GQueue *queue, GList *link, void *data)
{
    link->data = data;
    g_queue_push_tail_link(queue, link);
}

/* Most requests are gone within a turn, and the allocator would cost as much as their answers. */
static void *take_spare(GQueue *spares, size_t size)
{
    return spares->length ? g_queue_pop_tail_link(spares)->data : g_malloc0(size);
}

static void keep_spare(GQueue *spares, GList *link, void *spare)
{
    if (spares->length < MAX_SPARES)
        push_link(spares, link, spare);
    else
        g_free(spare);
}

static void free_spares(GQueue *spares)
{
    while (spares->length)
        g_free(g_queue_pop_tail_link(spares)->data);
}

void backlog_clear(Backlog *backlog)
{
    free_spares(&backlog->spare_clients);
    free_spares(&backlog->spare_pendings);
    g_free(backlog->draft);
    g_free(backlog->clients);
    g_hash_table_unref(backlog->transactions);
}

/* Once half is taken, a port gets no more than an equal share of the whole. */
static bool has_room(const Backlog *backlog, unsigned held)
{
    unsigned total = backlog->pending_count;

    if (held < SA_SURE_PORT_BACKLOG)
        return true;
    return held < SA_MAX_PORT_BACKLOG && total < SA_MAX_BACKLOG &&
           (total < SA_MAX_BACKLOG / 2 || held < SA_MAX_BACKLOG / (backlog->client_count + 1));
}

static void list(Backlog *backlog, Pending *pending)
{
    if (!pending->is_listed && !g_hash_table_contains(backlog->transactions, pending))
        pending->is_listed = g_hash_table_add(backlog->transactions, pending);
}

Pending *backlog_draft(Backlog *backlog)
{
    if (!backlog->draft)
        backlog->draft = take_spare(&backlog->spare_pendings, sizeof(Pending));
    return backlog->draft;
}

BacklogResult backlog_add(Backlog *backlog)
{
    Pending *pending = backlog->draft;
    Client **client = &backlog->clients[pending->requester_lid];
    Pending *earlier = *client ? g_hash_table_lookup(backlog->transactions, pending) : NULL;

    if (earlier) {
        earlier->heard_ms = pending->heard_ms; /* Its sender is still waiting. */
        earlier->address = pending->address;   /* The default key may have moved to another index. */
        return BACKLOG_HAS_IT;
    }
    if (*client && !has_room(backlog, (*client)->held))
        return BACKLOG_FULL;
    if (!*client) {
        *client = take_spare(&backlog->spare_clients, sizeof(Client));
        backlog->client_count++;
    }
    backlog->draft = NULL;
    pending->client = *client;
    pending->client->held++;
    pending->is_write = pending->is_listed = false;
    if (++backlog->pending_count > SHALLOW || pending->request.method != UMAD_METHOD_GET)
        list(backlog, pending);
    backlog_push(backlog, LANE_ARRIVED, pending);
    return BACKLOG_ADDED;
}

void backlog_push(Backlog *backlog, Lane lane, Pending *pending)
{
    Client *client = pending->client;

    if (!client->lanes[lane].length)
        push_link(&backlog->turns[lane], &client->turns[lane], client);
    push_link(&client->lanes[lane], &pending->link, pending);
    if (lane == LANE_TABLES) /* Even a Get waits there, if it has to search. */
        list(backlog, pending);
    if (lane == LANE_WRITES) {
        pending->is_write = true;
        client->writes++;
    }
}

Pending *backlog_pop(Backlog *backlog, Lane lane)
{
    GList *turn = g_queue_pop_head_link(&backlog->turns[lane]);

    if (!turn)
        return NULL;
    Client *client = turn->data;
    Pending *pending = g_queue_pop_head_link(&client->lanes[lane])->data;

    if (client->lanes[lane].length)
        g_queue_push_tail_link(&backlog->turns[lane], turn);
    return pending;
}

void backlog_release(Backlog *backlog, Pending *pending)
{
    Client *client = pending->client;

    if (pending->is_listed)
        g_hash_table_remove(backlog->transactions, pending);
    backlog->pending_count--;
    client->writes -= pending->is_write;
    if (--client->held == 0) {
        backlog->clients[pending->requester_lid] = NULL;
        backlog->client_count--;
        keep_spare(&backlog->spare_clients, &client->link, client);
    }
    query_clear(&pending->query);
    keep_spare(&backlog->spare_pendings, &pending->link, pending);
}

bool backlog_has(const Backlog *backlog, Lane lane)
{
    return backlog->turns[lane].length;
}

bool pending_follows_a_write(const Pending *pending)
{
    return pending->client->writes;
}
