#include "sm/unicast.h"

#include <xxhash.h>

#include "base/message.h"
#include "db/fabric.h"
#include "db/heirs.h"
#include "proto/routing.pb-c.h"
#include "sm/layout.h"
#include "sm/lft.h"
#include "sm/lids.h"
#include "sm/route_records.h"

void routing_load(Sm *sm)
{
    scoped_message Pb__Routing *routing = db_get_message(sm->view, DB_KEY(DB_ROUTING, 0), &pb__routing__descriptor);

    sm->lft_top = routing ? (uint16_t)MIN(routing->lft_top, LID_UNICAST_LAST) : 0;
    sm->mft_blocks = routing ? CLAMP(routing->mft_blocks, 1, MFT_MAX_BLOCKS) : 1;
}

void routing_store(Sm *sm)
{
    Pb__Routing record = PB__ROUTING__INIT;

    record.lft_top = sm->lft_top;
    record.mft_blocks = sm->mft_blocks;
    db_put_message(sm->batch, DB_KEY(DB_ROUTING, 0), &record.base);
}

/* Hosts by the order of their switches and ports, then the rest: a failed link then changes the fewest blocks. */
static int by_numbering(const void *a, const void *b, void *user)
{
    const RoutePlace *order = user;
    Port *ports[] = {*(Port *const *)a, *(Port *const *)b};
    uint64_t keys[2];

    for (unsigned i = 0; i < 2; i++) {
        Port *attachment = port_attachment(ports[i]);

        keys[i] = attachment ? (uint64_t)!is_host(ports[i]) << 48 |
                                   (uint64_t)order[node_notes(attachment->node)->index].rank << 8 | attachment->number
                             : ports[i]->guid;
    }
    return (keys[0] > keys[1]) - (keys[0] < keys[1]);
}

static bool is_live(Port *port)
{
    return port->node->sw ? !node_notes(port->node)->is_dark : port->info.state >= PORT_ARMED;
}

/* Its host, or a stray manager, has changed its LID under this master. Its peers still use the one that it was given.
 */
static bool has_strayed(const Sm *sm, const Port *port)
{
    return sm->is_up && !port->node->sw && port->lid && port->info.settings.lid != port->lid;
}

static uint8_t wanted_lmc(const Sm *sm, const Port *port)
{
    const Switch *sw = port->node->sw;

    return !sw || (sw->info.has_enhanced_port0 && sm->policy.options.lmc_esp0) ? (uint8_t)sm->policy.options.lmc : 0;
}

static uint16_t last_usable_lid(const Sm *sm)
{
    unsigned last_lid = LID_UNICAST_LAST;

    FOR_EACH_SWITCH (node, sm->fabric)
        if (node->sw->info.lft_capacity)
            last_lid = MIN(last_lid, node->sw->info.lft_capacity - 1U);
    return (uint16_t)last_lid;
}

/* Whether the same end ports are there as when LIDs were last planned, and each may keep what it got. */
static bool lids_stand(Sm *sm)
{
    const Layout *layout = sm->layout;
    unsigned last_lid = last_usable_lid(sm);
    uint64_t before = layout->unicast->end_ports, hash = fabric_end_ports(sm->fabric) + db_heirs_digest(sm->view);
    bool stand = layout->graph.end_count > 0;

    for (uint32_t i = 0; i < layout->graph.end_count; i++) {
        Port *port = layout->ends[i];

        hash += XXH3_64bits(&port->guid, sizeof port->guid);
        stand = stand && port->lid && port->lmc == wanted_lmc(sm, port) &&
                port->lid + (1U << port->lmc) - 1 <= last_lid &&
                (port->info.settings.lid == port->lid || !is_live(port));
    }
    layout->unicast->end_ports = hash;
    return stand && hash == before;
}

