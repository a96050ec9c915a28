/* db/isolation.h: whether the cluster's policy has ever isolated. The editor alone writes this record.
 *
 * While the policy never has, each member notes that in its data folder, and trusts its own copy when it starts alone.
 * So the first change that isolates takes two commits. The first announces it, and every member erases its note. Only
 * then may the second change the policy. */
#pragma once
#include "db/view.h"

typedef enum {
    ISOLATION_UNJUDGED, /* There is no record: the cluster is new, restored, or of a format before 3. */
    ISOLATION_NEVER,
    ISOLATION_ANNOUNCED, /* It goes back to ISOLATION_NEVER if the change is refused. */
    ISOLATION_BEGUN,     /* Or it may have. This is final. */
} IsolationStage;

typedef struct {
    IsolationStage stage;
    uint32_t round; /* Counts the announcements, so that an answer to one does not pass for an answer to the next. */
} Isolation;

/* It has the policy's kind, so that it never comes from an overlay. */
#define DB_ISOLATION_KEY DB_KEY(DB_POLICY, 1)

Isolation db_isolation_get(const DbView *view);
void db_isolation_put(DbBatch *batch, Isolation isolation);
bool isolation_is_ahead(Isolation isolation); /* Members may have the note. */

typedef enum { PAST_OPEN, PAST_ISOLATING, PAST_FORGOTTEN } PolicyPast;

/* By the history. PAST_FORGOTTEN if no kept revision isolates, but the first ones are gone. */
PolicyPast db_policy_past(const DbView *view);
