/* db/imports.h: the contents of OpenSM's guid2lid and guid2mkey, into and out of the records.
 * The sweep writes the same kinds of record, so import before it starts, or between its commits. */
#pragma once
#include "db/view.h"

typedef struct {
    uint64_t guid;
    uint16_t first, last;
} GuidLids;

typedef struct {
    uint64_t guid, m_key;
} GuidKey;

/* Remembers each GuidLids as an absent port's, so a port that is found using those LIDs still keeps them. It leaves out
 * any whose range is not that of an LMC, or whose port or LIDs are on record already. Returns how many it took, and
 * appends those that contradict a record or are invalid to `conflicts`, unless that is NULL. */
unsigned db_import_lids(DbBatch *batch, const GArray *lids, GArray *conflicts);
/* Remembers the key of each GuidKey whose port has none on record. Returns how many it took. */
unsigned db_import_m_keys(DbBatch *batch, const GArray *keys);

GArray *db_export_lids(const DbView *view);   /* GuidLids, by GUID. */
GArray *db_export_m_keys(const DbView *view); /* GuidKey, by GUID. Ports without a key are left out. */
