/* fab_trace() for all pairs at once. What a switch does with a LID is worked out once, for all who send through it. */
#include "fabric/hardware/devices.h"

typedef enum { UNKNOWN, FOLLOWED, ARRIVES, IS_LOST } Fate;

typedef struct Relay Relay;
struct Relay {
    const FabNode *node;
    const uint8_t *table;
    unsigned entries, senders;
    Relay **next; /* By port. NULL unless data goes on to a switch. */
    Fate fate;
};

static void relay_init(Relay *relay, const FabNode *node, Relay *const *by_node)
{
    *relay = (Relay){node, node->lft->data, fab_switch_entries(node), .next = g_new0(Relay *, NO_ROUTE + 1)};
    FOR_EACH_PORT (out, node)
        if (port_carries_data(out))
            relay->next[out->number] = by_node[out->peer->node->index];
}

static unsigned exit_of(const Relay *relay, uint16_t lid)
{
    return lid < relay->entries ? relay->table[lid] : NO_ROUTE;
}

static Fate fate_from(Relay *relay, const FabPort *to, uint16_t lid)
{
    if (relay->fate != UNKNOWN)
        return relay->fate == FOLLOWED ? IS_LOST : relay->fate;
    unsigned number = exit_of(relay, lid);

    relay->fate = FOLLOWED;
    if (relay->next[number])
        return relay->fate = fate_from(relay->next[number], to, lid);
    const FabPort *out = fab_port(relay->node, number);

    return relay->fate = out && (out == to || (port_carries_data(out) && out->peer == to)) ? ARRIVES : IS_LOST;
}

/* The first switch that its packets meet, if any. */
static Relay *first_relay(const FabPort *end, Relay *const *by_node)
{
    return end->number == 0         ? by_node[end->node->index]
           : port_carries_data(end) ? by_node[end->peer->node->index]
                                    : NULL;
}

static int by_lid(const void *a, const void *b)
{
    return port_lid(*(FabPort *const *)a) - port_lid(*(FabPort *const *)b);
}

uint64_t fab_count_unreachable(const Fab *fab, GPtrArray *ends)
{
    g_autofree Relay *relays = g_new(Relay, fab_node_count(fab));
    g_autofree Relay **by_node = g_new0(Relay *, fab_node_count(fab));
    Relay *last = relays;
    uint64_t arrivals = 0;

    for (unsigned i = 0; i < fab_node_count(fab); i++)
        if (fab_node_at(fab, i)->type == FAB_SWITCH) {
            last->node = fab_node_at(fab, i);
            by_node[i] = last++;
        }
    for (Relay *relay = relays; relay < last; relay++)
        relay_init(relay, relay->node, by_node);
    for (unsigned i = 0; i < ends->len; i++) {
        const FabPort *from = ends->pdata[i], *far = from->peer;

        if (first_relay(from, by_node))
            first_relay(from, by_node)->senders++;
        else
            arrivals +=
                (port_lid(from) ? 1U : 0U) + (far && far->end && fab_trace(from, port_lid(far), 0, NULL) == far);
    }
    g_ptr_array_sort(ends, by_lid); /* So that the tables are read in order. */
    for (unsigned i = 0; i < ends->len; i++) {
        const FabPort *to = ends->pdata[i];
        Relay *own = first_relay(to, by_node);
        uint16_t lid = port_lid(to);

        for (Relay *relay = relays; relay < last; relay++)
            relay->fate = UNKNOWN;
        for (Relay *relay = relays; lid && relay < last; relay++)
            arrivals += fate_from(relay, to, lid) == ARRIVES ? relay->senders : 0;
        arrivals += lid && own && own->fate != ARRIVES; /* A port reaches itself without a switch. */
    }
    for (Relay *relay = relays; relay < last; relay++)
        g_free(relay->next);
    return (uint64_t)ends->len * ends->len - arrivals;
}
