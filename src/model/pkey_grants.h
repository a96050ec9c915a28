/* model/pkey_grants.h: which keys a policy gives each port, and how many it has room for. Pure functions. */
#pragma once
#include "model/fabric.h"
#include "model/policy.h"

typedef struct {
    uint16_t pkey; /* With PKEY_FULL for a full member. */
    bool wants_index0;
} PkeyGrant;

int pkey_grant_compare(const void *a, const void *b); /* By partition, and the full key before the limited one. */

/* The partitions, turned round so that a port's keys cost no more than their number. */
typedef struct PkeyGrants PkeyGrants;

/* `member_guids` are the ports of the cluster's members. `only` lists the port GUIDs that will be asked about, sorted,
 * or is NULL for any. The result borrows the first two arguments. */
PkeyGrants *pkey_grants_new(const Policy *policy, const GArray *member_guids, const GArray *only);
void pkey_grants_free(PkeyGrants *grants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PkeyGrants, pkey_grants_free)
/* Replaces the contents of `wanted` with sorted PkeyGrants. */
void pkey_grants_for(const PkeyGrants *grants, uint64_t guid, NodeType type, GArray *wanted);

/* The size of an end port's table, or of that of a switch port that enforces for one. Otherwise 0. */
unsigned pkey_capacity(const FabricOptions *options, const Port *port);
/* How many of `wanted` an end port can have. A key that its switch has no room for is withheld, rather than enforcement
 * turned off. */
unsigned pkey_room(const FabricOptions *options, const Port *port, const GArray *wanted);
/* A switch lets a limited key pass wherever it has the full one, so its table needs only that. */
void pkey_grants_for_switch(GArray *wanted);

/* Adds to `guids` the ports whose keys may differ between two versions of a partition, of which one may be NULL.
 * False if whole classes of ports differ. */
bool partition_list_changes(const Partition *before, const Partition *after, GArray *guids);
void guids_sort(GArray *guids); /* Drops repeats too. */
