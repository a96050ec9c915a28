/* sa/devices.h: the records of what nodes, ports, switches and managers hold. They come from the committed fabric, and
 * cost no SMP. */
#pragma once
#include "sa/query.h"

SaRead nodes_read, ports_read, switches_read, links_read, managers_read;
SaRead lfts_read, mfts_read, pkey_tables_read, sl_to_vls_read, arbitrations_read;
