/* sa/trust.h: whose SA_Key counts. No state; for the SA's thread. */
#pragma once
#include "sa/subnet.h"

/* Whether that port is trusted if it shows `sa_key`. Every tenant knows the well-known key, so while the policy
 * isolates that one counts only from the members' ports. */
bool sa_key_counts_from(const Subnet *subnet, uint64_t port_guid);
/* Ports keep their derived keys for a while after the last tenant goes, and get the same ones with the next. */
bool sa_key_unlocks_m_keys(const Subnet *subnet, uint64_t port_guid);
