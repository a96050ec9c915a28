/* sa/tally.h: for each owner (a number), a count for each of its items (GIDs). What counts 0 takes no room. */
#pragma once
#include "model/policy.h"

typedef GHashTable Tally;

Tally *tally_new(void); /* Free it with g_hash_table_unref(). */
void tally_add(Tally *tally, uint64_t owner, Gid item, int change);

unsigned tally_count(Tally *tally, uint64_t owner, Gid item);
unsigned tally_size(Tally *tally, uint64_t owner); /* How many items it has. */
/* Copies, so the tally may change while they are in use. The caller frees them. */
GArray *tally_owners(Tally *tally);                /* Of uint64_t. */
GArray *tally_items(Tally *tally, uint64_t owner); /* Of Gid. */
