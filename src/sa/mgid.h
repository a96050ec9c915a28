/* sa/mgid.h: what the bits of a multicast GID mean: ff, flags, scope, a signature of 16 bits, and for IPoIB a P_Key. */
#pragma once
#include "mad/sa_layout.h"
#include "model/policy.h"

Gid mgid_of(SaGid gid);
bool mgid_is_multicast(Gid mgid);
uint8_t mgid_scope(Gid mgid);
bool mgid_may_be_created(Gid mgid, uint16_t pkey); /* By a host, in that partition. */

bool mgid_is_ipoib(Gid mgid);
bool mgid_is_broadcast(Gid mgid);
bool mgid_is_solicited_node(Gid mgid); /* IPv6 has one of these for each address. */
Gid mgid_broadcast(uint8_t scope, uint16_t pkey);
Gid mgid_assigned(uint8_t scope, uint64_t subnet_prefix, uint32_t number); /* For a host that names none. */
