#include "db/fabric.h"

#include "base/message.h"
#include "proto/fabric.pb-c.h"

typedef struct {
    Port *port;
    uint64_t peer_node;
    uint32_t peer_port;
} Cable;

typedef struct {
    Fabric *fabric;
    GArray *cables; /* Linked last, when both ends exist. */
    bool has_changed;
} Follower;

static void copy_field(void *to, size_t size, ProtobufCBinaryData field)
{
    memset(to, 0, size);
    if (field.len)
        memcpy(to, field.data, MIN(size, field.len));
}

static SmpData attribute_of(ProtobufCBinaryData field)
{
    SmpData data;

    copy_field(data.bytes, sizeof data.bytes, field);
    return data;
}

static ProtobufCBinaryData field_of(const void *data, size_t size)
{
    return (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
}

static void follow_table(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *fabric)
{
    Node *node = fabric_node(fabric, key->id[0]);

    if (!node || !node->sw)
        return;
    bool is_lft = key->kind == DB_LFT_PAGE;
    size_t size = is_lft ? LFT_PAGE_LIDS : MFT_BLOCK_MLIDS * mft_row_bytes(node->info.port_count);

    if (key->id[1] < (is_lft ? MLID_FIRST / LFT_PAGE_LIDS : MFT_MAX_BLOCKS))
        table_set_part(is_lft ? node->sw->lft_pages : node->sw->mft_blocks, (unsigned)key->id[1],
                       after && g_bytes_get_size(after) == size ? after : NULL);
}

static void follow_held_blocks(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *fabric)
{
    scoped_message Pb__HeldBlocks *held = after ? message_unpack(&pb__held_blocks__descriptor, after) : NULL;
    Node *node = fabric_node(fabric, key->id[0]);

    if (!node || !node->sw || !held)
        return;
    copy_field(node->sw->lft_held, sizeof node->sw->lft_held, held->lft);
    copy_field(node->sw->mft_held, sizeof node->sw->mft_held, held->mft);
}

static void load_port(Follower *follower, Port *port, const Pb__Node__Port *record)
{
    SmpData answer = attribute_of(record->port_info);
    g_autofree uint16_t *pkeys = g_new(uint16_t, record->n_pkeys);

    fabric_set_guid(follower->fabric, port, record->guid);
    fabric_set_lid(follower->fabric, port, (uint16_t)record->lid, record->lmc & 7);
    port_set_answer(port, &answer);
    port->written = record->written;
    port->mtu = (uint8_t)record->mtu;
    for (size_t i = 0; i < record->n_pkeys; i++)
        pkeys[i] = (uint16_t)record->pkeys[i];
    port_set_pkeys(port, pkeys, (unsigned)record->n_pkeys);
    port->has_pkeys = record->has_pkeys;
    if (record->n_freed_pkey_slots)
        port->freed_pkey_slots = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    for (size_t i = 0; i < record->n_freed_pkey_slots; i++)
        g_array_append_val(port->freed_pkey_slots, (uint16_t){(uint16_t)record->freed_pkey_slots[i]});
    port->qos_plan = record->qos_plan;
    port->has_qos = record->has_qos;
    port->must_reregister = record->must_reregister;
    port->lapse_seen = record->lapse_seen;
    if (record->peer_node)
        g_array_append_val(follower->cables, ((Cable){port, record->peer_node, record->peer_port}));
}

static void follow_node(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *user)
{
    Follower *follower = user;
    Fabric *fabric = follower->fabric;
    scoped_message Pb__Node *record = after ? message_unpack(&pb__node__descriptor, after) : NULL;
    SmpData node_info = record ? attribute_of(record->node_info) : (SmpData){0};
    NodeInfo info = node_info_decode(&node_info);
    Node *node = fabric_node(fabric, key->id[0]);

    follower->has_changed = true;
    if (node && (info.type != node->info.type || info.port_count != node->info.port_count)) {
        fabric_remove_node(fabric, node);
        node = NULL;
    }
    if (!record || info.guid != key->id[0])
        return;
    if (!node)
        node = fabric_add_node(fabric, &node_info);
    node->answer = node_info;
    node->info = info;
    copy_field(node->description, SMP_DATA_BYTES, record->description);
    if (node->sw) {
        node->sw->answer = attribute_of(record->switch_info);
        node->sw->info = switch_info_decode(&node->sw->answer);
        node->sw->written = record->switch_written;
    }
    FOR_EACH_PORT (port, node)
        fabric_reset_port(fabric, port);
    for (size_t i = 0; i < record->n_ports; i++)
        if (record->ports[i]->number <= info.port_count && (node->sw || record->ports[i]->number))
            load_port(follower, &node->ports[record->ports[i]->number], record->ports[i]);
}

bool db_fabric_follow(Fabric *fabric, const DbView *before, const DbView *after)
{
    g_autoptr(GArray) cables = g_array_new(FALSE, FALSE, sizeof(Cable));
    Follower follower = {.fabric = fabric, .cables = cables};

    db_compare(before, after, DB_KEY(DB_NODE, 0), 0, follow_node, &follower);
    for (unsigned i = 0; i < cables->len; i++) {
        const Cable *cable = &g_array_index(cables, Cable, i);
        Node *peer = fabric_node(fabric, cable->peer_node);

        if (peer && cable->peer_port && cable->peer_port <= peer->info.port_count)
            port_link(cable->port, &peer->ports[cable->peer_port]);
    }
    db_compare(before, after, DB_KEY(DB_HELD_BLOCKS, 0), 0, follow_held_blocks, fabric);
    db_tables_follow(fabric, before, after);
    return follower.has_changed;
}

void db_tables_follow(Fabric *fabric, const DbView *before, const DbView *after)
{
    db_compare(before, after, DB_KEY(DB_LFT_PAGE, 0), 0, follow_table, fabric);
    db_compare(before, after, DB_KEY(DB_MFT_BLOCK, 0), 0, follow_table, fabric);
}

static unsigned freed_count(const Port *port)
{
    return port->freed_pkey_slots ? port->freed_pkey_slots->len : 0;
}

/* `pkeys` has room for the port's keys and its freed slots. */
static Pb__Node__Port port_record(const Port *port, uint32_t *pkeys)
{
    Pb__Node__Port record = PB__NODE__PORT__INIT;

    record.number = port->number;
    record.guid = port->guid;
    if (port->peer) {
        record.peer_node = port->peer->node->info.guid;
        record.peer_port = port->peer->number;
    }
    record.port_info = field_of(port->answer.bytes, sizeof port->answer.bytes);
    record.written = port->written;
    record.lid = port->lid;
    record.lmc = port->lmc;
    record.mtu = port->mtu;
    for (unsigned i = 0; i < port->pkey_count; i++)
        pkeys[i] = port->pkeys[i];
    record.pkeys = pkeys;
    record.n_pkeys = port->pkey_count;
    record.has_pkeys = port->has_pkeys;
    record.freed_pkey_slots = pkeys + port->pkey_count;
    record.n_freed_pkey_slots = freed_count(port);
    for (unsigned i = 0; i < freed_count(port); i++)
        record.freed_pkey_slots[i] = g_array_index(port->freed_pkey_slots, uint16_t, i);
    record.qos_plan = port->qos_plan;
    record.has_qos = port->has_qos;
    record.must_reregister = port->must_reregister;
    record.lapse_seen = port->lapse_seen;
    return record;
}

void db_node_put(DbBatch *batch, const Node *node)
{
    Pb__Node record = PB__NODE__INIT;
    Pb__Node__Port ports[UINT8_MAX + 1], *pointers[UINT8_MAX + 1];
    size_t pkey_count = 1;

    FOR_EACH_PORT (port, node)
        pkey_count += port->pkey_count + freed_count(port);
    g_autofree uint32_t *pkeys = g_new(uint32_t, pkey_count);
    uint32_t *next_pkeys = pkeys;

    FOR_EACH_PORT (port, node) {
        if (!port->info.state && !port->peer && !port->guid)
            continue;
        ports[record.n_ports] = port_record(port, next_pkeys);
        pointers[record.n_ports] = &ports[record.n_ports];
        record.n_ports++;
        next_pkeys += port->pkey_count + freed_count(port);
    }
    record.ports = pointers;
    record.node_info = field_of(node->answer.bytes, sizeof node->answer.bytes);
    record.description = field_of(node->description, strlen(node->description));
    if (node->sw) {
        record.switch_info = field_of(node->sw->answer.bytes, sizeof node->sw->answer.bytes);
        record.switch_written = node->sw->written;
    }
    db_put_message(batch, DB_KEY(DB_NODE, node->info.guid), &record.base);
}

void db_held_blocks_put(DbBatch *batch, const Node *node)
{
    Pb__HeldBlocks held = PB__HELD_BLOCKS__INIT;

    held.lft = field_of(node->sw->lft_held, sizeof node->sw->lft_held);
    held.mft = field_of(node->sw->mft_held, sizeof node->sw->mft_held);
    db_put_message(batch, DB_KEY(DB_HELD_BLOCKS, node->info.guid), &held.base);
}

void db_node_delete(DbBatch *batch, uint64_t guid)
{
    db_delete(batch, DB_KEY(DB_NODE, guid));
    db_delete(batch, DB_KEY(DB_HELD_BLOCKS, guid));
    db_delete_all(batch, DB_KEY(DB_LFT_PAGE, guid), 1);
    db_delete_all(batch, DB_KEY(DB_MFT_BLOCK, guid), 1);
    db_delete_all(batch, DB_KEY(DB_QOS_TABLE, guid), 1);
}
