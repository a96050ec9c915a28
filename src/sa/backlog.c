#include "sa/backlog.h"

struct Client {
    uint64_t guid; /* First, so that a client is its own key. */
    unsigned held, writes;
    GQueue lanes[LANES];
    GList turns[LANES];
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
    *backlog = (Backlog){.clients = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                         .transactions = g_hash_table_new(hash_transaction, is_same_transaction)};
}

void backlog_clear(Backlog *backlog)
{
    g_hash_table_unref(backlog->clients);
    g_hash_table_unref(backlog->transactions);
}

/* Once half is taken, a port gets no more than an equal share of the whole. */
static bool has_room(const Backlog *backlog, unsigned held)
{
    unsigned total = g_hash_table_size(backlog->transactions);

    if (held < SA_SURE_PORT_BACKLOG)
        return true;
    return held < SA_MAX_PORT_BACKLOG && total < SA_MAX_BACKLOG &&
           (total < SA_MAX_BACKLOG / 2 || held < SA_MAX_BACKLOG / (g_hash_table_size(backlog->clients) + 1));
}

BacklogResult backlog_add(Backlog *backlog, const Pending *arrived)
{
    Pending *pending = g_hash_table_lookup(backlog->transactions, arrived);

    if (pending) {
        pending->heard_ms = arrived->heard_ms; /* Its sender is still waiting. */
        return BACKLOG_HAS_IT;
    }
    Client *client = g_hash_table_lookup(backlog->clients, &arrived->requester);

    if (client && !has_room(backlog, client->held))
        return BACKLOG_FULL;
    if (!client) {
        client = g_memdup2(&(Client){.guid = arrived->requester}, sizeof *client);
        g_hash_table_add(backlog->clients, client);
    }
    pending = g_memdup2(arrived, sizeof *arrived);
    pending->client = client;
    client->held++;
    g_hash_table_add(backlog->transactions, pending);
    backlog_push(backlog, LANE_ARRIVED, pending);
    return BACKLOG_ADDED;
}

static void push_link(GQueue *queue, GList *link, void *data)
{
    link->data = data;
    g_queue_push_tail_link(queue, link);
}

void backlog_push(Backlog *backlog, Lane lane, Pending *pending)
{
    Client *client = pending->client;

    if (!client->lanes[lane].length)
        push_link(&backlog->turns[lane], &client->turns[lane], client);
    push_link(&client->lanes[lane], &pending->link, pending);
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

    g_hash_table_remove(backlog->transactions, pending);
    client->writes -= pending->is_write;
    if (--client->held == 0)
        g_hash_table_remove(backlog->clients, client);
    query_clear(&pending->query);
    g_free(pending);
}

bool backlog_has(const Backlog *backlog, Lane lane)
{
    return backlog->turns[lane].length;
}

bool pending_follows_a_write(const Pending *pending)
{
    return pending->client->writes;
}