static LidRank lid_rank(const Sm *sm, const Port *port)
{
    if (port->node->sw || port == sm->self || is_members_port(sm, port))
        return LID_RANK_VITAL;
    return port->info.capabilities & CAPABILITY_IS_SM ? LID_RANK_MANAGER : LID_RANK_HOST;
}

static void plan_lids(Sm *sm)
{
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    g_autofree RoutePlace *order = route_order(&sm->layout->graph);

    FOR_EACH_NODE (node, sm->fabric)
        FOR_EACH_PORT (port, node)
            if (port->guid)
                g_ptr_array_add(ports, port);
    g_ptr_array_sort_with_data(ports, by_numbering, order);

    g_autofree LidRequest *requests = g_new(LidRequest, ports->len);

    for (unsigned i = 0; i < ports->len; i++) {
        Port *port = g_ptr_array_index(ports, i);

        requests[i] = (LidRequest){.guid = port->guid,
                                   .found = port->info.settings.lid,
                                   .is_live = is_live(port) && !has_strayed(sm, port),
                                   .lmc = wanted_lmc(sm, port),
                                   .rank = lid_rank(sm, port)};
    }
    lids_assign(sm->batch, requests, ports->len, last_usable_lid(sm), sm->sweep_number + 1);
    for (unsigned i = 0; i < ports->len; i++) {
        Port *port = g_ptr_array_index(ports, i);

        if (port->lid != requests[i].lid || port->lmc != requests[i].lmc) {
            fabric_set_lid(sm->fabric, port, requests[i].lid, requests[i].lmc);
            touch(sm, port->node);
        }
    }
}

static bool block_differs(const Node *node, const RouteTables *tables, uint32_t at, unsigned block)
{
    SmpData planned = lft_planned_block(node->sw, block);

    return memcmp(planned.bytes, route_entries(tables, at, block * LFT_BLOCK_LIDS), LFT_BLOCK_LIDS) != 0;
}

/* Only the pages that the engine wrote to can differ, and those move into the batch as they are. */
static void store_table(Sm *sm, RouteTables *tables, uint32_t at)
{
    enum { PAGE_BLOCKS = LFT_PAGE_LIDS / LFT_BLOCK_LIDS };
    Node *node = sm->layout->switches[at];
    unsigned changes = 0;

    for (unsigned page = 0; page < tables->page_count; page++) {
        unsigned earlier = changes;

        if (!route_tables_own(tables, at, page))
            continue;
        for (unsigned block = page * PAGE_BLOCKS; block < (page + 1) * PAGE_BLOCKS; block++) {
            if (block_differs(node, tables, at, block)) {
                lft_remember(sm, node, block);
                changes++;
            }
        }
        if (changes > earlier) {
            g_autoptr(GBytes) ports = g_bytes_new_take(route_tables_take(tables, at, page), LFT_PAGE_LIDS);

            db_view_set(sm->batch->view, DB_KEY(DB_LFT_PAGE, node->info.guid, page), ports);
        }
    }
    if (changes)
        db_held_blocks_put(sm->batch, node);
}

static void take_page(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *sw)
{
    if (key->id[1] < MLID_FIRST / LFT_PAGE_LIDS && g_bytes_get_size(after) == LFT_PAGE_LIDS)
        table_set_part(((Switch *)sw)->lft_pages, (unsigned)key->id[1], after);
}

static bool is_present_in(RouteEngine *engine, uint64_t guid)
{
    const GArray *records = route_engine_history(engine)->records;

    for (unsigned i = 0; i < records->len; i++)
        if (g_array_index(records, RouteRecord, i).guid == guid)
            return !g_array_index(records, RouteRecord, i).is_absent;
    return false;
}

/* A switch with no table is new to the Fabric, though perhaps not to the database or to the engine in hand. */
static RouteEngine *ready_engine(Sm *sm)
{
    Unicast *unicast = sm->layout->unicast;

    FOR_EACH_SWITCH (node, sm->fabric) {
        if (node->sw->lft_pages->len == 0) {
            db_scan(sm->view, DB_KEY(DB_LFT_PAGE, node->info.guid), 1, take_page, node->sw);
            if (unicast->engine && is_present_in(unicast->engine, node->info.guid))
                g_clear_pointer(&unicast->engine, route_engine_free);
        }
    }
    if (!unicast->engine)
        unicast->engine = route_records_load(sm->view);
    return unicast->engine;
}

