/* db/policy.h: the Policy to and from its records. */
#pragma once
#include "config/policy_files.h"
#include "db/view.h"
#include "proto/records.pb-c.h"

enum { PARTITION_MAX_MEMBERS = 200000, PARTITION_MAX_GROUPS = 16384 }; /* So that one fits a record. */

/* Brings a Policy that matches `before` (NULL: one with no partitions) up to `after`. True if it changed.
 * As in OpenSM, a partition's SL is 0 while QoS is off, and so is that of the groups that share it. */
bool db_policy_follow(Policy *policy, const DbView *before, const DbView *after);
/* The same for showing and editing: with the SLs, and whether or not the revision differs. */
void db_policy_follow_as_written(Policy *policy, const DbView *before, const DbView *after);
uint64_t db_policy_revision(const DbView *view);
/* The revision, with the options if that is above 0. */
uint64_t db_options_get(const DbView *view, FabricOptions *options);
GArray *db_member_guids(const DbView *view);                    /* Of uint64_t: what SELF means. */
Partition *db_partition_get(const DbView *view, uint16_t pkey); /* A copy, or NULL. */

/* Options that a newer build has stored stay as they are. */
void db_options_put(DbBatch *batch, uint64_t revision, const FabricOptions *options);
void db_partition_put(DbBatch *batch, const Partition *partition);
void db_partitions_put(DbBatch *batch, const GPtrArray *partitions); /* In place of all that there are. */
void db_qos_policy_put(DbBatch *batch, GBytes *text);                /* NULL or empty: none. */
/* The whole policy of `source`, under the revision that the batch has. */
void db_policy_copy(DbBatch *batch, const DbView *source);

/* Of one part of the policy: equal for two that mean the same. */
uint64_t db_policy_digest(const DbView *view, PolicyFile part);

Pb__GroupParameters db_group_parameters_record(const GroupParameters *parameters);
GroupParameters db_group_parameters_of(const Pb__GroupParameters *record);
