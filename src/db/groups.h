/* db/groups.h: multicast groups and their members, to and from their records. The SA writes them. */
#pragma once
#include "db/view.h"
#include "model/policy.h"

/* Reports each membership of each group that has this MLID. One that only sends is no receiver. */
void db_mlid_scan(const DbView *view, uint16_t mlid, void (*found)(uint64_t port_guid, bool is_receiver, void *user),
                  void *user);
