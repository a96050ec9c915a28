/* db/m_keys.h: the M_Key of each port GUID, absent ports included. The sweep writes them. */
#pragma once
#include "db/view.h"

enum { DB_M_KEY = 31 }; /* A kind of record: port GUID to pb.MKey. */

typedef struct {
    uint64_t key;
    uint64_t previous; /* What the port may still have instead, during a change. Otherwise 0. */
} PortKeys;

PortKeys db_m_keys_of(GBytes *value); /* Zeros for NULL. */
PortKeys db_m_keys_get(const DbView *view, uint64_t port_guid);
void db_m_keys_put(DbBatch *batch, uint64_t port_guid, PortKeys keys);
