/* config/partition_flags.h: changes some flags of a partition, and leaves its ports and its other flags alone. */
#pragma once
#include "model/policy.h"

/* `flags` are separated by commas, as in a rule's heading. `no-ipoib` and `no-indx0` take those two away. After an
 * error the partition may be partly changed. */
bool partition_change_flags(Partition *partition, const char *flags, GError **error);
