/* Walks the fabric by directed route, and reads its tables. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"

enum { MAX_NODES = 65536, MAX_ENDS = 2 * MAX_NODES, MFT_BLOCKS_READ = 4, PORT_INIT = 2 };

static int find_or_add_node(Fabric *fabric, GHashTable *by_guid, uint8_t *info, const Path *path)
{
    uint64_t guid = mad_get_field64(info, 0, IB_NODE_GUID_F);
    Node *node = g_hash_table_lookup(by_guid, &guid);

    if (node)
        return (int)(node - fabric->nodes);
    node = &fabric->nodes[fabric->node_count];
    *node = (Node){.guid = guid,
                   .path = *path,
                   .is_switch = field(info, IB_NODE_TYPE_F) == IB_NODE_SWITCH,
                   .port_count = field(info, IB_NODE_NPORTS_F)};
    node->ports = g_new0(Port, (size_t)node->port_count + 1);
    for (int p = 0; p <= node->port_count; p++)
        node->ports[p] = (Port){.peer = -1, .channel = fabric->channel_count++};
    g_hash_table_insert(by_guid, &node->guid, node);
    return fabric->node_count++;
}

/* Returns the node at the end of `path`, or -1 if it is mute, and in `port` the port by which the path enters it. */
static int visit(Fabric *fabric, GHashTable *by_guid, const Path *path, int *port)
{
    uint8_t info[SMP_DATA], port_infos[256][SMP_DATA];
    int known = fabric->node_count;

    if (fabric->node_count == MAX_NODES || fabric->end_count == MAX_ENDS)
        errx(2, "the fabric has more than %d nodes or %d end ports", MAX_NODES, MAX_ENDS);
    if (!smp_get(path, UMAD_SM_ATTR_NODE_INFO, 0, 1, info))
        return -1;
    int index = find_or_add_node(fabric, by_guid, info, path);
    Node *node = &fabric->nodes[index];

    *port = field(info, IB_NODE_LOCAL_PORT_F);
    if (node->is_switch && index < known)
        return index;

    int first = node->is_switch ? 0 : *port, count = node->is_switch ? node->port_count + 1 : 1;
    Port *own = &node->ports[first];

    smp_must_get(path, UMAD_SM_ATTR_PORT_INFO, (uint32_t)first, (uint32_t)count, (uint8_t *)port_infos);
    for (int i = 0; i < count; i++)
        memcpy(own[i].info, port_infos[i], SMP_DATA);
    own->guid = mad_get_field64(info, 0, IB_NODE_PORT_GUID_F);
    fabric->ends[fabric->end_count++] = (Endpoint){
        .guid = own->guid, .node = index, .port = first, .lid = field(own->info, IB_PORT_LID_F), .path = *path};
    return index;
}

static void follow_links(Fabric *fabric, GHashTable *by_guid, int index)
{
    Node *node = &fabric->nodes[index];
    Path path = node->path;

    if (++path.hops == MAX_HOPS)
        errx(2, "the fabric is more than %d hops deep", MAX_HOPS - 1);
    for (int p = 1; p <= node->port_count; p++) {
        Port *port = &node->ports[p];

        if (port->peer >= 0 || field(port->info, IB_PORT_STATE_F) < PORT_INIT)
            continue;
        path.ports[path.hops] = (uint8_t)p;
        port->peer = visit(fabric, by_guid, &path, &port->peer_port);
        if (port->peer < 0) {
            fabric->mute_links++;
            continue;
        }
        fabric->nodes[port->peer].ports[port->peer_port].peer = index;
        fabric->nodes[port->peer].ports[port->peer_port].peer_port = p;
    }
}

static int compare_guids(const void *a, const void *b)
{
    uint64_t x = ((const Endpoint *)a)->guid, y = ((const Endpoint *)b)->guid;

    return (x > y) - (x < y);
}

Fabric *fabric_discover(void)
{
    static Node nodes[MAX_NODES];
    static Endpoint ends[MAX_ENDS];
    static Fabric fabric = {.nodes = nodes, .ends = ends};
    g_autoptr(GHashTable) by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);

    if (visit(&fabric, by_guid, &(Path){0}, &fabric.own_port) < 0)
        errx(2, "the local port does not answer");
    for (int i = 0; i < fabric.node_count; i++)
        if (i == 0 || nodes[i].is_switch)
            follow_links(&fabric, by_guid, i);
    qsort(ends, (size_t)fabric.end_count, sizeof(*ends), compare_guids);
    return &fabric;
}

static void read_switch(Fabric *fabric, Node *node)
{
    uint8_t data[SMP_DATA * MFT_BLOCKS_READ];

    smp_must_get(&node->path, UMAD_SM_ATTR_SWITCH_INFO, 0, 1, data);
    node->lft_top = field(data, IB_SW_LINEAR_FDB_TOP_F);
    uint32_t blocks = (uint32_t)node->lft_top / SMP_DATA + 1;

    node->lft = g_malloc_n(blocks, SMP_DATA);
    smp_must_get(&node->path, UMAD_SM_ATTR_LINEAR_FT, 0, blocks, node->lft);
    for (uint32_t position = 0; position <= (uint32_t)node->port_count / 16; position++)
        if (smp_get(&node->path, UMAD_SM_ATTR_MCAST_FT, position << 28, MFT_BLOCKS_READ, data))
            fabric->mft_digest = digest(fabric->mft_digest + 1, data, sizeof(data));
}

void fabric_read_tables(Fabric *fabric)
{
    static const char aggregation[] = "Aggregation Node";
    uint8_t data[SMP_DATA];

    for (const Endpoint *end = fabric->ends; end < fabric->ends + fabric->end_count; end++) {
        Node *node = &fabric->nodes[end->node];

        smp_must_get(&end->path, UMAD_SM_ATTR_PKEY_TABLE, 0, 1, data);
        fabric->pkey_digest = digest(fabric->pkey_digest + 1, data, sizeof(data));
        smp_must_get(&end->path, UMAD_SM_ATTR_NODE_DESC, 0, 1, data);
        node->is_host = !node->is_switch && !memmem(data, sizeof(data), aggregation, strlen(aggregation));
        if (node->is_switch)
            read_switch(fabric, node);
    }
}
