#include "sa/query.h"

void query_decode(const Query *query, void *plain)
{
    sa_decode(query->kind->layout, query->request->mask, &query->request->data, plain);
}

bool query_has(const Query *query, uint64_t components)
{
    return (query->request->mask & components) == components;
}

static bool add_if_matching(Query *query, SaData *record)
{
    const SaLayout *layout = query->kind->layout;

    if (query->has_overflowed || !sa_matches(layout, query->request->mask, &query->request->data, record))
        return false;
    if (query->table ? query->table->len + layout->wire_size > SA_MAX_TABLE_BYTES : query->count > 0) {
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