static void plan_routes(Sm *sm)
{
    static const char *const reasons[] = {[ROUTE_FIRST] = "there were none",
                                          [ROUTE_ASKED] = "the operator asked",
                                          [ROUTE_GROWN] = "the fabric has grown",
                                          [ROUTE_UNBALANCED] = "additions had spoiled the balance"};
    Layout *layout = sm->layout;
    RouteEngine *engine = ready_engine(sm);
    g_autoptr(RouteTables) tables = layout_tables(layout, sm->lft_top);
    g_autoptr(RouteTables) home = route_records_home(sm, tables);

    route_records_keep_vanished_tables(sm, route_engine_history(engine));
    RouteOutcome outcome = route_engine_update(engine, &layout->graph, tables, home, layout->unicast->wants_reroute);

    layout->unicast->wants_reroute = false;
    layout->order = route_engine_order(engine);
    if (outcome == ROUTE_REPAIRED) {
        route_records_store_home(sm, tables, home);
    } else {
        route_records_forget(sm);
        g_message("all routes computed switches=%u reason=\"%s\"", layout->graph.switch_count, reasons[outcome]);
    }
    route_records_store_history(sm, route_engine_history(engine));
    for (uint32_t at = 0; at < tables->switch_count; at++)
        store_table(sm, tables, at);
}

void unicast_plan(Sm *sm)
{
    const Layout *layout = sm->layout = layout_new(sm->fabric, sm->layout);

    layout_take_hints(sm->layout, &sm->hints);
    if (!lids_stand(sm))
        plan_lids(sm);
    layout_take_lids(sm->layout);
    /* The top never falls, so that it only moves for a LID that is new. */
    for (uint32_t i = 0; i < layout->graph.end_count; i++)
        if (layout->graph.ends[i].lid)
            sm->lft_top =
                (uint16_t)MAX(sm->lft_top, layout->graph.ends[i].lid + route_lid_count(&layout->graph.ends[i]) - 1);
    plan_routes(sm);
}

bool unicast_request_reroute(Sm *sm)
{
    if (sm->layout)
        sm->layout->unicast->wants_reroute = sm->wants_survey = sm->wants_plan = true;
    return sm->layout != NULL;
}

/* The tables are judged, computed afresh, and judged again. */
bool unicast_preview_reroute(Sm *sm, ReroutePreview *preview)
{
    enum { SLICE_ENTRIES = 1 << 20 };
    Layout *layout = sm->layout;

    if (!layout)
        return false;
    Trial *trial = &layout->unicast->trial;
    bool is_computed = trial->is_computed;

    if (!trial->tables)
        trial->tables = layout_tables(layout, sm->lft_top);
    if (!trial->judge)
        trial->judge = route_judge_new(&layout->graph, trial->tables);
    sm->is_previewing = true;
    if (!route_judge_advance(trial->judge, SLICE_ENTRIES, is_computed ? &preview->after : &trial->before))
        return false;
    g_clear_pointer(&trial->judge, route_judge_free);
    if (!is_computed) {
        g_autofree RoutePlace *order = route_order(&layout->graph);

        route_compute(&layout->graph, order, trial->tables);
        trial->is_computed = true;
        return false;
    }
    preview->before = trial->before;
    preview->blocks = 0;
    for (uint32_t at = 0; at < trial->tables->switch_count; at++)
        for (unsigned block = 0; block <= sm->lft_top / LFT_BLOCK_LIDS; block++)
            preview->blocks += block_differs(layout->switches[at], trial->tables, at, block);
    trial_clear(trial);
    return true;
}
