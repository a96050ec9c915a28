/* The peers that a host talks to over its parent IPoIB interface, and its cache of the paths to them. */
#include "fabric/host.h"

enum { PEERS = 3 };

static bool can_answer_arp(const FabHost *host, const FabHost *other)
{
    return other->view.has_carrier && fab_pkey_index(other->port, host->port->pkeys[0]) >= 0;
}

static FabHost *draw_host(const FabHost *host)
{
    Fab *fab = host->port->node->fab;

    return fab->hosts->pdata[g_rand_int_range(fab->random, 0, (int)fab->hosts->len)];
}

static FabPeer *find_peer(const FabHost *host, const FabPort *port)
{
    for (unsigned i = 0; i < host->peers->len; i++)
        if (g_array_index(host->peers, FabPeer, i).port == port)
            return &g_array_index(host->peers, FabPeer, i);
    return NULL;
}

static void cache_path(void *host, const FabPort *target, uint16_t lid)
{
    FabPeer *peer = find_peer(host, target);

    if (peer && ((FabHost *)host)->view.has_carrier)
        peer->lid = lid;
}

static void resolve(FabHost *host, const FabPort *target)
{
    *find_peer(host, target) = (FabPeer){target, target->end->guid, 0};
    fab_host_resolve(host, target, host->port->pkeys[0], cache_path, host);
}

/* The other has to answer, so it needs the way back. */
static void meet(FabHost *host, FabHost *other)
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
    FabHost *host = CONTAINER_OF(timer, FabHost, asking);
    const FabHost *other = draw_host(host);

    if (host->options.path_interval_us <= 0)
        return;
    fab_host_ask_path(host, can_answer_arp(host, other) ? other->port : host->port, FAB_PATH_IPOIB);
    fab_timer_start(host->port->node->fab, &host->asking, host->options.path_interval_us, ask_for_any_path);
}

void fab_neighbours_start(FabHost *host)
{
    for (unsigned i = host->peers->len; i < PEERS; i++)
        meet(host, draw_host(host));
    /* A peer that is still without a carrier answers once it has one. The path is asked for meanwhile. */
    for (unsigned i = 0; i < host->peers->len; i++) {
        const FabPort *port = g_array_index(host->peers, FabPeer, i).port;

        if (port_state(port) == FAB_ACTIVE && fab_pkey_index(port, host->port->pkeys[0]) >= 0)
            resolve(host, port);
    }
    if (!host->peers->len)
        fab_host_ask_path(host, host->port, FAB_PATH_IPOIB);
    if (host->options.path_interval_us > 0)
        fab_timer_start(host->port->node->fab, &host->asking, host->options.path_interval_us, ask_for_any_path);
}

void fab_neighbours_flush(FabHost *host)
{
    fab_timer_stop(host->port->node->fab, &host->asking);
    for (unsigned i = 0; i < host->peers->len; i++)
        g_array_index(host->peers, FabPeer, i).lid = 0;
}
