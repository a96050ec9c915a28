#include "db/lapses.h"

#include "base/message.h"
#include "proto/sa.pb-c.h"

uint64_t db_lapse_get(const DbView *view, uint64_t port_guid)
{
    scoped_message Pb__Lapse *record = db_get_message(view, DB_KEY(DB_LAPSE, port_guid), &pb__lapse__descriptor);

    return record ? record->stamp : 0;
}

void db_lapse_put(DbBatch *batch, uint64_t port_guid)
{
    Pb__Lapse record = PB__LAPSE__INIT;

    /* A count could repeat after the record was deleted, or on two sides of a split. */
    record.stamp = batch->base->digest | 1;
    db_put_message(batch, DB_KEY(DB_LAPSE, port_guid), &record.base);
}

void db_lapse_put_members(DbBatch *batch, const DbView *view, const Group *group)
{
    g_autoptr(GArray) members = db_members_get(view, group);

    for (unsigned i = 0; i < members->len; i++)
        db_lapse_put(batch, member_port_guid(&g_array_index(members, GroupMember, i)));
}
