/* The nodes of a fabric, their names and their GUIDs. */
#include "fabric/hardware/devices.h"
#include "fabric/hardware/limits.h"

typedef struct {
    GPtrArray *all;
    GHashTable *by_name;
} Nodes;

static void node_free(void *pointer)
{
    FabNode *node = pointer;

    FOR_EACH_PORT (port, node) {
        if (port->end) {
            g_free(port->end->traps);
            g_free(port->end->aliases);
            g_free(port->end);
        }
        g_free(port->pkeys);
        g_free(port->sl2vl);
        g_free(port->vl_arbitration);
        g_free(port->noise);
        g_free(port->training);
        g_free(port->flap);
        g_free(port->history);
    }
    g_clear_pointer(&node->lft, g_byte_array_unref);
    g_clear_pointer(&node->mft, g_array_unref);
    g_free(node->firmware);
    g_free(node->power);
    g_free(node->ports);
    g_free(node->name);
    g_free(node->description);
    g_free(node);
}

static void nodes_clear(void *nodes)
{
    g_ptr_array_unref(((Nodes *)nodes)->all);
    g_hash_table_unref(((Nodes *)nodes)->by_name);
}

static Nodes *nodes_of(const Fab *fab)
{
    Nodes *nodes = fab_part(fab, FAB_PART_NODES, sizeof *nodes, nodes_clear);

    if (!nodes->all)
        *nodes = (Nodes){g_ptr_array_new_with_free_func(node_free),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return nodes;
}

FabNode *fab_node_named(const Fab *fab, const char *name)
{
    return g_hash_table_lookup(nodes_of(fab)->by_name, name);
}

void fab_add_node_name(FabNode *node, const char *name)
{
    if (!fab_node_named(node->fab, name))
        g_hash_table_insert(nodes_of(node->fab)->by_name, g_strdup(name), node);
}

FabNode *fab_add_node(Fab *fab, FabNodeType type, const char *name, unsigned port_count, uint64_t guid)
{
    FabNode *node = g_new(FabNode, 1);

    *node = (FabNode){.fab = fab,
                      .index = fab_node_count(fab),
                      .name = g_strdup(name),
                      .description = g_strdup(name),
                      .type = type,
                      .guid = guid,
                      .system_guid = guid,
                      .vendor_id = MELLANOX,
                      .device_id = type == FAB_SWITCH ? 0xD2F0 : 0x101B,
                      .limits = fab_default_limits(type),
                      .port_count = port_count,
                      .ports = g_new0(FabPort, port_count + 1)};
    for (unsigned number = type != FAB_SWITCH; number <= port_count; number++) {
        FabPort *port = &node->ports[number];

        *port = (FabPort){.node = node, .number = number, .cable_speed = FAB_NDR, .cable_width = 12};
        if (type != FAB_SWITCH || number == 0) {
            port->end = g_new0(FabEnd, 1);
            port->end->guid = guid + number;
        }
    }
    if (type == FAB_SWITCH) {
        node->lft = g_byte_array_new();
        node->mft = g_array_new(false, true, sizeof(uint16_t));
    }
    g_ptr_array_add(nodes_of(fab)->all, node);
    fab_add_node_name(node, name);
    return node;
}

unsigned fab_node_count(const Fab *fab)
{
    return nodes_of(fab)->all->len;
}

FabNode *fab_node_at(const Fab *fab, unsigned index)
{
    return nodes_of(fab)->all->pdata[index];
}

FabNode *fab_node(const Fab *fab, const char *name)
{
    FabNode *node = fab_node_named(fab, name);

    for (unsigned i = 0; !node && i < fab_node_count(fab); i++)
        if (g_str_equal(fab_node_at(fab, i)->description, name))
            node = fab_node_at(fab, i);
    return node;
}

const char *fab_node_name(const FabNode *node)
{
    return node->name;
}

const char *fab_node_description(const FabNode *node)
{
    return node->description;
}

FabNodeType fab_node_type(const FabNode *node)
{
    return node->type;
}

bool fab_node_is_host(const FabNode *node)
{
    return node->type == FAB_HCA && !strstr(node->description, "Aggregation Node");
}

unsigned fab_node_port_count(const FabNode *node)
{
    return node->port_count;
}

FabPort *fab_port(const FabNode *node, unsigned number)
{
    return number <= node->port_count && (number > 0 || node->type == FAB_SWITCH) ? &node->ports[number] : NULL;
}

FabPort *fab_end_port(const Fab *fab, const char *name)
{
    const FabNode *node = fab_node(fab, name);

    if (!node)
        return NULL;
    FOR_EACH_PORT (port, node)
        if (port->number == 0 || port->peer || port->last_peer)
            return port;
    return fab_port(node, 1);
}

FabNode *fab_port_node(const FabPort *port)
{
    return port->node;
}

unsigned fab_port_number(const FabPort *port)
{
    return port->number;
}

FabPort *fab_port_peer(const FabPort *port)
{
    return port->peer;
}

FabLimits fab_node_limits(const FabNode *node)
{
    return node->limits;
}

void fab_node_set_guid(FabNode *node, uint64_t guid)
{
    node->guid = guid;
    fab_note_change(node->fab);
}

void fab_port_set_guid(FabPort *port, uint64_t guid)
{
    port_owner(port)->end->guid = guid;
    fab_note_change(port->node->fab);
}

void fab_node_copy_guids(FabNode *node, const FabNode *original)
{
    fab_node_set_guid(node, original->guid);
    FOR_EACH_PORT (port, node) {
        const FabPort *twin = fab_port(original, port->number);

        if (port->end && twin)
            fab_port_set_guid(port, port_owner(twin)->end->guid);
    }
}

void fab_node_mute(FabNode *node, bool is_mute)
{
    node->is_mute = is_mute;
}
