#include "sa/trace.h"

#include "mad/qos_tables.h"
#include "mad/sa_devices.h"

enum { LFT_PAGES = MLID_FIRST / LFT_PAGE_LIDS, RATE_STEP_MBPS = 100 };

typedef enum { TO_NOWHERE, TO_SWITCH, TO_END_PORT } HopKind;

/* A link, in one direction. */
typedef struct {
    uint16_t rate;        /* In RATE_STEP_MBPS, or UINT16_MAX for no limit. */
    uint16_t dropped_sls; /* By the port that sends. */
    uint32_t mtu : 3, kind : 2;
    uint32_t next : 27; /* A switch's index, or an end port's base LID. */
} Hop;

struct Tracer {
    const Fabric *fabric;
    DbView *const *view;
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

Tracer *tracer_new(const Fabric *fabric, DbView *const *view)
{
    return g_memdup2(&(Tracer){.fabric = fabric, .view = view}, sizeof(Tracer));
}

static void forget(Tracer *tracer)
{
    g_free(tracer->entries);
    g_free(tracer->exits);
    g_free(tracer->pages);
    g_clear_pointer(&tracer->indexes, g_hash_table_unref);
    g_clear_pointer(&tracer->stale, g_hash_table_unref);
    *tracer = (Tracer){.fabric = tracer->fabric, .view = tracer->view};
}

void tracer_free(Tracer *tracer)
{
    forget(tracer);
    g_free(tracer);
}

void tracer_mark_tables(Tracer *tracer, uint64_t node_guid)
{
    if (tracer->stale && !g_hash_table_contains(tracer->stale, &node_guid))
        g_hash_table_add(tracer->stale, g_memdup2(&node_guid, sizeof node_guid));
}

void tracer_mark_node(Tracer *tracer, uint64_t node_guid)
{
    Node *node = tracer->stale ? fabric_node(tracer->fabric, node_guid) : NULL;

    if (!node)
        return;
    tracer_mark_tables(tracer, node_guid);
    FOR_EACH_PORT (port, node)
        if (port->peer)
            tracer_mark_tables(tracer, port->peer->node->info.guid);
}

static unsigned index_of(const Tracer *tracer, const Node *node)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(tracer->indexes, &node->info.guid)) - 1;
}

