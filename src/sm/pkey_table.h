/* sm/pkey_table.h: which keys a port gets, and at which indexes. Pure functions. */
#pragma once
#include "model/policy.h"

typedef struct {
    uint16_t pkey; /* With PKEY_FULL for a full member. */
    bool wants_index0;
} PkeyGrant;

/* The partitions, turned round so that a port's keys cost no more than their number. */
typedef struct PkeyGrants PkeyGrants;

PkeyGrants *pkey_grants_new(const GPtrArray *partitions);
void pkey_grants_free(PkeyGrants *grants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PkeyGrants, pkey_grants_free)
/* Replaces the contents of `wanted`, of PkeyGrant sorted by key without its membership bit. */
void pkey_grants_for(const PkeyGrants *grants, uint64_t guid, PortClass port_class, bool is_member, GArray *wanted);

/* Turns `table`, of `size` slots, into one that holds `wanted`. Queue pairs refer to indexes, so a key that stays keeps
 * its own, and a slot that is freed now is reused last. Returns false if not all fit within `room` keys: the default
 * key and those already held then come first. */
bool pkey_table_arrange(uint16_t *table, unsigned size, unsigned room, const GArray *wanted);
