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
    GHashTable *indexes;   /* Of switches, by GUID, counted from 1. */
    GHashTable *stale;     /* Node GUIDs. */
};

Bottleneck port_bottleneck(const Port *port)
{
    uint8_t mtu = port->mtu ? port->mtu : port->info.mtu_capacity; /* A switch's port 0 has no far end. */

    return (Bottleneck){port->number && port->info.rate_mbps ? port->info.rate_mbps : RATE_UNLIMITED,
                        CLAMP(mtu, SA_MTU_256, SA_MTU_4096)};
}

bool port_can_carry(const Port *port, uint8_t mtu, uint8_t rate)
{
    Bottleneck most = port_bottleneck(port);

    return mtu <= most.mtu && sa_rate_mbps(rate) <= most.rate_mbps;
}

static Bottleneck least_of(Bottleneck a, Bottleneck b)
{
    return (Bottleneck){MIN(a.rate_mbps, b.rate_mbps), MIN(a.mtu, b.mtu)};
}

Tracer *tracer_new(const Fabric *fabric)
{
    return g_memdup2(&(Tracer){.fabric = fabric}, sizeof(Tracer));
}

static void forget(Tracer *tracer)
{
    g_free(tracer->entries);
    g_free(tracer->exits);
    g_free(tracer->pages);
    g_clear_pointer(&tracer->indexes, g_hash_table_unref);
    g_clear_pointer(&tracer->stale, g_hash_table_unref);
    *tracer = (Tracer){.fabric = tracer->fabric};
}

void tracer_free(Tracer *tracer)
{
    forget(tracer);
    g_free(tracer);
}

void tracer_mark_routes(Tracer *tracer, uint64_t node_guid)
{
    if (tracer->stale && !g_hash_table_contains(tracer->stale, &node_guid))
        g_hash_table_add(tracer->stale, g_memdup2(&node_guid, sizeof node_guid));
}

void tracer_mark_node(Tracer *tracer, uint64_t node_guid)
{
    Node *node = tracer->stale ? fabric_node(tracer->fabric, node_guid) : NULL;

    if (!node)
        return;
    tracer_mark_routes(tracer, node_guid);
    FOR_EACH_PORT (port, node)
        if (port->peer)
            tracer_mark_routes(tracer, port->peer->node->info.guid);
}

static unsigned index_of(const Tracer *tracer, const Node *node)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(tracer->indexes, &node->info.guid)) - 1;
}

static Hop hop_between(const Port *near, const Port *far, HopKind kind, unsigned next)
{
    Bottleneck link = least_of(port_bottleneck(near), port_bottleneck(far));

    return (Hop){link.rate_mbps, link.mtu & 7U, kind & 3U, next & ((1U << 27) - 1)};
}

static Hop hop_over_cable(const Tracer *tracer, const Port *port)
{
    const Port *peer = port->peer;

    if (!peer)
        return (Hop){.kind = TO_NOWHERE};
    return peer->node->sw ? hop_between(port, peer, TO_SWITCH, index_of(tracer, peer->node))
                          : hop_between(port, peer, TO_END_PORT, peer->lid);
}

static void load_switch(Tracer *tracer, const Node *node)
{
    unsigned index = index_of(tracer, node);
    Hop *exits = &tracer->exits[(size_t)index * tracer->ports];
    const Port *own = node->ports;

    for (unsigned page = 0; page < LFT_PAGES; page++)
        tracer->pages[(size_t)page * tracer->switches + index] = table_part(node->sw->lft_pages, page);
    for (unsigned number = 1; number < tracer->ports; number++)
        exits[number] =
            number <= node->info.port_count ? hop_over_cable(tracer, &node->ports[number]) : (Hop){.kind = TO_NOWHERE};
    exits[0] = hop_between(own, own, TO_END_PORT, own->lid);
    tracer->entries[own->lid] = hop_between(own, own, TO_SWITCH, index);
}

static void load_node(Tracer *tracer, Node *node)
{
    if (node->sw)
        load_switch(tracer, node);
    else
        FOR_EACH_PORT (port, node)
            tracer->entries[port->lid] = hop_over_cable(tracer, port);
}

static void build(Tracer *tracer)
{
    forget(tracer);
    tracer->indexes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    tracer->stale = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    FOR_EACH_SWITCH (node, tracer->fabric) {
        g_hash_table_insert(tracer->indexes, g_memdup2(&node->info.guid, sizeof node->info.guid),
                            GUINT_TO_POINTER(++tracer->switches));
        tracer->ports = MAX(tracer->ports, node->info.port_count + 1U);
    }
    tracer->entries = g_new0(Hop, UINT16_MAX + 1);
    tracer->exits = g_new0(Hop, (size_t)tracer->switches * tracer->ports);
    tracer->pages = g_new0(const uint8_t *, (size_t)tracer->switches *LFT_PAGES);
    FOR_EACH_NODE (node, tracer->fabric)
        load_node(tracer, node);
}

static gboolean changes_the_switches(void *guid, void *value G_GNUC_UNUSED, void *user)
{
    const Tracer *tracer = user;
    const Node *node = fabric_node(tracer->fabric, *(uint64_t *)guid);
    bool was_switch = g_hash_table_contains(tracer->indexes, guid);

    return node && node->sw ? !was_switch || node->info.port_count >= tracer->ports : was_switch;
}

static gboolean reload(void *guid, void *value G_GNUC_UNUSED, void *user)
{
    Tracer *tracer = user;
    Node *node = fabric_node(tracer->fabric, *(uint64_t *)guid);

    if (node)
        load_node(tracer, node);
    return TRUE;
}

static void refresh(Tracer *tracer)
{
    if (!tracer->stale || g_hash_table_find(tracer->stale, changes_the_switches, tracer))
        build(tracer);
    else
        g_hash_table_foreach_remove(tracer->stale, reload, tracer);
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
    if (!tracer->stale || g_hash_table_size(tracer->stale))
        refresh(tracer);
    Walk out = start(tracer, from, dlid), back = start(tracer, to, slid);

    /* In step, so that the two wait for memory together. */
    for (unsigned hops = 0; hops <= SMP_MAX_HOPS && (out.hop.kind == TO_SWITCH || back.hop.kind == TO_SWITCH); hops++) {
        step(tracer, &out);
        step(tracer, &back);
    }
    return (Trace){is_at(&out, to), is_at(&back, from),
                   is_at(&back, from) ? least_of(out.least, back.least) : out.least};
}
