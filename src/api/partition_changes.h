/* api/partition_changes.h: what a change does to the partitions, in words. */
#pragma once
#include "db/view.h"

/* Appends a sentence for each partition that differs. */
void partition_changes_describe(const DbView *before, const DbView *after, GPtrArray *sentences);
