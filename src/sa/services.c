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

static bool has_room(Ledger *ledger, const Service *service, const Service *old)
{
    if (!old && ledger->services >= SA_MAX_SERVICES)
        return false;
    return (old && old->owner == service->owner) ||
           tally_count(ledger->services_by_owner, service->owner, (Gid){0}) < SA_MAX_PORT_SERVICES;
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
    if (!query_has(query, SERVICE_LEASE))
        record->lease_s = SERVICE_ENDLESS;
    if (record->lease_s != SERVICE_ENDLESS && ledger) {
        service.renewal_epoch = ledger->epoch;
        service.renewal = ledger->batches;
    }
    g_autoptr(GBytes) value = db_service_pack(&service);

    write->would_change =
        record->lease_s != SERVICE_ENDLESS || !exists || !g_bytes_equal(value, db_get(write->view, &key));
    if (ledger) {
        if (!has_room(ledger, &service, exists ? &old : NULL))
            return SA_NO_RESOURCES;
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
    write->would_change = true;
    if (write->ledger)
        ledger_set_service(write->ledger, &key, NULL);
    return reply(query, service.record);
}
