#include "sa/devices.h"

#include "mad/qos_tables.h"
#include "mad/sa_devices.h"
#include "mad/sm_info.h"

/* The ports that are listed under an end port's LID: itself, or all of its switch's. */
#define FOR_EACH_PORT_UNDER(port, end)                                                                                 \
    for (Port * (port) = (end); (port) <= (end) + ((end)->node->sw ? (end)->node->info.port_count : 0); (port)++)

static const Port *end_port_of(const Port *port)
{
    return port->node->sw ? port->node->ports : port;
}

/* For a port under an end port that the requester sees. One that faces a host tells of that host. */
static bool is_shown(const Query *query, const Port *port)
{
    bool faces_host = port->node->sw && port->peer && !port->peer->node->sw;

    return port->info.state && (!faces_host || port_sees(query->requester, port->peer));
}

static SaStatus read_devices(Query *query, void (*offer)(Query *query, Port *end))
{
    DeviceRecord wanted;

    query_decode(query, &wanted);
    return query_ports(query, wanted.lid, offer);
}

static void offer_node(Query *query, Port *end)
{
    NodeRecord record = {.attribute = end->node->answer, .port_guid = end->guid, .lid = end->lid, .port = end->number};

    memcpy(record.description, end->node->description, sizeof record.description);
    query_offer(query, &record);
}

SaStatus nodes_read(Query *query)
{
    const Fabric *fabric = query->subnet->fabric;
    NodeRecord wanted;

    query_decode(query, &wanted);
    if (query_has(query, RECORD_LID) || !(query->request->mask & (NODE_RECORD_NODE_GUID | NODE_RECORD_PORT_GUID)))
        return query_ports(query, wanted.lid, offer_node);
    const Port *named = fabric_port(fabric, wanted.port_guid);
    Node *node = named ? named->node : fabric_node(fabric, wanted.node_guid);

    if (node)
        FOR_EACH_PORT (port, node)
            if (port->lid && port_sees(query->requester, port))
                offer_node(query, port);
    return query_status(query);
}

static void offer_ports(Query *query, Port *end)
{
    DeviceRecord wanted;

    query_decode(query, &wanted);
    bool shows_qdr =
        port_capabilities(end) & CAPABILITY_EXTENDED_SPEEDS && !(wanted.options & PORT_RECORD_KNOWS_EXTENDED_SPEEDS);

    FOR_EACH_PORT_UNDER(port, end)
    {
        if (query_may_match(query, PORT_RECORD_PORT, wanted.port, (unsigned)(port - end->node->ports)) &&
            is_shown(query, port))
            query_offer(query, &(DeviceRecord){port_info_for_record(&port->answer, end->number, shows_qdr), end->lid,
                                               .port = port->number, .options = wanted.options});
    }
}

SaStatus ports_read(Query *query)
{
    return read_devices(query, offer_ports);
}

static void offer_switch(Query *query, Port *end)
{
    if (end->node->sw)
        query_offer(query, &(DeviceRecord){end->node->sw->answer, .lid = end->lid});
}

SaStatus switches_read(Query *query)
{
    return read_devices(query, offer_switch);
}

static void offer_link(Query *query, const Port *from, const Port *to)
{
    const Port *source = end_port_of(from), *target = end_port_of(to);

    if (source->lid && target->lid && port_sees(query->requester, source) && port_sees(query->requester, target))
        query_offer(query, &(LinkRecord){source->lid, target->lid, from->number, to->number});
}

static void offer_links(Query *query, Port *end)
{
    FOR_EACH_PORT_UNDER(port, end)
    {
        if (port->peer)
            offer_link(query, port, port->peer);
    }
}

SaStatus links_read(Query *query)
{
    const Fabric *fabric = query->subnet->fabric;
    LinkRecord wanted;

    query_decode(query, &wanted);
    if (!query_has(query, LINK_TO_LID))
        return query_ports(query, wanted.lid, offer_links);
    Port *target = fabric_port_by_lid(fabric, wanted.to_lid), *source = fabric_port_by_lid(fabric, wanted.lid);

    if (!target)
        return query_status(query);
    FOR_EACH_PORT_UNDER(port, target)
    {
        if (port->peer && (!query_has(query, RECORD_LID) || end_port_of(port->peer) == source))
            offer_link(query, port->peer, port);
    }
    return query_status(query);
}

SaStatus managers_read(Query *query)
{
    const Subnet *subnet = query->subnet;
    DeviceRecord wanted;

    query_decode(query, &wanted);
    for (unsigned i = 0; i < subnet->managers->len; i++) {
        SmInfo manager = g_array_index(subnet->managers, SmInfo, i);
        const Port *port = fabric_port(subnet->fabric, manager.guid);

        manager.key = 0;
        if (port && port_sees(query->requester, port) &&
            (!query_has(query, RECORD_LID) || port == fabric_port_by_lid(subnet->fabric, wanted.lid)))
            query_offer(query, &(DeviceRecord){sm_info_encode(&manager), .lid = port->lid});
    }
    return query_status(query);
}

static void offer_lft(Query *query, Port *end)
{
    const Switch *sw = end->node->sw;
    DeviceRecord record = {.lid = end->lid}, wanted;

    query_decode(query, &wanted);
    for (record.block = wanted.block; sw && query_may_match(query, LFT_RECORD_BLOCK, wanted.block, record.block);
         record.block++) {
        unsigned lid = (unsigned)record.block * LFT_BLOCK_LIDS;
        const uint8_t *page = table_part(sw->lft_pages, lid / LFT_PAGE_LIDS);

        if (lid > MIN(sw->info.settings.lft_top, LID_UNICAST_LAST))
            return;
        if (page)
            memcpy(record.attribute.bytes, page + lid % LFT_PAGE_LIDS, LFT_BLOCK_LIDS);
        else
            memset(record.attribute.bytes, LFT_NO_PORT, LFT_BLOCK_LIDS);
        query_offer(query, &record);
    }
}

