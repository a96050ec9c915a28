/* sm/outage.h: what is cut off when cables or switches go. For the Fabric's owner. */
#pragma once
#include "model/fabric.h"

typedef struct {
    GPtrArray *switches; /* Nodes that are gone, or apart from the part of the fabric that has the most hosts. */
    GArray *hosts;       /* PortName, of the hosts' ports that no longer reach that part. */
} Outage;

/* `losses` are Ports: each stands for its cable, and a port 0 for its switch. With `loses_shunned`, the links that
 * routes already avoid are gone too. */
Outage outage_of(const Fabric *fabric, const GPtrArray *losses, bool loses_shunned);
void outage_clear(Outage *outage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outage, outage_clear)
