#include "sm/route_records.h"

#include "base/message.h"
#include "proto/routing.pb-c.h"

static void load_switch(const DbView *view, RouteRecord *record)
{
    scoped_message Pb__RouteSwitch *stored =
        db_get_message(view, DB_KEY(DB_ROUTE_SWITCH, record->guid), &pb__route_switch__descriptor);

    if (!stored)
        return;
    for (size_t i = 0; i < stored->n_ends; i++) {
        const Pb__RouteSwitch__End *end = stored->ends[i];
        RouteEnd loaded = {
            .port = (uint8_t)end->port, .lmc = end->lmc & 7, .lid = (uint16_t)end->lid, .is_host = end->is_host};

        g_array_append_val(record->ends, loaded);
    }
    g_array_append_vals(record->cables, stored->cables, (unsigned)stored->n_cables);
}

static bool is_whole(const Pb__RouteHistory__Order *order, size_t count)
{
    return order && order->n_ranks == count && order->n_has_end_links == count;
}

RouteEngine *route_records_load(const DbView *view)
{
    scoped_message Pb__RouteHistory *stored =
        db_get_message(view, DB_KEY(DB_ROUTE_HISTORY, 0), &pb__route_history__descriptor);
    RouteEngine *engine = route_engine_new();
    RouteHistory *history = route_engine_history(engine);
    size_t count = stored ? stored->n_guids : 0;

    if (!stored || stored->n_is_absent != count || stored->n_heights != count || !is_whole(stored->home, count) ||
        !is_whole(stored->present, count))
        return engine;
    *history = (RouteHistory){history->records,  stored->hosts,     stored->links,         stored->new_hosts,
                              stored->new_links, stored->imbalance, stored->fair_imbalance};
    for (size_t i = 0; i < count; i++) {
        RouteRecord *record = route_history_add(history, stored->guids[i]);
        uint8_t height = (uint8_t)stored->heights[i];

        record->is_absent = stored->is_absent[i];
        record->home = (RoutePlace){stored->home->ranks[i], height, stored->home->has_end_links[i]};
        record->present = (RoutePlace){stored->present->ranks[i], height, stored->present->has_end_links[i]};
        load_switch(view, record);
    }
    return engine;
}

static void store_switch(DbBatch *batch, const RouteRecord *record)
{
    Pb__RouteSwitch stored = PB__ROUTE_SWITCH__INIT;
    g_autofree Pb__RouteSwitch__End *ends = g_new(Pb__RouteSwitch__End, record->ends->len);
    g_autofree Pb__RouteSwitch__End **pointers = g_new(Pb__RouteSwitch__End *, record->ends->len);

    for (unsigned i = 0; i < record->ends->len; i++) {
        const RouteEnd *end = &g_array_index(record->ends, RouteEnd, i);

        pb__route_switch__end__init(&ends[i]);
        ends[i].port = end->port;
        ends[i].lid = end->lid;
        ends[i].lmc = end->lmc;
        ends[i].is_host = end->is_host;
        pointers[i] = &ends[i];
    }
    stored.ends = pointers;
    stored.n_ends = record->ends->len;
    stored.cables = (uint32_t *)record->cables->data;
    stored.n_cables = record->cables->len;
    db_put_message(batch, DB_KEY(DB_ROUTE_SWITCH, record->guid), &stored.base);
}

