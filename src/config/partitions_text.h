/* config/partitions_text.h: partitions, written so that this program and OpenSM read them back the same. */
#pragma once
#include "model/policy.h"

extern const char *const membership_names[MEMBERSHIP_BOTH + 1];
extern const char *const port_class_names[PORT_CLASSES];

/* To OpenSM, SELF is its own port alone. So `self_guids`, of uint64_t, are listed beside it, unless that is NULL. */
void partition_format(GString *text, const Partition *partition, const GArray *self_guids);
char *partitions_format(const GPtrArray *partitions, const GArray *self_guids);
char *partition_format_classes(const Partition *partition); /* As "ALL=limited, SELF=full". It may be empty. */