static Hop hop_between(const Port *near, const Port *far, HopKind kind, unsigned next)
{
    Bottleneck link = least_of(port_bottleneck(near), port_bottleneck(far));

    return (Hop){(uint16_t)MIN(link.rate_mbps / RATE_STEP_MBPS, UINT16_MAX), 0, link.mtu & 7U, kind & 3U,
                 next & ((1U << 27) - 1)};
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

typedef struct {
    Tracer *tracer;
    const Node *node;
} Loader;

/* The sweep gives a port one table for all that passes through it, so the inputs need not be told apart. */
static void load_sl_to_vl(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *table, void *user)
{
    const Loader *loader = user;
    Tracer *tracer = loader->tracer;
    const Node *node = loader->node;
    uint64_t number = key->id[2], input = key->id[3];
    bool is_loopback = node->sw && !number && !input;

    if (number > node->info.port_count || is_loopback || g_bytes_get_size(table) != SL2VL_BYTES)
        return;
    Hop *hop = node->sw ? &tracer->exits[(size_t)index_of(tracer, node) * tracer->ports + number]
                        : &tracer->entries[node->ports[number].lid];

    hop->dropped_sls |= sl_to_vl_dropped_sls(g_bytes_get_data(table, NULL));
}

static void load_node(Tracer *tracer, Node *node)
{
    if (node->sw)
        load_switch(tracer, node);
    else
        FOR_EACH_PORT (port, node)
            tracer->entries[port->lid] = hop_over_cable(tracer, port);
    db_scan(*tracer->view, DB_KEY(DB_QOS_TABLE, node->info.guid, UMAD_SM_ATTR_SLVL_TABLE), 2, load_sl_to_vl,
            &(Loader){tracer, node});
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
    if (tracer->stale && !g_hash_table_size(tracer->stale))
        return;
    if (!tracer->stale || g_hash_table_find(tracer->stale, changes_the_switches, tracer))
        build(tracer);
    else
        g_hash_table_foreach_remove(tracer->stale, reload, tracer);
}

typedef struct {
    Hop hop;
    uint16_t lid;
    uint16_t rate, dropped_sls; /* Of the hops so far. */
    uint8_t mtu;
} Walk;

static inline Walk start(const Tracer *tracer, const Port *from, uint16_t lid)
{
    Hop hop = lid < MLID_FIRST ? tracer->entries[from->lid] : (Hop){.kind = TO_NOWHERE};

    return (Walk){hop, lid, hop.rate, hop.dropped_sls, hop.mtu};
}

/* For a walk that is at a switch. */
static inline const uint8_t *table_entry(const Tracer *tracer, const Walk *walk)
{
    static const uint8_t none = LFT_NO_PORT;
    const uint8_t *page = tracer->pages[(size_t)(walk->lid / LFT_PAGE_LIDS) * tracer->switches + walk->hop.next];

    return page ? &page[walk->lid % LFT_PAGE_LIDS] : &none;
}

static inline void step(const Tracer *tracer, Walk *walk)
{
    if (walk->hop.kind != TO_SWITCH)
        return;
    uint8_t port = *table_entry(tracer, walk);

    if (port == LFT_NO_PORT || port >= tracer->ports)
        walk->hop = (Hop){.kind = TO_NOWHERE};
    else
        walk->hop = tracer->exits[(size_t)walk->hop.next * tracer->ports + port];
    walk->rate = MIN(walk->rate, walk->hop.rate);
    walk->mtu = (uint8_t)MIN(walk->mtu, walk->hop.mtu);
    walk->dropped_sls |= walk->hop.dropped_sls;
}

static bool reaches(const Walk *walk, const Port *port, uint8_t sl)
{
    return walk->hop.kind == TO_END_PORT && walk->hop.next == port->lid && !(walk->dropped_sls >> sl & 1);
}

static Bottleneck bottleneck_of(const Walk *walk)
{
    return (Bottleneck){walk->rate == UINT16_MAX ? RATE_UNLIMITED : (uint32_t)walk->rate * RATE_STEP_MBPS, walk->mtu};
}

Trace tracer_follow(Tracer *tracer, const Port *from, uint16_t slid, const Port *to, uint16_t dlid, uint8_t sl)
{
    if (from == to)
        return (Trace){true, true, port_bottleneck(from)};
    refresh(tracer);
    Walk out = start(tracer, from, dlid), back = start(tracer, to, slid);

    /* In step, so that the two wait for memory together. */
    for (unsigned hops = 0; hops <= SMP_MAX_HOPS && (out.hop.kind == TO_SWITCH || back.hop.kind == TO_SWITCH); hops++) {
        step(tracer, &out);
        step(tracer, &back);
    }
    bool returns = reaches(&back, from, sl);

    return (Trace){reaches(&out, to, sl), returns,
                   returns ? least_of(bottleneck_of(&out), bottleneck_of(&back)) : bottleneck_of(&out)};
}

void tracer_look_ahead(Tracer *tracer, const Port *const *from, const Port *const *to, unsigned count)
{
    Walk walks[2 * TRACER_MAX_AHEAD];
    unsigned walking = 0;

    refresh(tracer);
    for (unsigned i = 0; i < count; i++) {
        walks[walking++] = start(tracer, from[i], to[i]->lid);
        walks[walking++] = start(tracer, to[i], from[i]->lid);
    }
    for (unsigned hops = 0, left; walking && hops <= SMP_MAX_HOPS; hops++, walking = left) {
        left = 0;
        for (unsigned i = 0; i < walking; i++) {
            if (walks[i].hop.kind != TO_SWITCH)
                continue;
            __builtin_prefetch(table_entry(tracer, &walks[i]));
            walks[left++] = walks[i];
        }
        for (unsigned i = 0; i < left; i++)
            step(tracer, &walks[i]);
    }
}
