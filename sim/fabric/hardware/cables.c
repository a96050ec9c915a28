/* Cables that are pulled, plugged in, or loose. */
#include "fabric/hardware/link.h"
#include "fabric/hardware/power.h"

typedef struct FabFlap {
    FabPort *port;
    FabTimer timer;
    int64_t period_us;
    unsigned steps;
} Flap;

void fab_unlink(FabPort *port)
{
    FabPort *peer = port->peer;

    if (!peer)
        return;
    fab_link_drop(port);
    port->last_peer = peer;
    peer->last_peer = port;
    port->peer = peer->peer = NULL;
}

bool fab_link(FabPort *a, FabPort *b)
{
    if (a == b || a->peer || b->peer || a->number == 0 || b->number == 0)
        return false;
    a->peer = b;
    b->peer = a;
    fab_link_train(a);
    return true;
}

bool fab_relink(FabPort *port)
{
    return port->last_peer && fab_link(port, port->last_peer);
}

void fab_port_clear(FabPort *port)
{
    fab_unlink(port);
    fab_port_reset(port);
}

static void take_step(FabTimer *timer)
{
    Flap *flap = CONTAINER_OF(timer, Flap, timer);

    if (--flap->steps % 2)
        fab_unlink(flap->port);
    else
        fab_relink(flap->port);
    if (flap->steps > 0)
        fab_timer_start(flap->port->node->fab, timer, flap->period_us, take_step);
}

void fab_flap(FabPort *port, int64_t period_us, unsigned count)
{
    Flap *flap = OWN_STATE(port->flap);

    if (flap->steps % 2)
        fab_relink(port);
    fab_timer_stop(port->node->fab, &flap->timer);
    *flap = (Flap){port, .period_us = period_us, .steps = 2 * MIN(count, G_MAXINT)};
    if (count > 0)
        take_step(&flap->timer);
}
