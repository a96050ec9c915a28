#include "sa/trace.h"

#include "mad/sa_layout.h"

enum { LFT_PAGES = MLID_FIRST / LFT_PAGE_LIDS };

typedef enum { TO_NOWHERE, TO_SWITCH, TO_END_PORT } HopKind;

/* A link, in one direction. */
typedef struct {
    uint32_t rate_mbps;
    uint32_t mtu : 3, kind : 2;
    uint32_t next : 27; /* A switch's index, or an end port's base LID. */
} Hop;

struct Tracer {
    const Fabric *fabric;
    unsigned switches, ports; /* `ports` is that of the widest switch, port 0 included. */
    /* NULL until they are needed. */
    Hop *entries;          /* By an end port's base LID. */
    Hop *exits;            /* By switch, then port. */
    const uint8_t **pages; /* By page, then switch. The Fabric owns the bytes. */
};

Bottleneck port_bottleneck(const Port *port)
{
    uint8_t mtu = port->mtu ? port->mtu : port->info.mtu_capacity; /* A switch's port 0 has no far end. */

    return (Bottleneck){port->number && port->info.rate_mbps ? port->info.rate_mbps : RATE_UNLIMITED,
                        CLAMP(mtu, SA_MTU_256, SA_MTU_4096)};
}

static Bottleneck least_of(Bottleneck a, Bottleneck b)
{
    return (Bottleneck){MIN(a.rate_mbps, b.rate_mbps), MIN(a.mtu, b.mtu)};
}

Tracer *tracer_new(const Fabric *fabric)
{
    return g_memdup2(&(Tracer){.fabric = fabric}, sizeof(Tracer));
}

void tracer_forget(Tracer *tracer)
{
    g_free(tracer->entries);
    g_free(tracer->exits);
    g_free(tracer->pages);
    *tracer = (Tracer){.fabric = tracer->fabric};
}

void tracer_free(Tracer *tracer)
{
    tracer_forget(tracer);
    g_free(tracer);
}

static Hop hop_between(const Port *near, const Port *far, HopKind kind, unsigned next)
{
    Bottleneck link = least_of(port_bottleneck(near), port_bottleneck(far));

    return (Hop){link.rate_mbps, link.mtu & 7U, kind & 3U, next & ((1U << 27) - 1)};
}

static Hop hop_over_cable(const Port *port, const unsigned *index_of_slot)
{
    const Port *peer = port->peer;

    if (!peer)
        return (Hop){.kind = TO_NOWHERE};
    return peer->node->sw ? hop_between(port, peer, TO_SWITCH, index_of_slot[peer->node->slot])
                          : hop_between(port, peer, TO_END_PORT, peer->lid);
}

static void add_switch(Tracer *tracer, const Node *node, const unsigned *index_of_slot)
{
    unsigned index = index_of_slot[node->slot];
    Hop *exits = &tracer->exits[(size_t)index * tracer->ports];
    const Port *own = node->ports;

    for (unsigned page = 0; page < LFT_PAGES; page++)
        tracer->pages[(size_t)page * tracer->switches + index] = table_part(node->sw->lft_pages, page);
    for (unsigned number = 1; number <= node->info.port_count; number++)
        exits[number] = hop_over_cable(&node->ports[number], index_of_slot);
    exits[0] = hop_between(own, own, TO_END_PORT, own->lid);
    tracer->entries[own->lid] = hop_between(own, own, TO_SWITCH, index);
}

static void build(Tracer *tracer)
{
    const Fabric *fabric = tracer->fabric;
    g_autofree unsigned *index_of_slot = g_new0(unsigned, fabric->nodes->len);

    FOR_EACH_SWITCH (node, fabric) {
        index_of_slot[node->slot] = tracer->switches++;
        tracer->ports = MAX(tracer->ports, node->info.port_count + 1U);
    }
    tracer->entries = g_new0(Hop, UINT16_MAX + 1);
    tracer->exits = g_new0(Hop, (size_t)tracer->switches * tracer->ports);
    tracer->pages = g_new0(const uint8_t *, (size_t)tracer->switches *LFT_PAGES);
    FOR_EACH_NODE (node, fabric) {
        if (node->sw)
            add_switch(tracer, node, index_of_slot);
        else
            FOR_EACH_PORT (port, node)
                tracer->entries[port->lid] = hop_over_cable(port, index_of_slot);
    }
}

typedef struct {
    Hop hop;
    Bottleneck least;
    uint16_t lid;
} Walk;

static Walk start(const Tracer *tracer, const Port *from, uint16_t lid)
{
    Hop hop = lid < MLID_FIRST ? tracer->entries[from->lid] : (Hop){.kind = TO_NOWHERE};

    return (Walk){hop, {hop.rate_mbps, hop.mtu}, lid};
}

static inline void step(const Tracer *tracer, Walk *walk)
{
    if (walk->hop.kind != TO_SWITCH)
        return;
    const uint8_t *page = tracer->pages[(size_t)(walk->lid / LFT_PAGE_LIDS) * tracer->switches + walk->hop.next];
    uint8_t port = page ? page[walk->lid % LFT_PAGE_LIDS] : LFT_NO_PORT;

    if (port == LFT_NO_PORT || port >= tracer->ports)
        walk->hop = (Hop){.kind = TO_NOWHERE};
    else
        walk->hop = tracer->exits[(size_t)walk->hop.next * tracer->ports + port];
    walk->least = least_of(walk->least, (Bottleneck){walk->hop.rate_mbps, walk->hop.mtu});
}

static bool is_at(const Walk *walk, const Port *port)
{
    return walk->hop.kind == TO_END_PORT && walk->hop.next == port->lid;
}

Trace tracer_follow(Tracer *tracer, const Port *from, uint16_t slid, const Port *to, uint16_t dlid)
{
    if (from == to)
        return (Trace){true, true, port_bottleneck(from)};
    if (!tracer->entries)
        build(tracer);
    Walk out = start(tracer, from, dlid), back = start(tracer, to, slid);

    /* In step, so that the two wait for memory together. */
    for (unsigned hops = 0; hops <= SMP_MAX_HOPS && (out.hop.kind == TO_SWITCH || back.hop.kind == TO_SWITCH); hops++) {
        step(tracer, &out);
        step(tracer, &back);
    }
    return (Trace){is_at(&out, to), is_at(&back, from),
                   is_at(&back, from) ? least_of(out.least, back.least) : out.least};
}
