#include "sm/unicast.h"

#include "base/message.h"
#include "proto/routing.pb-c.h"
#include "sm/layout.h"
#include "sm/lft.h"
#include "sm/lids.h"

static Pb__Routing *get_routing(const Sm *sm)
{
    return db_get_message(sm->view, DB_KEY(DB_ROUTING, 0), &pb__routing__descriptor);
}

void routing_load(Sm *sm)
{
    scoped_message Pb__Routing *routing = get_routing(sm);

    sm->lft_top = routing ? (uint16_t)MIN(routing->lft_top, LID_UNICAST_LAST) : 0;
    sm->mft_blocks = routing ? CLAMP(routing->mft_blocks, 1, MFT_MAX_BLOCKS) : 1;
}

void routing_store(Sm *sm)
{
    Pb__Routing record = PB__ROUTING__INIT;
    uint32_t count = sm->layout->graph.switch_count;
    g_autofree uint32_t *ranks = g_new(uint32_t, count), *heights = g_new(uint32_t, count);
    g_autofree protobuf_c_boolean *has_end_links = g_new(protobuf_c_boolean, count);

    for (uint32_t at = 0; at < count; at++) {
        ranks[at] = sm->layout->order[at].rank;
        heights[at] = sm->layout->order[at].height;
        has_end_links[at] = sm->layout->order[at].has_end_links;
    }
    record.wiring = sm->layout->wiring;
    record.lft_top = sm->lft_top;
    record.mft_blocks = sm->mft_blocks;
    record.ranks = ranks;
    record.heights = heights;
    record.has_end_links = has_end_links;
    record.n_ranks = record.n_heights = record.n_has_end_links = count;
    db_put_message(sm->batch, DB_KEY(DB_ROUTING, 0), &record.base);
}

/* NULL unless the committed routes were made for these switches and links. */
static RoutePlace *committed_order(const Sm *sm)
{
    scoped_message Pb__Routing *routing = get_routing(sm);
    uint32_t count = sm->layout->graph.switch_count;

    if (!routing || routing->wiring != sm->layout->wiring || routing->n_ranks != count || routing->n_heights != count ||
        routing->n_has_end_links != count)
        return NULL;
    RoutePlace *order = g_new(RoutePlace, count);

    for (uint32_t at = 0; at < count; at++)
        order[at] = (RoutePlace){routing->ranks[at], (uint8_t)routing->heights[at], routing->has_end_links[at]};
    return order;
}

