#include "db/aliases.h"

#include "base/message.h"
#include "proto/sa.pb-c.h"

AliasBlock db_alias_block_of(GBytes *value)
{
    scoped_message Pb__AliasBlock *record = value ? message_unpack(&pb__alias_block__descriptor, value) : NULL;
    AliasBlock aliases = {0};

    if (record && record->n_guids == GUID_BLOCK_GUIDS)
        memcpy(aliases.guids, record->guids, sizeof aliases.guids);
    return aliases;
}

AliasBlock db_alias_block_get(const DbView *view, uint64_t port_guid, unsigned block)
{
    return db_alias_block_of(db_get(view, DB_KEY(DB_ALIAS_BLOCK, port_guid, block)));
}

AliasBlock db_guid_block_get(const DbView *view, uint64_t port_guid, unsigned block)
{
    AliasBlock aliases = db_alias_block_get(view, port_guid, block);

    if (block == 0)
        aliases.guids[0] = port_guid;
    return aliases;
}

void db_alias_block_put(DbBatch *batch, uint64_t port_guid, unsigned block, const AliasBlock *aliases)
{
    AliasBlock old = db_alias_block_get(batch->view, port_guid, block), new = *aliases;
    Pb__AliasBlock record = PB__ALIAS_BLOCK__INIT;
    Pb__Alias owner = PB__ALIAS__INIT;

    owner.port_guid = port_guid;
    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        db_delete(batch, DB_KEY(DB_ALIAS, old.guids[i]));
    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        if (new.guids[i])
            db_put_message(batch, DB_KEY(DB_ALIAS, new.guids[i]), &owner.base);
    record.guids = new.guids;
    record.n_guids = GUID_BLOCK_GUIDS;
    db_put_message(batch, DB_KEY(DB_ALIAS_BLOCK, port_guid, block), &record.base);
}

uint64_t db_alias_owner(const DbView *view, uint64_t alias)
{
    scoped_message Pb__Alias *record = db_get_message(view, DB_KEY(DB_ALIAS, alias), &pb__alias__descriptor);

    return record ? record->port_guid : 0;
}
