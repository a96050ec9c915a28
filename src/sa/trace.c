#include "sa/trace.h"

static void pass(Bottleneck *bottleneck, const Port *port)
{
    bottleneck->mtu = MIN(bottleneck->mtu, port_mtu(port));
    bottleneck->rate_mbps = MIN(bottleneck->rate_mbps, port_rate_mbps(port));
}

bool trace_route(const Port *from, const Port *to, uint16_t lid, Bottleneck *bottleneck)
{
    Bottleneck least = *bottleneck;
    const Port *in = from->node->sw || from == to ? from : from->peer;

    pass(&least, from);
    for (unsigned hops = 0; in && in != to; hops++) {
        const Node *node = in->node;
        uint8_t out = node->sw ? switch_route(node->sw, lid) : LFT_NO_PORT;

        if (out == LFT_NO_PORT || out > node->info.port_count || hops > SMP_MAX_HOPS)
            return false;
        pass(&least, in);
        pass(&least, &node->ports[out]);
        in = out ? node->ports[out].peer : node->ports;
    }
    if (!in)
        return false;
    pass(&least, to);
    *bottleneck = least;
    return true;
}
