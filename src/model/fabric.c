#include "model/fabric.h"

static void free_keys(Port *port)
{
    g_free(port->pkeys);
    g_clear_pointer(&port->freed_pkey_slots, g_array_unref);
}

static void free_node(Fabric *fabric, Node *node)
{
    if (node->notes)
        fabric->free_notes(node->notes);
    FOR_EACH_PORT (port, node)
        free_keys(port);
    if (node->sw) {
        g_ptr_array_unref(node->sw->lft_pages);
        g_ptr_array_unref(node->sw->mft_blocks);
        g_free(node->sw);
    }
    g_free(node->ports);
    g_free(node);
}

Fabric *fabric_new(GDestroyNotify free_notes)
{
    Fabric *fabric = g_new0(Fabric, 1);

    fabric->nodes = g_ptr_array_new();
    fabric->switches = g_ptr_array_new();
    fabric->nodes_by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    fabric->ports_by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    fabric->ports_by_lid = g_new0(Port *, MLID_FIRST);
    fabric->free_notes = free_notes;
    return fabric;
}

void fabric_free(Fabric *fabric)
{
    FOR_EACH_NODE (node, fabric)
        free_node(fabric, node);
    g_ptr_array_unref(fabric->nodes);
    g_ptr_array_unref(fabric->switches);
    g_hash_table_unref(fabric->nodes_by_guid);
    g_hash_table_unref(fabric->ports_by_guid);
    g_free(fabric->ports_by_lid);
    g_free(fabric);
}

Node *fabric_add_node(Fabric *fabric, const SmpData *node_info)
{
    Node *node = g_new0(Node, 1);

    node->answer = node_info_of_node(node_info);
    node->info = node_info_decode(&node->answer);
    node->ports = g_new0(Port, node->info.port_count + 1U);
    for (unsigned number = 0; number <= node->info.port_count; number++)
        node->ports[number] = (Port){.node = node, .number = (uint8_t)number};
    if (node->info.type == NODE_SWITCH) {
        node->sw = g_new0(Switch, 1);
        node->sw->lft_pages = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        node->sw->mft_blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_ptr_array_add(fabric->switches, node);
    }
    node->slot = fabric->nodes->len;
    g_ptr_array_add(fabric->nodes, node);
    g_hash_table_insert(fabric->nodes_by_guid, &node->info.guid, node);
    return node;
}

void fabric_remove_node(Fabric *fabric, Node *node)
{
    Node *last = g_ptr_array_index(fabric->nodes, fabric->nodes->len - 1);

    FOR_EACH_PORT (port, node)
        fabric_reset_port(fabric, port);
    last->slot = node->slot;
    g_ptr_array_remove_index_fast(fabric->nodes, node->slot);
    if (node->sw)
        g_ptr_array_remove_fast(fabric->switches, node);
    g_hash_table_remove(fabric->nodes_by_guid, &node->info.guid);
    free_node(fabric, node);
}

void fabric_reset_port(Fabric *fabric, Port *port)
{
    port_unlink(port);
    fabric_set_guid(fabric, port, 0);
    fabric_set_lid(fabric, port, 0, 0);
    free_keys(port);
    *port = (Port){.node = port->node, .number = port->number};
}

void fabric_set_guid(Fabric *fabric, Port *port, uint64_t guid)
{
    if (port->guid && fabric_port(fabric, port->guid) == port)
        g_hash_table_remove(fabric->ports_by_guid, &port->guid);
    port->guid = guid;
    if (guid)
        g_hash_table_replace(fabric->ports_by_guid, &port->guid, port);
}

void fabric_set_lid(Fabric *fabric, Port *port, uint16_t lid, uint8_t lmc)
{
    /* Another port may have taken the old LIDs already. */
    for (unsigned old = port->lid; port->lid && old < MIN(port->lid + (1U << port->lmc), MLID_FIRST); old++)
        if (fabric->ports_by_lid[old] == port)
            fabric->ports_by_lid[old] = NULL;
    port->lid = lid;
    port->lmc = lmc;
    for (unsigned each = lid; lid && each < MIN(lid + (1U << lmc), MLID_FIRST); each++)
        fabric->ports_by_lid[each] = port;
}

Node *fabric_node(const Fabric *fabric, uint64_t node_guid)
{
    return g_hash_table_lookup(fabric->nodes_by_guid, &node_guid);
}

Port *fabric_port(const Fabric *fabric, uint64_t port_guid)
{
    return g_hash_table_lookup(fabric->ports_by_guid, &port_guid);
}

Port *fabric_port_by_lid(const Fabric *fabric, uint16_t lid)
{
    return lid < MLID_FIRST ? fabric->ports_by_lid[lid] : NULL;
}

unsigned fabric_end_ports(const Fabric *fabric)
{
    return g_hash_table_size(fabric->ports_by_guid);
}

void node_prefetch(const Node *node)
{
    FOR_EACH_PORT (port, node)
        __builtin_prefetch(port->peer);
}

void port_link(Port *a, Port *b)
{
    port_unlink(a);
    port_unlink(b);
    a->peer = b;
    b->peer = a;
}

void port_unlink(Port *port)
{
    if (port->peer)
        port->peer->peer = NULL;
    port->peer = NULL;
}

void port_set_answer(Port *port, const SmpData *answer)
{
    bool is_agent = !port->node->sw || port->number == 0; /* Then it is only now telling its capabilities. */
    uint32_t capabilities = is_agent ? port_info_capabilities(answer) : port_capabilities(port);

    port->answer = port_info_at_rest(answer);
    port->info = port_info_decode(answer, capabilities & CAPABILITY_EXTENDED_SPEEDS);
}

void port_set_pkeys(Port *port, const uint16_t *pkeys, unsigned count)
{
    while (count && !pkeys[count - 1])
        count--;
    g_free(port->pkeys);
    port->pkeys = g_memdup2(pkeys, count * sizeof *pkeys);
    port->pkey_count = (uint16_t)count;
}

Port *port_attachment(Port *end_port)
{
    if (end_port->node->sw)
        return end_port;
    return end_port->peer && end_port->peer->node->sw ? end_port->peer : NULL;
}

const uint8_t *table_part(const GPtrArray *parts, unsigned index)
{
    GBytes *bytes = index < parts->len ? g_ptr_array_index(parts, index) : NULL;

    return bytes ? g_bytes_get_data(bytes, NULL) : NULL;
}

void table_set_part(GPtrArray *parts, unsigned index, GBytes *bytes)
{
    if (index >= parts->len)
        g_ptr_array_set_size(parts, (int)index + 1);
    if (bytes)
        g_bytes_ref(bytes);
    g_bytes_unref(parts->pdata[index]);
    parts->pdata[index] = bytes;
}

uint8_t switch_route(const Switch *sw, uint16_t lid)
{
    const uint8_t *page = table_part(sw->lft_pages, lid / LFT_PAGE_LIDS);

    return page ? page[lid % LFT_PAGE_LIDS] : LFT_NO_PORT;
}
