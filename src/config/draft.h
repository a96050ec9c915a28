/* config/draft.h: what the rules of a partitions.conf add up to. Private to config/.
 * Places in the text say which mention came later, and where an error points. */
#pragma once
#include "config/scanner.h"
#include "model/policy.h"

typedef struct Draft Draft;
typedef struct DraftPartition DraftPartition;

Draft *draft_new(const Scanner *scanner); /* Holds the default partition, as OpenSM implies it. */
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* Finds or adds the partition that a rule is about. `pkey` is 0 if the rule gives none. NULL on error. */
DraftPartition *draft_open(Draft *draft, const char *name, uint16_t pkey, const char *at);
Partition *draft_partition(DraftPartition *entry);

void draft_name_class(DraftPartition *entry, PortClass ports, Membership membership, const char *at);
void draft_name_port(DraftPartition *entry, uint64_t guid, Membership membership, const char *at);
bool draft_add_group(Draft *draft, const GroupParameters *group, const char *at); /* The first definition holds. */

GPtrArray *draft_finish(Draft *draft); /* As partitions_new() describes, or NULL on error. */
