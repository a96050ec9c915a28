#include "sa/aliases.h"

#include "mad/sa_devices.h"

static GuidRecord record_of(const DbView *view, const Port *port, unsigned block)
{
    GuidRecord record = {.lid = port->lid, .block = (uint8_t)block};
    AliasBlock guids = db_guid_block_get(view, port->guid, block);

    memcpy(record.guids, guids.guids, sizeof record.guids);
    return record;
}

static void offer_blocks(Query *query, Port *port)
{
    unsigned capacity = port_info_guid_capacity(&port->answer);
    GuidRecord wanted;

    query_decode(query, &wanted);
    for (unsigned block = 0; block * GUID_BLOCK_GUIDS < capacity; block++) {
        if (!query_may_match(query, GUID_BLOCK, wanted.block, block))
            continue;
        GuidRecord record = record_of(query->subnet->view, port, block);

        query_offer(query, &record);
    }
}

SaStatus aliases_read(Query *query)
{
    GuidRecord wanted;

    query_decode(query, &wanted);
    return query_ports(query, wanted.lid, offer_blocks);
}

typedef struct {
    const Query *query;
    const DbView *view;
    const Port *port;
    GuidRecord wanted;
    AliasBlock aliases;
} Change;

static bool is_taken(const Change *change, uint64_t guid)
{
    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        if (change->aliases.guids[i] == guid)
            return true;
    return fabric_port(change->query->subnet->fabric, guid) || db_alias_owner(change->view, guid);
}

/* Locally administered, and the same whenever this entry asks again. */
static uint64_t pick_guid(const Change *change, unsigned entry)
{
    for (uint64_t attempt = 0;; attempt++) {
        uint64_t hash = db_key_hash(DB_KEY(DB_ALIAS_BLOCK, change->port->guid, change->wanted.block, entry, attempt));
        uint64_t guid = UINT64_C(0x02) << 56 | hash >> 8;

        if (!is_taken(change, guid))
            return guid;
    }
}

/* Returns what the reply shows, which is 0 for a duplicate. */
static uint64_t set_entry(Change *change, unsigned entry)
{
    uint64_t *held = &change->aliases.guids[entry], wanted = change->wanted.guids[entry];

    if (wanted && wanted != *held && is_taken(change, wanted))
        return 0;
    if (wanted || !*held)
        *held = wanted ? wanted : pick_guid(change, entry);
    return *held;
}

static uint64_t delete_entry(Change *change, unsigned entry)
{
    return change->aliases.guids[entry] = 0;
}

static SaStatus change_block(Query *query, Write *write, uint64_t (*change_entry)(Change *change, unsigned entry))
{
    Change change = {.query = query, .view = write->view};

    if (!query_has(query, GUID_LID | GUID_BLOCK))
        return SA_TOO_FEW_COMPONENTS;
    query_decode(query, &change.wanted);
    const Port *port = change.port = fabric_port_by_lid(query->subnet->fabric, change.wanted.lid);
    unsigned block = change.wanted.block, capacity = port ? port_info_guid_capacity(&port->answer) : 0;

    if (!port || !port_sees(query->requester, port) || block * GUID_BLOCK_GUIDS >= capacity)
        return SA_NO_RECORDS;
    if (port != query->requester && !query->is_trusted)
        return SA_DENIED;
    if (block == 0 && query_has(query, GUID_FIRST_ENTRY))
        return SA_INVALID;
    AliasBlock old = db_alias_block_get(write->view, port->guid, block);
    GuidRecord reply = record_of(write->view, port, block);

    change.aliases = old;
    for (unsigned i = 0; i < GUID_BLOCK_GUIDS && block * GUID_BLOCK_GUIDS + i < capacity; i++)
        if (query_has(query, (uint64_t)GUID_FIRST_ENTRY << i))
            reply.guids[i] = change_entry(&change, i);
    write->would_change = memcmp(&old, &change.aliases, sizeof old) != 0;
    if (write->would_change && write->ledger)
        ledger_put_aliases(write->ledger, port->guid, block, &change.aliases);
    query_reply(query, &reply);
    return SA_OK;
}

SaStatus aliases_set(Query *query, Write *write)
{
    return change_block(query, write, set_entry);
}

SaStatus aliases_delete(Query *query, Write *write)
{
    return change_block(query, write, delete_entry);
}
