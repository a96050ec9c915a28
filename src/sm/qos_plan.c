#include "sm/qos_plan.h"

#include <xxhash.h>

#include "sm/settings.h"

typedef struct {
    SmpData arbitration[ARBITRATION_BLOCKS];
    SmpData sl2vl;
    SmpData own_sl2vl; /* For packets that come from the port itself. It differs only on a switch's port 0. */
    uint32_t arbitration_entries[ARBITRATION_BLOCKS];
    uint64_t has_sl2vl;
} Tables;

static QosPortKind kind_of(const Port *port)
{
    if (port->node->sw)
        return port->number ? QOS_SWE : QOS_SW0;
    return port->node->info.type == NODE_ROUTER ? QOS_RTR : QOS_CA;
}

static bool has_one_vl(const Port *port)
{
    return port->info.vl_capacity <= 1;
}

uint8_t qos_high_limit(const Sm *sm, const Port *port)
{
    return has_one_vl(port) ? 0 : (uint8_t)fabric_options_qos(&sm->policy.options, kind_of(port)).high_limit;
}

static unsigned first_entry(unsigned block)
{
    return (block - ARBITRATION_LOW_BLOCK) % 2 * ARBITRATION_BLOCK_ENTRIES;
}

unsigned qos_arbitration_entries(const Port *port, unsigned block)
{
    unsigned capacity =
        block < ARBITRATION_HIGH_BLOCK ? port->info.low_arbitration_capacity : port->info.high_arbitration_capacity;

    if (has_one_vl(port) || capacity <= first_entry(block))
        return 0;
    return MIN(capacity - first_entry(block), ARBITRATION_BLOCK_ENTRIES);
}

static void fill_tables(const Sm *sm, const QosOptions *by_kind, const Port *port, Tables *tables)
{
    const QosOptions *options = &by_kind[kind_of(port)];
    uint8_t vls = agreed_vls(sm, port);

    for (unsigned i = 0; i < ARBITRATION_BLOCKS; i++) {
        unsigned block = ARBITRATION_LOW_BLOCK + i;
        const VlWeights *weights = block < ARBITRATION_HIGH_BLOCK ? &options->vlarb_low : &options->vlarb_high;

        tables->arbitration_entries[i] = qos_arbitration_entries(port, block);
        for (unsigned entry = 0; entry < tables->arbitration_entries[i]; entry++)
            arbitration_set_entry(&tables->arbitration[i], entry, weights->entries[first_entry(block) + entry].vl,
                                  weights->entries[first_entry(block) + entry].weight, vls);
    }
    tables->has_sl2vl = (port_capabilities(port) & CAPABILITY_SL_MAPPING) != 0;
    tables->own_sl2vl = sl2vl_encode(options->sl2vl.vls, vls);
    tables->sl2vl = port->number ? tables->own_sl2vl : sl2vl_encode(by_kind[QOS_SWE].sl2vl.vls, vls);
}

static DbKey key_of(const Port *port, uint16_t attribute, unsigned part)
{
    return *DB_KEY(DB_QOS_TABLE, port->node->info.guid, attribute, port->number, part);
}

static void put_table(Sm *sm, const Port *port, uint16_t attribute, unsigned part, const SmpData *table)
{
    DbKey key = key_of(port, attribute, part);

    db_put(sm->batch, &key, table->bytes, attribute == UMAD_SM_ATTR_SLVL_TABLE ? SL2VL_BYTES : sizeof table->bytes);
}

static void delete_tables(Sm *sm, const Port *port)
{
    db_delete_all(sm->batch, DB_KEY(DB_QOS_TABLE, port->node->info.guid, UMAD_SM_ATTR_SLVL_TABLE, port->number), 3);
    db_delete_all(sm->batch, DB_KEY(DB_QOS_TABLE, port->node->info.guid, UMAD_SM_ATTR_VL_ARB_TABLE, port->number), 3);
}

static void put_tables(Sm *sm, const Port *port, const Tables *tables)
{
    for (unsigned i = 0; i < ARBITRATION_BLOCKS; i++)
        if (tables->arbitration_entries[i])
            put_table(sm, port, UMAD_SM_ATTR_VL_ARB_TABLE, ARBITRATION_LOW_BLOCK + i, &tables->arbitration[i]);
    if (!tables->has_sl2vl)
        return;
    if (memcmp(&tables->sl2vl, &tables->own_sl2vl, sizeof tables->sl2vl) == 0) {
        put_table(sm, port, UMAD_SM_ATTR_SLVL_TABLE, DB_QOS_EVERY_INPUT, &tables->sl2vl);
        return;
    }
    for (unsigned input = 0; input <= port->node->info.port_count; input++)
        put_table(sm, port, UMAD_SM_ATTR_SLVL_TABLE, input, input ? &tables->sl2vl : &tables->own_sl2vl);
}

static void plan_port(Sm *sm, const QosOptions *by_kind, Port *port)
{
    bool is_managed = sm->policy.options.qos && port_carries_data(port);
    Tables tables = {0};

    if (is_managed)
        fill_tables(sm, by_kind, port, &tables);
    uint64_t plan = is_managed ? XXH3_64bits(&tables, sizeof tables) | 1 : 0;

    /* A host's port that has left the fabric has forgotten its plan, but its records are still there. */
    if (plan != port->qos_plan || (!port->node->sw && !port->guid))
        delete_tables(sm, port);
    if (plan == port->qos_plan)
        return;
    put_tables(sm, port, &tables);
    port->qos_plan = plan;
    port->has_qos = false;
    touch(sm, port->node);
}

static bool may_need_plan(Port *port)
{
    /* The VLs of a link depend on both its ends until it is past Init. */
    return node_notes(port->node)->is_dirty || port->info.state == PORT_INIT || (port->qos_plan && !port->has_qos);
}

void qos_plan(Sm *sm)
{
    QosOptions by_kind[QOS_PORT_KINDS];

    if (!sm->policy.options.qos && !sm->replans_ports)
        return;
    for (unsigned kind = 0; kind < QOS_PORT_KINDS; kind++)
        by_kind[kind] = fabric_options_qos(&sm->policy.options, kind);
    FOR_EACH_IN (node, sm->unsettled)
        FOR_EACH_PORT (port, node)
            if (sm->replans_ports || may_need_plan(port))
                plan_port(sm, by_kind, port);
}

static bool get_table(const Sm *sm, DbKey key, SmpData *table)
{
    GBytes *value = db_get(sm->view, &key);

    *table = (SmpData){0};
    if (value && g_bytes_get_size(value))
        memcpy(table->bytes, g_bytes_get_data(value, NULL), MIN(g_bytes_get_size(value), sizeof table->bytes));
    return value != NULL;
}

bool qos_planned_sl2vl(const Sm *sm, const Port *port, uint8_t input, SmpData *table)
{
    return get_table(sm, key_of(port, UMAD_SM_ATTR_SLVL_TABLE, DB_QOS_EVERY_INPUT), table) ||
           get_table(sm, key_of(port, UMAD_SM_ATTR_SLVL_TABLE, input), table);
}

bool qos_planned_arbitration(const Sm *sm, const Port *port, unsigned block, SmpData *table)
{
    return get_table(sm, key_of(port, UMAD_SM_ATTR_VL_ARB_TABLE, block), table);
}
