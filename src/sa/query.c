#include "sa/query.h"

#include "mad/sa_devices.h"

enum { KEYS_FOR_ONE_WORK = 16 };

void query_decode(const Query *query, void *plain)
{
    sa_decode(query->kind->layout, query->request->mask, &query->request->data, plain);
}

static bool add_if_matching(Query *query, SaData *record)
{
    const SaLayout *layout = query->kind->layout;
    uint64_t mask =
        (query->request->mask & ~SA_MATCH_BITWISE) | (query->request->modifier >> 31 ? SA_MATCH_BITWISE : 0);

    query->work++;
    if (!query->sees_keys)
        sa_erase(layout, query->kind->keys, record);
    if (query->has_overflowed || !sa_matches(layout, mask, &query->request->data, record))
        return false;
    if (query->table ? (query->count + 1) * layout->wire_size > SA_MAX_TABLE_BYTES : query->count > 0) {
        query->has_overflowed = true;
        return false;
    }
    if (!query->is_trusted)
        sa_erase(layout, query->kind->secrets, record);
    if (query->table)
        g_byte_array_append(query->table, record->bytes, (unsigned)layout->wire_size);
    else
        memcpy(query->record.bytes, record->bytes, layout->wire_size);
    query->count++;
    return true;
}

void query_offer(Query *query, const void *plain)
{
    SaData record;

    sa_encode(query->kind->layout, plain, &record);
    add_if_matching(query, &record);
}

bool query_offer_at_most(Query *query, const void *plain)
{
    SaData record;

    sa_encode(query->kind->layout, plain, &record);
    sa_narrow(query->kind->layout, query->request->mask, &query->request->data, &record);
    return add_if_matching(query, &record);
}

void query_reply(Query *query, const void *plain)
{
    sa_encode(query->kind->layout, plain, &query->record);
    query->count = 1;
}

SaStatus query_status(const Query *query)
{
    if (query->has_overflowed)
        return query->table ? SA_NO_RESOURCES : SA_TOO_MANY_RECORDS;
    return query->table || query->count ? SA_OK : SA_NO_RECORDS;
}

void query_start_table(Query *query)
{
    static const uint8_t front[sizeof(MadBuffer) + SA_HEADER_BYTES];

    query->table = g_byte_array_append(g_byte_array_sized_new(sizeof(MadBuffer) + MAD_BYTES), front, sizeof front);
}

void query_clear(Query *query)
{
    g_clear_pointer(&query->table, g_byte_array_unref);
    g_clear_pointer(&query->keys, g_array_unref);
    query->count = query->cursor = query->inner_cursor = query->examined = 0;
    query->has_overflowed = false;
}

bool query_must_pause(Query *query)
{
    query->is_paused = query->work >= SA_SLICE_WORK;
    return query->is_paused;
}

static void keep_key(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *keys)
{
    g_array_append_vals(keys, key, 1);
}

SaStatus query_scan(Query *query, const DbKey *prefix, unsigned ids,
                    void (*offer)(Query *query, const DbKey *key, GBytes *value))
{
    if (!query->keys) {
        query->keys = g_array_new(FALSE, FALSE, sizeof(DbKey));
        db_scan(query->subnet->view, prefix, ids, keep_key, query->keys);
        query->work += query->keys->len / KEYS_FOR_ONE_WORK;
    }
    while (query->cursor < query->keys->len && !query->has_overflowed && !query_must_pause(query)) {
        const DbKey *key = &g_array_index(query->keys, DbKey, query->cursor++);

        query->work++;
        offer(query, key, db_get(query->subnet->view, key));
    }
    return query_status(query);
}

/* A listing would spend most of its time waiting for each port, and then for what that points to. */
static void look_ahead(const Fabric *fabric, unsigned lid)
{
    enum { STAGE_LIDS = 4 };
    const Port *near = fabric_port_by_lid(fabric, (uint16_t)(lid + STAGE_LIDS));
    const Port *far = fabric_port_by_lid(fabric, (uint16_t)(lid + 2 * STAGE_LIDS));

    if (far)
        port_prefetch(far);
    if (!near)
        return;
    __builtin_prefetch(near->pkeys);
    __builtin_prefetch(&near->node->answer);
    __builtin_prefetch(&near->node->description);
    __builtin_prefetch(&near->node->sw);
}

SaStatus query_ports(Query *query, uint16_t lid, void (*offer)(Query *query, Port *port))
{
    Port *port = fabric_port_by_lid(query->subnet->fabric, lid);

    if (query_has(query, RECORD_LID)) {
        if (port && port_sees(query->requester, port))
            offer(query, port);
        return query_status(query);
    }
    while (!query->has_overflowed && (port = subnet_port_from(query->subnet, query->cursor)) &&
           !query_must_pause(query)) {
        look_ahead(query->subnet->fabric, port->lid);
        query->cursor = port->lid + 1U;
        query->work++;
        if (port_sees(query->requester, port))
            offer(query, port);
    }
    return query_status(query);
}

SaStatus write_refuse_at_bound(Write *write, const Query *query, FaultKind kind)
{
    write->join = (JoinOutcome){.port_guid = query->requester->guid, .is_fault = true, .kind = kind};
    return SA_NO_RESOURCES;
}