void route_records_store_history(Sm *sm, RouteHistory *history)
{
    size_t count = history->records->len;
    Pb__RouteHistory stored = PB__ROUTE_HISTORY__INIT;
    Pb__RouteHistory__Order home = PB__ROUTE_HISTORY__ORDER__INIT, present = PB__ROUTE_HISTORY__ORDER__INIT;
    g_autofree uint64_t *guids = g_new(uint64_t, count + 1);
    g_autofree uint32_t *numbers = g_new(uint32_t, 3 * count + 1);
    g_autofree protobuf_c_boolean *flags = g_new(protobuf_c_boolean, 3 * count + 1);

    stored.guids = guids;
    stored.heights = numbers;
    home.ranks = numbers + count;
    present.ranks = numbers + 2 * count;
    stored.is_absent = flags;
    home.has_end_links = flags + count;
    present.has_end_links = flags + 2 * count;
    stored.n_guids = stored.n_heights = stored.n_is_absent = count;
    home.n_ranks = home.n_has_end_links = present.n_ranks = present.n_has_end_links = count;
    for (size_t i = 0; i < count; i++) {
        RouteRecord *record = &g_array_index(history->records, RouteRecord, i);

        stored.guids[i] = record->guid;
        stored.is_absent[i] = record->is_absent;
        stored.heights[i] = record->home.height;
        home.ranks[i] = record->home.rank;
        home.has_end_links[i] = record->home.has_end_links;
        present.ranks[i] = record->present.rank;
        present.has_end_links[i] = record->present.has_end_links;
        if (record->is_unsaved)
            store_switch(sm->batch, record);
        record->is_unsaved = false;
    }
    stored.home = &home;
    stored.present = &present;
    stored.hosts = history->hosts;
    stored.links = history->links;
    stored.new_hosts = history->new_hosts;
    stored.new_links = history->new_links;
    stored.imbalance = history->imbalance;
    stored.fair_imbalance = history->fair_imbalance;
    db_put_message(sm->batch, DB_KEY(DB_ROUTE_HISTORY, 0), &stored.base);
}

void route_records_forget(Sm *sm)
{
    db_delete_all(sm->batch, DB_KEY(DB_ROUTE_SWITCH, 0), 0);
    db_delete_all(sm->batch, DB_KEY(DB_HOME_PAGE, 0), 0);
}

static Node *switch_of(const Sm *sm, uint64_t guid)
{
    Node *node = fabric_node(sm->fabric, guid);

    return node && node->sw ? node : NULL;
}

typedef struct {
    const Sm *sm;
    RouteTables *home;
} Lender;

static void lend_home_page(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    const Lender *lender = user;
    Node *node = switch_of(lender->sm, key->id[0]);

    if (node && key->id[1] < lender->home->page_count && g_bytes_get_size(after) == ROUTE_PAGE_LIDS)
        route_tables_lend(lender->home, node_notes(node)->index, (uint32_t)key->id[1], g_bytes_get_data(after, NULL));
}

RouteTables *route_records_home(const Sm *sm, const RouteTables *tables)
{
    RouteTables *home = route_tables_borrow(tables);

    db_scan(sm->view, DB_KEY(DB_HOME_PAGE, 0), 0, lend_home_page, &(Lender){sm, home});
    return home;
}

void route_records_store_home(Sm *sm, const RouteTables *tables, const RouteTables *home)
{
    for (uint32_t page = 0; page < tables->page_count; page++) {
        for (uint32_t at = 0; at < tables->switch_count; at++) {
            if (!route_tables_own(tables, at, page) && !route_tables_own(home, at, page))
                continue;
            const DbKey *key = DB_KEY(DB_HOME_PAGE, sm->layout->graph.switches[at].guid, page);
            const uint8_t *ports = route_entries(home, at, page * ROUTE_PAGE_LIDS);

            if (memcmp(ports, route_entries(tables, at, page * ROUTE_PAGE_LIDS), ROUTE_PAGE_LIDS) == 0)
                db_delete(sm->batch, key);
            else
                db_put(sm->batch, key, ports, ROUTE_PAGE_LIDS);
        }
    }
}

static void keep_page_as_home(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    DbBatch *batch = user;
    const DbKey *home = DB_KEY(DB_HOME_PAGE, key->id[0], key->id[1]);

    if (!db_get(batch->view, home))
        db_view_set(batch->view, home, after);
}

void route_records_keep_vanished_tables(Sm *sm, const RouteHistory *history)
{
    for (unsigned i = 0; i < history->records->len; i++) {
        const RouteRecord *record = &g_array_index(history->records, RouteRecord, i);

        if (!record->is_absent && !switch_of(sm, record->guid))
            db_scan(sm->view, DB_KEY(DB_LFT_PAGE, record->guid), 1, keep_page_as_home, sm->batch);
    }
}
