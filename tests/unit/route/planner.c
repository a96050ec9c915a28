#include "planner.h"

#include <infiniband/mad.h>

#include "db/fabric.h"
#include "sm/layout.h"
#include "sm/lft.h"
#include "sm/plan.h"
#include "sm/steps.h"
#include "sm/unicast.h"

#define FIRST_HOST_GUID UINT64_C(0x1000000)

Sm *planner_new(uint8_t lmc)
{
    Sm *sm = sm_new(vl15_new(NULL, &(Vl15Options){.tag = 1, .timeout_ms = 1}), &(SmHooks){0});

    sm->policy.options.lmc = lmc;
    routing_load(sm);
    return sm;
}

void planner_free(Sm *sm)
{
    Vl15 *vl15 = sm->vl15;

    sm_free(sm);
    vl15_free(vl15);
}

static Node *find_node(Sm *sm, uint64_t guid, NodeType type, uint8_t port_count)
{
    Node *node = fabric_node(sm->fabric, guid);
    SmpData info = {{0}};

    if (!node) {
        mad_set_field(info.bytes, 0, IB_NODE_TYPE_F, type);
        mad_set_field(info.bytes, 0, IB_NODE_NPORTS_F, port_count);
        mad_set_field64(info.bytes, 0, IB_NODE_GUID_F, guid);
        node = fabric_add_node(sm->fabric, &info);
        fabric_set_guid(sm->fabric, &node->ports[!node->sw], guid);
    }
    if (node->sw)
        node->sw->info.lft_capacity = MLID_FIRST;
    node_notes(node)->reached = sm->survey;
    return node;
}

static Port *port_at(const Sm *sm, const RouteGraph *graph, uint32_t at, unsigned port)
{
    return &fabric_node(sm->fabric, graph->switches[at].guid)->ports[port];
}

static void find_cables(Sm *sm, const RouteGraph *graph, uint32_t at)
{
    for (unsigned number = 1; number <= graph->switches[at].port_count; number++) {
        const RouteLink *link = &graph->switches[at].links[number];
        Port *port = port_at(sm, graph, at, number);

        port->info.rate_mbps = link->rate_mbps;
        port_notes(port)->is_shunned = link->is_shunned;
        if (link->peer == ROUTE_NO_SWITCH)
            port_unlink(port);
        else
            port_link(port, port_at(sm, graph, link->peer, link->peer_port));
    }
}

void planner_survey(Sm *sm, const RouteGraph *graph)
{
    sm->survey++;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        find_node(sm, graph->switches[at].guid, NODE_SWITCH, graph->switches[at].port_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        find_cables(sm, graph, at);
    for (const RouteEnd *end = graph->ends; end < graph->ends + graph->end_count; end++) {
        if (!end->port || !end->lid)
            continue;
        Node *node = find_node(sm, FIRST_HOST_GUID + end->lid, NODE_CA, 1);

        g_strlcpy(node->description, end->is_host ? "host" : "Aggregation Node", sizeof node->description);
        port_link(&node->ports[1], port_at(sm, graph, end->at, end->port));
    }
    for (unsigned slot = sm->fabric->nodes->len; slot-- > 0;) {
        Node *node = g_ptr_array_index(sm->fabric->nodes, slot);

        if (node_notes(node)->reached != sm->survey) {
            touch(sm, node);
            fabric_remove_node(sm->fabric, node);
        }
    }
}

void planner_plan(Sm *sm)
{
    g_autoptr(DbView) before = sm->view;

    sm->batch = db_batch_new(sm->view);
    unicast_plan(sm);
    routing_store(sm);
    for (unsigned i = 0; i < sm->dirty->len; i++)
        if (!fabric_node(sm->fabric, g_array_index(sm->dirty, uint64_t, i)))
            db_node_delete(sm->batch, g_array_index(sm->dirty, uint64_t, i));
    g_array_set_size(sm->dirty, 0);
    sm->view = db_view_ref(sm->batch->view);
    g_clear_pointer(&sm->batch, db_batch_free);
    db_tables_follow(sm->fabric, before, sm->view);
}

static unsigned write_block(Sm *sm, Node *node, unsigned block)
{
    const NodeNotes *notes = node_notes(node);
    SmpData planned = lft_planned_block(node->sw, block);
    uint8_t *held = notes->lft_found + (size_t)block * LFT_BLOCK_LIDS;
    unsigned sets = 0;

    for (unsigned wave = 0; wave < route_waves_count(sm->waves); wave++)
        sets += route_waves_advance(sm->waves, wave, notes->index, block, planned.bytes, held);
    g_assert(memcmp(held, planned.bytes, LFT_BLOCK_LIDS) == 0);
    return sets;
}

unsigned planner_write(Sm *sm)
{
    unsigned sets = 0;

    step_write_lft_waves.begin(sm);
    for (Node *node; (node = g_queue_pop_head(&sm->queue));)
        for (unsigned block = 0; block <= sm->lft_top / LFT_BLOCK_LIDS; block++)
            sets += bit_is_set(node_notes(node)->lft_known, block) ? write_block(sm, node, block) : 0;
    return sets;
}

void planner_finish(Sm *sm)
{
    plan_forget_findings(sm);
    FOR_EACH_SWITCH (node, sm->fabric)
        memset(node->sw->lft_held, UINT8_MAX, sizeof node->sw->lft_held);
    FOR_EACH_NODE (node, sm->fabric) {
        node_notes(node)->is_listed = node_notes(node)->is_dirty = false;
        FOR_EACH_PORT (port, node)
            port->info.settings.lid = port->lid;
    }
}

void planner_succeed(Sm *sm)
{
    g_clear_pointer(&sm->layout, layout_free);
    routing_load(sm);
}
