/* api/policy/merge.h: applies to the policy what has changed in a file, and no more. Pure functions.
 * A part of the policy is seen as items: each option, each partition, and the QoS policy as a whole. The items of the
 * file as it was last accepted are the base. An item that differs from the base in the file is taken from the file,
 * unless the policy has a third value for it, which is a conflict. */
#pragma once
#include "db/policy.h"

typedef struct {
    uint64_t id, digest;
} MergeItem;

GArray *merge_items(const DbView *view, PolicyFile part); /* Of MergeItem, sorted by id. */
/* Of MergeItem, sorted by id: the options, partitions or QoS policy that differ, with the digest 0 for one that is
 * gone. */
GArray *merge_changes(PolicyFile part, const GArray *base, const GArray *items);
/* `file` holds that part as the file now has it. The changes whose ids are in `ignored`, which is sorted or NULL, are
 * left out. False leaves the batch alone, and the error names the conflicts. */
bool merge_part(DbBatch *batch, PolicyFile part, const GArray *base, const GArray *ignored, const DbView *file,
                GError **error);
