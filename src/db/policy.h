/* db/policy.h: the Policy to and from its records. */
#pragma once
#include "db/view.h"
#include "model/policy.h"
#include "proto/records.pb-c.h"

/* Record kinds 50 to 59. */
enum {
    DB_QOS_POLICY = 50, /* The text of qos-policy.conf. */
};

enum { PARTITION_MAX_MEMBERS = 200000, PARTITION_MAX_GROUPS = 16384 }; /* So that one fits a record. */

/* Brings a Policy that matches `before` (NULL: one with no partitions) up to `after`. True if it changed. */
bool db_policy_follow(Policy *policy, const DbView *before, const DbView *after);
/* The revision, with the options if that is above 0. */
uint64_t db_options_get(const DbView *view, FabricOptions *options);

void db_options_put(DbBatch *batch, uint64_t revision, const FabricOptions *options);
void db_partitions_put(DbBatch *batch, const GPtrArray *partitions); /* In place of all that there are. */
uint64_t db_partitions_digest(const DbView *view);                   /* Equal for partitions that mean the same. */

Pb__GroupParameters db_group_parameters_record(const GroupParameters *parameters);
GroupParameters db_group_parameters_of(const Pb__GroupParameters *record);
