/* model/qos.h: the rules of qos-policy.conf, which give each path its service level and limits.
 * Its owner builds and binds it. After that any thread may match against it. */
#pragma once
#include "model/fabric.h"
#include "model/policy.h"

typedef struct {
    uint64_t first, last;
} QosRange;

GArray *qos_ranges_new(void);
void qos_ranges_sort(GArray *ranges); /* And joins those that overlap, as lookups need. */

/* A port is in the group if any of these names it. */
typedef struct {
    GArray *guids, *pkeys;  /* QosRange */
    GHashTable *port_names; /* As "description/P1". */
    GPtrArray *partition_names;
    GArray *partition_pkeys; /* QosRange: what those names mean now. */
    unsigned node_types;     /* Bit n stands for NodeType n. */
    bool has_managers;       /* SELF: the ports on which a subnet manager runs. */
} QosGroup;

enum { QOS_UNSET = -1 };

typedef struct {
    int sl, mtu_limit, rate_limit, lifetime; /* Wire codes, or QOS_UNSET. */
    GArray *pkeys;                           /* QosRange: the partitions that its paths may use. Empty: any. */
} QosLevel;

/* Each list that is not empty must match. */
typedef struct {
    GPtrArray *sources, *destinations;     /* QosGroup */
    GArray *pkeys, *service_ids, *classes; /* QosRange */
    const QosLevel *level;
} QosRule;

typedef struct {
    GPtrArray *groups, *levels;
    GPtrArray *rules; /* The first that matches decides. */
    const QosLevel *fallback;
} QosPolicy;

QosPolicy *qos_policy_new(void);
void qos_policy_free(QosPolicy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QosPolicy, qos_policy_free)
/* The policy owns what these return. */
QosGroup *qos_policy_add_group(QosPolicy *policy);
QosLevel *qos_policy_add_level(QosPolicy *policy);
QosRule *qos_policy_insert_rule(QosPolicy *policy, unsigned index);
/* Looks up the partitions that groups name. Call it before matching, and whenever the partitions change. */
void qos_policy_bind(QosPolicy *policy, const GPtrArray *partitions);

/* A rule that names a P_Key, a ServiceID or a class matches only a query that does. */
typedef struct {
    const Port *source, *destination;
    uint64_t service_id;
    uint16_t pkey, qos_class;
    bool has_service_id, has_pkey, has_qos_class;
} QosQuery;

/* With no policy or no default level, a level that sets nothing. */
const QosLevel *qos_policy_match(const QosPolicy *policy, const QosQuery *query);
bool qos_level_allows_pkey(const QosLevel *level, uint16_t pkey);