SaStatus lfts_read(Query *query)
{
    return read_devices(query, offer_lft);
}

/* Up to the last that forwards anything, and at least one. */
static unsigned mft_blocks_in_use(const Switch *sw)
{
    unsigned count = sw->mft_blocks->len;

    while (count && !table_part(sw->mft_blocks, count - 1))
        count--;
    return sw->info.mft_capacity ? MAX(count, 1) : 0;
}

static void offer_mft(Query *query, Port *end)
{
    const Node *node = end->node;
    unsigned blocks = node->sw ? mft_blocks_in_use(node->sw) : 0;
    DeviceRecord record = {.lid = end->lid};

    for (record.block = 0; record.block < blocks; record.block++) {
        const uint8_t *rows = table_part(node->sw->mft_blocks, record.block);

        for (record.position = 0; record.position < mft_positions(node->info.port_count); record.position++) {
            record.attribute =
                rows ? mft_encode(rows, mft_row_bytes(node->info.port_count), record.position) : (SmpData){0};
            query_offer(query, &record);
        }
    }
}

SaStatus mfts_read(Query *query)
{
    return read_devices(query, offer_mft);
}

static void offer_pkey_table(Query *query, const Port *end, const Port *port)
{
    unsigned capacity = port == end ? port->node->info.pkey_capacity : port->node->sw->info.pkey_capacity;

    for (unsigned first = 0; first < MAX(capacity, port->pkey_count); first += PKEY_BLOCK_KEYS) {
        uint16_t keys[PKEY_BLOCK_KEYS] = {0};

        for (unsigned i = 0; i < PKEY_BLOCK_KEYS && first + i < port->pkey_count; i++)
            keys[i] = port->pkeys[first + i];
        query_offer(query, &(DeviceRecord){pkey_block_encode(keys), end->lid, (uint16_t)(first / PKEY_BLOCK_KEYS),
                                           .port = port->number});
    }
}

/* Nothing is enforced between switches, so those tables are neither written nor known. */
static void offer_pkey_tables(Query *query, Port *end)
{
    FOR_EACH_PORT_UNDER(port, end)
    {
        if (port == end || (port->peer && port->peer->guid && is_shown(query, port)))
            offer_pkey_table(query, end, port);
    }
}

SaStatus pkey_tables_read(Query *query)
{
    return read_devices(query, offer_pkey_tables);
}

/* A port's committed tables of one attribute, by block or input port. NULL where there is none. */
typedef struct {
    size_t size;
    const uint8_t *parts[DB_QOS_EVERY_INPUT + 1];
} QosTables;

static void keep_qos_table(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *table, void *user)
{
    QosTables *tables = user;

    if (key->id[3] < G_N_ELEMENTS(tables->parts) && g_bytes_get_size(table) == tables->size)
        tables->parts[key->id[3]] = g_bytes_get_data(table, NULL);
}

static void get_qos_tables(Query *query, const Port *port, uint16_t attribute, QosTables *tables)
{
    *tables = (QosTables){.size = attribute == UMAD_SM_ATTR_SLVL_TABLE ? SL2VL_BYTES : SMP_DATA_BYTES};
    db_scan(query->subnet->view, DB_KEY(DB_QOS_TABLE, port->node->info.guid, attribute, port->number), 3,
            keep_qos_table, tables);
    query->work++;
}

/* An adapter has one table for each port, whose record has no port numbers. */
static void offer_sl_to_vls(Query *query, Port *end)
{
    unsigned last_input = end->node->sw ? end->node->info.port_count : 0;
    DeviceRecord wanted;
    QosTables tables;

    query_decode(query, &wanted);
    FOR_EACH_PORT_UNDER(port, end)
    {
        DeviceRecord record = {.lid = end->lid, .port = (uint8_t)(port - end)};

        if (!query_may_match(query, SL_TO_VL_RECORD_PORT, wanted.port, record.port) || !is_shown(query, port))
            continue;
        get_qos_tables(query, port, UMAD_SM_ATTR_SLVL_TABLE, &tables);
        for (unsigned input = 0; input <= last_input; input++) {
            const uint8_t *table = tables.parts[input] ? tables.parts[input] : tables.parts[DB_QOS_EVERY_INPUT];

            if (!table || !query_may_match(query, SL_TO_VL_RECORD_INPUT, wanted.input_port, input))
                continue;
            record.input_port = (uint8_t)input;
            memcpy(record.attribute.bytes, table, SL2VL_BYTES);
            query_offer(query, &record);
        }
    }
}

SaStatus sl_to_vls_read(Query *query)
{
    return read_devices(query, offer_sl_to_vls);
}

static void offer_arbitrations(Query *query, Port *end)
{
    DeviceRecord wanted;
    QosTables tables;

    query_decode(query, &wanted);
    FOR_EACH_PORT_UNDER(port, end)
    {
        DeviceRecord record = {.lid = end->lid, .port = port->number};

        if (!query_may_match(query, ARBITRATION_RECORD_PORT, wanted.port, record.port) || !is_shown(query, port))
            continue;
        get_qos_tables(query, port, UMAD_SM_ATTR_VL_ARB_TABLE, &tables);
        for (record.block = ARBITRATION_LOW_BLOCK; record.block <= ARBITRATION_BLOCKS; record.block++) {
            if (!tables.parts[record.block])
                continue;
            memcpy(record.attribute.bytes, tables.parts[record.block], SMP_DATA_BYTES);
            query_offer(query, &record);
        }
    }
}

SaStatus arbitrations_read(Query *query)
{
    return read_devices(query, offer_arbitrations);
}