/* Hosts by the order of their switches and ports, then the rest: a failed link then changes the fewest blocks. */
static int by_numbering(const void *a, const void *b, void *user)
{
    const Layout *layout = user;
    Port *ports[] = {*(Port *const *)a, *(Port *const *)b};
    uint64_t keys[2];

    for (unsigned i = 0; i < 2; i++) {
        Port *attachment = port_attachment(ports[i]);

        keys[i] = attachment
                      ? (uint64_t)!is_host(ports[i]) << 48 |
                            (uint64_t)layout->order[node_notes(attachment->node)->index].rank << 8 | attachment->number
                      : ports[i]->guid;
    }
    return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

static bool is_live(Port *port)
{
    return port->node->sw ? !node_notes(port->node)->is_dark : port->info.state >= PORT_ARMED;
}

static void plan_lids(Sm *sm)
{
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    unsigned last_lid = LID_UNICAST_LAST;

    FOR_EACH_NODE (node, sm->fabric) {
        FOR_EACH_PORT (port, node)
            if (port->guid)
                g_ptr_array_add(ports, port);
        if (node->sw && node->sw->info.lft_capacity)
            last_lid = MIN(last_lid, node->sw->info.lft_capacity - 1U);
    }
    g_ptr_array_sort_with_data(ports, by_numbering, sm->layout);

    g_autofree LidRequest *requests = g_new(LidRequest, ports->len);

    for (unsigned i = 0; i < ports->len; i++) {
        Port *port = g_ptr_array_index(ports, i);

        requests[i] = (LidRequest){.guid = port->guid,
                                   .found = port->info.settings.lid,
                                   .is_live = is_live(port),
                                   .lmc = port->node->sw ? 0 : (uint8_t)sm->policy.options.lmc};
    }
    lids_assign(sm->batch, requests, ports->len, (uint16_t)last_lid, sm->sweep_number + 1);
    for (unsigned i = 0; i < ports->len; i++) {
        Port *port = g_ptr_array_index(ports, i);

        if (port->lid != requests[i].lid || port->lmc != requests[i].lmc) {
            fabric_set_lid(sm->fabric, port, requests[i].lid, requests[i].lmc);
            touch(sm, port->node);
        }
    }
    layout_take_lids(sm->layout);
}

/* With the same wiring, a LID that its own switch delivers has routes from everywhere. So a host that goes, or comes
 * back to the same port, changes no table. */
static bool delivers_every_lid(const Sm *sm)
{
    const Layout *layout = sm->layout;

    for (const RouteEnd *end = layout->graph.ends; end < layout->graph.ends + layout->graph.end_count; end++)
        for (unsigned lid = end->lid; end->lid && lid < end->lid + (1U << end->lmc); lid++)
            if (lid > sm->lft_top || switch_route(layout->switches[end->at]->sw, (uint16_t)lid) != end->port)
                return false;
    return true;
}

static void store_table(Sm *sm, Node *node, const uint8_t *table, unsigned pages)
{
    for (unsigned page = 0; page < pages; page++) {
        bool has_changed = false;

        for (unsigned lid = page * LFT_PAGE_LIDS; lid < (page + 1) * LFT_PAGE_LIDS; lid += LFT_BLOCK_LIDS) {
            SmpData before = lft_planned_block(node->sw, lid / LFT_BLOCK_LIDS);

            if (memcmp(before.bytes, table + lid, LFT_BLOCK_LIDS) != 0) {
                lft_remember(sm, node, lid / LFT_BLOCK_LIDS);
                has_changed = true;
            }
        }
        if (has_changed)
            db_put(sm->batch, DB_KEY(DB_LFT_PAGE, node->info.guid, page), table + page * LFT_PAGE_LIDS, LFT_PAGE_LIDS);
    }
}

static void compute_routes(Sm *sm)
{
    const Layout *layout = sm->layout;
    uint32_t count = layout->graph.switch_count;

    /* The top never falls, so that it only moves for a LID that is new. */
    for (const RouteEnd *end = layout->graph.ends; end < layout->graph.ends + layout->graph.end_count; end++)
        if (end->lid)
            sm->lft_top = (uint16_t)MAX(sm->lft_top, end->lid + (1U << end->lmc) - 1);

    unsigned pages = sm->lft_top / LFT_PAGE_LIDS + 1U;
    g_autofree uint8_t **tables = g_new(uint8_t *, count);
    g_autofree uint8_t *entries = g_malloc_n(count, (size_t)pages * LFT_PAGE_LIDS);

    for (uint32_t at = 0; at < count; at++)
        tables[at] = entries + (size_t)at * pages * LFT_PAGE_LIDS;
    route_compute(&layout->graph, layout->order, tables, pages * LFT_PAGE_LIDS);
    for (uint32_t at = 0; at < count; at++)
        store_table(sm, layout->switches[at], tables[at], pages);
}

void unicast_plan(Sm *sm)
{
    g_clear_pointer(&sm->layout, layout_free);
    Layout *layout = sm->layout = layout_new(sm->fabric);

    layout->order = committed_order(sm);
    bool has_same_wiring = layout->order != NULL;

    if (!has_same_wiring)
        layout->order = route_order(&layout->graph);
    plan_lids(sm);
    if (has_same_wiring && delivers_every_lid(sm))
        return;
    if (has_same_wiring) { /* New hosts can make other switches the leaves. */
        g_free(layout->order);
        layout->order = route_order(&layout->graph);
    }
    compute_routes(sm);
}
