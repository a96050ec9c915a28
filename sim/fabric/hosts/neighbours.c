#include "fabric/hosts/neighbours.h"

#include "fabric/hardware/devices.h"

enum { PEERS = 3 };

struct FabNeighbours {
    FabPort *port;
    const FabHostOptions *options;
    FabSaClient *sa;
    GPtrArray *all;
    GArray *peers;
    FabTimer asking;
    bool has_carrier;
};

FabNeighbours *neighbours_new(FabPort *port, const FabHostOptions *options, FabSaClient *sa, GPtrArray *all)
{
    FabNeighbours *host = g_new(FabNeighbours, 1);

    *host = (FabNeighbours){port, options, sa, all, .peers = g_array_new(false, false, sizeof(FabPeer))};
    g_ptr_array_add(all, host);
    return host;
}

void neighbours_free(FabNeighbours *host)
{
    neighbours_flush(host);
    g_array_unref(host->peers);
    g_free(host);
}

static bool can_answer_arp(const FabNeighbours *host, const FabNeighbours *other)
{
    return other->has_carrier && fab_pkey_index(other->port, host->port->pkeys[0]) >= 0;
}

static FabNeighbours *draw_host(const FabNeighbours *host)
{
    return host->all->pdata[g_rand_int_range(fab_random(host->port->node->fab), 0, (int)host->all->len)];
}

static FabPeer *find_peer(const FabNeighbours *host, const FabPort *port)
{
    for (unsigned i = 0; i < host->peers->len; i++)
        if (g_array_index(host->peers, FabPeer, i).port == port)
            return &g_array_index(host->peers, FabPeer, i);
    return NULL;
}

static void cache_path(void *host, const FabPort *target, uint16_t lid)
{
    FabPeer *peer = find_peer(host, target);

    if (peer && ((FabNeighbours *)host)->has_carrier)
        peer->lid = lid;
}

static void resolve(FabNeighbours *host, const FabPort *target)
{
    *find_peer(host, target) = (FabPeer){target, target->end->guid, 0};
    sa_client_resolve(host->sa, target, host->port->pkeys[0], cache_path, host);
}

/* The other has to answer, so it needs the way back. */
static void meet(FabNeighbours *host, FabNeighbours *other)
{
    if (other == host || other->peers->len >= 2 * PEERS || !can_answer_arp(host, other) || find_peer(host, other->port))
        return;
    g_array_append_val(host->peers, (FabPeer){.port = other->port});
    if (find_peer(other, host->port))
        return;
    g_array_append_val(other->peers, (FabPeer){.port = host->port});
    if (can_answer_arp(other, host))
        resolve(other, host->port);
}

static void ask_for_any_path(FabTimer *timer)
{
    FabNeighbours *host = CONTAINER_OF(timer, FabNeighbours, asking);
    const FabNeighbours *other = draw_host(host);

    if (host->options->path_interval_us <= 0)
        return;
    sa_client_ask_path(host->sa, can_answer_arp(host, other) ? other->port : host->port, FAB_PATH_IPOIB);
    fab_timer_start(host->port->node->fab, &host->asking, host->options->path_interval_us, ask_for_any_path);
}

void neighbours_start(FabNeighbours *host)
{
    host->has_carrier = true;
    for (unsigned i = host->peers->len; i < PEERS; i++)
        meet(host, draw_host(host));
    /* A peer that is still without a carrier answers once it has one. The path is asked for meanwhile. */
    for (unsigned i = 0; i < host->peers->len; i++) {
        const FabPort *port = g_array_index(host->peers, FabPeer, i).port;

        if (port_state(port) == FAB_ACTIVE && fab_pkey_index(port, host->port->pkeys[0]) >= 0)
            resolve(host, port);
    }
    if (!host->peers->len)
        sa_client_ask_path(host->sa, host->port, FAB_PATH_IPOIB);
    if (host->options->path_interval_us > 0)
        fab_timer_start(host->port->node->fab, &host->asking, host->options->path_interval_us, ask_for_any_path);
}

void neighbours_flush(FabNeighbours *host)
{
    host->has_carrier = false;
    fab_timer_stop(host->port->node->fab, &host->asking);
    for (unsigned i = 0; i < host->peers->len; i++)
        g_array_index(host->peers, FabPeer, i).lid = 0;
}

void neighbours_view(const FabNeighbours *host, FabHostView *view)
{
    view->has_carrier = host->has_carrier;
    view->peers = (const FabPeer *)(void *)host->peers->data;
    view->peer_count = host->peers->len;
}
