#include "sa/services.h"

/* A service with no P_Key is seen by those who see the port that registered it. */
static bool is_visible(const Query *query, const Service *service)
{
    if (service->record.pkey & PKEY_BASE)
        return port_membership(query->requester, service->record.pkey);
    const Port *owner = fabric_port(query->subnet->fabric, service->owner);

    return owner ? port_sees(query->requester, owner)
                 : port_membership(query->requester, PKEY_DEFAULT) == MEMBERSHIP_FULL;
}

static void offer_service(Query *query, const DbKey *key, GBytes *value)
{
    Service service;

    if (!db_service_of(key, value, &service) || !is_visible(query, &service))
        return;
    service.record.lease_s = leases_left_s(query->subnet->leases, query->now_ms, key);
    query_offer(query, &service.record);
}

SaStatus services_read(Query *query)
{
    ServiceRecord wanted;

    query_decode(query, &wanted);
    DbKey key = db_service_key(&wanted);
    unsigned known_ids = query_has(query, SERVICE_ID | SERVICE_GID) ? 3 : query_has(query, SERVICE_ID);

    return query_scan(query, &key, known_ids, offer_service);
}

static SaStatus reply(Query *query, ServiceRecord record)
{
    if (!query->is_trusted)
        memset(record.key, 0, sizeof record.key);
    query_reply(query, &record);
    return SA_OK;
}

static bool may_change(const Query *query, const Service *service, const ServiceRecord *wanted)
{
    static const uint8_t no_key[sizeof wanted->key];
    const uint8_t *key = service->record.key;

    return service->owner == query->requester->guid || !memcmp(key, no_key, sizeof no_key) ||
           !memcmp(key, wanted->key, sizeof no_key);
}

/* One that passes to another port counts as new, since its former owner may then take from the reserve again. */
static Room room_for(const Query *query, const Ledger *ledger, const Service *old)
{
    uint64_t sender = query->requester->guid;

    return old && old->owner == sender ? ROOM_FREE : accounts_room(&ledger->services, query->subnet->fabric, sender);
}

SaStatus services_set(Query *query, Write *write)
{
    Ledger *ledger = write->ledger;
    Service service = {.owner = query->requester->guid}, old;
    ServiceRecord *record = &service.record;

    if (!query_has(query, SERVICE_ID | SERVICE_GID))
        return SA_TOO_FEW_COMPONENTS;
    query_decode(query, record);
    DbKey key = db_service_key(record);
    bool exists = db_service_get(write->view, &key, &old);

    if (!is_visible(query, &service) || (exists && !is_visible(query, &old)) ||
        (record->pkey & PKEY_BASE && !subnet_partition(query->subnet, record->pkey)))
        return SA_INVALID;
    if (exists && !may_change(query, &old, record))
        return SA_DENIED;
    if (!query_has(query, SERVICE_LEASE))
        record->lease_s = SERVICE_ENDLESS;
    if (record->lease_s != SERVICE_ENDLESS && ledger) {
        service.renewal_epoch = ledger->fence_token;
        service.renewal = ledger->batches;
    }
    g_autoptr(GBytes) value = db_service_pack(&service);

    write->would_change =
        record->lease_s != SERVICE_ENDLESS || !exists || !g_bytes_equal(value, db_get(write->view, &key));
    if (ledger) {
        Room room = room_for(query, ledger, exists ? &old : NULL);

        if (room != ROOM_FREE)
            return write_refuse_at_bound(
                write, query, room == ROOM_NONE_FOR_PORT ? FAULT_SERVICE_PORT_LIMIT : FAULT_SERVICE_SA_LIMIT);
        ledger_set_service(ledger, &key, value);
    }
    return reply(query, *record);
}

SaStatus services_delete(Query *query, Write *write)
{
    ServiceRecord wanted;
    Service service;

    /* osmtest sends back the record that it was given, with only the name in its mask. */
    if (query_has(query, SERVICE_ID | SERVICE_GID))
        query_decode(query, &wanted);
    else
        sa_decode(&service_record_layout, SA_ALL_COMPONENTS, &query->request->data, &wanted);
    DbKey key = db_service_key(&wanted);

    if (!db_service_get(write->view, &key, &service) || !is_visible(query, &service))
        return SA_NO_RECORDS;
    if (!may_change(query, &service, &wanted))
        return SA_DENIED;
    write->would_change = true;
    if (write->ledger)
        ledger_set_service(write->ledger, &key, NULL);
    return reply(query, service.record);
}
