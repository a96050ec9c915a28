/* db/aliases.h: the further GUIDs of ports, to and from their records. The SA writes them. */
#pragma once
#include "db/view.h"
#include "mad/sa_records.h"

typedef struct {
    uint64_t guids[GUID_BLOCK_GUIDS]; /* 0 is a free entry. */
} AliasBlock;

AliasBlock db_alias_block_of(GBytes *value); /* `value` may be NULL. */
AliasBlock db_alias_block_get(const DbView *view, uint64_t port_guid, unsigned block);
/* As the device shows it: the port's own GUID is the first of block 0. */
AliasBlock db_guid_block_get(const DbView *view, uint64_t port_guid, unsigned block);
/* An emptied block keeps its record, so that any master clears it on the device, whenever the port is there. */
void db_alias_block_put(DbBatch *batch, uint64_t port_guid, unsigned block, const AliasBlock *aliases);

uint64_t db_alias_owner(const DbView *view, uint64_t alias); /* The port's own GUID, or 0. */
